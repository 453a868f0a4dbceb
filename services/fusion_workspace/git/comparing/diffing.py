"""Diffs in which nothing that is mostly text passes for binary.

git calls a file binary for one NUL byte, or for its size. Each such file gets a second look.
"""

import codecs
import os
import re
from collections.abc import Iterator
from tempfile import TemporaryFile

from fusion_workspace.diffs import is_source, new_name, parts_of, unquoted
from fusion_workspace.git.comparing import large
from fusion_workspace.git.process import LARGE, Git

BINARY_PROBE = 8000  # as far as git looks for a NUL

_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32), 127])
_TEXT_STARTS = (b"#!", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BINARY = re.compile(rb"(?m)^index (\w+)\.\.(\w+).*\n(Binary files (.*) differ\n)")
_PATHS_A_CALL = 50  # each may be 2,048 bytes long


def is_text(path: str, start: bytes) -> bool:
    """Whether a file that starts so is mostly text. NULs are not held against code or UTF-16."""
    if b"\0" not in start[:BINARY_PROBE]:
        return True
    legible = len(start.translate(None, _CONTROLS).decode(errors="ignore").encode())
    padding = start.count(0) if is_source(path) or start.startswith(_TEXT_STARTS) else 0
    return legible > 0.7 * (len(start) - padding)


def diff(git: Git, old: str, new: str, context: int, *, binary: bool) -> bytes:
    """The diff of two trees. With `binary`, it also holds the content of files that are not text."""
    command = ("diff-tree", "-r", "-p", "--no-renames", f"--unified={context}", old, new)
    first = git.run(*command)
    if b"\nBinary files " not in first:
        return first
    parts = {_key(part): part for part in parts_of(first)}
    unread = {key: found for key, part in parts.items() if (found := _BINARY.search(part))}
    sides = [[blob.decode() for blob in found.group(1, 2) if blob.strip(b"0")] for found in unread.values()]
    starts = (next(pieces, b"") for pieces in git.in_pieces(blobs[-1] for blobs in sides))
    sizes = git.sizes(blobs[-1] for blobs in sides)
    again: dict[str, list[tuple[bytes, bool]]] = {"--text": [], "--binary": []}
    for (key, found), blobs, start, size in zip(unread.items(), sides, starts, sizes, strict=True):
        if not is_text(_path(key[0]), start):
            if binary:
                again["--binary"].append(key)
        elif size > LARGE and len(blobs) == 2 and (hunks := _large_hunks(git, blobs, context)):
            names = found[4][: len(found[4]) // 2 - 2], found[4][len(found[4]) // 2 + 3 :]
            ends = [name + b"\t" if b" " in name else name for name in names]
            parts[key] = found.string[: found.start(3)] + b"--- %s\n+++ %s\n" % tuple(ends) + hunks
        else:
            again["--text"].append(key)
    for option, keys in again.items():
        parts |= _redone(git, (*command, option), keys)
    return b"".join(parts.values())


def _redone(
    git: Git, command: tuple[str, ...], keys: list[tuple[bytes, bool]]
) -> Iterator[tuple[tuple[bytes, bool], bytes]]:
    for at in range(0, len(keys), _PATHS_A_CALL):
        some = keys[at : at + _PATHS_A_CALL]
        output = git.using(GIT_LITERAL_PATHSPECS="1").run(*command, "--", *(_path(header) for header, _ in some))
        yield from ((_key(part), part) for part in parts_of(output) if _key(part) in some)


def _large_hunks(git: Git, blobs: list[str], context: int) -> bytes | None:
    with TemporaryFile(dir=git.cwd) as old, TemporaryFile(dir=git.cwd) as new:
        for blob, file in zip(blobs, (old, new), strict=True):
            git.run("cat-file", "blob", blob, stdout=file)
            file.seek(0)
        return large.hunks(old, new, context)


def _key(part: bytes) -> tuple[bytes, bool]:
    """A file's first line, and whether it is added: one that changes type is there twice."""
    end = part.find(b"\n")
    return part[:end], part.startswith(b"\nnew file", end)


def _path(header: bytes) -> str:
    return os.fsdecode(unquoted(new_name(header))).removeprefix("b/")
