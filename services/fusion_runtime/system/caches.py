"""The cap on a machine's cache. Past it, what was used longest ago goes first."""

import hashlib
import os
import secrets
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec

from fusion_contracts.errors import BadInput
from fusion_contracts.limits import MIB
from fusion_runtime.system.files import remove_tree, walk
from fusion_runtime.system.locks import claimed, lock, locked

VARIABLE = "FUSION_CACHE_MB"
DRAFT = ".draft-"  # in the name of an item that is being made
_KINDS = {"bases-v1": sys.maxsize, "packed-v1": sys.maxsize, "downloads": 4, "setups": 16}  # how many may stay
_LEAVING = "evicted-"


def cap() -> int:
    """In bytes."""
    text = os.environ.get(VARIABLE) or "4096"
    try:
        return msgspec.convert(text, Annotated[int, msgspec.Meta(gt=0)], strict=False) * MIB  # type: ignore[no-any-return]
    except msgspec.ValidationError:
        raise BadInput(f"{VARIABLE} is {text!r}. Give it a whole number of MiB above 0, such as 4096.") from None


def name_for(*values: object) -> str:
    """The name of a cached item that depends on these values."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


class Hold:
    """A claim on a cached folder, which is not evicted while this object lives. Raises `FileNotFoundError`."""

    def __init__(self, folder: Path) -> None:
        descriptor = os.open(folder, os.O_RDONLY)
        self.release = weakref.finalize(self, os.close, descriptor)
        lock(descriptor, shared=True)
        if not os.path.samestat(os.fstat(descriptor), folder.stat()):
            raise FileNotFoundError(folder)
        os.utime(folder)

    def until_removed(self, scratch: Path) -> None:
        """Let `release_under` end the claim. A job's objects refer to each other, and may be freed much later."""
        with _owning:
            _owned[self] = scratch


_owned = weakref.WeakKeyDictionary[Hold, Path]()
_owning = threading.Lock()


def release_under(scratch: Path) -> None:
    with _owning:
        for hold, owner in list(_owned.items()):
            if owner.is_relative_to(scratch.absolute()):
                hold.release()


def trim(cache: Path) -> None:
    """Evict until the cache is under its cap. What is in use stays, and so does the latest of each kind."""
    kinds = {kind: sorted(_items(cache / kind)) for kind in _KINDS}
    surplus = {folder for kind, items in kinds.items() for _, _, folder in items[: -_KINDS[kind]]}
    excess = sum(size for items in kinds.values() for _, size, _ in items) - cap()
    for _, size, folder in sorted(item for items in kinds.values() for item in items[:-1]):
        if excess > 0 or folder in surplus:
            with suppress(OSError):
                evict(folder)
                excess -= size
    for draft in cache.glob(f"*/*{DRAFT}*"):  # of a process that was killed, unless it holds the lock
        with suppress(OSError), locked(lock_of(draft), patience=0):
            remove_tree(draft)
    for folder in cache.glob(f"{_LEAVING}*"):
        with suppress(OSError):  # another process is at it too
            remove_tree(folder)


def _items(kind: Path) -> Iterator[tuple[int, int, Path]]:
    """The time of its last use, and its size, for each whole folder."""
    for folder in kind.glob("*"):
        with suppress(OSError):
            if folder.is_dir() and DRAFT not in folder.name:
                used = folder.stat().st_mtime_ns
                yield used, _size(folder, used), folder


@lru_cache(1024)
def _size(folder: Path, used: int) -> int:
    """Bytes on the disk. It is measured again only once it has been used again."""
    blocks = 0
    for _, child in walk(folder, strict=False):
        with suppress(OSError):
            blocks += child.stat(follow_symlinks=False).st_blocks
    return blocks * 512


def lock_of(item: Path) -> Path:
    """The lock under which an item, or a draft of it, is made."""
    return item.with_name(f"{item.name.partition(DRAFT)[0]}.lock")


def evict(folder: Path) -> None:
    """Move it out of sight in one step, for `trim` to remove. Raises `BlockingIOError` if it is in use."""
    with locked(lock_of(folder), patience=0), claimed(folder):
        folder.rename(folder.parent.parent / f"{_LEAVING}{secrets.token_hex(8)}")
        lock_of(folder).unlink()
