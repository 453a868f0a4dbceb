"""What a command left in one workdir, kept so that other workdirs can each have a copy of their own."""

import mmap
import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fusion_runtime.system.files import is_folder, remove_tree, walk
from fusion_workspace.git.paths import parents
from fusion_workspace.project.reusing.reads import Reads, still_hold

Stamps = dict[str, tuple[int, ...]]

_CORES, _MANY_FILES = min(8, os.cpu_count() or 1), 1000
_SHARES = 16  # for each core, so that one large folder does not leave the others idle


def stamps(root: Path, into: Callable[[str], bool] = lambda folder: True) -> Stamps:
    """What shows that a path was written: no program can set a file's change time."""
    return {path: _stamp(child.stat(follow_symlinks=False)) for path, child in walk(root, into)}


def _stamp(info: os.stat_result) -> tuple[int, ...]:
    return (info.st_mode,) if stat.S_ISDIR(info.st_mode) else (info.st_mode, info.st_ino, info.st_ctime_ns)


def differences(root: Path, before: Stamps) -> tuple[list[str], list[str]]:
    """The outermost paths that are new, and those that were changed or removed."""
    now = stamps(root, into=before.__contains__)
    return [path for path in now if path not in before], [path for path in before if now.get(path) != before[path]]


class _Manifest(msgspec.Struct):
    """Paths are bytes, since they need not be UTF-8."""

    workdir: bytes
    paths: list[bytes]
    naming_workdir: list[bytes]  # the files and links that hold the workdir's own path
    by_size: dict[int, list[bytes]]
    stamps: dict[bytes, tuple[int, ...]] = {}  # of what is inside `paths`, if known. A move leaves them as they are
    reads: Reads | None = None  # what it was made from


