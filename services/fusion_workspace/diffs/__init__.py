"""Git's unified diffs, as files, hunks and numbered lines."""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from typing import AnyStr, Literal, NamedTuple

from msgspec import Struct

from fusion_contracts.artifacts.judging import Side

HEADING = re.compile(r"[A-Za-z_$]")
"""How a line starts that can head a hunk, by git's default rule."""
_HUNK = re.compile(r"@@ -(\d{1,18})(?:,(\d{1,18}))? \+(\d{1,18})(?:,(\d{1,18}))? @@ ?(.*)")
_ESCAPES = {7: "a", 8: "b", 9: "t", 10: "n", 11: "v", 12: "f", 13: "r", 34: '"', 92: "\\"}
_QUOTING = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {code: "\\" + to for code, to in _ESCAPES.items()}
_QUOTED = re.compile(rb'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*)"')
_WIDE = re.compile(rb"(?:[^\0\n]\0){3,}")
_FILE = b"diff --git "
_MODES = ("old mode ", "new mode ", "new file mode ", "deleted file mode ")
_SOURCE = re.compile(
    r"\.(py[ixw]?|[cm]?[jt]sx?|go|rs|rb|php|java|kts?|scala|groovy|gradle|cs|fs|vb|swift|mm?|exs?|erl|hs|mli?|clj[sc]?|lua"
    r"|p[lm]|r|jl|dart|zig|nim|d|[ch](pp|xx)?|cc|cu|s|asm|f9?0?|sol|(ba|z)?sh|bats?|cmd|psm?1|vue|svelte|tf|mk|cmake"
    r"|cr|elm|gleam|lhs|rkt)$|(^|/)((gnu)?make|docker|just|rake)file$",
    re.IGNORECASE,
)


class Line(NamedTuple):
    kind: str  # " " unchanged, "+" added, "-" deleted
    text: str  # without the mark and the newline
    old: int | None  # its number in the base
    new: int | None  # its number in the entry
    no_newline: bool = False

    def number(self, side: Side) -> int | None:
        return self.old if side == "old" else self.new

    def render(self) -> str:
        return self.kind + self.text + ("\n\\ No newline at end of file" if self.no_newline else "")


class Hunk(Struct, frozen=True):
    old_start: int  # the number of its first line on each side, or of the line that follows if it has none there
    new_start: int
    heading: str = ""
    lines: list[Line] = []

    @property
    def old_count(self) -> int:
        return sum(line.kind != "+" for line in self.lines)

    @property
    def new_count(self) -> int:
        return sum(line.kind != "-" for line in self.lines)

    @property
    def header(self) -> str:
        old, new = _span(self.old_start, self.old_count), _span(self.new_start, self.new_count)
        return f"@@ -{old} +{new} @@" + (f" {self.heading}" if self.heading else "")

    @property
    def changes(self) -> list[range]:
        """The positions of each run of changed lines."""
        return runs({at for at, line in enumerate(self.lines) if line.kind != " "})

    def near(self, context: int) -> set[int]:
        """The positions of its changes, and of that many lines on each side of them."""
        every = range(len(self.lines))
        return {at for change in self.changes for at in every[max(0, change.start - context) : change.stop + context]}

    def only(self, positions: Set[int]) -> Iterator["Hunk"]:
        """A hunk for each run of these of its lines."""
        old, new, heading, passed = self.old_start, self.new_start, self.heading, 0
        for run in runs(positions):
            for line in self.lines[passed : run.start]:
                old, new = old + (line.kind != "+"), new + (line.kind != "-")
                if line.kind != "+" and HEADING.match(line.text):
                    heading = line.text[:80].rstrip()
            passed = run.start
            yield Hunk(old, new, heading, self.lines[run.start : run.stop])


class FileDiff(Struct):
    path: str  # valid UTF-8 whatever the name's bytes
    status: Literal["A", "M", "D"] = "M"
    modes: list[str] = []  # git's header lines about the file's mode
    binary: bool = False
    blobs: str = ""  # as git's `index` line gave them; never rendered
    hunks: list[Hunk] = []
    source: str | None = None  # its path in the base, if it was moved
    spelled_out: bool = False  # set by a reader that has found bytes in its lines that are not UTF-8 text

    @property
    def lines(self) -> list[Line]:
        return [line for hunk in self.hunks for line in hunk.lines]


def runs(numbers: Set[int]) -> list[range]:
    """The runs of consecutive numbers, in order."""
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    stops = sorted(number + 1 for number in numbers if number + 1 not in numbers)
    return list(map(range, starts, stops))


def is_source(path: str) -> bool:
    """Whether the file is named as code is."""
    return bool(_SOURCE.search(path))


def is_document(path: str) -> bool:
    return path.lower().endswith((".md", ".rst", ".adoc"))


def decode(data: bytes) -> str:
    """A diff as text. Bytes that are not UTF-8 are spelled out, so that two different ones never look alike.

    So are NULs, but for those between the letters of UTF-16.
    """
    if b"\0" in data:
        data = _WIDE.sub(lambda run: run[0].replace(b"\0", b""), data).replace(b"\0", b"\\x00")
    return data.decode(errors="backslashreplace")


