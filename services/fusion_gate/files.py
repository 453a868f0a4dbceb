"""Files in a checkout that untrusted code has shaped, and hidden tests to put there. No link is ever followed."""

import io
import os
import posixpath
import stat
import tarfile
from pathlib import Path

from msgspec import Struct

from fusion_contracts.errors import CorruptArtifact
from fusion_runtime.system.files import remove_tree
from fusion_workspace.git.paths import is_plain, make_way, reachable, remove_inside


class File(Struct, frozen=True):
    data: bytes  # of a link, its target
    executable: bool = False
    link: bool = False


def put(checkout: Path, path: str, file: File | None) -> None:
    """Make `path` this file, or nothing, whatever stands there or in the way."""
    if not is_plain(path):
        raise ValueError(f"{path!r} is not a path inside a checkout")
    if file is None:
        remove_inside(checkout, path)
        return
    make_way(checkout, path)
    target = checkout / path
    remove_tree(target)
    if file.link:
        target.symlink_to(os.fsdecode(file.data))
    else:
        target.touch(0o777 if file.executable else 0o666, exist_ok=False)
        target.write_bytes(file.data)


def get(checkout: Path, path: str, most: int = -1) -> File | None:
    """The file or link at `path`, up to `most` bytes of it."""
    target = checkout / path
    try:
        mode = target.lstat().st_mode if reachable(checkout, path) else 0
        if stat.S_ISLNK(mode):
            return File(os.fsencode(target.readlink()), link=True)
        if stat.S_ISREG(mode):
            with target.open("rb") as file:
                return File(file.read(most), executable=bool(mode & stat.S_IXUSR))
    except OSError:
        pass
    return None


def text(checkout: Path, path: str, most: int) -> str:
    """The start of the plain file at `path`, or nothing."""
    file = get(checkout, path, most) if is_plain(path) else None
    return file.data.decode(errors="replace") if file and not file.link else ""


def unpack(archive: bytes) -> dict[str, File]:
    """The hidden tests by path: in memory, so that they are on disk only in their own checkout."""
    overlay: dict[str, File] = {}
    try:  # no error names a member: errors reach the run's log
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            for member in tar:
                path = posixpath.normpath(member.name)
                if member.isdir():
                    continue
                if not is_plain(path) or member.issparse() or member.isdev():
                    raise CorruptArtifact("the hidden tests hold a special file, or a path outside the checkout")
                if member.issym():
                    overlay[path] = File(os.fsencode(member.linkname), link=True)
                elif content := tar.extractfile(member):
                    overlay[path] = File(content.read(), executable=bool(member.mode & 0o100))
    except (tarfile.TarError, KeyError):
        raise CorruptArtifact("the hidden tests are not an uncompressed tar archive") from None
    return overlay
