"""Finds a task's criteria: the list under the heading "Definition of Good"."""

import math
import re
from collections.abc import Iterator
from itertools import takewhile, zip_longest

from msgspec import Struct

from fusion_cli.inputs.gherkin import SCENARIO, with_scenarios
from fusion_cli.inputs.markdown import BOLD, Line
from fusion_contracts.text import clip
from fusion_runtime.system.shape import did_you_mean

HEADINGS = ("Definition of Good", "Definition of Done", "Acceptance criteria")

_NAMES = {name.casefold() for name in HEADINGS}
_DECORATION = re.compile(r"\([^()]*\)|\{[^{}]*\}|<[^<>]*>|:[a-z_]+:")  # (DoD), {#anchor}, tags, emoji codes
_GLUED_MARKER = re.compile(r"(?:[-+]|\d{1,3}[.)])[^\W\d_]|\*[^\W\d_][^*]*$")
_FRAMING = re.compile(r"^(<|@|Feature:)|:[*_]*$")  # a tag, or the words that lead into a list
_EXAMPLE = "Add a heading `## Definition of Good`, and under it one `- ` item for each thing that must be true."
_DRAFT = "Or have an agent propose them: `fusion draft FILE --output task.md`."
_PROCESS = "definition of done"  # beside another heading for criteria, it lists a team's steps, such as "Merged"
# The headings whose lists are no criteria, even among them.
_EXCLUDED = r"(explicitly )?(out of|not in|outside( of)?( the)?) scope.*|non ?goals?|not (in|part of) this \w+"
_ASIDE = re.compile(
    r"((additional|other|further|open|technical|tech|implementation|design|dev|developer|useful|related|known"
    r"|testing|qa) )?"
    r"(notes?|links?|references?|resources|context|background|questions|details|info(rmation)?|issues|tickets|hints?"
    r"|dependencies|assumptions|risks|attachments|screenshots|ideas|considerations)"
    rf"|{_EXCLUDED}|exclusions|excluded|(technical|proposed|suggested) (approach|solution|fix)"
    r"|not (included|required|needed)|(won t|will not|could) (have|do)|nice to haves?|optional|stretch( goals?)?"
    r"|future( work)?|follow ups?|later|related|see also|description|summary|environment|alternatives( considered)?"
    rf"|(steps|how) to (reproduce|test)|(actual|current) (behaviou?r|results?)|(sub ?)?tasks|{_PROCESS}"
)


class Unclear(Exception):
    """A place in a task that cannot be read without a guess. The task's reader adds the file."""

    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


class _Criterion(Struct):
    number: int
    indent: int
    rows: list[list[str]]  # the item, then each sub-item or line of code; a wrapped row has several parts
    depths: list[int] = []  # the indentation of the open sub-items
    code_indent: int = 0

    def add(self, line: Line, previous: Line) -> None:
        if line.kind == "code":
            self.code_indent = line.indent if line.fence == line.number else self.code_indent
            self.rows.append(["  " + " " * (line.indent - self.code_indent) + line.text if line.text else ""])
        elif line.kind == "item" and not self._is_wrapped_number(line, previous):
            self.depths = [*(depth for depth in self.depths if depth + 1 < line.indent), line.indent]
            self.rows.append(["  " * len(self.depths) + "- " + line.text])
        elif previous.kind == "code":
            self.rows.append(["  " + line.text])
        else:
            self.rows[-1].append(line.marker + line.text)

    def _is_wrapped_number(self, line: Line, previous: Line) -> bool:
        """Whether the item is a wrapped line that begins with a number, such as "404." A sub-list starts at 1."""
        number = line.marker.strip("(.) ")
        return number.isdecimal() and number != "1" and not self.depths and previous.kind != "blank"

    def text(self) -> str:
        return "\n".join(" ".join(row) for row in self.rows).strip()


def is_criteria_heading(line: Line) -> bool:
    return len(line.text) < 200 and _words(line.text) in _NAMES


def read_criteria(lines: list[Line], notes: list[str]) -> list[str]:
    """The criteria. Each choice that the writer may not expect is added to `notes`."""
    start = _heading_index(lines, notes)
    heading, below = lines[start], lines[start + 1 :]
    level = min(heading.level or BOLD, BOLD - 1)  # nothing tells a bold section from a bold sub-heading
    section = list(takewhile(lambda line: line.kind != "heading" or line.level > level, below))
    items = _items(list(_without_asides(with_scenarios(section), heading, notes)), heading, notes)
    criteria = [text for item in items if (text := item.text())]
    if not criteria:
        problem = f'there is no list under "{heading.text}". Write each criterion as an item: `- ...`. {_DRAFT}'
        raise Unclear(heading.number, problem)
    return criteria


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", _DECORATION.sub(" ", text))).casefold()


def _heading_index(lines: list[Line], notes: list[str]) -> int:
    named = [index for index, line in enumerate(lines) if line.indent < 4 and is_criteria_heading(line)]
    headings = [index for index in named if lines[index].kind == "heading"]
    prose = [index for index in named if lines[index].kind == "prose" and lines[index].text[0] != ">"]
    process = [index for index in headings or prose if _words(lines[index].text) == _PROCESS]
    labels = [index for index in prose if lines[index].text.endswith(":") and _words(lines[index].text) != _PROCESS]
    found = [index for index in headings or prose if index not in process] or labels
    for index in process if found else ():
        won, lost = lines[found[0]], lines[index]
        notes.append(f'line {lost.number}: the criteria are those under "{won.text}", and not under "{lost.text}"')
    found = found or process
    if len(found) > 1:
        first, second = lines[found[0]], lines[found[1]]
        raise Unclear(
            second.number,
            f'"{second.text}" is a second heading for criteria, after "{first.text}" on line {first.number}. '
            "Put all the criteria under one of them, and rename the other.",
        )
    if not found:
        raise _no_heading(lines)
    return found[0]


