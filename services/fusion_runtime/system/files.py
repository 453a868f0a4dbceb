"""Files and folders: where local state lives, and reading, walking, replacing and removing them."""

import hashlib
import os
import secrets
import shutil
import stat
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

Fingerprint = tuple[int, int, int] | None


class Unreadable(Exception):
    """A file that is refused. The message completes "the file ..."."""


def fusion_home() -> Path:
    """`FUSION_HOME`, created if need be and readable by its owner alone."""
    named = os.environ.get("FUSION_HOME")
    if not named:
        from platformdirs import user_data_dir

        named = user_data_dir("fusion", appauthor=False)
    home = Path(named).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def read_file(path: Path, limit: int) -> bytes:
    """A file's bytes, or none if it is absent. Follows no link, waits on no pipe, and reads no more than `limit`."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)) as file:
            info = os.fstat(file.fileno())
            if not stat.S_ISREG(info.st_mode):
                raise Unreadable("is not a plain, readable file")
            if info.st_size > limit:
                raise Unreadable(f"is larger than {limit} bytes")
            return file.read(info.st_size)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise Unreadable("is not a plain, readable file") from error


def read_or_empty(path: Path, limit: int = 64 << 20) -> bytes:
    """The same, where a file that is refused is as good as none."""
    with suppress(Unreadable):
        return read_file(path, limit)
    return b""


def fingerprint(path: Path | str) -> Fingerprint:
    """A value that differs once a file was written or replaced: no program can set a file's change time."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns, found.st_size


def walk(
    root: Path, into: Callable[[str], bool] = lambda folder: True, *, strict: bool = True
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every path under a folder. No link is followed. Unless `strict`, a folder that cannot be read is passed over."""
    folders = [""]
    while folders:
        try:
            with os.scandir(root / (folder := folders.pop())) as listing:
                children = [(folder + child.name, child) for child in listing]
        except OSError:
            if strict:
                raise
            continue
        folders += [f"{path}/" for path, child in children if child.is_dir(follow_symlinks=False) and into(path)]
        yield from children


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(8)}")
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def with_folders(root: Path, path: Path | str) -> Path:
    """A path under `root`, with the folders above it made. Raises `FileExistsError` for a link or a file in the way."""
    for folder in reversed(Path(path).parents[:-1]):
        if not is_folder(root / folder):
            (root / folder).mkdir()
    return root / path


def is_folder(path: Path) -> bool:
    """Whether it is a folder itself, and not a link to one."""
    return not path.is_symlink() and path.is_dir()


def is_real_folder(path: Path) -> bool:
    """Whether it is a folder, and no part of its path is a link."""
    return os.path.realpath(path) == str(path) and path.is_dir()


def remove_tree(path: Path) -> None:
    """Remove whatever is there, read-only folders too, and follow no link."""
    if not is_folder(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Read-only folders, as Go's module cache has, or nesting too deep for Python. Neither program follows links.
        for program in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*program, path.absolute()], capture_output=True, check=False)
        if path.exists():
            raise
