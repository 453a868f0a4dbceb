"""Which of a hunk's lines make up the function around a change. It goes by indentation, in any language."""

import re
from collections.abc import Sequence

from fusion_workspace.diffs import Line

LONGEST = 300  # lines on each side of a change

_KEYWORD = re.compile(
    r"(?:[\w()]+ +){0,4}(?:defp?|fn|func?|function\*?|sub|proc)\b *[\w(<]|.*(?:=>|\bfunction\b.*) *[{(]$"
)
_SIGNATURE = re.compile(r"[\w:<>\[\]*&~,.?@ ]*\w *\(")
_NOT_ONE = re.compile(
    r"(?:if|elif|elsif|else|for|foreach|while|switch|match|case|try|catch|except|with|using|return|assert|class|from|"
    r"import|describe)\b"
)
_OF_THE_HEADER = (")", "{", "]", "where")
_CLOSING = re.compile(r"[})]|end\b")
_ASIDE = ("#", "//")


def around(lines: Sequence[Line], change: range) -> range:
    """The positions of a change, and of any outermost functions that it starts and ends in."""
    written = [at for at in change if lines[at].text.strip()]
    spans = [change, *(span for at in {*written[:1], *written[-1:]} if (span := _function(lines, at)))]
    return range(min(span.start for span in spans), max(span.stop for span in spans))


def _function(lines: Sequence[Line], at: int) -> range | None:
    start, margin = None, _margin(lines[at]) + 1
    for before in range(at, max(-1, at - LONGEST - 1), -1):
        text = lines[before].text.strip()[:300]
        if not text or _margin(lines[before]) >= margin or text.startswith((*_OF_THE_HEADER, *_ASIDE)):
            continue
        margin = _margin(lines[before])
        if _KEYWORD.match(text) or (_SIGNATURE.match(text) and not _NOT_ONE.match(text) and _opens(lines, before)):
            start = before
        if not margin:
            break
    if start is None:
        return None
    margin, end = _margin(lines[start]), at
    for after in range(at + 1, min(len(lines), at + LONGEST + 1)):
        text = lines[after].text.strip()
        if not text or (text.startswith(_ASIDE) and _margin(lines[after]) <= margin):
            continue
        # A header that was edited stands twice.
        edited = lines[after].kind == "+" and lines[after - 1].kind == "-"
        if _margin(lines[after]) > margin or edited or text.startswith(_OF_THE_HEADER):
            end = after
        else:
            end = after if _margin(lines[after]) == margin and _CLOSING.match(text) else end
            break
    while start and lines[start - 1].text.lstrip().startswith("@"):
        start -= 1
    return range(start, end + 1)


def _opens(lines: Sequence[Line], at: int) -> bool:
    """Whether a brace ends the signature that starts here, so that it is no call."""
    for line in lines[at : at + 10]:
        text = line.text.rstrip()
        if text.endswith(("{", ";", ":")):
            return text.endswith("{")
    return False


def _margin(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())
