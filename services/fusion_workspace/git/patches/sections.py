"""Divides a patch into what it does to each file, and writes that back in the one form that git reads best."""

import os
import re
from collections.abc import Container

from msgspec import Struct

from fusion_contracts.text import one_line
from fusion_workspace import diffs
from fusion_workspace.git.errors import BadEntry
from fusion_workspace.git.objects import FILE
from fusion_workspace.git.patches.hunks import COMMIT_START, PatchHunk, names_files, read_hunk, split_lines

_FIELD = re.compile(
    rb"((?:old|new|deleted file|new file) mode|(?:rename|copy) (?:from|to)|(?:(?:dis)?similarity )?index) (.*)"
)
_BINARY_DATA = re.compile(rb"(literal \d+|delta \d+|[A-Za-z][!-~]{5,}|)\n")
_DATE = re.compile(rb"(\t.*| +\d{4}-\d\d-\d\d \d\d:\d\d.*)$")
_EPOCH = re.compile(rb"\s(1970-01-01|1969-12-31) \d\d:\d\d:00(\.0+)? [-+]\d{4}$")
_HEADER_BYTES = 40_000


class Section(Struct):
    old: str | None  # None: the file is new
    new: str | None  # None: the file is deleted
    commit: int  # which of a series it belongs to
    guessed: bool = False  # its names still have whatever prefix the tool gave them
    fields: dict[str, bytes] = {}  # git's extended header
    hunks: list[PatchHunk] = []
    binary: list[bytes] = []

    @property
    def path(self) -> str:
        return self.new or self.old or ""

    def render(self) -> bytes:
        old, new = quoted(f"a/{self.old or self.path}"), quoted(f"b/{self.path}")
        fields = dict(self.fields)
        if not self.old:
            fields = {"new file mode": FILE.encode()} | fields
        elif not self.new:
            fields = {"deleted file mode": FILE.encode()} | fields
        parts = [f"diff --git {old} {new}\n".encode(), *(b"%s %s\n" % (k.encode(), v) for k, v in fields.items())]
        if self.hunks:
            parts.append(f"--- {old if self.old else '/dev/null'}\n+++ {new if self.new else '/dev/null'}\n".encode())
        return b"".join([*parts, *map(PatchHunk.render, self.hunks), *self.binary])


def parse(patch: bytes, tree: Container[str], repairs: list[str]) -> list[Section]:
    """A patch's sections. Text around the diffs, such as a mail's, is skipped; nothing that changes a file is."""
    lines = split_lines(patch)
    sections: list[Section] = []
    at = commit = 0
    while at < len(lines):
        line = lines[at]
        if line.startswith(b"diff --git "):
            section, at = _git_section(lines, at, commit)
            sections.append(section)
        elif names_files(lines, at):
            sections.append(Section(marked(line), marked(lines[at + 1]), commit, guessed=True))
            at += 2
        elif line.startswith(b"@@") and sections and sections[-1].commit == commit:
            hunk, at = read_hunk(lines, at)
            if hunk.old != hunk.new:
                sections[-1].hunks.append(hunk)
        else:
            _check_skipped(line, at + 1, repairs)
            commit += bool(COMMIT_START.match(line))
            at += 1
    if patch.strip() and not sections:
        raise BadEntry("the patch holds no unified diff. Write one with `git diff` or `diff -u`.")
    _settle_names(sections, tree)
    return [section for section in sections if section.hunks or section.binary or section.fields.keys() - {"index"}]


def _check_skipped(line: bytes, number: int, repairs: list[str]) -> None:
    text = one_line(line[:200].decode(errors="replace"))
    if line.startswith((b"diff --cc ", b"diff --combined ")):
        raise BadEntry(f"line {number} of the patch starts a merge's combined diff, which cannot be applied")
    if re.match(rb"@@ -\d", line):
        raise BadEntry(f"line {number} of the patch starts a hunk, and no `---` and `+++` lines name its file")
    if re.match(rb"Binary files .* differ$|Submodule .* [0-9a-f]+\.\.", line):
        raise BadEntry(
            f"line {number} of the patch names a change and lacks its content ({text}). Use `git diff --binary`."
        )
    if re.match(rb"Only in .*: ", line):
        repairs.append(f"skipped a file whose content is not given ({text})")


