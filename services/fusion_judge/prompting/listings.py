"""Entries' diffs as a model reads them: numbered, and with the lines that several share shown once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise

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
    """A hunk's rows, or a row between hunks."""

    path: str = ""  # in the base
    hunk: Hunk | None = None
    rows: list[str] = []
    name: str = ""  # the path in the entry


class Listings(Struct, frozen=True):
    shared: str  # of the base
    own: list[str]  # one for each entry
    versions: list[str]  # one for each version


def numbered(diff: str) -> str:
    """The diff with `old` and its number in the base before a deleted line, and the entry's number before others.

    Models that count lines from a hunk's header get them wrong.
    """
    return "\n".join(
        _row(_number("", line), line) if isinstance(line, Line) else row for row, line in diffs.read_rows(diff)
    )


def changes_code(entry: PacketEntry) -> bool:
    """Whether it touches any of the base's code, as against tests, documents and new files."""
    return any(
        file.status != "A" and file.path not in entry.gate.changed_tests and not diffs.is_document(file.path)
        for file in diffs.parse(entry.diff)
    )


def listings(entries: Sequence[PacketEntry], versions: Sequence[Version] = (), *, close: bool = False) -> Listings:
    """With `close`, less stands around each change."""
    deltas = {label: delta for version in versions for label, delta in version.deltas.items()}
    changing = list(map(changes_code, entries))
    texts = [diffs.render(deltas[it.label].own) if it.label in deltas else it.diff for it in entries]
    parsed = list(map(_parts, [*texts, *(version.diff for version in versions)]))
    bare = [any(changing) and not changes for changes in changing] + [False for _ in versions]
    numberings: list[Numbering] = [_number for _ in entries]
    numberings += [partial(_numbers, version) for version in versions]
    wanted = [
        [[] if is_bare else _windows(part, close=close) for part in parts]
        for is_bare, parts in zip(bare, parsed, strict=True)
    ]
    readers: Counter[tuple[str, int | None]] = Counter()
    for parts, windows in zip(parsed, wanted, strict=True):
        needs = zip(parts, windows, strict=True)
        readers.update({(part.path, line.old) for part, spans in needs for line in _base(part, spans)})
    shared: dict[str, dict[int, str]] = defaultdict(dict)
    own = []
    for parts, windows, numbering in zip(parsed, wanted, numberings, strict=True):
        rows: list[str] = []
        for part, spans in zip(parts, windows, strict=True):
            shown: set[int] = set()
            for span in spans:
                base = _base(part, [span])
                if any(line.kind == " " and readers[part.path, line.old] > 1 for line in base):
                    shared[part.path].update({line.old or 0: line.text for line in base})
                else:
                    shown.update(span)
            rows += _rows(part, shown, numbering) if part.hunk else part.rows
        own.append(rows)
    for at, entry in enumerate(entries):
        if entry.label in deltas:
            own[at] = [*_delta_rows(deltas[entry.label], readers, close=close), *own[at]]
    listed = ["\n".join(rows) for rows in own]
    excerpts = "\n".join(row for path in sorted(shared) for row in _excerpts(path, shared[path]))
    return Listings(excerpts, listed[: len(entries)], listed[len(entries) :])


def _delta_rows(delta: Delta, listed: Counter[tuple[str, int | None]], *, close: bool) -> Iterator[str]:
    """An entry's changes to its version, with those of the base's lines around them that are not `listed`."""
    for path, hunks in delta.hunks.items():
        if hunks:
            yield f"--- {diffs.quote(path)}"
        for hunk in hunks:
            part = _Part(diffs.quote(f"a/{path}"), hunk)
            around = {at: hunk.lines[at].old for span in _windows(part, close=close) for at in span}
            yield from _rows(part, {at for at, old in around.items() if old and not listed[part.path, old]}, _number)
    for path in delta.dropped:
        yield f"--- {diffs.quote(path)}: disregard the version's change; any that follows is against the base"


