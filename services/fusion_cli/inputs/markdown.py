"""What each line of a task is: a heading, a list item, code or prose.

markdown-it-py finds the blocks. What people mean as structure and CommonMark does not is added here: a bold line for
a heading, a pasted bullet, a list that is indented too far.
"""

import re
from typing import Literal

from markdown_it import MarkdownIt, rules_block
from markdown_it.token import Token
from msgspec import Struct

from fusion_cli.inputs import jira

BOLD = 7  # a bold line ranks below every real heading

_HTML_HEADING = re.compile(r"<h([1-6])[^<>]*>(.*)</h\1>$", re.IGNORECASE)
_BOLD = re.compile(r"(\*\*|__)((?:(?!\1).)+)\1\*?\s*:?$")
_BOX = r"(?:\[[ xX✓✔]?\](?:\s+|$)|[☐☑☒✅]\ufe0f?\s*|\(/\)\s+)"  # the last is Jira's tick
_BULLET = r"[-*+\u2013\u2014](?:\s+|$|(?=\[))|[•◦▪‣●○·・\uf0b7]\s*"
_NUMBER = r"\(?\d{1,3}(?:[.)](?:\s+|$)|[、\uff0e\uff09]\s*)|\(?[a-z][.)]\s+"
_ITEM = re.compile(rf"(?:{_BULLET}|{_NUMBER}){_BOX}?|{_BOX}")
_SPAN_OR_COMMENT = re.compile(r"(?<!`)(`{1,9})(?!`)[^\n]*?(?<!`)\1(?!`)|<!--.*?-->", re.DOTALL)
_MOST_UNCLOSED = 8  # each costs a pass over the rest of the text
_INVISIBLE = "\u200b\ufeff"


class Line(Struct):
    number: int
    kind: Literal["blank", "heading", "item", "prose", "code", "rule"]
    text: str = ""  # without its indentation and marker
    indent: int = 0
    level: int = 0  # of a heading
    marker: str = ""  # of an item
    fence: int | None = None  # in code, the line that opened the block
    nested: bool = False  # it is inside a quote, or a list item that began above it


def scan(text: str, first: int = 1) -> list[Line]:
    """Every line but headings' underlines and those that are only an HTML comment. `first` is the first's number."""
    written = text.split("\n")
    code = {at for token in _blocks(written, html=True) if token.type == "fence" for at in _span(token)}
    visible = _uncommented(written, code)
    rows = jira.as_markdown(visible, code)
    lines = [_by_its_start(row, number) for number, row in enumerate(rows, first)]
    dropped = {at for at, row in enumerate(visible) if row != written[at] and not row.strip()}
    tokens = _blocks([_in_commonmark(line) for line in lines], html=False)
    for index, token in enumerate(tokens):
        span = _span(token)
        if token.type in ("list_item_open", "blockquote_open"):
            for at in span[token.type == "list_item_open" :]:
                lines[at].nested = True
        elif token.type == "fence":
            for at in span:
                line = lines[at]
                line.fence = first + span[0]
                if at != span[0] or line.kind != "item":
                    line.kind, line.text, line.indent = "code", visible[at].strip(), _indent(visible[at])
        elif token.type == "hr" and not token.level:
            lines[span[0]].kind, lines[span[0]].text = "rule", rows[span[0]].strip()
        elif token.type == "heading_open" and not token.level:
            if len(span) > 2:  # a paragraph with a rule right under it
                lines[span[-1]].kind = "rule"
            elif lines[span[0]].kind != "heading":
                line = lines[span[0]]
                line.kind, line.text, line.level = "heading", tokens[index + 1].content, int(token.tag[1])
                dropped.update(span[1:])
    return [line for at, line in enumerate(lines) if at not in dropped]


def _blocks(rows: list[str], *, html: bool) -> list[Token]:
    parser = MarkdownIt("commonmark", {"html": html}).disable(["inline", "reference"])
    parser.block.ruler.at("fence", _fence, {"alt": ["paragraph", "blockquote", "list"]})
    return parser.parse("\n".join(rows) + "\n")


def _span(token: Token) -> range:
    return range(*token.map or (0, 0))


def _fence(state: rules_block.StateBlock, start: int, end: int, silent: bool) -> bool:
    """CommonMark's rule, except that code in a list need not be indented, and that a fence must be closed.

    Pasted reports often end inside a fence, and the criteria come after.
    """
    indent = state.blkIndent
    state.blkIndent = 0 if state.sCount[start] < 4 else indent
    found = rules_block.fence(state, start, end, silent)
    state.blkIndent = indent
    if not found or silent or state.tokens[-1].content.count("\n") == state.line - start - 2:
        return found
    state.env["unclosed"] = state.env.get("unclosed", 0) + 1
    if state.env["unclosed"] > _MOST_UNCLOSED:
        return True
    state.tokens.pop()
    state.line = start
    return False


def _uncommented(rows: list[str], code: set[int]) -> list[str]:
    """The rows without HTML comments. Issue templates open them in mid-line too, where CommonMark sees none."""
    text, end, rest = "\n".join("" if at in code else row for at, row in enumerate(rows)).rpartition("-->")
    last, newline, rest = rest.partition("\n") if end else ("", "", rest)
    text = _SPAN_OR_COMMENT.sub(lambda found: found[0] if found[1] else "\n" * found[0].count("\n"), text + end + last)
    return [rows[at] if at in code else row for at, row in enumerate((text + newline + rest).split("\n"))]


def _indent(row: str) -> int:
    return len(row[: len(row) - len(row.lstrip())].expandtabs(4))


def _by_its_start(row: str, number: int) -> Line:
    text, indent = row.strip().strip(_INVISIBLE).strip(), _indent(row)
    if not text:
        return Line(number, "blank")
    if indent < 4 and (html := _HTML_HEADING.match(text)):
        return Line(number, "heading", html[2].strip(), indent, int(html[1]))
    if indent < 2 and (bold := _BOLD.match(text)) and bold[2].strip("*_ "):
        return Line(number, "heading", bold[2].strip("* "), indent, BOLD)
    if item := _ITEM.match(text):
        return Line(number, "item", text[item.end() :], indent, marker=item[0])
    return Line(number, "prose", text, indent)


def _in_commonmark(line: Line) -> str:
    if line.kind == "heading":
        return "#"
    marker = "* " if line.marker.startswith("*") else "- " if line.marker else ""  # "* * *" is still a rule
    return " " * line.indent + marker + " ".join(line.text.split())  # a pasted heading has non-breaking spaces