class Copy:
    """A folder that holds some paths of a workdir. No sandbox can reach it, and nothing in it is ever linked to."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._tree, self._about = folder, folder / "tree", folder / "manifest"
        self.moved: Stamps = {}  # what `lay` knows of the files that it has moved, which saves looking at each

    def exists(self) -> bool:
        return self._about.exists()

    @property
    def paths(self) -> list[str]:
        return list(map(os.fsdecode, self._manifest().paths))

    @property
    def reads(self) -> Reads | None:
        return self._manifest().reads

    def fits(self, checkout: Path) -> bool:
        """Whether there is a copy, and it is known to be made from what this checkout holds."""
        reads = self.reads if self.exists() else None
        return reads is not None and still_hold(reads, checkout)

    def take(
        self,
        workdir: Path,
        paths: Collection[str],
        like: "Copy | None" = None,
        known: Stamps | None = None,
        reads: Reads | None = None,
    ) -> None:
        """Move these paths out of a workdir. One that is not there is to be removed from other workdirs too.

        `like` has the same content, and saves reading it all.
        """
        remove_tree(self.folder)
        self._tree.mkdir(parents=True)
        _move(workdir, self._tree, paths)
        manifest = _Manifest(bytes(workdir), list(map(os.fsencode, paths)), [], {}, reads=reads)
        if like:
            manifest = replace(like._manifest(), workdir=bytes(workdir))
        for path, child in () if like else walk(self._tree):
            info = child.stat(follow_symlinks=False)
            if _holds(self._tree / path, info, manifest.workdir):
                manifest.naming_workdir.append(os.fsencode(path))
            if stat.S_ISREG(info.st_mode) and info.st_size:
                manifest.by_size.setdefault(info.st_size, []).append(os.fsencode(path))
        manifest.stamps = {os.fsencode(path): stamp for path, stamp in (known or {}).items()}
        self._about.with_suffix(".new").write_bytes(msgspec.msgpack.encode(manifest))
        self._about.with_suffix(".new").replace(self._about)

    def lay(
        self, workdir: Path, spared: Iterable[str], originals: Iterable[tuple[str, bytes]] = (), *, move: bool = False
    ) -> bool:
        """Copy it into a workdir, unless that would touch a spared path, or bring back one of the originals.

        A `setup` that installs the project by copying it would otherwise have each entry tested on the base's code.
        """
        manifest = self._manifest()
        paths = set(map(os.fsdecode, manifest.paths))
        above = {parent for path in paths for parent in parents(path)}
        if (
            len(bytes(workdir)) != len(manifest.workdir)
            or any(path in above or not paths.isdisjoint([path, *parents(path)]) for path in spared)
            or any(os.path.lexists(workdir / folder) and not is_folder(workdir / folder) for folder in above)
            or any(self._has(manifest, name, content) for name, content in originals)
        ):
            return False
        for path in paths:
            remove_tree(workdir / path)
        if move:
            self._about.unlink()
            _move(self._tree, workdir, paths)
        else:
            _copy(self._tree, workdir, _CORES if sum(map(len, manifest.by_size.values())) > _MANY_FILES else 1)
        for name in manifest.naming_workdir:
            _relocate(workdir / os.fsdecode(name), manifest.workdir, bytes(workdir))
        if move and manifest.stamps:
            self.moved = {os.fsdecode(path): stamp for path, stamp in manifest.stamps.items()}
            self.moved |= {path: _stamp((workdir / path).lstat()) for path in map(os.fsdecode, manifest.naming_workdir)}
        return True

    def _manifest(self) -> _Manifest:
        return msgspec.msgpack.decode(self._about.read_bytes(), type=_Manifest)

    def _has(self, manifest: _Manifest, name: str, content: bytes) -> bool:
        alike = (self._tree / os.fsdecode(path) for path in manifest.by_size.get(len(content), ()))
        return any(path.name == name and path.read_bytes() == content for path in alike)


def relocate(copy: Path, original: Path) -> None:
    """Make what names a workdir name its copy instead. Their paths are of one length."""
    for path, child in walk(copy):
        if _holds(copy / path, child.stat(follow_symlinks=False), bytes(original)):
            _relocate(copy / path, bytes(original), bytes(copy))


def _move(source: Path, target: Path, paths: Iterable[str]) -> None:
    for path in (path for path in paths if os.path.lexists(source / path)):
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / path, target / path)


def _copy(source: Path, target: Path, cores: int) -> None:
    """Copy a folder's content into another. Its upper folders are made here, and what lies in them is shared out."""
    if cores == 1:
        _cp([f"{source}/."], target)
        return
    opened, parts = [], list(source.iterdir())
    while len(parts) < cores * _SHARES and (folders := list(filter(is_folder, parts))):
        opened += folders
        parts = [*(part for part in parts if part not in folders), *(part for one in folders for part in one.iterdir())]
    for folder in opened:
        (target / folder.relative_to(source)).mkdir(exist_ok=True)
    with ThreadPoolExecutor(cores) as pool:
        copying = [
            pool.submit(_cp, share, target / folder.relative_to(source))
            for folder in (source, *opened)
            for inside in [[part for part in parts if part.parent == folder]]
            for at in range(cores * _SHARES)
            if (share := inside[at :: cores * _SHARES])
        ]
    for each in copying:
        each.result()
    for folder in reversed(opened):
        shutil.copystat(folder, target / folder.relative_to(source))


def _cp(sources: Iterable[str | Path], target: Path) -> None:
    """`cp` takes a third of the time of `shutil`, and clones where the file system can."""
    done = subprocess.run(["cp", "-PRp", *sources, target], capture_output=True, check=False)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").strip()[-500:])


def _holds(path: Path, info: os.stat_result, text: bytes) -> bool:
    if stat.S_ISLNK(info.st_mode):
        return text in bytes(path.readlink())
    # Python corrects the path in its bytecode as it loads it, and Go checks its cache against digests.
    if not stat.S_ISREG(info.st_mode) or not info.st_size or path.suffix == ".pyc" or "go-build" in path.parts:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0


def _relocate(path: Path, old: bytes, new: bytes) -> None:
    """Sites' paths are all of one length, so that one can take another's place even in a binary."""
    info = path.lstat()
    if stat.S_ISLNK(info.st_mode):
        target = bytes(path.readlink()).replace(old, new)
        path.unlink()
        path.symlink_to(os.fsdecode(target))
        return
    path.chmod(info.st_mode | stat.S_IWUSR)
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        while (at := content.find(old, content.tell())) >= 0:
            content.seek(at)
            content.write(new)
    path.chmod(info.st_mode)
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))
