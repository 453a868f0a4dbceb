"""Applies hunks whose context has drifted, much as `patch --fuzz` does. The lines that a hunk removes must match."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fusion_workspace.git.patches.hunks import PatchHunk, split_lines

_FUZZ = 5  # context lines that may be ignored at each end


class Misfit(Exception):
    """A hunk that has no place in the file."""


class _Placed(NamedTuple):
    start: int
    end: int
    lines: list[bytes]


class _Text:
    """A file's lines, found by their content apart from trailing space."""

    def __init__(self, content: bytes) -> None:
        self.lines = split_lines(content)
        self._bare = [line.rstrip() for line in self.lines]
        self._places = defaultdict(list)
        for number, line in enumerate(self._bare):
            self._places[line].append(number)

    def find(self, wanted: list[bytes]) -> list[int]:
        bare = [line.rstrip() for line in wanted]
        rarest = min(range(len(bare)), key=lambda number: len(self._places[bare[number]]))
        starts = (place - rarest for place in self._places[bare[rarest]] if place >= rarest)
        return [start for start in starts if self._bare[start : start + len(bare)] == bare]


def patched(content: bytes, hunks: list[PatchHunk]) -> tuple[bytes, set[str]]:
    """The new content, and the liberties that were taken."""
    text = _Text(content)
    placed: list[_Placed] = []
    liberties: set[str] = set()
    drift = 0
    for number, hunk in enumerate(hunks, 1):
        try:
            start, matched = _locate(text, hunk, drift, placed)
        except Misfit as error:
            raise Misfit(f"hunk {number} {error}") from None
        if matched != hunk.old:
            anchored = b"".join(matched).strip()
            liberties.add("ignored context that has drifted" if anchored else "placed a hunk by its line number alone")
        elif text.lines[start : start + len(hunk.old)] != hunk.old:
            liberties.add("ignored line ends and trailing space")
        drift = 0 if hunk.start is None else start - hunk.start
        placed.append(_replacement(text, hunk, start))
    lines = list(text.lines)
    for change in reversed(sorted(placed, key=lambda change: change[:2])):  # noqa: C413 (keeps insertions in order)
        lines[change.start : change.end] = change.lines
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
    return b"".join(ended + lines[-1:]), liberties


def _locate(text: _Text, hunk: PatchHunk, drift: int, placed: list[_Placed]) -> tuple[int, list[bytes]]:
    """The line where the hunk starts, and which of its lines were found there."""
    old, (before, after) = hunk.old, hunk.context
    if not old:
        if text.lines and (hunk.start is None or not 0 <= hunk.start + drift <= len(text.lines)):
            raise Misfit("has no context, and no line number within the file")
        return (hunk.start or 0) + drift if text.lines else 0, []
    for fuzz, head, tail in _trims(before, after):
        wanted = old[head : len(old) - tail]
        if fuzz == 1 and len(hunk.new) > len(old) and text.find(hunk.new):
            raise Misfit("is already applied")
        if not wanted:
            break
        starts = [found - head for found in text.find(wanted)]
        for other in placed:  # its changed lines may not overlap another hunk's
            starts = [at for at in starts if at + before >= other.end or at + len(old) - after <= other.start]
        if len(starts) > 1 and hunk.start is None:
            raise Misfit("has no line number, and fits in several places")
        if starts:
            expected = (hunk.start or 0) + drift
            return min(starts, key=lambda at: (abs(at - expected), -at)), wanted
    raise Misfit("matches nowhere")


def _trims(before: int, after: int) -> Iterator[tuple[int, int, int]]:
    """How many context lines to ignore at each end, the longer end first."""
    widest = max(before, after)
    for fuzz in range(min(_FUZZ, widest) + 1):
        yield fuzz, max(fuzz + before - widest, 0), max(fuzz + after - widest, 0)


def _replacement(text: _Text, hunk: PatchHunk, start: int) -> _Placed:
    """The lines that a hunk leaves. Context stays as the file has it, and new lines take the file's line ends."""
    before, after = hunk.context
    first = at = start + before
    theirs = _line_end(hunk.old)
    ours = _line_end(text.lines[max(start, 0) : start + len(hunk.old)])
    lines = []
    for line in hunk.lines[before : len(hunk.lines) - after]:
        if line[:1] == b" ":
            lines.append(text.lines[at])
        elif line[:1] == b"+":
            convert = ours and theirs and ours != theirs and line.endswith(b"\n")
            lines.append(line[1:-1].removesuffix(b"\r") + ours if convert else line[1:])
        at += line[:1] != b"+"
    return _Placed(first, at, lines)


def _line_end(lines: list[bytes]) -> bytes:
    ended = [line for line in lines if line.endswith(b"\n")]
    return (b"\r\n" if all(line.endswith(b"\r\n") for line in ended) else b"\n") if ended else b""
