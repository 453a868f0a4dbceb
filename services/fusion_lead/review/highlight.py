"""Syntax colours for a run of lines."""

from functools import lru_cache
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

from fusion_contracts.text import printable

_LONGEST = 400  # a lexer's patterns can take very long over a minified line
_CLASSES = (
    (token.Comment, "c"),
    (token.String, "s"),
    (token.Number, "m"),
    (token.Keyword, "k"),
    (token.Operator.Word, "k"),
    (token.Name.Tag, "k"),
    (token.Name.Function, "f"),
    (token.Name.Class, "f"),
    (token.Name.Decorator, "f"),
    (token.Generic.Heading, "f"),
    (token.Generic.Subheading, "f"),
)


def highlight(path: str, lines: list[str]) -> tuple[Markup, ...]:
    """Each line as HTML, whose text is exactly the line's, with control codes spelled out."""
    name = PurePosixPath(path)
    special = not name.suffix or name.name == "CMakeLists.txt"
    return _highlight(name.name if special else "file" + name.suffix, tuple(printable(line) for line in lines))


@lru_cache(maxsize=512)
def _highlight(name: str, lines: tuple[str, ...]) -> tuple[Markup, ...]:
    lexer = _lexer(name)
    if lexer is None:
        return tuple(map(escape, lines))
    source = "".join((line if len(line) <= _LONGEST else "") + "\n" for line in lines)
    html, text = [""], [""]
    for _, kind, value in lexer.get_tokens_unprocessed(source):
        name = _class_of(kind)
        for index, part in enumerate(value.split("\n")):
            if index:
                html.append("")
                text.append("")
            text[-1] += part
            html[-1] += f'<span class="{name}">{escape(part)}</span>' if name and part else str(escape(part))
    # A reviewer must see the code itself, even where a lexer drops or repeats some of it.
    return tuple(
        Markup(html[index]) if text[index : index + 1] == [line] else escape(line) for index, line in enumerate(lines)
    )


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


@lru_cache(maxsize=512)
def _class_of(kind: "token._TokenType") -> str:
    return next((name for family, name in _CLASSES if kind in family), "")
