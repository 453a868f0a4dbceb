"""Paths in a tree. They are strings made by `os.fsdecode`, so that any name comes back as the same bytes."""

import os
from collections.abc import Iterable, Iterator


def shown(path: str) -> str:
    """The path as valid UTF-8, with each byte that is not spelled as `\\xNN`."""
    return os.fsencode(path).decode(errors="backslashreplace")


def parents(path: str) -> Iterator[str]:
    """The folders above a path, outermost first."""
    end = path.find("/")
    while end != -1:
        yield path[:end]
        end = path.find("/", end + 1)


def folders_of(paths: Iterable[str]) -> set[str]:
    innermost = {path.rpartition("/")[0] for path in paths}
    return {folder for inner in innermost if inner for folder in parents(inner + "/")}


def is_plain(path: str) -> bool:
    """Whether the path stays inside a checkout and outside its `.git`."""
    return "\0" not in path and all(part.lower() not in ("", ".", "..", ".git") for part in path.split("/"))


def joined(paths: Iterable[str]) -> bytes:
    """Paths as git reads them with `-z`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