def _git_section(lines: list[bytes], at: int, commit: int) -> tuple[Section, int]:
    header, path = at, common(lines[at])
    section = Section(path, path, commit)
    fields = section.fields
    at += 1
    while at < len(lines) and (found := _FIELD.match(lines[at])):
        fields[found[1].decode()] = found[2]
        at += 1
    for verb in ("rename", "copy"):
        if {f"{verb} from", f"{verb} to"} <= fields.keys():
            section.old, section.new = unquoted(fields[f"{verb} from"]), unquoted(fields[f"{verb} to"])
    if names_files(lines, at):
        old, new = marked(lines[at]), marked(lines[at + 1])
        # A header that is followed by another file's `---` stands alone.
        if not section.path or any(name and name.endswith(section.path) for name in (old, new)):
            section.guessed = not section.path
            section.old, section.new = old and (section.old or old), new and (section.new or new)
            at += 2
    elif lines[at : at + 1] == [b"GIT binary patch\n"]:
        while at < len(lines) and (not section.binary or _BINARY_DATA.fullmatch(lines[at])):
            section.binary.append(lines[at])
            at += 1
        section.binary.append(b"\n")
    if not section.path:
        raise BadEntry(f"line {header + 1} of the patch does not say which file it changes")
    if "new file mode" in fields:
        section.old = None
    elif "deleted file mode" in fields:
        section.new = None
    if not section.binary:
        fields.pop("index", None)  # models invent it, and only a binary change needs it
    return section, at


def _settle_names(sections: list[Section], tree: Container[str]) -> None:
    """Work out how many leading folders are the tool's own, which `patch` has to be told with -p."""
    guessed = [section for section in sections if section.guessed]
    matches = [_existing(section, tree) for section in guessed]
    usual = next((match[0] for match in matches if match), None)
    for section, match in zip(guessed, matches, strict=True):
        if not section.path:
            raise BadEntry("a `---` and `+++` pair of the patch names no file")
        folders = _prefix_folders(section) or usual or 0
        path = match[1] if match else stripped(section.path, folders) or section.path
        section.old, section.new = section.old and path, section.new and path


def _prefix_folders(section: Section) -> int:
    if section.old and section.new and section.old != section.new:
        return int(stripped(section.old, 1) == stripped(section.new, 1) != "")
    return int(section.path.startswith(("a/", "b/", "./")))


def _existing(section: Section, tree: Container[str]) -> tuple[int, str] | None:
    """The file of the tree that a section changes, and how many folders stood before its name."""
    if not section.old or not any(hunk.old for hunk in section.hunks):
        return None
    depths = range(section.path.count("/") + 1) if section.path.startswith("/") else (_prefix_folders(section), 0, 1)
    tries = ((depth, stripped(name, depth)) for depth in depths for name in (section.path, section.old))
    return next((found for found in tries if found[1] in tree), None)


def unquoted(name: bytes) -> str:
    return os.fsdecode(diffs.unquoted(name))


def quoted(path: str) -> str:
    escaped = re.sub(rb'[^!-~ ]|["\\]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
    return f'"{escaped.decode()}"'


def marked(line: bytes) -> str | None:
    """The name on a `---` or `+++` line. None if there is no file on that side, which `diff -N` dates to 1970."""
    name = unquoted(_DATE.sub(b"", line[4:_HEADER_BYTES].rstrip(b"\n")))
    return None if name == "/dev/null" or _EPOCH.search(line) else name


def common(line: bytes) -> str | None:
    """The one path that a `diff --git` line gives twice, with whatever prefixes."""
    both = line[len("diff --git ") : _HEADER_BYTES].rstrip(b"\n")
    for space in re.finditer(b" ", both):
        old, new = unquoted(both[: space.start()]), unquoted(both[space.end() :])
        if old == new:
            return new
        if stripped(old, 1) == stripped(new, 1) != "":
            return stripped(new, 1)
    return None


def stripped(name: str, folders: int) -> str:
    return "/".join(name.split("/")[folders:])
