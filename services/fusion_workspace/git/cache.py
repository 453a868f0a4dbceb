"""Packs that many jobs need, downloaded and indexed once for each machine.

A pack's folder is built under another name and renamed when whole, so a reader needs no lock and a crash leaves
nothing half made. No file of it is ever linked into a checkout.
"""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.names import digest_of
from fusion_runtime.store import Store
from fusion_runtime.system.caches import DRAFT, Hold, lock_of, trim
from fusion_runtime.system.locks import locked
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.objects import GITLINK, Commit, Leaf, Listing, leading_commit, parse_listing
from fusion_workspace.git.paths import parents
from fusion_workspace.git.process import PACK_OBJECTS, Database, Git

_LAYOUT = "bases-v1"
_PACK = "pack-base.pack"
_HISTORY = "pack-history.pack"
_WORTH_INFLATING = 1 << 20
_WORTH_KEEPING = 1 << 16
FORMAT = "Fusion extras, format 1"


class CachedPack(Struct, frozen=True, dict=True):
    """One commit with its whole tree."""

    folder: Path
    commit: Commit
    hold: Hold

    @property
    def objects(self) -> Path:
        return self.folder / "objects"

    @property
    def pack(self) -> Path:
        """The pack as it was stored, with its index beside it."""
        return self.folder / _PACK

    @property
    def index(self) -> Path:
        return self.folder / "index"

    @cached_property
    def listing(self) -> Listing:
        return parse_listing((self.folder / "listing").read_bytes())

    def read(self, git: Git, blob: str) -> bytes:
        """One of its blobs. A small one is kept, since every gate of a run asks for the same few."""
        if (kept := self.folder / f"blob-{blob}").exists():
            return kept.read_bytes()
        if len(data := git.run("cat-file", "blob", blob)) <= _WORTH_KEEPING:
            make_once(kept, lambda draft: draft.write_bytes(data))
        return data


def cached_pack(store: Store, cache: Path, digest: str, algorithm: str, earlier: Sequence[str]) -> CachedPack:
    # Named for every part, or whoever had only the last would get the rest from the cache.
    name = digest_of(" ".join([*earlier, digest]).encode()) if earlier else digest
    folder = cache.absolute() / _LAYOUT / name.removeprefix("sha256:")
    try:
        hold = held(folder, lambda draft: _unpack(store, digest, earlier, algorithm, draft))
        return CachedPack(folder, leading_commit(folder / _PACK, algorithm), hold)
    except (CorruptArtifact, GitFailed) as error:
        raise CorruptArtifact(f"the base's pack {digest} cannot be used: {error}") from error


def cached_history(store: Store, cache: Path, digest: str, algorithm: str) -> tuple[Path, Hold]:
    """The pack of a base's earlier commits, with its index beside it."""

    def fetch(draft: Path) -> None:
        git = Database(draft, algorithm).git
        store.get_file("trees", digest, draft / _HISTORY)
        git.run("index-pack", _HISTORY)

    folder = cache.absolute() / _LAYOUT / f"history-{digest.removeprefix('sha256:')}"
    try:
        return folder / _HISTORY, held(folder, fetch)
    except GitFailed as error:
        raise CorruptArtifact(f"the base's history {digest} cannot be used: {error}") from error


def held(folder: Path, make: Callable[[Path], object]) -> Hold:
    """A hold on a folder of the cache, which is made if need be."""
    with suppress(FileNotFoundError):
        return Hold(folder)
    while True:
        make_once(folder, make)
        with suppress(FileNotFoundError):  # it was evicted at once
            hold = Hold(folder)
            trim(folder.parent.parent)
            return hold


def make_once(path: Path, make: Callable[[Path], object]) -> None:
    """Have `make` write a draft and move it to `path`, unless that exists or another thread or process is at it."""
    if path.exists():
        return
    with locked(lock_of(path)):
        if path.exists():
            return
        # The git of a process that was killed may still be writing its draft, so each draft has its own name.
        for stale in path.parent.glob(f"{path.name}{DRAFT}*"):
            shutil.rmtree(stale, ignore_errors=True)
        with TemporaryDirectory(prefix=path.name + DRAFT, dir=path.parent) as drafts:
            make(Path(drafts, "draft"))
            Path(drafts, "draft").rename(path)


