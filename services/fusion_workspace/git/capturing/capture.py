"""Finds what an agent changed in its checkout.

Files are compared with their stamps from just before the agent started, and not with the starting tree. So a file
that the agent did not write keeps its blob, whatever `setup` or .gitattributes did to its bytes on disk. Its index
says what `git add -A` could not learn from the disk: which ignored files are tracked.
"""

import os
from collections.abc import Callable, Collection, Iterable
from itertools import chain, pairwise
from pathlib import Path

from msgspec import Struct

from fusion_contracts import limits
from fusion_contracts.artifacts.trees import Clone
from fusion_runtime.system.files import Fingerprint, fingerprint, is_folder
from fusion_workspace.git.cache import Extras, submodules
from fusion_workspace.git.capturing import bounds, staged
from fusion_workspace.git.capturing.stamps import Stamp, ToolFiles, leaf_at, outwait, pieces, survey
from fusion_workspace.git.errors import BadEntry
from fusion_workspace.git.objects import EXECUTABLE, FILE, Leaf, Listing
from fusion_workspace.git.paths import folders_of, joined, parents, shown, split
from fusion_workspace.git.process import Database, working_in


class Mark(Struct, frozen=True):
    """A checkout as an agent finds it."""

    stamps: dict[str, Stamp]
    from_setup: dict[str, Leaf]  # so that the same bytes stay out when an agent runs `setup` again
    index: Fingerprint = None


class Work(Struct):
    """What an agent did."""

    written: list[str] = []  # git reads these from disk, as `git add` would
    edits: dict[str, Leaf | None] = {}
    modes: dict[str, str] = {}  # of written files, where git is not to trust the disk
    repositories: list[str] = []  # left inside the checkout, and out of the entry


