"""Entries' diffs as a model reads them: numbered, and with the lines that several share shown once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from msgspec import Struct

from fusion_contracts.artifacts.judging import PacketEntry
from fusion_judge.prompting.deltas import Delta
from fusion_judge.prompting.versions import Version
from fusion_workspace import diffs
from fusion_workspace.diffs import Hunk, Line, functions

_NEAR = 1  # unchanged lines that place a change, where the rest is shared
_DOCSTRING = 10  # lines that stay of a long one
_OUTSIDE = 6  # on each side of a change that is in no function, or is a whole one
_CLOSE_OUTSIDE, _CLOSE_INSIDE = 2, 10  # the same, and inside a function, for a judge that is to read the rest itself

Numbering = Callable[[str, Line], str]
"""What stands before a line of a file."""


class _Part(Struct):
    """A hunk, and the runs of its positions that a judge should see."""

    path: str  # in the base
    name: str  # the path in the entry
    hunk: Hunk
    windows: list[range]

    def base_lines(self, *windows: range) -> list[Line]:
        return [self.hunk.lines[at] for window in windows for at in window if self.hunk.lines[at].kind != "+"]


class Listings(Struct, frozen=True):
    shared: str  # of the base
    own: list[str]  # one for each entry
    versions: list[str]  # one for each version


def numbered(diff: str) -> str:
    """The diff with `old` and its number in the base before a deleted line, and the entry's number before others.

    Models that count lines from a hunk's header get them wrong.
    """
    rows = []
    for piece in diffs.read(diff):
        if isinstance(piece, Hunk):
            rows += [piece.header, *(f"{_number('', line)} |{line.render()}" for line in piece.lines)]
        else:
            rows.append(piece)
    return "\n".join(rows)


def changes_code(entry: PacketEntry) -> bool:
    """Whether it touches any of the base's code, as against tests, documents and new files."""
    return any(
        file.status != "A" and file.path not in entry.gate.changed_tests and not diffs.is_document(file.path)
        for file in diffs.parse(entry.diff)
    )


def listings(entries: Sequence[PacketEntry], versions: Sequence[Version] = (), *, close: bool = False) -> Listings:
    """With `close`, less stands around each change."""
    deltas = {label: delta for version in versions for label, delta in version.deltas.items()}
    any_code = any(map(changes_code, entries))
    parsed = []
    for entry in entries:
        diff = diffs.render(deltas[entry.label].own) if entry.label in deltas else entry.diff
        parsed.append(list(_parts(diff, close=close, bare=any_code and not changes_code(entry))))
    parsed += [list(_parts(version.diff, close=close, bare=False)) for version in versions]
    readers: Counter[tuple[str, int | None]] = Counter()
    for parts in parsed:
        hunks = (part for part in parts if isinstance(part, _Part))
        readers.update({(part.path, line.old) for part in hunks for line in part.base_lines(*part.windows)})
    shared: dict[str, dict[int, str]] = defaultdict(dict)

    def rows(parts: list[_Part | str], numbering: Numbering) -> Iterator[str]:
        for part in parts:
            if isinstance(part, str):
                yield part
                continue
            shown: set[int] = set()
            for window in part.windows:
                base = part.base_lines(window)
                if any(line.kind == " " and readers[part.path, line.old] > 1 for line in base):
                    shared[part.path].update({line.old or 0: line.text for line in base})
                else:
                    shown.update(window)
            yield from _rows(part.name, part.hunk, shown, numbering)

    own, told = [], []
    for entry, parts in zip(entries, parsed, strict=False):
        changes = _delta_rows(deltas.get(entry.label, Delta()), readers, close=close)
        own.append("\n".join([*changes, *rows(parts, _number)]))
    for version, parts in zip(versions, parsed[len(entries) :], strict=True):
        told.append("\n".join(rows(parts, partial(_numbers, version))))
    return Listings("\n".join(row for path in sorted(shared) for row in _excerpts(path, shared[path])), own, told)