def _unpack(store: Store, digest: str, earlier: Sequence[str], algorithm: str, folder: Path) -> None:
    git = Database(folder, algorithm).git
    pack = folder / _PACK
    if earlier:
        _assemble(store, [*earlier, digest], algorithm, pack)
    else:
        store.get_file("trees", digest, pack)
    commit = leading_commit(pack, algorithm)
    git.run("index-pack", pack)
    _make_readable(git, pack, commit.id)
    git.run("read-tree", commit.tree)  # which also refuses `..` and `.git`
    (folder / "listing").write_bytes(git.run("ls-tree", "-r", "-z", commit.tree))


def _assemble(store: Store, digests: list[str], algorithm: str, pack: Path) -> None:
    """Write the whole pack of the last one's commit. It has nothing that only the earlier commits hold."""
    with TemporaryDirectory(prefix="parts-", dir=pack.parent) as scratch:
        git, part = Database(Path(scratch, "git"), algorithm).git, Path(scratch, "part")
        for digest in digests:
            store.get_file("trees", digest, part)
            with part.open("rb") as file:
                git.run("index-pack", "--stdin", "--fix-thin", stdin=file)
        commit = leading_commit(part, algorithm).id
        with pack.open("wb") as file:
            git.run(*PACK_OBJECTS, stdin=f"--shallow {commit}\n{commit}\n".encode(), stdout=file)


def _make_readable(git: Git, pack: Path, commit: str) -> None:
    """Put a pack's objects where git reads them. Inflating is half the cost of a checkout, so it is done once."""
    links = [git.cwd / "objects/pack" / part.name for part in (pack, pack.with_suffix(".idx"))]
    for link in links:
        link.symlink_to(f"../../{link.name}")
    if pack.stat().st_size > _WORTH_INFLATING:
        options = ("--revs", "--quiet", "--window=0", "--no-reuse-object", "--compression=0")
        git.run("pack-objects", *options, "objects/pack/pack", stdin=f"--shallow {commit}\n{commit}\n".encode())
        for link in links:
            link.unlink()


@dataclass(frozen=True)
class Extras:
    """Submodule and LFS content: in every checkout, and in no entry.

    `Base.extras` is a pack of one commit. Its tree has each submodule's files under the submodule's path, and each LFS
    file's content at the path of its pointer.
    """

    base: Listing
    pack: CachedPack | None
    carried: Mapping[str, str] = field(default_factory=dict)  # as `contents`, for LFS files that entries wrote

    def __post_init__(self) -> None:
        if self.pack and self.pack.commit.message.strip() != FORMAT.encode():
            raise CorruptArtifact("the base's submodule and LFS content is in a format that this release cannot read")

    @cached_property
    def contents(self) -> dict[str, str]:
        """The blob of each LFS file's content, by its pointer's blob."""
        held = self.pack.listing if self.pack else {}
        return {self.base[path].id: leaf.id for path, leaf in held.items() if path in self.base} | {**self.carried}

    def filling(self, tree: Listing) -> dict[str, Leaf]:
        """What a checkout of this tree holds besides, or instead of, the tree's own leaves."""
        if not self.pack and not self.carried:
            return {}
        held = self.pack.listing if self.pack else {}
        kept = {path for path in submodules(tree) if tree[path] == self.base.get(path)}
        inside = {path: leaf for path, leaf in held.items() if not kept.isdisjoint(parents(path))}
        large = {path: Leaf(mode, self.contents[blob]) for path, (mode, blob) in tree.items() if blob in self.contents}
        return inside | large


def submodules(tree: Listing) -> set[str]:
    return {path for path, leaf in tree.items() if leaf.mode == GITLINK}
