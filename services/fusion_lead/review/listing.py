"""A diff laid out for a page: as much as there is room for, and every cited line whatever the room."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from markupsafe import Markup
from msgspec import Struct
from msgspec.structs import replace

from fusion_lead.review.highlight import highlight
from fusion_lead.review.notes import Note, anchor
from fusion_workspace.diffs import FileDiff, Hunk, Line

AROUND = 4  # lines shown on each side of a cited one
_WIDEST = 2_000
_USUAL_WIDTH = 120
_HEADER = 5  # a file's header takes as much room as this many lines
_KINDS = {"+": "add", "-": "del", " ": "same"}


class Row(Struct, frozen=True):
    kind: str
    line: Line
    html: Markup
    remark: str
    notes: Sequence[Note]
    anchors: Sequence[str]

    @property
    def cut(self) -> bool:
        return len(self.line.text) > _WIDEST


class Passage(Struct, frozen=True):
    """Consecutive lines, or with none the gap that stands for them."""

    start: int  # its position in the whole diff
    length: int
    heading: str = ""
    rows: list[Row] = []


class File(Struct, frozen=True):
    anchor: str
    diff: FileDiff  # without its hunks
    added: int
    deleted: int
    passages: list[Passage]
    notes: list[Note]  # those on the file, or on a line that the diff lacks


class Listing(Struct, frozen=True):
    files: list[File]
    total_files: int
    added: int
    deleted: int
    anchors: set[str]
    earlier: int | None = None  # where the previous and the next page start
    later: int | None = None
    outside: Sequence[Note] = ()  # findings in files that the diff lacks


def overview(key: str, diffs: list[FileDiff], notes: Sequence[Note], room: int) -> Listing:
    """Small files whole and the start of large ones, so that a lock file cannot crowd out the code."""
    room = _scaled(room, diffs)
    sizes = [_size(diff) for diff in diffs[: max(1, room // _HEADER)]]
    share = room
    for index, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - index)
        if size > share:
            break
        room -= size
    windows: list[range | None] = [range(max(share, _HEADER)) for _ in sizes]
    return _listing(key, diffs, notes, windows + [None] * (len(diffs) - len(sizes)))


def window(key: str, diffs: list[FileDiff], notes: Sequence[Note], start: int, room: int) -> Listing:
    """One page of the whole diff, from a position that a gap or another page gave."""
    room, offsets = _scaled(room, diffs), _offsets(diffs)
    start = max(0, min(start, offsets[-1] - _HEADER))
    windows = [
        range(start - first, start + room - first) if first < start + room and start < end else None
        for first, end in pairwise(offsets)
    ]
    earlier, later = max(0, start - room) if start else None, start + room if start + room < offsets[-1] else None
    return replace(_listing(key, diffs, notes, windows), earlier=earlier, later=later)


def _size(diff: FileDiff) -> int:
    return sum(len(hunk.lines) for hunk in diff.hunks)


def _offsets(diffs: list[FileDiff]) -> list[int]:
    return list(accumulate((_size(diff) + _HEADER for diff in diffs), initial=0))


def _scaled(room: int, diffs: list[FileDiff]) -> int:
    """The room, less if lines are long."""
    widths = [min(len(line.text), _WIDEST) for diff in diffs for hunk in diff.hunks for line in hunk.lines]
    return max(1, room * _USUAL_WIDTH // max(_USUAL_WIDTH, sum(widths) // max(1, len(widths))))


def _listing(key: str, diffs: list[FileDiff], notes: Sequence[Note], windows: Sequence[range | None]) -> Listing:
    files, anchors = [], set[str]()
    # A file that changes type is listed twice. Its notes go with the second, which is what the entry holds.
    last = {diff.path: diff for diff in diffs}
    for diff, offset, shown in zip(diffs, _offsets(diffs), windows, strict=False):
        own = [note for note in notes if note.path in (diff.path, diff.source)] if last[diff.path] is diff else []
        if shown is not None or own:
            name = anchor(key, diff.path) + ("" if last[diff.path] is diff else "-before")
            files.append(_file(name, diff, own, offset, shown or range(0)))
            anchors.update(note.anchor for note in own)
    kinds = [line.kind for diff in diffs for hunk in diff.hunks for line in hunk.lines]
    outside = [note for note in notes if note.kind == "finding" and note.path not in last]
    anchors.update(note.anchor for note in outside)
    return Listing(files, len(diffs), kinds.count("+"), kinds.count("-"), anchors, outside=outside)


def _file(name: str, diff: FileDiff, notes: list[Note], offset: int, shown: range) -> File:
    lines = diff.lines
    cited: dict[int, list[Note]] = {}
    loose: list[Note] = []
    sides = {side: {line.number(side): at for at, line in enumerate(lines)} for side in {note.side for note in notes}}
    for note in notes:
        at = None if note.line is None else sides[note.side].get(note.line)
        (loose if at is None else cited.setdefault(at, [])).append(note)
    near = {at + step for at in cited for step in range(-AROUND, AROUND + 1)}
    passages: list[Passage] = []
    for hunk, first, length, visible in _stretches(diff.hunks, shown, near):
        if visible:
            rows = _rows(diff.path, lines[first : first + length], [cited.get(first + n, ()) for n in range(length)])
            passages.append(Passage(offset + first, length, hunk.header if hunk else "", rows))
        elif passages and not passages[-1].rows:
            passages[-1] = Passage(passages[-1].start, passages[-1].length + length)
        else:
            passages.append(Passage(offset + first, length))
    kinds = [line.kind for line in lines]
    return File(name, replace(diff, hunks=[]), kinds.count("+"), kinds.count("-"), passages, loose)


def _stretches(hunks: list[Hunk], shown: range, near: set[int]) -> Iterator[tuple[Hunk | None, int, int, bool]]:
    """Runs of lines that are all shown or all left out, each with the hunk that it opens, if any."""
    first = 0
    for hunk in hunks:
        opened: Hunk | None = hunk
        for visible, run in groupby(at in shown or at in near for at in range(first, first + len(hunk.lines))):
            length = len(list(run))
            yield opened, first, length, visible
            first, opened = first + length, None


def _rows(path: str, lines: list[Line], notes: list[Sequence[Note]]) -> list[Row]:
    texts = [line.text.removesuffix("\r")[:_WIDEST] for line in lines]
    html: dict[int, Markup] = {}
    # Each side is coloured as the code that it is, or a quote on a deleted line would spill into an added one.
    for own, other in ("-+", "+-"):
        if own == "+" or any(line.kind == own for line in lines):
            side = [at for at, line in enumerate(lines) if line.kind != other]
            html.update(zip(side, highlight(path, [texts[at] for at in side]), strict=True))
    return [
        Row(_KINDS[line.kind], line, html[at], _remark(line), notes[at], list({n.anchor: 0 for n in notes[at]}))
        for at, line in enumerate(lines)
    ]


def _remark(line: Line) -> str:
    if len(line.text) > _WIDEST:
        return f"and {len(line.text) - _WIDEST:,} more characters"
    return "no newline at the end" if line.no_newline else "CR" if line.text.endswith("\r") else ""
