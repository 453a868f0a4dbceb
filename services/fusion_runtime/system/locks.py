"""File locks. They hold across threads and processes, and the kernel lets go of one whose holder dies."""

import fcntl
import math
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fusion_contracts.errors import Conflict
from fusion_runtime.system.files import remove_tree
from fusion_runtime.system.retry import polling, retry


def lock(
    file: BinaryIO | int, *, shared: bool = False, patience: float = math.inf, stop: threading.Event | None = None
) -> None:
    """Lock an open file until it is closed. Raises `BlockingIOError` after `patience` seconds, or `Stopped`."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    if patience < math.inf or stop:  # the kernel's own wait cannot be cut short
        mode |= fcntl.LOCK_NB
    retry(lambda: fcntl.flock(file, mode), polling(BlockingIOError, patience, every=0.02), stop or threading.Event())


@contextmanager
def locked(
    path: Path, *, shared: bool = False, patience: float = math.inf, stop: threading.Event | None = None
) -> Iterator[BinaryIO]:
    """The file at `path`, made if need be, open for reading and appending, and held as by `lock`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        lock(file, shared=shared, patience=patience, stop=stop)
        yield file


@contextmanager
def alone_at(path: Path, refusal: str, patience: float = 0) -> Iterator[BinaryIO]:
    """As `locked`, for work that two commands must not do at once. The second is told `refusal`."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(locked(path, patience=patience))
        except BlockingIOError:
            raise Conflict(refusal) from None
        yield file


@contextmanager
def claimed(folder: Path) -> Iterator[int]:
    """The descriptor of a folder that is now ours alone. Raises `BlockingIOError` if it is in use."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        lock(descriptor, patience=0)
        yield descriptor
    finally:
        os.close(descriptor)


def remove_unclaimed(folders: Iterable[Path]) -> int:
    """Remove the folders that no living process holds, and say how many went."""
    removed = 0
    for folder in folders:
        with suppress(OSError, RecursionError), claimed(folder):
            remove_tree(folder)
            removed += 1
    return removed
