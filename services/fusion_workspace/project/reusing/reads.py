"""What a command read of a checkout, as access times show it. Its products hold only where all of that is the same."""

import hashlib
import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_runtime.system.files import Fingerprint, fingerprint

Reads = dict[bytes, str]
"""A summary for each path of the checkout: of a file's content, a link's target, or the names in a folder."""


class Watch:
    """One command's reading. Between `start` and `reads`, nothing else may look into the checkout."""

    def __init__(self, checkout: Path, paths: Iterable[str]) -> None:
        """Marks the files as unread, which moves their change times."""
        self._checkout = checkout
        self._recorded = _records_reading(checkout.parent)
        self._names: dict[str, list[str]] = defaultdict(list)
        self._files: dict[str, Fingerprint] = {}
        self._folders = [""]
        for path in paths:
            self._names[posixpath.dirname(path)].append(posixpath.basename(path))
            if stat.S_ISDIR((checkout / path).lstat().st_mode):
                self._folders.append(path)
            elif not _is_gits(path) or path.startswith(".git/objects/"):
                mark_unread(checkout / path)
                self._files[path] = fingerprint(checkout / path)

    def start(self) -> None:
        for folder in self._folders:
            mark_unread(self._checkout / folder)

    def reads(self, started_in: str) -> Reads:
        files = [path for path in self._files if was_read(self._checkout / path)]
        # A search for a file that is not there leaves no trace. Programs search where they start and where they read.
        folders = {started_in, *map(posixpath.dirname, files)}
        folders |= {folder for folder in self._folders if was_read(self._checkout / folder)}
        if not self._recorded or any(map(_is_gits, files)):  # git's objects hold every file
            files, folders = list(self._files), set(self._folders)
        found = {folder: _of_names(self._names[folder]) for folder in folders}
        # A file that it wrote is among its products, which are never laid over an entry's change.
        found |= {path: _summary(self._checkout / path) for path in files if self._is_intact(path)}
        return {os.fsencode(path): mark for path, mark in found.items() if not _is_gits(path)}

    def _is_intact(self, path: str) -> bool:
        return not _is_gits(path) and fingerprint(self._checkout / path) == self._files[path]


def still_hold(reads: Reads, checkout: Path) -> bool:
    """Whether the command would read the same in this checkout."""
    return all(_summary(checkout / os.fsdecode(path)) == mark for path, mark in reads.items())


def _summary(path: Path) -> str:
    try:
        if os.path.realpath(path.parent) != str(path.parent):
            return "behind a link"
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            return _of_names(child.name for child in path.iterdir())
        if stat.S_ISLNK(mode):
            return f"link {bytes(path.readlink()).hex()}"
        return f"{mode & stat.S_IXUSR} {_digest(path)}" if stat.S_ISREG(mode) else "special"
    except OSError:
        return "absent"


def _digest(path: Path) -> str:
    """This leaves the access time alone, since the gate goes by that to tell which tests a check has read."""
    with os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_NOATIME", 0)), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _of_names(names: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("/".join(sorted(names)))).hexdigest()


def _is_gits(path: str) -> bool:
    return ".git" in path.split("/")


def mark_unread(path: Path) -> None:
    os.utime(path, ns=(0, path.lstat().st_mtime_ns), follow_symlinks=False)


def was_read(path: Path) -> bool:
    """Whether a path that was marked as unread has been read, replaced or removed."""
    try:
        return path.lstat().st_atime_ns != 0
    except OSError:
        return True


def _records_reading(place: Path) -> bool:
    """A file system that is mounted with `noatime` or `nodiratime` does not."""
    with TemporaryDirectory(dir=place) as scratch:
        folder, file = Path(scratch), Path(scratch, "probe")
        file.write_bytes(b"probe")
        mark_unread(file)
        mark_unread(folder)
        file.read_bytes()
        list(folder.iterdir())
        return bool(file.stat().st_atime_ns and folder.stat().st_atime_ns)
