"""One job's view of a run's commits: it reads them, and checks them out."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from fusion_contracts.artifacts.trees import Base, Clone, Snapshot, Tag
from fusion_contracts.errors import CorruptArtifact
from fusion_runtime.store import Store, parsed
from fusion_workspace.git import objects, vocabulary
from fusion_workspace.git.cache import CachedPack, Extras, cached_history, cached_pack
from fusion_workspace.git.checkouts import checkout, filters
from fusion_workspace.git.comparing import diffing
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.objects import Edits, Leaf, Listing
from fusion_workspace.git.paths import is_plain, joined, make_way, parents, shown
from fusion_workspace.git.process import Database, Git, working_in

_CONTEXT_LINES = 3


class Change(NamedTuple):
    path: str
    status: Literal["A", "M", "D", "T"]


class Workspace:
    """A private object database over the cached base. It holds the snapshots that it was given, and no others."""

    def __init__(self, store: Store, cache: Path, base: Base, scratch: Path) -> None:
        self.base = base
        self._store = store
        self._cache = cache
        self._scratch = scratch.absolute()
        self._algorithm = objects.algorithm_of(base.commit)
        self._packs: dict[Snapshot, Path] = {}
        self._edits: dict[str, Edits] = {}
        self._checkouts: dict[Path, tuple[Snapshot | None, int]] = {}
        self._carried: dict[str, str] = {}  # entries' LFS content, by its pointer

    def add(self, snapshot: Snapshot) -> None:
        """Fetch a snapshot, and check that it is one sound commit on the base that needs no other snapshot."""
        if snapshot in self._packs:
            return
        pack = self._database.spare("incoming") / "pack" / f"pack-{snapshot.commit}.pack"
        pack.parent.mkdir(parents=True)
        self._store.get_file("trees", snapshot.pack, pack)
        try:
            commit = objects.leading_commit(pack, self._algorithm)
            if (commit.id, commit.tree, commit.parents) != (snapshot.commit, snapshot.tree, [self.base.commit]):
                raise CorruptArtifact("it holds another commit or tree, or its parent is not the base")
            self._fsck(pack)
        except (CorruptArtifact, GitFailed) as error:
            refusal = f"the pack {snapshot.pack} of commit {snapshot.commit} is refused: {error}"
            raise CorruptArtifact(refusal) from error
        kept = self._database.folder / "objects/pack" / pack.name
        pack.replace(kept)
        pack.with_suffix(".idx").replace(kept.with_suffix(".idx"))
        self._packs[snapshot] = kept
        if self._clone.lfs:
            self._carried |= filters.carried(self._git, kept.with_suffix(".idx"))

    def checkout(self, dest: Path, snapshot: Snapshot | None = None) -> None:
        """Make `dest` a repository of its own, whose history is the base and then this snapshot."""
        dest = dest.absolute()
        tree = self._tree(snapshot)
        packs = [self._base.pack, *([self._packs[snapshot]] if snapshot else [])]
        if self.base.history:
            history, _hold = cached_history(self._store, self._cache, self.base.history, self._algorithm)
            packs.append(history)
        head = (snapshot or self.base).commit
        checkout.write_git_dir(dest / ".git", self._base.commit, head, packs, self._clone)
        index = dest / ".git/index"
        git = working_in(self._converting, dest).using(GIT_INDEX_FILE=index)
        git.run("read-tree", "--reset", "-u", tree)
        if self.base.extras or self._carried:
            listing = self._listing(snapshot)
            filling = self._extras.filling(listing)
            checkout.write_filling(self._database, self._extras, filling, dest)
            # Or `git status` would show each LFS file as changed from its pointer.
            large = joined(filling.keys() & listing.keys())
            git.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=large)
        self._checkouts[dest] = snapshot, index.stat().st_ctime_ns

    def changes(self, snapshot: Snapshot) -> list[Change]:
        """How a snapshot differs from the base. A rename is a deletion and an addition."""
        edits = self._edits_of(self._tree(snapshot))
        return [Change(path, _status(self._base.listing.get(path), leaf)) for path, leaf in edits.items()]

    def restore(self, dest: Path, paths: Iterable[str]) -> None:
        """Make these files or folders as the base has them, which removes those that it lacks."""
        dest, named = dest.absolute(), set(paths)
        if not named:
            return
        for path in named:
            if not is_plain(path):
                raise ValueError(f"{shown(path)} is not a path inside a checkout")
            checkout.remove(dest, path)

        def chosen(listing: Listing) -> dict[str, Leaf]:
            return {path: leaf for path, leaf in listing.items() if not named.isdisjoint([path, *parents(path)])}

        tracked, filling = chosen(self._base.listing), chosen(self._extras.filling(self._base.listing))
        for path in tracked | filling:
            make_way(dest, path)
        if tracked:
            checkout.write_from_index(self._database, self._base.index, tracked, dest, self._converting)
        checkout.write_filling(self._database, self._extras, filling, dest)

    def base_paths(self) -> list[str]:
        return list(self._base.listing)

    def read(self, path: str, snapshot: Snapshot | None = None) -> bytes | None:
        """A file as it is committed, or a link's target."""
        blob = self._blob(path, snapshot)
        if blob and self._base.listing.get(path, Leaf("", "")).id == blob:
            return self._base.read(self._git, blob)
        return self._git.run("cat-file", "blob", blob) if blob else None

    def text(self, path: str, snapshot: Snapshot | None = None) -> str:
        """The same as text, which is empty if there is no such file."""
        return (self.read(path, snapshot) or b"").decode(errors="replace")

    def mode(self, path: str, snapshot: Snapshot) -> str | None:
        """The mode of a path that the snapshot adds or changes."""
        leaf = self._edits_of(self._tree(snapshot)).get(path)
        return leaf.mode if leaf else None

    def starts(self, paths: Iterable[str], snapshot: Snapshot | None = None) -> Iterator[tuple[str, bytes]]:
        """The first piece of each of these files that is there. One shorter than `PIECE` is the whole file."""
        blobs = {path: blob for path in paths if (blob := self._blob(path, snapshot))}
        return zip(blobs, (next(pieces, b"") for pieces in self._git.in_pieces(blobs.values())), strict=True)

    def copy_of(self, path: str) -> Path | None:
        """A file of the base, on disk, for reading without holding it whole."""
        if not (blob := self._blob(path, None)):
            return None
        if not (copy := self._database.folder / f"blob-{blob}").exists():
            with copy.open("wb") as file:
                self._git.run("cat-file", "blob", blob, stdout=file)
        return copy

    def base_contains(self, words: Iterable[str]) -> set[str]:
        """The words that occur in the base's paths or text, in any letter case."""
        return vocabulary.occurring(self._git, self._base, words)

    def base_lines(self, words: Iterable[str]) -> bytes:
        """The lines of the base's text that hold any of the words, in any letter case."""
        return self._git.run("grep", "-hIiF", "-f", "-", self.base.tree, stdin="\n".join(words).encode(), ok=(0, 1))

    def search(self, text: str, snapshot: Snapshot | None = None, under: str = "") -> Iterator[tuple[str, int, bytes]]:
        """The path, number and bytes of each line of text that holds `text`, which is one line."""
        tree = self._tree(snapshot)
        with self._database.spare("found").open("w+b") as found:
            grep = ["grep", "-znIF", "-f", "-", tree, "--"]
            if under:
                grep.append(under)
            self._git.using(GIT_LITERAL_PATHSPECS="1").run(*grep, stdin=text.encode(), stdout=found, ok=(0, 1))
            found.seek(0)
            for row in found:
                if len(fields := row.removeprefix(f"{tree}:".encode()).split(b"\0", 2)) == 3:
                    yield os.fsdecode(fields[0]), int(fields[1]), fields[2].removesuffix(b"\n")

    def size(self, path: str, snapshot: Snapshot | None = None) -> int | None:
        blob = self._blob(path, snapshot)
        return self._git.sizes([blob])[0] if blob else None

    def paths(self, snapshot: Snapshot | None) -> list[str]:
        return list(self._listing(snapshot))

    def diff(self, new: Snapshot, old: Snapshot | None = None, *, binary: bool = False) -> bytes:
        """A unified diff, from the base by default. No .gitattributes or NUL byte can hide text from it."""
        return diffing.diff(self._git, self._tree(old), self._tree(new), _CONTEXT_LINES, binary=binary)

    def filtered(self, snapshot: Snapshot) -> dict[str, str]:
        """The files that a snapshot writes under a filter that only the clone can run, each with the filter's name."""
        if not self._clone.filters:
            return {}
        files, found = filters.files_in(self._edits_of(self._tree(snapshot))), dict[str, str]()
        for rules in (None, snapshot):
            named = filters.of_paths(self._staging(rules, self._converting), files)
            found |= {path: name for path, name in named.items() if name in self._clone.filters}
        return found

    @cached_property
    def _base(self) -> CachedPack:
        base = self._cached(self.base.pack, self.base.earlier)
        if (base.commit.id, base.commit.tree) != (self.base.commit, self.base.tree):
            raise CorruptArtifact(f"the pack {self.base.pack} does not hold the base {self.base.commit}")
        return base

    @cached_property
    def _clone(self) -> Clone:
        if not self.base.clone:
            return Clone(tags=[Tag(self.base.tag, self.base.commit)] if self.base.tag else [])
        return parsed(self._store.get("trees", self.base.clone), Clone, f"the clone's settings {self.base.clone}")

    @cached_property
    def _converting(self) -> Git:
        return checkout.converting(self._database, self._clone)

    @cached_property
    def _extras_pack(self) -> CachedPack | None:
        return self._cached(self.base.extras) if self.base.extras else None

    def _cached(self, digest: str, earlier: tuple[str, ...] = ()) -> CachedPack:
        pack = cached_pack(self._store, self._cache, digest, self._algorithm, earlier)
        pack.hold.until_removed(self._scratch)
        return pack

    @property
    def _extras(self) -> Extras:
        return Extras(self._base.listing, self._extras_pack, self._carried)

    @cached_property
    def _database(self) -> Database:
        self._scratch.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="git-", dir=self._scratch))
        return Database(folder, self._algorithm, over=[self._base.objects], shallow=self.base.commit)

    @property
    def _git(self) -> Git:
        return self._database.git

    def _tree(self, snapshot: Snapshot | None) -> str:
        if snapshot:
            self.add(snapshot)
        return (snapshot or self.base).tree

    def _edits_of(self, tree: str) -> Edits:
        if tree == self.base.tree:
            return {}
        if tree not in self._edits:
            output = self._git.run("diff-tree", "-r", "-z", "--no-renames", self.base.tree, tree)
            self._edits[tree] = objects.parse_edits(output)
        return self._edits[tree]

    def _blob(self, path: str, snapshot: Snapshot | None) -> str | None:
        edits = self._edits_of(self._tree(snapshot))
        leaf = edits[path] if path in edits else self._base.listing.get(path)
        return leaf.id if leaf and leaf.mode != objects.GITLINK else None

    def _listing(self, snapshot: Snapshot | None) -> Listing:
        merged = {**self._base.listing, **self._edits_of(self._tree(snapshot))}
        return {path: leaf for path, leaf in merged.items() if leaf}

    def _staging(self, start: Snapshot | None, git: Git | None = None) -> Git:
        """git, with a fresh index that holds this tree."""
        index = self._database.spare("index")
        git = (git or self._git).using(GIT_INDEX_FILE=index)
        if start:
            git.run("read-tree", self._tree(start))
        else:
            shutil.copyfile(self._base.index, index)
        return git

    def _fsck(self, pack: Path) -> None:
        """Index a pack that lies alone in an object folder, where only the base can fill its gaps."""
        self._git.using(GIT_OBJECT_DIRECTORY=pack.parent.parent).run("index-pack", "--strict", pack)


def _status(old: Leaf | None, new: Leaf | None) -> Literal["A", "M", "D", "T"]:
    if not old or not new:
        return "A" if new else "D"
    return "M" if old.mode[:2] == new.mode[:2] else "T"
