"""How an entry differs from a starting tree, worked out from their two diffs against the base."""

from collections import defaultdict
from difflib import SequenceMatcher

from msgspec import Struct

from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff, Hunk, Line

_EXACT = 2000  # lines; past this, difflib needs its shortcut for common ones


class Delta(Struct):
    """One entry, told from one starting tree."""

    # By path. A line's `new` is its number in the entry, and its `old` that in the base, if it is the base's.
    hunks: dict[str, list[Hunk]] = {}
    numbers: dict[str, dict[int, int]] = {}  # by path, from the start's to the entry's
    own: list[FileDiff] = []  # files that can only be told from the base
    dropped: list[str] = []  # paths where the start's change is not the entry's

    @property
    def size(self) -> int:
        """The characters of its changed lines."""
        lines = [line for hunks in self.hunks.values() for hunk in hunks for line in hunk.lines]
        return _size(lines) + size(self.own)


def size(files: list[FileDiff]) -> int:
    return _size([line for file in files for line in file.lines])


def files_of(diff: str) -> list[FileDiff] | None:
    """The diff's files, if they hold all of it and each path once. A masked header or a changed type rules that out."""
    files = diffs.parse(diff)
    return files if diffs.render(files) == diff and len({file.path for file in files}) == len(files) else None


def between(start: list[FileDiff], entry: list[FileDiff]) -> Delta:
    delta, before = Delta(), {file.path: file for file in start}
    for file in entry:
        earlier = before.get(file.path)
        if earlier and earlier.hunks and file.hunks and _header(earlier) == _header(file):
            hunks, numbers = _compared(earlier, file)
            if _size([line for hunk in hunks for line in hunk.lines]) < size([file]):
                delta.hunks[file.path], delta.numbers[file.path] = hunks, numbers
                continue
        delta.own.append(file)
    delta.dropped = [path for path in before if path not in delta.hunks]
    return delta


def _header(file: FileDiff) -> tuple[object, ...]:
    return file.status, file.source, file.modes


def _size(lines: list[Line]) -> int:
    return sum(len(line.text) + 8 for line in lines if line.kind != " ")


def _compared(start: FileDiff, entry: FileDiff) -> tuple[list[Hunk], dict[int, int]]:
    base = {line.old: line for file in (start, entry) for line in file.lines if line.old}
    places = {hunk.old_start - 1 for file in (start, entry) for hunk in file.hunks} | base.keys()
    headings = {hunk.old_start - 1: hunk.heading for file in (start, entry) for hunk in file.hunks}
    before, after = _stretches(start, base, places), _stretches(entry, base, places)
    hunks, numbers = [], {}
    for place, new in after.items():
        old, lines = before[place], list[Line]()
        texts = [[(line.text, line.no_newline) for line in side] for side in (old, new)]
        matcher = SequenceMatcher(None, texts[0], texts[1], autojunk=len(new) > _EXACT)
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
            gone, come = old[old_from:old_to], new[new_from:new_to]
            if tag == "equal":
                numbers.update({was.new or 0: now.new or 0 for was, now in zip(gone, come, strict=True)})
                lines += [line._replace(kind=" ") for line in come]
            else:
                lines += [line._replace(kind="-", new=None) for line in gone]
                lines += [line._replace(kind="+") for line in come]
        if any(line.kind != " " for line in lines):
            hunks.append(Hunk(place + 1, place + 1, headings[place], lines))
    return hunks, numbers


def _stretches(file: FileDiff, base: dict[int, Line], places: set[int]) -> dict[int, list[Line]]:
    """Each unbroken run of the changed file's lines that either diff tells of, by the base's line before it."""
    deleted = {line.old for line in file.lines if line.kind == "-"}
    added = defaultdict(list)
    for hunk in file.hunks:
        above = hunk.old_start - 1
        for line in hunk.lines:
            above = line.old or above
            if line.kind == "+":
                added[above].append(line)
    stretches: dict[int, list[Line]] = {}
    lines: list[Line] = []
    shift = 0
    for place in sorted(places):
        if place not in base:
            lines = stretches[place] = []
        elif place in deleted:
            shift -= 1
        else:
            lines.append(base[place]._replace(new=place + shift))
        lines += added[place]
        shift += len(added[place])
    return stretches
