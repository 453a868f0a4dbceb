"""Paths in a tree. They are strings made by `os.fsdecode`, so that any name comes back as the same bytes."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fusion_runtime.system.files import is_folder, remove_tree


def shown(path: str) -> str:
    """The path as valid UTF-8, with each byte that is not spelled as `\\xNN`."""
    return os.fsencode(path).decode(errors="backslashreplace")


def escaped(path: str) -> str:
    """The path as a .gitignore pattern that has no wildcard."""
    return re.sub(r"[][*?\\]|^[!#]| $", r"\\\g<0>", path)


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


def is_projects_own(folder: str) -> bool:
    """Whether a folder is neither git's nor one of installed packages."""
    return folder.rpartition("/")[2] not in (".git", ".venv", "node_modules")


def reachable(root: Path, path: str) -> bool:
    """Whether only real folders lead to the path. Untrusted code may have put a link on the way."""
    return all(is_folder(root / folder) for folder in parents(path))


def remove_inside(root: Path, path: str) -> None:
    """Remove whatever is at the path. No link is followed."""
    if reachable(root, path):
        remove_tree(root / path)


def make_way(root: Path, path: str) -> None:
    """Make the folders above a path, in place of any file or link that stands there."""
    for folder in parents(path):
        if not is_folder(root / folder):
            remove_tree(root / folder)
            (root / folder).mkdir()


def joined(paths: Iterable[str]) -> bytes:
    """Paths as git reads them with `-z`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
