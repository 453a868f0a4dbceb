"""Git's unified diffs, as files, hunks and numbered lines."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import AnyStr, Literal, NamedTuple

from msgspec import Struct

from fusion_contracts.artifacts.judging import Side

_HUNK = re.compile(r"@@ -(\d{1,18})(?:,(\d{1,18}))? \+(\d{1,18})(?:,(\d{1,18}))? @@ ?(.*)")
_ESCAPES = {7: "a", 8: "b", 9: "t", 10: "n", 11: "v", 12: "f", 13: "r", 34: '"', 92: "\\"}
_QUOTING = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {code: "\\" + to for code, to in _ESCAPES.items()}
_LETTERS = {ord(letter): code for code, letter in _ESCAPES.items()}
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_WIDE = re.compile(rb"(?:[^\0\n]\0){3,}")
_FILE = b"diff --git "
_MODES = ("old mode ", "new mode ", "new file mode ", "deleted file mode ")
_SOURCE = re.compile(
    r"\.(py[ixw]?|[cm]?[jt]sx?|go|rs|rb|php|java|kts?|scala|groovy|gradle|cs|fs|vb|swift|mm?|exs?|erl|hs|mli?|clj[sc]?|lua"
    r"|p[lm]|r|jl|dart|zig|nim|d|[ch](pp|xx)?|cc|cu|s|asm|f9?0?|sol|(ba|z)?sh|bats?|cmd|psm?1|vue|svelte|tf|mk|cmake)$"
    r"|(^|/)((gnu)?make|docker|just|rake)file$",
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


class Hunk(Struct, frozen=True):
    old_start: int  # the number of its first line on each side, or of the line that follows if it has none there
    new_start: int
    heading: str = ""
    lines: list[Line] = []

    @property
    def header(self) -> str:
        old = _span(self.old_start, sum(line.kind != "+" for line in self.lines))
        new = _span(self.new_start, sum(line.kind != "-" for line in self.lines))
        return f"@@ -{old} +{new} @@" + (f" {self.heading}" if self.heading else "")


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


def read_rows(diff: str) -> Iterator[tuple[str, Hunk | Line | None]]:
    """Each row of a diff, with the hunk that it opens or the line that it is, if either.

    The counts say where a hunk ends: a deleted line may well start with `-- a/`.
    """
    old = new = old_end = new_end = 0
    for row in diff.removesuffix("\n").split("\n"):  # splitlines would also break at form feeds and carriage returns
        kind = row[:1] or " "
        if kind in " +-" and (old < old_end or new < new_end):
            yield row, Line(kind, row[1:], None if kind == "+" else old, None if kind == "-" else new)
            old, new = old + (kind != "+"), new + (kind != "-")
        elif header := _HUNK.match(row):
            old_count, new_count = int(header[2] or 1), int(header[4] or 1)
            old, new = int(header[1]) + (old_count == 0), int(header[3]) + (new_count == 0)
            old_end, new_end = old + old_count, new + new_count
            yield row, Hunk(old, new, header[5])
        else:
            if kind != "\\":
                old_end = new_end = 0
            yield row, None


def parse(diff: str) -> list[FileDiff]:
    """Read what `git diff` wrote. A file that changes type appears twice, deleted and added."""
    files: list[FileDiff] = []
    lines: list[Line] = []  # of the latest hunk
    for row, meaning in read_rows(diff):
        if isinstance(meaning, Line):
            lines.append(meaning)
        elif row.startswith("diff --git "):
            files.append(FileDiff(unquote(new_name(row)).removeprefix("b/")))
        elif row.startswith("\\") and lines:
            lines[-1] = lines[-1]._replace(no_newline=True)
        elif files and meaning:
            files[-1].hunks.append(meaning)
            lines = meaning.lines
        elif files:
            _read_header(files[-1], row)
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
            rows.append(hunk.header)
            for line in hunk.lines:
                rows.append(line.kind + line.text)
                if line.no_newline:
                    rows.append("\\ No newline at end of file")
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

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8) if len(match[1]) == 3 else _LETTERS.get(match[1][0], match[1][0])])

    inner = _QUOTED.fullmatch(name)
    return _ESCAPE.sub(unescape, inner[1]) if inner else name


def new_name(header: AnyStr) -> AnyStr:
    """The second name of a `diff --git` line, as it stands there."""
    # Without a rename the two names are equal, so the middle is the one place to split whatever they hold.
    both = header[len(_FILE) :]
    return both[len(both) // 2 + 1 :]
