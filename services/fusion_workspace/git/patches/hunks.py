"""Reads one hunk. Its line counts are believed only if the lines bear them out."""

import re

from msgspec import Struct

COMMIT_START = re.compile(rb"(From|commit) [0-9a-f]{40,64}\b")
_RANGES = re.compile(rb"@@ -(\d{1,18})(?:,(\d{1,18}))? \+\d+(?:,(\d{1,18}))? @@")
_OTHER_STARTS = (b"@@", b"diff -", b"Index: ", b"```", b"Only in ", b"Binary files ")


class PatchHunk(Struct, frozen=True):
    start: int | None  # how many of the file's lines come before it, if its header says
    lines: list[bytes]  # each with its sign, and its line end unless the file has none there
    miscounted: bool = False

    @property
    def old(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] != b"+"]

    @property
    def new(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] != b"-"]

    @property
    def context(self) -> tuple[int, int]:
        """The number of unchanged lines at its start, and at its end."""
        signs = b"".join(line[:1] for line in self.lines)
        return len(signs) - len(signs.lstrip(b" ")), len(signs) - len(signs.rstrip(b" "))

    def render(self) -> bytes:
        old, new, start = len(self.old), len(self.new), self.start or 0
        header = f"@@ -{start + bool(old)},{old} +{start + bool(new)},{new} @@\n".encode()
        ended = (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in self.lines)
        return header + b"".join(ended)


def split_lines(data: bytes) -> list[bytes]:
    """The lines, with their ends. A lone CR ends no line."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def names_files(lines: list[bytes], at: int) -> bool:
    """Whether a `---`, `+++` and `@@` start here."""
    return [line[:size] for line, size in zip(lines[at : at + 3], (4, 4, 2), strict=False)] == [b"--- ", b"+++ ", b"@@"]


def read_hunk(lines: list[bytes], at: int) -> tuple[PatchHunk, int]:
    """The hunk whose header is at this line, and the line after it."""
    start = end = None
    if ranges := _RANGES.match(lines[at]):
        old, new = int(ranges[2] or 1), int(ranges[3] or 1)
        start = max(int(ranges[1]) - bool(old), 0)
        end = _counted_end(lines, at + 1, old, new)
    miscounted = end is None
    if end is None:
        end = _evident_end(lines, at + 1)
    return PatchHunk(start, _signed(lines[at + 1 : end]), miscounted), end


def _counted_end(lines: list[bytes], at: int, old: int, new: int) -> int | None:
    while old > 0 or new > 0 or (at < len(lines) and lines[at].startswith(b"\\ ")):
        if at == len(lines) or (lines[at].startswith((b"--- a/", b"--- /dev/null")) and names_files(lines, at)):
            return None
        sign = lines[at][:1]
        if sign not in b" +-\\\n":
            return None
        old -= sign in b" -\n"
        new -= sign in b" +\n"
        at += 1
    after = at
    while after < len(lines) and lines[after] == b"\n":
        after += 1
    # git would take such lines for a comment, and drop them without a word.
    goes_on = not _is_boundary(lines, after) and lines[after][:1] in b" +-"
    return None if old or new or goes_on else at


def _evident_end(lines: list[bytes], at: int) -> int:
    end = at
    while not _is_boundary(lines, at):
        if lines[at][:1] in b"+-" or (lines[at][:1] in b" \\" and all(line == b"\n" for line in lines[end:at])):
            end = at + 1
        at += 1
    return end


def _is_boundary(lines: list[bytes], at: int) -> bool:
    if at == len(lines):
        return True
    line = lines[at]
    signs_off = line in (b"-- \n", b"--\n") and (at + 1 == len(lines) or lines[at + 1][:1] not in b" +-\\@")
    return signs_off or line.startswith(_OTHER_STARTS) or bool(COMMIT_START.match(line)) or names_files(lines, at)


def _signed(body: list[bytes]) -> list[bytes]:
    lines: list[bytes] = []
    for line in body:
        if line.startswith(b"\\ "):
            lines[-1:] = [last.removesuffix(b"\n") for last in lines[-1:]]
        else:
            lines.append(line if line[:1] in b" +-" else b" " + line)  # editors strip a context line's space
    return lines
