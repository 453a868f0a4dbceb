"""Makes new entries: from a checkout, from a patch, or by a rebase."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fusion_contracts.artifacts.trees import RUN_TRAILER, Clone, Provenance, Snapshot
from fusion_workspace.git import objects, vocabulary
from fusion_workspace.git.capturing import bounds
from fusion_workspace.git.capturing.capture import ForbiddenValues, Mark, WatchedCheckout
from fusion_workspace.git.capturing.stamps import ToolFiles, discarding
from fusion_workspace.git.checkouts import checkout, filters
from fusion_workspace.git.errors import BadEntry, GitFailed
from fusion_workspace.git.objects import Edits, Leaf
from fusion_workspace.git.paths import joined
from fusion_workspace.git.process import PACK_OBJECTS, Git, reason_in, working_in
from fusion_workspace.git.workspace import Workspace


class WritingWorkspace(Workspace):
    """A workspace that also makes trees, and commits them."""

    left_out: Sequence[str] = ()  # the nested repositories that `capture` last found

    def mark(self, dest: Path) -> Mark:
        """Note a checkout as it stands after `setup`. What is there by now is not the agent's work."""
        snapshot, checked_out = self._checkouts[dest.absolute()]
        return self._watched(dest, snapshot).mark(checked_out)

    def capture(
        self,
        dest: Path,
        start: Snapshot | None,
        mark: Mark,
        *,
        discard: Iterable[str] = (),
        secrets: Iterable[str] = (),
    ) -> str:
        """The tree that an agent left: `start`, with what changed on disk since the mark."""
        guard = ForbiddenValues(secrets, lambda value: vocabulary.holds(self._git, self._base, value))
        work = self._watched(dest, start).work_since(mark, discarding(discard), guard)
        self.left_out = work.repositories
        if not work.written and not work.edits:
            return self._tree(start)
        git = self._staging(start, self._converting)
        self._edit(git, work.edits)
        if work.written:
            add = ("update-index", "--add", "--replace", "-z", "--stdin")
            done = working_in(git, dest.absolute()).attempt(*add, stdin=joined(work.written))
            # git skips a name that it forbids, such as `.GIT`, and still reports success.
            if done.returncode or b"Ignoring path" in done.stderr:
                raise BadEntry(f"git cannot add the entry's files: {reason_in(done.stderr)}")
        for mode, sign in ((objects.FILE, "-"), (objects.EXECUTABLE, "+")):
            if paths := joined(path for path in work.modes if work.modes[path] == mode):
                working_in(git, dest.absolute()).run("update-index", f"--chmod={sign}x", "-z", "--stdin", stdin=paths)
        return self._vetted(self._with_pointers(git, work.written), work.written)

    def apply_patch(self, patch: bytes, *, discard: Iterable[str]) -> tuple[str, str]:
        """The tree that a patch makes of the base, and how it had to be repaired, if at all."""
        from fusion_workspace.git.patches.apply import apply

        git = self._staging(None)
        note = apply(git, self._base.listing, patch)
        tree = git.line("write-tree")
        edits, base = self._edits_of(tree), self._base.listing
        tool_files, discarded = ToolFiles(base), discarding(discard)
        if unwanted := {path: base.get(path) for path in edits if tool_files.cover(path) or discarded(path)}:
            self._edit(git, unwanted)
            tree = git.line("write-tree")
            edits = self._edits_of(tree)
        written = {path: leaf for path, leaf in edits.items() if leaf}
        for path, leaf in written.items():
            if leaf.mode == objects.GITLINK:
                raise bounds.submodule_changed(path)
        bounds.check_count(edits)
        bounds.check_lengths(written)
        bounds.check_size(dict(zip(written, git.sizes(leaf.id for leaf in written.values()), strict=True)))
        if self._clone.lfs:
            git = self._converting.using(GIT_INDEX_FILE=git.env["GIT_INDEX_FILE"])
            tree = self._with_pointers(git, written)
        return self._vetted(tree, written), note

    def rebased(self, earlier: Workspace, snapshot: Snapshot, since: Snapshot | None = None) -> tuple[str, list[str]]:
        """The tree that a snapshot of another base makes of this one, and the paths that conflict.

        With `since`, only what the snapshot changes in that one is merged.
        """
        from fusion_workspace.git.merging import merge

        earlier.add(snapshot)
        if since:
            earlier.add(since)
        self._carried |= earlier._carried
        # All that the merge takes from the other side and the new base lacks has to stay within reach.
        folders = [earlier._database.folder / "objects", earlier._base.objects]
        (self._database.folder / "objects/info").mkdir(exist_ok=True)
        (self._database.folder / "objects/info/alternates").write_bytes(b"\n".join(map(bytes, folders)))
        # The clone's attributes count, and none of its config: so git has no merge driver but its own.
        rules = Clone(attributes=self._clone.attributes, default_attributes=self._clone.default_attributes)
        git = checkout.converting(self._database, rules)
        return merge(self._database, git, (since or earlier.base).tree, self.base.tree, snapshot.tree)

    def commit(self, tree: str, title: str, provenance: Provenance | None = None) -> Snapshot:
        """Commit a tree on the base and store its pack. In a run, equal trees give equal commits, whoever made them."""
        if provenance:
            commit, pack = self._pack(tree, f"{title}\n\n{RUN_TRAILER}: {provenance.run}", provenance.date)
        else:
            commit, pack = self._pack(tree, title, self._base.commit.date)
        return Snapshot(commit, tree, self._store.put_file("trees", pack))

    def _watched(self, dest: Path, start: Snapshot | None) -> WatchedCheckout:
        return WatchedCheckout(self._database, dest.absolute(), self._listing(start), self._extras, self._clone)

    def _edit(self, git: Git, edits: Edits) -> None:
        if edits:
            git.run("update-index", "-z", "--index-info", stdin=objects.index_info(edits, self._algorithm))

    def _with_pointers(self, git: Git, written: Iterable[str]) -> str:
        """The tree of git's index, with pointers for those of these files that the clone keeps in LFS."""
        tree = git.line("write-tree")
        if not self._clone.lfs:
            return tree
        files, named = filters.files_in(self._edits_of(tree)), filters.of_paths(git, written)
        large = {path: leaf for path, leaf in files.items() if named.get(path) == "lfs"}
        pointers = filters.to_pointers(self._database, {leaf.id for leaf in large.values()})
        self._carried |= {pointer: content for content, pointer in pointers.items()}
        self._edit(git, {path: Leaf(mode, pointers.get(blob, blob)) for path, (mode, blob) in large.items()})
        return git.line("write-tree")

    def _pack(self, tree: str, message: str, date: int) -> tuple[str, Path]:
        body = objects.commit_body(tree, self.base.commit, date, message)
        commit = objects.write_loose(self._database.folder, "commit", body, self._algorithm)
        pack = self._database.spare("outgoing") / "pack" / "pack-entry.pack"
        pack.parent.mkdir(parents=True)
        command, wanted = list(PACK_OBJECTS), f"{commit}\n^{self.base.commit}\n".encode()
        if self._carried:
            # Named one by one, or git would leave out content that the base has as a plain file.
            ids = self._git.line("rev-list", "--objects", "--no-object-names", "--stdin", stdin=wanted).split()
            ids += [self._carried[blob] for blob in ids if blob in self._carried]
            command.remove("--revs")
            wanted = "".join(f"{each}\n" for each in ids).encode()
        with pack.open("wb") as file:
            self._git.run(*command, stdin=wanted, stdout=file)
        return commit, pack

    def _vetted(self, tree: str, written: Iterable[str]) -> str:
        """The tree, unless `add` would refuse it later: that is the entry's fault. git inspects only its own files."""
        if any("git" in path.rpartition("/")[2].lower() for path in written):
            try:
                self._fsck(self._pack(tree, "Entry", 0)[1])
            except GitFailed as error:
                raise BadEntry(f"git refuses the entry's tree: {error.reason}") from error
        return tree
