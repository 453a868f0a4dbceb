"""The part of a long output that tells it from others."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby

from fusion_contracts.artifacts.inquiries import MIDDLE_CUT

_ALIKE = "[... cut: no difference ...]\n"
_UNLIKE = "[... cut: may differ ...]\n"
_UNKNOWN = (_UNLIKE, MIDDLE_CUT.lstrip())  # what an earlier cut has left
_PIECE = re.compile(r"[^\n]{1,60}\n?|\n")  # so that a long line is cut at its difference too
_LINE = re.compile(r"[^\n]{1,300}\n?|\n")
_SMALL = 1000  # characters of room, in which whole lines would take too much
_EXACT = 500  # lines; past this, difflib needs its shortcut for common ones


def excerpt(text: str, others: Sequence[str], chars: int) -> str:
    """At most that much of the text: lines that differ from the most others, then their neighbours, then its ends."""
    if len(text) <= chars:
        return text
    split = (_PIECE if chars < _SMALL else _LINE).findall
    lines = split(text)
    unlike = Counter(at for other in others for at in _differing(lines, split(other)))
    unlike.update(at for at, line in enumerate(lines) if line in _UNKNOWN)

    def urgency(at: int) -> tuple[int, bool, int]:
        beside = at - 1 in unlike or at + 1 in unlike
        # More of the end, where errors are.
        return -unlike[at], not (beside or at in unlike), min(2 * at, len(lines) - 1 - at)

    mark = len(_ALIKE) + 1
    kept, size = set[int](), mark
    for at in sorted(range(len(lines)), key=urgency):
        neighbours = sum(near in kept or not 0 <= near < len(lines) for near in (at - 1, at + 1))
        size += len(lines[at]) + mark * (1 - neighbours)
        if size > chars:
            break
        kept.add(at)
    shown = ""
    for is_kept, run in groupby(range(len(lines)), key=kept.__contains__):
        if is_kept:
            shown += "".join(lines[at] for at in run)
            continue
        if shown and not shown.endswith("\n"):
            shown += "\n"
        shown += _ALIKE if others and unlike.keys().isdisjoint(run) else _UNLIKE
    return shown


def _differing(lines: list[str], other: list[str]) -> set[int]:
    """The positions of the lines that the other lacks, and of those where it has more."""
    if len(lines) == len(other):
        in_place = {at for at, line in enumerate(lines) if line != other[at]}
        if 2 * len(in_place) < len(lines):  # a table of cases, whose rows may look much alike
            return in_place
    found: set[int] = set()
    matcher = SequenceMatcher(None, other, lines, autojunk=len(lines) > _EXACT)
    for tag, _, _, first, end in matcher.get_opcodes():
        if tag != "equal":
            found.update(range(first, end) or [min(first, len(lines) - 1)])
    return found