def _delta_rows(delta: Delta, listed: Counter[tuple[str, int | None]], *, close: bool) -> Iterator[str]:
    """An entry's changes to its version, with those of the base's lines around them that are not `listed`."""
    for name, hunks in delta.hunks.items():
        if hunks:
            yield f"--- {diffs.quote(name)}"
        path = diffs.quote(f"a/{name}")
        for hunk in hunks:
            around = {at: hunk.lines[at].old for window in _windows(path, hunk, close=close) for at in window}
            yield from _rows(name, hunk, {at for at, old in around.items() if old and not listed[path, old]}, _number)
    for name in delta.dropped:
        yield f"--- {diffs.quote(name)}: disregard the version's change; any that follows is against the base"


def _parts(diff: str, *, close: bool, bare: bool) -> Iterator[_Part | str]:
    """The hunks and the rows between them. `parse` would drop a row that blinding has masked."""
    path = name = ""
    for piece in diffs.read(diff):
        if isinstance(piece, Hunk):
            yield _Part(path, name, piece, [] if bare or path == "/dev/null" else _windows(path, piece, close=close))
        elif piece.startswith("--- "):
            path = piece.removeprefix("--- ")
        elif piece.startswith("+++ "):
            name = diffs.unquote(piece.removeprefix("+++ ")).removeprefix("b/")
        else:
            yield piece


def _windows(path: str, hunk: Hunk, *, close: bool) -> list[range]:
    lines, wanted = hunk.lines, set[int]()
    is_code = diffs.is_source(diffs.unquote(path))
    outside = _CLOSE_OUTSIDE if close else _OUTSIDE
    for change in hunk.changes:
        span = functions.around(lines, change) if is_code else change
        if span == change:
            span = range(change.start - outside, change.stop + outside)
        elif close:
            above = range(span.start, change.start)
            wanted.add(next((at for at in above if not lines[at].text.lstrip().startswith("@")), span.start))
            span = range(max(span.start, change.start - _CLOSE_INSIDE), min(span.stop, change.stop + _CLOSE_INSIDE))
        wanted.update(at for at in span if 0 <= at < len(lines))
    return diffs.runs(wanted - set(_long_docstrings(lines)))


def _long_docstrings(lines: list[Line]) -> Iterator[int]:
    """The positions in the middle of each long Python docstring that the entry leaves alone."""
    for at, (above, line) in enumerate(pairwise(lines), 1):
        if above.text.endswith("):") and line.text.lstrip(" r").startswith('"""') and line.text.count('"""') == 1:
            end = next((end for end in range(at + 1, len(lines)) if '"""' in lines[end].text), at)
            if end - at > 2 * _DOCSTRING and all(inner.kind == " " for inner in lines[at : end + 1]):
                yield from range(at + _DOCSTRING, end)


def _rows(name: str, hunk: Hunk, shown: set[int], numbering: Numbering) -> Iterator[str]:
    told = ""
    for piece in hunk.only(hunk.near(_NEAR) | shown):
        yield "@@" if piece.heading in (told, piece.lines[0].text[:80]) else f"@@ {piece.heading}".rstrip()
        told = piece.heading
        for line in piece.lines:
            if line.kind != " " or line.text.strip():
                yield f"{numbering(name, line)} |{line.render()}"


def _excerpts(path: str, lines: dict[int, str]) -> Iterator[str]:
    yield f"--- {path}"
    for at, run in enumerate(diffs.runs(lines.keys())):
        if at:
            yield "..."
        yield from (f"{number}|{lines[number]}" for number in run if lines[number].strip())


def _number(path: str, line: Line) -> str:
    if line.kind != "-":
        return str(line.new)
    return f"old {line.old}" if line.old else "x"


def _numbers(version: Version, path: str, line: Line) -> str:
    """A version's line, by its number in each entry. So whichever a judge copies is true of that entry."""
    if line.new is None:
        return _number(path, line)
    each = [str(delta.numbers.get(path, {}).get(line.new, "x")) for delta in version.deltas.values()]
    return each[0] if len(set(each)) == 1 else ",".join(each)
