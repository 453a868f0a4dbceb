"""The same change with more or less unchanged context around it."""

import io
import re
from bisect import bisect
from collections import deque
from collections.abc import Iterable
from itertools import islice, pairwise

from msgspec.structs import replace

from fusion_contracts.artifacts.judging import Side
from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff, Hunk, Line, decode, functions

PLAIN = 3
"""Git's usual context. Stored diffs have it, and hunks are numbered at it."""
_HEADING = re.compile(diffs.HEADING.pattern.encode())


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
    ends = ((hunk.old_start, hunk.old_start + hunk.old_count) for hunk in file.hunks)
    return {number for start, end in ends for number in (*range(start - context, start), *range(end, end + context))}


def old_number(file: FileDiff, new: int) -> int:
    """The base's number for an unchanged line of the entry's file."""
    return new + sum(hunk.old_count - hunk.new_count for hunk in file.hunks if hunk.new_start <= new)


def new_number(file: FileDiff, old: int) -> int:
    """The entry's number for a line of the base that lies outside its hunks."""
    above = [hunk for hunk in file.hunks if hunk.old_start <= old]
    if not above:
        return old
    last = above[-1]
    return old + (last.new_start + last.new_count) - (last.old_start + last.old_count)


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
        own = list(islice(rows, hunk.old_count if hunk else 1))
        if hunk:
            parts[-1].lines.extend(hunk.lines)
            shift += hunk.new_count - len(own)
        elif own:
            text = decode(own[0].removesuffix(b"\n"))
            parts[-1].lines.append(Line(" ", text, start, start + shift, not own[0].endswith(b"\n")))
        read, heading = start - 1 + len(own), _heading(own, heading)
    return replace(file, hunks=[part for part in parts if part.lines])


def narrowed(file: FileDiff, context: int, *, whole_functions: bool = False) -> FileDiff:
    """The file with at most that many unchanged lines on each side of a change, or as many as its function has."""
    parts: list[Hunk] = []
    for hunk in file.hunks:
        shown = hunk.near(context)
        if whole_functions and file.status == "M" and diffs.is_source(file.path):
            shown.update(*(functions.around(hunk.lines, change) for change in hunk.changes))
        parts += hunk.only(shown)
    return replace(file, hunks=parts)


def hunk_numbers(file: FileDiff, side: Side) -> dict[int, int]:
    """For each line shown on that side, the nearest hunk as plain context would number them."""
    numbers: dict[int, int] = {}
    first = 0
    for hunk in file.hunks:
        plain = diffs.runs(hunk.near(PLAIN))
        halfway = [(one.stop + following.start) / 2 for one, following in pairwise(plain)]
        for at, line in enumerate(hunk.lines if plain else ()):
            if (number := line.number(side)) is not None:
                numbers[number] = first + bisect(halfway, at)
        first += len(plain)
    return numbers


def _heading(rows: Iterable[bytes], earlier: str) -> str:
    last = deque(filter(_HEADING.match, rows), maxlen=1)
    return decode(last[0])[:80].rstrip() if last else earlier
