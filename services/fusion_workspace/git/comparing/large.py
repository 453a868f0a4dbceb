"""Small changes to a large file, found in one pass. git would hold both versions, at many times their size."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count

_MOST_LINES = 50_000  # of one change. Past that it is no small change, and git does better.
_ANCHORS = (32, 4, 1)  # how many equal lines end a change; each is then searched again with the next
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


class _LargeChange(Exception):
    """The error for versions that do not meet again soon."""


def hunks(old: Iterable[bytes], new: Iterable[bytes], context: int) -> bytes | None:
    """The hunks of a unified diff of these lines, or None if the change is large."""
    with suppress(_LargeChange):
        return b"".join(_hunks(_marked(iter(old), iter(new), _ANCHORS), context))
    return None


def _hunks(marked: Iterable[tuple[bytes, bytes]], context: int) -> Iterator[bytes]:
    hunk: list[tuple[bytes, bytes]] = []
    same: deque[tuple[bytes, bytes]] = deque()  # the unchanged lines since the last change, as far as they matter
    old = new = old_start = new_start = 1
    for row in marked:
        if row[0] == b" ":
            old, new = old + 1, new + 1
            same.append(row)
            if hunk and len(same) > 2 * context:
                yield _written([*hunk, *list(same)[:context]], old_start, new_start)
                hunk = []
            while not hunk and len(same) > context:
                same.popleft()
            continue
        if not hunk:
            old_start, new_start = old - len(same), new - len(same)
        hunk += [*same, row]
        same.clear()
        old, new = old + (row[0] == b"-"), new + (row[0] == b"+")
    if hunk:
        yield _written([*hunk, *list(same)[:context]], old_start, new_start)


def _written(rows: list[tuple[bytes, bytes]], old_start: int, new_start: int) -> bytes:
    old, new = (sum(mark != other for mark, _ in rows) for other in (b"+", b"-"))
    header = b"@@ -%d,%d +%d,%d @@\n" % (old_start - (not old), old, new_start - (not new), new)
    return header + b"".join(mark + line + (b"" if line.endswith(b"\n") else _NO_NEWLINE) for mark, line in rows)


def _marked(old: Iterator[bytes], new: Iterator[bytes], anchors: tuple[int, ...]) -> Iterator[tuple[bytes, bytes]]:
    """Every line of both, with its mark in a diff."""
    ahead: tuple[deque[bytes], deque[bytes]] = deque(), deque()
    while True:
        was = ahead[0].popleft() if ahead[0] else next(old, b"")
        now = ahead[1].popleft() if ahead[1] else next(new, b"")
        if was != now:
            ahead[0].appendleft(was)
            ahead[1].appendleft(now)
            deleted, added = _change((old, new), ahead, anchors[0])
            if deleted and added and anchors[1:]:
                yield from _marked(iter(deleted), iter(added), anchors[1:])
            else:
                yield from ((mark, line) for mark, lines in ((b"-", deleted), (b"+", added)) for line in lines)
        elif was:
            yield b" ", was
        else:
            return


def _change(
    versions: tuple[Iterator[bytes], Iterator[bytes]], ahead: tuple[deque[bytes], deque[bytes]], anchor: int
) -> list[list[bytes]]:
    """Each version's lines up to where they agree again. What is read past that goes back `ahead`.

    Past its end a version reads as empty lines, so the two always agree at last.
    """
    held: tuple[list[bytes], list[bytes]] = [], []
    seen: tuple[dict[tuple[bytes, ...], int], ...] = {}, {}
    for at in count(1 - anchor):
        if at > _MOST_LINES:
            break
        for side in (0, 1):
            held[side].append(ahead[side].popleft() if ahead[side] else next(versions[side], b""))
            if at < 0:
                continue
            run = tuple(held[side][at:])
            seen[side].setdefault(run, at)
            if run in seen[1 - side]:
                ends = seen[0][run], seen[1][run]
                for lines, unread, end in zip(held, ahead, ends, strict=True):
                    unread.extendleft(reversed(lines[end:]))
                return [list(filter(None, lines[:end])) for lines, end in zip(held, ends, strict=True)]
    raise _LargeChange
