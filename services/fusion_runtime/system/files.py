"""Files and folders: where local state lives, and digesting, replacing and removing them."""

import hashlib
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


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
