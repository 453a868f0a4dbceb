"""The user's own folder in /tmp, and in it a TMPDIR so short that a Unix socket fits below pytest's `tmp_path`."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fusion_runtime.system.files import is_folder, remove_tree
from fusion_runtime.system.locks import claimed, locked, remove_unclaimed

SHARED = Path(os.path.realpath("/tmp"), f"fusion-{os.geteuid()}")
"""What all of a user's jobs on this machine share, whatever their `FUSION_HOME`. No command can read it."""
_SHORT_NAMES = "?" * 8


def shared_folder() -> Path | None:
    """`SHARED`, unless it cannot be made or is someone else's."""
    with suppress(OSError):
        SHARED.mkdir(mode=0o700, exist_ok=True)
        found = SHARED.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o077:
            return SHARED
    return None


def short_name(temp: Path) -> Path:
    return SHARED / hashlib.sha256(bytes(temp)).hexdigest()[:8]


@contextmanager
def short_temp(temp: Path) -> Iterator[Path]:
    """A short stand-in for this folder, which holds its content meanwhile. A link would not do: pytest resolves it."""
    short = short_name(temp)
    with ExitStack() as held:
        # Go runs its tests from TMPDIR.
        if shared_folder() and not os.statvfs(SHARED).f_flag & getattr(os, "ST_NOEXEC", 0):
            with suppress(OSError), locked(SHARED / "temp.lock"):
                remove_unclaimed(SHARED.glob(_SHORT_NAMES))  # what killed processes left
                short.mkdir(mode=0o700)
                held.enter_context(claimed(short))
                held.callback(_give_back, short, temp)
                temp, source = short, temp
            if temp == short:
                _move(source, short)
        yield temp


def sweep_temps() -> None:
    """Remove the temporary folders that no living process holds."""
    if shared_folder():
        with suppress(OSError), locked(SHARED / "temp.lock"):
            remove_unclaimed(SHARED.glob(_SHORT_NAMES))


def _give_back(short: Path, temp: Path) -> None:
    _move(short, temp)
    with suppress(OSError, RecursionError):
        remove_tree(short)


def _move(source: Path, target: Path) -> None:
    """Move a folder's files and folders, as far as that goes. A command may have made either a link."""
    if is_folder(source) and is_folder(target):
        with suppress(OSError):
            for item in list(source.iterdir()):
                with suppress(OSError, RecursionError):
                    if not os.path.lexists(target / item.name):
                        shutil.move(item, target / item.name, _copy_plain)


def _copy_plain(source: str, target: str) -> None:
    if stat.S_ISREG(os.lstat(source).st_mode):
        shutil.copy2(source, target)