def read(diff: str) -> list[Hunk | str]:
    """A diff's hunks, and the rows between them.

    The counts say where a hunk ends: a deleted line may well start with `-- a/`.
    """
    pieces: list[Hunk | str] = []
    lines: list[Line] = []  # of the latest hunk
    old = new = old_end = new_end = 0
    for row in diff.removesuffix("\n").split("\n"):  # splitlines would also break at form feeds and carriage returns
        kind = row[:1] or " "
        if kind in " +-" and (old < old_end or new < new_end):
            lines.append(Line(kind, row[1:], None if kind == "+" else old, None if kind == "-" else new))
            old, new = old + (kind != "+"), new + (kind != "-")
        elif kind == "\\" and lines:
            lines[-1] = lines[-1]._replace(no_newline=True)
        elif header := _HUNK.match(row):
            old_count, new_count = int(header[2] or 1), int(header[4] or 1)
            old, new = int(header[1]) + (old_count == 0), int(header[3]) + (new_count == 0)
            old_end, new_end = old + old_count, new + new_count
            lines = []
            pieces.append(Hunk(old, new, header[5], lines))
        else:
            old_end = new_end = 0
            pieces.append(row)
    return pieces


def parse(diff: str) -> list[FileDiff]:
    """Read what `git diff` wrote. A file that changes type appears twice, deleted and added."""
    files: list[FileDiff] = []
    for piece in read(diff):
        if isinstance(piece, str) and piece.startswith("diff --git "):
            files.append(FileDiff(unquote(new_name(piece)).removeprefix("b/")))
        elif files and isinstance(piece, str):
            _read_header(files[-1], piece)
        elif files and isinstance(piece, Hunk):
            files[-1].hunks.append(piece)
    return files


def parts_of(diff: bytes) -> list[bytes]:
    """The diff, divided before each file."""
    return re.split(rb"(?m)^(?=diff --git )", diff)


def shortened(diff: bytes, room: Callable[[FileDiff], int | None]) -> tuple[bytes, int]:
    """The diff with at most that many bytes of each file's hunks, or all for None, and how many it keeps in all."""
    kept, size = [], 0
    for header, mark, hunks in _split(diff):
        (file,) = parse(decode(_FILE + header.removeprefix(_FILE)))
        hunks = (mark + hunks)[: room(file)]
        kept.append(header + hunks)
        size += len(hunks)
    return (b"\n" + _FILE).join(kept), size


def changed_lines(diff: bytes) -> int:
    """How many lines are added or deleted. They are counted without being read."""
    return sum(hunks.count(b"\n+") + hunks.count(b"\n-") for _, _, hunks in _split(diff))


def differing(one: bytes, other: bytes) -> list[str]:
    """The paths that two diffs do not change alike. Context and line numbers do not count; all other bytes do."""
    ours, theirs = _edits(one), _edits(other)
    return sorted(path for path in ours | theirs if ours.get(path) != theirs.get(path))


def added_to(diff: bytes) -> list[str]:
    """The paths in which a diff adds lines."""
    return [file.path for file in parse(decode(diff)) if any(line.kind == "+" for line in file.lines)]


def _edits(diff: bytes) -> dict[str, list[object]]:
    """By path: the modes, a binary file's content before and after, and the added and deleted lines in their order."""
    edits: dict[str, list[object]] = {}
    for file in parse(diff.decode("latin-1")):  # which keeps all bytes apart
        lines = [(line.kind, line.text, line.no_newline) for line in file.lines if line.kind != " "]
        edits.setdefault(file.path, []).append((file.modes, file.blobs if file.binary else "", lines))
    return edits


def _split(diff: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Each file's part, divided where its first hunk starts."""
    return (part.partition(b"\n@@") for part in diff.split(b"\n" + _FILE))


def render(files: Iterable[FileDiff]) -> str:
    """A plain unified diff, with no blob hashes."""
    rows: list[str] = []
    for file in files:
        old, new = quote("a/" + (file.source or file.path)), quote("b/" + file.path)
        rows += [f"diff --git {old} {new}", *file.modes]
        if file.source:
            rows += [f"rename from {quote(file.source)}", f"rename to {quote(file.path)}"]
        old, new = "/dev/null" if file.status == "A" else old, "/dev/null" if file.status == "D" else new
        if file.binary:
            rows.append(f"Binary files {old} and {new} differ")
        elif file.hunks:
            rows += [f"--- {old}", f"+++ {new}"]
        for hunk in file.hunks:
            rows += [hunk.header, *map(Line.render, hunk.lines)]
    return "".join(row + "\n" for row in rows)


def _read_header(file: FileDiff, row: str) -> None:
    if row.startswith(_MODES):
        file.modes.append(row)
        file.status = "A" if row.startswith("new file") else "D" if row.startswith("deleted") else file.status
    elif row.startswith(("Binary files ", "GIT binary patch")):
        file.binary = True
    elif row.startswith("index "):
        file.blobs = row.removeprefix("index ")
    elif row.startswith("rename from "):
        file.source = unquote(row.removeprefix("rename from "))
    elif row.startswith("rename to "):
        file.path = unquote(row.removeprefix("rename to "))


def _span(start: int, count: int) -> str:
    return str(start) if count == 1 else f"{start - (count == 0)},{count}"


def quote(path: str) -> str:
    escaped = path.translate(_QUOTING)
    return path if escaped == path else f'"{escaped}"'


def unquote(name: str) -> str:
    return decode(unquoted(name.encode(errors="backslashreplace")))


def unquoted(name: bytes) -> bytes:
    """A name's own bytes, whether or not git has quoted it."""
    inner = _QUOTED.fullmatch(name)
    return inner[1].decode("unicode_escape").encode("latin-1") if inner else name


def new_name(header: AnyStr) -> AnyStr:
    """The second name of a `diff --git` line, as it stands there."""
    # Without a rename the two names are equal, so the middle is the one place to split whatever they hold.
    both = header[len(_FILE) :]
    return both[len(both) // 2 + 1 :]