def _parts(diff: str) -> list[_Part]:
    """Row by row, and not by `parse`, so that a row which blinding has masked is kept too."""
    parts: list[_Part] = []
    path = name = ""
    for row, meaning in diffs.read_rows(diff):
        hunk = parts[-1].hunk if parts else None
        if isinstance(meaning, Hunk):
            parts.append(_Part(path, meaning, name=name))
        elif hunk and isinstance(meaning, Line):
            hunk.lines.append(meaning)
        elif hunk and hunk.lines and row.startswith("\\"):
            hunk.lines[-1] = hunk.lines[-1]._replace(no_newline=True)
        elif row.startswith("--- "):
            path = row.removeprefix("--- ")
        elif row.startswith("+++ "):
            name = diffs.unquote(row.removeprefix("+++ ")).removeprefix("b/")
        else:
            parts.append(_Part(rows=[row]))
    return parts


def _windows(part: _Part, *, close: bool) -> list[range]:
    """The runs of a hunk's positions that a judge should see."""
    if not part.hunk or part.path == "/dev/null":
        return []
    lines, wanted = part.hunk.lines, set[int]()
    is_code = diffs.is_source(diffs.unquote(part.path))
    outside = _CLOSE_OUTSIDE if close else _OUTSIDE
    for first, last in functions.changes(lines):
        start, end = (is_code and functions.around(lines, first, last)) or (first, last)
        if (start, end) == (first, last):
            start, end = first - outside, last + outside
        elif close:
            wanted.add(next((at for at in range(start, first) if not lines[at].text.lstrip().startswith("@")), start))
            start, end = max(start, first - _CLOSE_INSIDE), min(end, last + _CLOSE_INSIDE)
        wanted.update(range(max(0, start), min(len(lines), end + 1)))
    return list(_runs(wanted - set(_long_docstrings(lines))))


def _long_docstrings(lines: list[Line]) -> Iterator[int]:
    """The positions in the middle of each long Python docstring that the entry leaves alone."""
    for at, (above, line) in enumerate(pairwise(lines), 1):
        if above.text.endswith("):") and line.text.lstrip(" r").startswith('"""') and line.text.count('"""') == 1:
            end = next((end for end in range(at + 1, len(lines)) if '"""' in lines[end].text), at)
            if end - at > 2 * _DOCSTRING and all(inner.kind == " " for inner in lines[at : end + 1]):
                yield from range(at + _DOCSTRING, end)


def _base(part: _Part, spans: list[range]) -> list[Line]:
    lines = part.hunk.lines if part.hunk else []
    return [lines[at] for span in spans for at in span if lines[at].kind != "+"]


def _rows(part: _Part, shown: set[int], numbering: Numbering) -> Iterator[str]:
    assert part.hunk
    lines = part.hunk.lines
    near = {at for first, last in functions.changes(lines) for at in range(first - _NEAR, last + _NEAR + 1)}
    heading, told, passed = part.hunk.heading, "", 0
    for run in _runs({at for at in near | shown if 0 <= at < len(lines)}):
        above = (line.text for line in reversed(lines[passed : run.start]) if line.kind != "+")
        heading, passed = next((text[:80] for text in above if text[:1].isalpha()), heading), run.start
        yield "@@" if heading in (told, lines[run.start].text[:80]) else f"@@ {heading}".rstrip()
        told = heading
        for line in lines[run.start : run.stop]:
            if line.kind != " " or line.text.strip():
                yield _row(numbering(part.name, line), line)
            if line.no_newline:
                yield "\\ No newline at end of file"


def _excerpts(path: str, lines: dict[int, str]) -> Iterator[str]:
    yield f"--- {path}"
    for at, run in enumerate(_runs(set(lines))):
        if at:
            yield "..."
        yield from (f"{number}|{lines[number]}" for number in run if lines[number].strip())


def _runs(numbers: set[int]) -> Iterator[range]:
    for _, run in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0]):
        members = [number for _, number in run]
        yield range(members[0], members[-1] + 1)


def _row(number: str, line: Line) -> str:
    return f"{number} |{line.kind}{line.text}"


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