def _no_heading(lines: list[Line]) -> Unclear:
    for line in reversed(lines):
        if is_criteria_heading(line):
            if line.fence is not None:
                return Unclear(
                    line.number,
                    f"the heading for criteria is inside the code block that opens on line {line.fence}. "
                    "Close that block with a fence on a line of its own, or add the criteria after it.",
                )
            return Unclear(line.number, f"this heading is quoted, indented or in a list. {_EXAMPLE}")
    for line in lines:
        if line.kind == "heading" and len(line.text) < 200 and (question := did_you_mean(_words(line.text), HEADINGS)):
            problem = f'the task has no criteria, since "{line.text}" is not their heading. {question}'
            return Unclear(line.number, problem)
    return Unclear(None, f"the task has no criteria. {_EXAMPLE} {_DRAFT}")


def _without_asides(section: list[Line], heading: Line, notes: list[str]) -> Iterator[Line]:
    """The section without its parts such as "Out of scope", and without a footer below a rule."""
    aside: Line | None = None
    title = last = heading  # the latest heading or label, and the latest line that is not blank
    listed, told = False, set[int]()
    peers = (heading.level or BOLD) == BOLD  # a bold line may then be the next section just as well
    for line in section:
        label = line.kind == "prose" and line.indent < 2 and line.text.rstrip("*_").endswith(":")
        opens = line.kind == "prose" and (last.kind in ("blank", "rule") or _is_exclusion(line))
        if (line.kind == "heading" or label or opens) and not line.text.startswith(">"):
            if len(line.text) < 200 and line.indent < 2 and _ASIDE.fullmatch(_words(line.text)):
                aside, title = aside if aside and line.level > aside.level > 0 else line, line
            elif line.kind == "prose" and last.kind == "rule" and listed:
                aside = title = line
            elif line.kind == "heading" or (label and aside):
                title = line
                if aside and not peers and 0 < line.level <= (aside.level or BOLD):
                    aside = None
        if line.kind == "item" and title.number not in told and title is not heading and (aside or peers):
            told.add(title.number)
            if _words(title.text) != _PROCESS:
                what = "is not read as criteria" if aside else "is read as criteria too"
                notes.append(f'line {title.number}: the list under "{clip(title.text, 80)}" {what}')
        listed = listed or (line.kind == "item" and not aside)
        last = last if line.kind == "blank" and last.kind == "rule" else line
        if not aside:
            yield line


def _is_exclusion(line: Line) -> bool:
    """Whether it is a title such as "Out of scope", which a copy of a rendered page puts right under a list."""
    return line.text[0].isupper() and len(line.text) < 40 and re.fullmatch(_EXCLUDED, _words(line.text)) is not None


def _unread(loose: list[Line], criteria: list[_Criterion]) -> Iterator[str]:
    """A note for each paragraph or table that is no criterion, and each sub-heading with nothing under it."""
    said = {line.number for line in loose if line.kind == "prose" and not _FRAMING.search(line.text)}
    starts = {number for number in said if number - 1 not in said}
    for line, below in zip_longest(loose, loose[1:]):
        if line.kind == "heading" and (not below or (below.kind == "heading" and below.level <= line.level)):
            end = below.number if below else math.inf
            if not any(line.number < criterion.number < end for criterion in criteria):
                starts.add(line.number)
        if line.number not in starts:
            continue
        scenario = re.match(r"\W*(Given|Scenario)\b", line.text)
        why = "a scenario needs a step with Then" if scenario else "only a list's items are"
        yield f"line {line.number}: this is not read as a criterion; {why}"


def _items(lines: list[Line], heading: Line, notes: list[str]) -> list[_Criterion]:
    criteria: list[_Criterion] = []
    current: _Criterion | None = None
    interruption: Line | None = None  # prose after a list, with no sub-heading since
    previous, under_heading, loose = heading, True, list[Line]()
    for line in lines:
        if line.kind == "blank":
            pass
        elif current and _continues(current, line, previous):
            current.add(line, previous)
        elif line.kind == "item":
            if interruption and line.marker != SCENARIO:
                raise Unclear(
                    line.number,
                    f'a second list begins under "{heading.text}", after the text on line {interruption.number}. '
                    "If its items are criteria, join the two lists. If not, put it under a heading of the same level.",
                )
            criteria.append(current := _Criterion(line.number, line.indent, [[line.text]]))
            interruption, under_heading = None, False
        elif line.kind == "prose" and _GLUED_MARKER.match(line.text):
            advice = "Put a space after its list marker, or indent it by two spaces."
            raise Unclear(line.number, f"this may be a criterion or a wrapped line. {advice}")
        else:
            loose.append(line)
            under_heading = under_heading or line.kind in ("heading", "rule")
            current, interruption = None, None if under_heading else interruption or line
        previous = line
    notes += _unread(loose, criteria)
    return criteria


def _continues(criterion: _Criterion, line: Line, previous: Line) -> bool:
    if line.kind == "code" and line.fence != line.number:
        return True
    if line.indent >= criterion.indent + 2:
        return line.kind != "heading"
    if line.kind == "code":
        return True  # an example that follows its criterion, though it is not indented
    if line.text.startswith("</"):  # the end of the element that holds the list
        return False
    return line.kind == "prose" and previous.kind in ("item", "prose") and not _GLUED_MARKER.match(line.text)
