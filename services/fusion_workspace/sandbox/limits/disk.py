"""What a command has written, for `disk_mb`.

Free space is cheap to read, but all jobs share it. So it only says when to count the command's own files, which is done
a little at a time. Files that the command has left alone are not its own, however large the checkout is.
"""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_SHARED_MEMORY = "/dev/shm"
_SLICE = 0.02  # seconds for which one look may count
_BLOCK = 512
# Free space can mislead, as when another job deletes as fast as this one writes. So a count is also made after a rest.
_LEAST_REST, _REST_PER_SECOND = 10, 100


class _Growth:
    """How much a filesystem has filled. What is freed is not set against that, since it may be another job's."""

    def __init__(self, path: Path | str) -> None:
        self._path = path
        self._free = self._read()

    def _read(self) -> int | None:
        try:
            space = os.statvfs(self._path)
        except OSError:
            return None
        return space.f_bfree * space.f_frsize

    def since_last(self) -> int:
        before, self._free = self._free, self._read()
        return 0 if before is None or self._free is None else max(0, before - self._free)


class Written:
    """The files in some folders that change from now on, and those that a command holds open elsewhere."""

    def __init__(self, folders: Sequence[Path]) -> None:
        real = {folder.resolve() for folder in folders if folder.is_dir()}
        self._folders = [str(folder) for folder in real if real.isdisjoint(folder.parents)]
        devices = {Path(folder).stat().st_dev: folder for folder in self._folders}
        self._disks = [_Growth(folder) for folder in devices.values()]
        self._shared_memory, self._shared_files = _Growth(_SHARED_MEMORY), set[str]()
        self._since = time.time_ns()
        self._counted = self._grown = 0  # by the last count, and since that began
        self._counting: Iterator[int] | None = None
        self._sum, self._spent, self._due = 0, 0.0, time.monotonic() + _LEAST_REST

    def exceeds(self, allowed: int, pids: Sequence[int]) -> bool:
        """Take a short look, and say whether more than `allowed` bytes are known to be written."""
        self._note_growth(pids)
        began = time.monotonic()
        if self._counting is None:
            if self._counted + self._grown <= allowed and began < self._due:
                return False
            self._counting, self._sum, self._grown, self._spent = self._sizes(pids), 0, 0, 0.0
        for size in self._counting:
            self._sum += size
            if self._sum > allowed:
                return True
            if time.monotonic() - began > _SLICE:
                self._spent += _SLICE
                return False
        self._counting, self._counted = None, self._sum
        self._due = time.monotonic() + max(_LEAST_REST, _REST_PER_SECOND * self._spent)
        return False

    def exceeded_in_the_end(self, allowed: int) -> bool:
        """The same for a command that has exited, perhaps between two looks."""
        self._note_growth([])
        if self._counting is None and self._counted + self._grown <= allowed:
            return False
        return sum(self._sizes([])) > allowed

    def _note_growth(self, pids: Sequence[int]) -> None:
        shared = self._shared_memory.since_last()
        self._grown += shared + sum(disk.since_last() for disk in self._disks)
        if not shared:
            return
        # Without a /dev/shm of its own, a command's files there are known only by its having them open.
        for link in _descriptors(pids):
            with suppress(OSError):
                target = Path(link).readlink()
                if target.is_relative_to(_SHARED_MEMORY) and target.samefile(link):
                    self._shared_files.add(str(target))

    def _sizes(self, pids: Sequence[int]) -> Iterator[int]:
        seen = set[tuple[int, int]]()
        for found in self._files(pids):
            identity = found.st_dev, found.st_ino
            # No program can set this time back.
            if found.st_ctime_ns < self._since or identity in seen:
                yield 0
            else:
                seen.add(identity)
                yield found.st_blocks * _BLOCK

    def _files(self, pids: Sequence[int]) -> Iterator[os.stat_result]:
        for link in _descriptors(pids):
            with suppress(OSError):
                found = Path(link).stat()
                if stat.S_ISREG(found.st_mode) and not found.st_nlink:  # deleted, but it still takes room
                    yield found
        waiting = [*self._folders, *self._shared_files]
        while waiting:
            path = waiting.pop()
            with suppress(OSError):
                found = os.lstat(path)
                yield found
                if stat.S_ISDIR(found.st_mode):
                    waiting += _listed(path)


def _descriptors(pids: Sequence[int]) -> Iterator[str]:
    for pid in pids:
        with suppress(OSError):
            yield from _listed(f"/proc/{pid}/fd")


def _listed(folder: str) -> list[str]:
    """A folder's paths. Its access time stays as it is, since that tells what `setup` has read."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW | getattr(os, "O_NOATIME", 0))
    try:
        return [f"{folder}/{name}" for name in os.listdir(descriptor)]  # noqa: PTH208
    finally:
        os.close(descriptor)
