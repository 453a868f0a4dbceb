"""What a checkout holds on disk, learned without following a link or asking its `.git`.

Tools' files and the gate's `discard` list stay out of an entry although no .gitignore says so.
"""

import errno
import fnmatch
import hashlib
import os
import re
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fusion_contracts.text import clip
from fusion_runtime.system.files import is_folder
from fusion_workspace.git import objects
from fusion_workspace.git.errors import BadEntry
from fusion_workspace.git.objects import Leaf
from fusion_workspace.git.paths import folders_of, parents, shown
from fusion_workspace.git.process import PIECE

_READ_BY_GIT = (".gitignore", ".gitattributes")
_COARSEST_CLOCK = 3.0  # seconds; some file systems count in twos
TOOL_FILES = (
    ".aider*",
    "node_modules",
    ".venv",
    "__pycache__",
    "*.egg-info",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".DS_Store",
)
_SIGNS = (("pyvenv.cfg", "bin/python"), ("CACHEDIR.TAG",))
_TOOL_FILE = re.compile("|".join(map(fnmatch.translate, TOOL_FILES)))


class ToolFiles:
    """Tools' files and folders, at any depth. One that the starting tree tracks is the project's own."""

    def __init__(self, tree: Collection[str]) -> None:
        self._tree = tree
        self._folders = folders_of(tree)

    def is_one(self, path: str) -> bool:
        return (
            bool(_TOOL_FILE.match(path, path.rfind("/") + 1)) and path not in self._tree and path not in self._folders
        )

    def is_tools_folder(self, root: Path, path: str) -> bool:
        """Whether this is a virtual environment or a cache under any name, known by what its tool puts in it."""
        if path in self._folders:
            return False
        return any(all(os.path.lexists(root / path / name) for name in signs) for signs in _SIGNS)

    def cover(self, path: str) -> bool:
        return any(map(self.is_one, [*parents(path), path]))


def discarding(patterns: Iterable[str]) -> Callable[[str], bool]:
    """The gate's `discard` list, as a test of a path."""
    lines = list(patterns)
    if not lines:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(lines).match_file


class Stamp(NamedTuple):
    """What shows that a file was written: any write moves its `changed` time, and no program can set that back."""

    changed: int
    modified: int
    inode: int
    size: int
    mode: int


def survey(root: Path, tool_files: ToolFiles) -> dict[str, Stamp]:
    """Every file and link, but for those of any `.git`."""
    if not is_folder(root):
        raise BadEntry("the checkout's folder was removed or replaced")
    found: dict[str, Stamp] = {}
    folders = [""]
    _make_readable(root, root.lstat().st_mode)
    while folders:
        folder = folders.pop()
        try:
            folders += _scan(root, folder, tool_files, found)
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            raise BadEntry(f"a path is too long to be read: {clip(shown(folder), 200)}") from error
    return found


def _scan(root: Path, folder: str, tool_files: ToolFiles, found: dict[str, Stamp]) -> list[str]:
    inner = []
    with os.scandir(root / folder) as children:
        for child in children:
            path = folder + child.name
            if child.name == ".git" or tool_files.is_one(path):
                continue
            info = child.stat(follow_symlinks=False)
            if stat.S_ISDIR(info.st_mode):
                _make_readable(child, info.st_mode)
                if not tool_files.is_tools_folder(root, path):
                    inner.append(path + "/")
            elif stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode):
                found[path] = Stamp(info.st_ctime_ns, info.st_mtime_ns, info.st_ino, info.st_size, info.st_mode)
            elif child.name in _READ_BY_GIT:
                Path(child).unlink()  # git would wait for ever on a pipe
    return inner


def _make_readable(path: os.PathLike[str], mode: int) -> None:
    needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
    if mode & needed != needed:
        Path(path).chmod(stat.S_IMODE(mode) | needed)


def pieces(path: Path, stamp: Stamp) -> Iterator[bytes]:
    """A file's bytes, or a link's target, a piece at a time."""
    if stat.S_ISLNK(stamp.mode):
        yield os.readlink(os.fsencode(path))  # noqa: PTH115 (a Path would tidy the target)
        return
    _make_readable(path, stamp.mode)
    with path.open("rb") as file:
        yield from iter(lambda: file.read(PIECE), b"")


def leaf_at(path: Path, stamp: Stamp, algorithm: str) -> Leaf:
    """What a tree would hold for this file, with no conversion."""
    digest = hashlib.new(algorithm, b"blob %d\0" % stamp.size, usedforsecurity=False)
    for piece in pieces(path, stamp):
        digest.update(piece)
    plain = objects.EXECUTABLE if stamp.mode & stat.S_IXUSR else objects.FILE
    return Leaf(objects.SYMLINK if stat.S_ISLNK(stamp.mode) else plain, digest.hexdigest())


def outwait(moment: int, probe: Path) -> None:
    """Return once the file system's clock, which moves in ticks, is past `moment`. Later writes then show."""
    deadline = time.monotonic() + _COARSEST_CLOCK
    probe.touch()
    while probe.stat().st_ctime_ns <= moment and time.monotonic() < deadline:
        time.sleep(0.001)
        probe.touch()
