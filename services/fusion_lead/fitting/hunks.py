"""The same change with more or less unchanged context around it."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from fusion_contracts.artifacts.judging import Side
from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff, Hunk, Line, decode, functions

PLAIN = 3
"""Git's usual context. Stored diffs have it, and hunks are numbered at it."""
_HEADING = r"[A-Za-z_$]"  # git's default rule for a hunk's heading


def is_whole(file: FileDiff) -> bool:
    """Whether a diff with plain context is known to show all that there is of the file."""
    if file.status != "M" or not file.hunks:
        return True
    first = file.hunks[0]
    ends = any(line.kind != " " or line.no_newline for line in first.lines[-PLAIN:])
    return len(file.hunks) == 1 and first.old_start == 1 and ends


def whole(file: FileDiff, base: str) -> FileDiff:
    """The file as one hunk, with the gaps filled from its text in the base."""
    return extended(file, io.BytesIO(base.encode()), range(1, base.count("\n") + 2))


def around(file: FileDiff, context: int) -> set[int]:
    """The numbers of the base's lines that lie that near to a hunk."""
    ends = ((hunk.old_start, hunk.old_start + _old_lines(hunk)) for hunk in file.hunks)
    return {number for start, end in ends for number in (*range(start - context, start), *range(end, end + context))}


def old_number(file: FileDiff, new: int) -> int:
    """The base's number for an unchanged line of the entry's file."""
    before = (line.kind for hunk in file.hunks if hunk.new_start <= new for line in hunk.lines)
    return new + sum((kind == "-") - (kind == "+") for kind in before)


def new_number(file: FileDiff, old: int) -> int:
    """The entry's number for a line of the base that lies outside its hunks."""
    above = [hunk for hunk in file.hunks if hunk.old_start <= old]
    if not above:
        return old
    last = above[-1]
    return old + last.new_start - last.old_start + sum((it.kind == "+") - (it.kind == "-") for it in last.lines)


def extended(file: FileDiff, base: Iterable[bytes], wanted: Iterable[int]) -> FileDiff:
    """The file with these lines of the base too. The base is read once, and its other lines are not kept."""
    lacking = {number for number in wanted if number > 0} - {line.old for line in file.lines}
    pieces = [*((hunk.old_start, hunk) for hunk in file.hunks), *((number, None) for number in lacking)]
    rows, parts = iter(base), list[Hunk]()
    read = shift = 0  # lines of the base so far, and how far the entry's numbers are ahead
    heading = ""
    for start, hunk in sorted(pieces, key=lambda piece: (piece[0], piece[1] is None)):
        if start > read + 1 or not parts:
            heading = _heading(islice(rows, start - read - 1), heading)
            parts.append(Hunk(start, start + shift, heading))
        own = list(islice(rows, _old_lines(hunk) if hunk else 1))
        if hunk:
            parts[-1].lines.extend(hunk.lines)
            shift += sum(line.kind != "-" for line in hunk.lines) - len(own)
        elif own:
            text = decode(own[0].removesuffix(b"\n"))
            parts[-1].lines.append(Line(" ", text, start, start + shift, not own[0].endswith(b"\n")))
        read, heading = start - 1 + len(own), _heading(own, heading)
    return replace(file, hunks=[part for part in parts if part.lines])


def narrowed(file: FileDiff, context: int, *, whole_functions: bool = False) -> FileDiff:
    """The file with at most that many unchanged lines on each side of a change, or as many as its function has."""
    reach = whole_functions and file.status == "M" and diffs.is_source(file.path)
    return replace(file, hunks=[part for hunk in file.hunks for part in _split(hunk, context, reach)])


def hunk_numbers(file: FileDiff, side: Side) -> dict[int, int]:
    """For each line shown on that side, the nearest hunk as plain context would number them."""
    numbers: dict[int, int] = {}
    first = 0
    for hunk in file.hunks:
        groups = _groups(hunk.lines, PLAIN)
        nearest = 0
        for at, line in enumerate(hunk.lines if groups else ()):
            if nearest + 1 < len(groups) and at - groups[nearest][1] > groups[nearest + 1][0] - at:
                nearest += 1
            if (number := line.number(side)) is not None:
                numbers[number] = first + nearest
        first += len(groups)
    return numbers


def _groups(lines: Sequence[Line], context: int) -> list[tuple[int, int]]:
    """The first and last changed line of each run of changes whose contexts would touch."""
    groups: list[tuple[int, int]] = []
    for at, line in enumerate(lines):
        if line.kind == " ":
            continue
        if groups and at - groups[-1][1] - 1 <= 2 * context:
            groups[-1] = (groups[-1][0], at)
        else:
            groups.append((at, at))
    return groups


def _windows(lines: Sequence[Line], context: int, whole_functions: bool) -> list[tuple[int, int]]:
    """The first and last position of each run of lines to show."""
    spans = [(max(0, first - context), last + context) for first, last in _groups(lines, context)]
    if whole_functions:
        spans += filter(None, (functions.around(lines, *change) for change in functions.changes(lines)))
    windows: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if windows and start <= windows[-1][1] + 1:
            windows[-1] = (windows[-1][0], max(end, windows[-1][1]))
        else:
            windows.append((start, end))
    return windows


def _split(hunk: Hunk, context: int, whole_functions: bool) -> Iterator[Hunk]:
    old, new, heading, passed = hunk.old_start, hunk.new_start, hunk.heading, 0
    for start, end in _windows(hunk.lines, context, whole_functions):
        for line in hunk.lines[passed:start]:
            old, new = old + (line.kind != "+"), new + (line.kind != "-")
            if line.kind != "+" and re.match(_HEADING, line.text):
                heading = line.text[:80].rstrip()
        passed = start
        yield Hunk(old, new, heading, hunk.lines[start : end + 1])


def _old_lines(hunk: Hunk) -> int:
    return sum(line.kind != "+" for line in hunk.lines)


def _heading(rows: Iterable[bytes], earlier: str) -> str:
    last = deque(filter(re.compile(_HEADING.encode()).match, rows), maxlen=1)
    return decode(last[0])[:80].rstrip() if last else earlier