class WatchedCheckout:
    """A checkout, and the tree that it was made from."""

    def __init__(self, database: Database, dest: Path, tree: Listing, extras: Extras, clone: Clone) -> None:
        self._clone = clone
        self._database = database
        self._dest = dest
        self._tree = tree
        self._pointers = {content: pointer for pointer, content in extras.contents.items()}
        self._on_disk = {**tree, **extras.filling(tree)}
        self._tool_files = ToolFiles(self._on_disk)

    def mark(self, checked_out: int) -> Mark:
        stamps = survey(self._dest, self._tool_files)
        recent = {path for path, stamp in stamps.items() if stamp.changed >= checked_out}
        recent -= self._ignored(recent - self._on_disk.keys())
        small = [path for path in recent if stamps[path].size <= limits.ENTRY_BYTES]
        from_setup = {path: leaf_at(self._dest / path, stamps[path], self._database.algorithm) for path in small}
        outwait(max((stamp.changed for stamp in stamps.values()), default=0), self._database.spare("clock"))
        return Mark(stamps, from_setup, fingerprint(self._dest / ".git/index"))

    def work_since(self, mark: Mark, discarded: Callable[[str], bool], secrets: "ForbiddenValues") -> Work:
        index = self._index(mark)
        added = index.leaves.keys() - self._on_disk.keys()
        now = survey(self._dest, ToolFiles({*self._on_disk, *added}) if added else self._tool_files)
        added &= now.keys()
        restaged = {path for path, leaf in self._tree.items() if index.leaves.get(path) != leaf and path in now}
        dropped = restaged - index.leaves.keys()
        written = {path for path, stamp in now.items() if stamp != mark.stamps.get(path)} | restaged
        repositories = self._repositories(written, added)
        written = {path for path in written if repositories.isdisjoint(parents(path))}
        ignored = self._ignored((written - self._on_disk.keys()) | added | dropped | repositories)
        moved = {self._tree[path].id for path in self._tree.keys() - index.leaves.keys()}
        forced = {path for path in added if path in ignored or (now[path].size and index.leaves[path].id in moved)}
        # Of a tool's folder, only what was forced or moved there counts. `git add -A` takes the rest unasked.
        written = self._besides_tools(written - ignored, added) | forced
        gone = (mark.stamps.keys() - now.keys() - index.sparse) | (dropped & ignored)
        deleted = [path for path in gone if path in self._on_disk and not discarded(path)]
        touched = [path for path in written if not discarded(path)]
        # New files are counted before any is read, so that a refusal is quick.
        new = [path for path in touched if path not in mark.stamps]
        secrets.refuse_names(new)
        bounds.check_count(new + deleted)
        bounds.check_size({path: now[path].size for path in new if now[path].size > limits.ENTRY_BYTES})

        work = Work(edits=dict.fromkeys(sorted(deleted)), repositories=sorted(repositories - ignored))
        sizes: dict[str, int] = {}
        total, blobs = 0, {leaf.id for leaf in self._tree.values() if leaf.mode in (FILE, EXECUTABLE)}
        for path in sorted(touched):
            if now[path].size > limits.ENTRY_BYTES:
                bounds.check_size({path: now[path].size})
            leaf = leaf_at(self._dest / path, now[path], self._database.algorithm)
            start, known = self._tree.get(path), index.leaves.get(path)
            if path not in forced and leaf == mark.from_setup.get(path) != start:
                continue
            if not self._clone.file_mode and leaf.mode in (FILE, EXECUTABLE):
                leaf = Leaf(EXECUTABLE if known and known.mode == EXECUTABLE else FILE, leaf.id)
            if leaf == self._on_disk.get(path) != start or (leaf == start and path not in restaged):
                continue
            if leaf.id in self._pointers:  # an LFS file, moved or made executable
                work.edits[path] = Leaf(leaf.mode, self._pointers[leaf.id])
                continue
            sizes[path] = now[path].size
            if (total := total + sizes[path]) > limits.ENTRY_BYTES:
                bounds.check_size(sizes)
            secrets.refuse_names([path])
            for before, piece in pairwise(chain([b""], pieces(self._dest / path, now[path]))):
                secrets.refuse_content(path, before + piece)  # a secret may lie across two pieces
            work.written.append(path)
            # git keeps a file's CRLF if the index has it so: after `git mv`, but not after `git add --renormalize`.
            if known and known != start and known.id in blobs:
                work.edits[path] = Leaf(leaf.mode, known.id)
            elif path in dropped or (leaf == start and known and known.id != leaf.id):
                work.edits[path] = None
            if not self._clone.file_mode:
                work.modes[path] = leaf.mode
        self._settle_submodules(work)
        bounds.check_count({*work.written, *work.edits})
        bounds.check_lengths(work.written)
        return work

    def _index(self, mark: Mark) -> staged.Index:
        """The agent's index. One that it did not write, or that git cannot read, says nothing new."""
        rewritten = fingerprint(self._dest / ".git/index") != mark.index
        return (rewritten and staged.index_of(self._dest, self._database)) or staged.Index(dict(self._tree), set())

    def _repositories(self, written: set[str], added: set[str]) -> set[str]:
        """Clones and worktrees. As in git, a folder that has tracked files is none."""
        if folders := folders_of(written - self._on_disk.keys()):
            folders -= folders_of([*self._on_disk, *added]) | submodules(self._tree)
        return {folder for folder in folders if staged.is_repository(self._dest / folder)}

    def _besides_tools(self, paths: set[str], added: set[str]) -> set[str]:
        tools = {path for path in folders_of(added) if self._tool_files.is_tools_folder(self._dest, path)}
        return {path for path in paths if not self._tool_files.cover(path) and tools.isdisjoint(parents(path))}

    def _ignored(self, paths: Collection[str]) -> set[str]:
        if not paths:
            return set()
        git = working_in(self._database.git, self._dest)
        options = ["-c", f"core.ignoreCase={self._clone.ignore_case}"]
        if rules := self._clone.ignores + staged.ignores_of(self._dest):
            (file := self._database.spare("ignores")).write_bytes(rules)
            options += ["-c", f"core.excludesFile={file}"]
        # With "./" in front, a name that starts with a colon is not read as a pathspec.
        asked = joined(f"./{path}" for path in paths)
        found = git.run(*options, "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1))
        return {path.removeprefix("./") for path in split(found)}

    def _settle_submodules(self, work: Work) -> None:
        """Check the work on submodules. One may be removed whole; any other change would be lost, so is refused."""
        present = submodules(self._tree)
        if not present:
            return
        gone = {path for path in present if not is_folder(self._dest / path)}
        for path in [*work.written, *work.edits]:
            holder = next((folder for folder in parents(path) if folder in present), None)
            if holder in gone:
                del work.edits[path]
            elif holder:
                raise bounds.submodule_changed(path)
        work.edits = dict.fromkeys(gone) | work.edits


class ForbiddenValues:
    """Values that must not leave with an entry. One that the base already holds is no secret."""

    def __init__(self, values: Iterable[str], public: Callable[[str], bool]) -> None:
        # git turns UTF-16 into UTF-8 where .gitattributes asks it to.
        self._forms = {
            value: (os.fsencode(value), value.encode("utf-16-le", "replace"), value.encode("utf-16-be", "replace"))
            for value in values
            if value
        }
        self._public = public

    def refuse_names(self, paths: Collection[str]) -> None:
        if self._found_in(joined(paths)):
            raise BadEntry("a file's name holds a secret from the agent's environment, so nothing was kept")

    def refuse_content(self, path: str, content: bytes) -> None:
        if self._found_in(content):
            raise BadEntry(f"{shown(path)} holds a secret from the agent's environment, so nothing was kept")

    def _found_in(self, data: bytes) -> bool:
        for value in [value for value, forms in self._forms.items() if any(form in data for form in forms)]:
            if not self._public(value):
                return True
            del self._forms[value]
        return False
