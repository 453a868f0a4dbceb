"""What an agent told git in its checkout. Its `.git` is untrusted, so files are copied out and nothing there runs."""

import os
from pathlib import Path

from msgspec import Struct

from fusion_contracts import limits
from fusion_runtime.system.files import is_folder, read_or_empty
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.objects import Leaf
from fusion_workspace.git.paths import reachable, split
from fusion_workspace.git.process import Database

_INDEX_BYTES = 256 * limits.MIB
_SHARED_INDEXES = 20
_REPOSITORY_FILE = b"gitdir:"


class Index(Struct, frozen=True):
    leaves: dict[str, Leaf]
    sparse: set[str]  # off the disk, and not deleted


def index_of(checkout: Path, database: Database) -> Index | None:
    """None if there is no index that git can read: the files on disk are then all that counts."""
    if not (data := _read(checkout, ".git/index", _INDEX_BYTES)):
        return None
    copy = database.spare("index")
    copy.write_bytes(data)
    for shared in sorted((checkout / ".git").glob("sharedindex.*"))[:_SHARED_INDEXES]:
        (database.folder / shared.name).write_bytes(_read(checkout, f".git/{shared.name}", _INDEX_BYTES))
    try:
        records = split(database.git.using(GIT_INDEX_FILE=copy).run("ls-files", "-z", "-t", "--stage"))
    except GitFailed:
        return None
    rows = [(about.split(), path) for about, _, path in (record.partition("\t") for record in records)]
    leaves = {path: Leaf(about[1], about[2]) for about, path in rows}
    return Index(leaves, {path for about, path in rows if about[0] == "S"})


def ignores_of(checkout: Path) -> bytes:
    return _read(checkout, ".git/info/exclude", 4 * limits.MIB)


def is_repository(folder: Path) -> bool:
    """Whether this is the top of a clone or a linked worktree."""
    if is_folder(folder / ".git"):
        return os.path.lexists(folder / ".git/HEAD")
    return _read(folder, ".git", 8192).startswith(_REPOSITORY_FILE)


def _read(root: Path, path: str, most: int) -> bytes:
    """A plain file's bytes. A link, a pipe, a device or too large a file reads as empty."""
    return read_or_empty(root / path, most) if is_folder(root) and reachable(root, path) else b""
