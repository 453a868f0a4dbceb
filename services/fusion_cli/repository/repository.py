"""The user's repository. Nothing here changes it."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct

from fusion_cli.repository.clone import clone_of
from fusion_cli.repository.extras import find_extras, may_have_extras
from fusion_cli.repository.git import commit_of, offline_git, users_git
from fusion_cli.repository.history import History, history_of
from fusion_contracts import limits
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.errors import BadInput
from fusion_contracts.names import digest_of
from fusion_runtime.system.caches import Hold, name_for
from fusion_runtime.system.files import digest_of_file
from fusion_workspace.git.cache import held, make_once
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.paths import shown, split
from fusion_workspace.git.process import LARGE, PACK_OBJECTS, Git, listed, reason_in

_LAYOUT = "packed-v1"


class _Packed(msgspec.Struct):
    digest: str
    has_extras: bool = False


class Repository(Struct, frozen=True):
    root: Path
    common_dir: Path  # the `.git` that all its worktrees share
    head: str
    tree: str
    branch: str | None  # None when HEAD is detached
    warnings: list[str] = []  # what `pack_base` had to leave out
    holds: list[Hold] = []  # on the cached files that it has given out

    @classmethod
    def open(cls, folder: Path) -> "Repository":
        """The repository that holds this folder."""
        if not folder.is_dir():
            raise BadInput(f"{folder}: there is no such folder. Name your git repository with --repo.")
        git = users_git(folder.resolve())
        questions = ("--show-toplevel", "--git-common-dir", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD")
        done = git.attempt("rev-parse", *questions, "--")
        answers = os.fsdecode(done.stdout).split("\n")
        if done.returncode:
            raise _unusable(folder, git, reason_in(done.stderr))
        if len(answers) != 7:
            raise BadInput(f"{folder}: the repository's path holds a line break, or a ref is named HEAD. Rename it.")
        root, common_dir, head, tree, ref = answers[:5]
        branch = shown(ref.removeprefix("refs/heads/")) if ref.startswith("refs/heads/") else None
        return cls(Path(root), (git.cwd / common_dir).resolve(), head, tree, branch)

    @classmethod
    def of_run(cls, view: RunView, named: Path | None) -> "Repository":
        """The repository that has the run's base: the named one, this folder's, or the one that it started in."""
        if named:
            repository = cls.open(named)
            if not repository.has_commit(view.base):
                raise BadInput(
                    f"{named}: this repository lacks the run's base, {view.base}. Fetch it, or name another."
                )
            return repository
        for folder in filter(None, [".", view.origin.path]):
            with suppress(BadInput):
                repository = cls.open(Path(folder))
                if repository.has_commit(view.base):
                    return repository
        places = "this folder" + (f" or {view.origin.path}" if view.origin.path else "")
        raise BadInput(f"no repository at {places} has the run's base, {view.base}. Name one that does with --repo.")

    @property
    def git(self) -> Git:
        return users_git(self.root)

    def uncommitted(self) -> list[str]:
        """The paths that are changed or new, and not committed."""
        status = self.git.run("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return [line[3:] for line in split(status)]

    def at(self, ref: str) -> "Repository":
        """The repository as if this branch, tag or commit were checked out. A remote's branch goes by its own name."""
        commit = commit_of(self.git, ref)
        if not commit:
            raise BadInput(f"{self.root} has no branch, tag or commit {ref}. Give --onto one of `git branch --all`.")
        full = self.git.line("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref, ok=(0, 128))
        branch = re.match(r"refs/(?:heads|remotes/[^/]+)/(.+)", full)
        tree = self.git.line("rev-parse", f"{commit}^{{tree}}")
        return Repository(self.root, self.common_dir, commit, tree, shown(branch[1]) if branch else None)

    def has_commit(self, commit: str) -> bool:
        return offline_git(self.root).attempt("cat-file", "-e", f"{commit}^{{commit}}").returncode == 0

    def pack_base(self, cache: Path, history: int = 0) -> tuple[Base, dict[str, Path]]:
        """HEAD as a base, and the files to upload by digest. A commit is packed once."""
        folder = cache.absolute() / _LAYOUT / self.head
        self.warnings.clear()
        try:
            self.holds.append(held(folder, self._pack))
            packed = msgspec.json.decode((folder / "about.json").read_bytes(), type=_Packed)
            files = {packed.digest: folder / "base.pack"}
            extras = self._pack_extras(folder, files) if packed.has_extras else None
            make_once(folder / "attributes", self._gather_attributes)
            commits = self.history(history)
            attributes = (folder / "attributes").read_bytes()
            clone, tag = clone_of(self.git, self.common_dir, self.head, self.branch, commits, attributes)
        except GitFailed as error:
            raise BadInput(
                f"{self.root}: the files of HEAD cannot be read: {error.reason}. Check the repository with `git fsck`."
            ) from error
        earlier = self._pack_history(commits, folder, files) if clone.deep else None
        about = digest_of(encoded := msgspec.json.encode(clone))
        files[about] = folder / f"clone-{about.removeprefix('sha256:')}"
        make_once(files[about], lambda draft: draft.write_bytes(encoded))
        self.warnings.extend(
            f"Fusion cannot run the git filter `{name}`. Checkouts have its files as they are committed, and an entry "
            "that writes one does not ship unfiltered: you would commit it yourself."
            for name in clone.filters
        )
        return Base(self.head, self.tree, packed.digest, tag, extras, about, earlier), files

    def history(self, depth: int) -> History:
        return history_of(self.git, self.common_dir, self.head, depth)

    def ref_patch(self, ref: str) -> bytes:
        """What a branch, tag or commit has changed since it left HEAD's history."""
        with self.reading() as git:
            commit = commit_of(git, ref)
            if not commit:
                raise BadInput(f"--ref {ref}: {self.root} has no such branch, tag or commit. See `git branch --all`.")
            fork = git.line("merge-base", self.head, commit, ok=(0, 1))
            if not fork:
                raise BadInput(
                    f"--ref {ref}: it shares no history with HEAD. In a shallow clone, run `git fetch --unshallow`; "
                    "otherwise pass its change with --patch."
                )
            form = ("--binary", "--no-renames", "--ignore-submodules=none", "--src-prefix=a/", "--dst-prefix=b/")
            patch = git.run("diff-tree", "-r", "-p", *form, fork, commit)
        if len(patch) > limits.PATCH_BYTES:
            raise BadInput(
                f"--ref {ref}: its diff is over the limit of {limits.PATCH_BYTES // limits.MIB} MiB. "
                "Take generated and large files out of it."
            )
        return patch

    @contextmanager
    def reading(self) -> Iterator[Git]:
        """git whose new objects go to a temporary folder. A partial clone fetches what it lacks as it reads."""
        with TemporaryDirectory(prefix="fusion-objects-") as scratch:
            settings = f"{os.environ.get('GIT_CONFIG_PARAMETERS', '')} 'gc.auto=0' 'maintenance.auto=false'"
            yield self.git.using(
                GIT_OBJECT_DIRECTORY=scratch,
                GIT_ALTERNATE_OBJECT_DIRECTORIES=listed([self.common_dir / "objects"]),
                GIT_CONFIG_PARAMETERS=settings.strip(),
            )

    def _pack(self, folder: Path) -> None:
        folder.mkdir()
        with self.reading() as git, (folder / "base.pack").open("wb") as file:
            settings = f"{git.env['GIT_CONFIG_PARAMETERS']} 'core.bigFileThreshold={LARGE}'"
            streaming = git.using(GIT_CONFIG_PARAMETERS=settings)
            streaming.run(*PACK_OBJECTS, stdin=f"--shallow {self.head}\n{self.head}\n".encode(), stdout=file)
            has_extras = may_have_extras(git, self.head)
        _describe(folder / "base.pack", has_extras)

    def _gather_attributes(self, path: Path) -> None:
        """Keep the lines of HEAD's .gitattributes files that name a filter."""
        plain = ("-c", "grep.column=false", "-c", "submodule.recurse=false", "grep", "-ahF", "--no-line-number")
        with self.reading() as git:
            found = git.run(*plain, "--no-color", "filter=", self.head, "--", ":(glob)**/.gitattributes", ok=(0, 1))
        path.write_bytes(found)

    def _pack_history(self, commits: History, folder: Path, files: dict[str, Path]) -> str:
        kept = folder / f"history-{name_for(commits.shallow)}"
        try:
            with self.reading() as git:
                return _pack_once(kept / "history.pack", partial(commits.write_pack, git, self.head), files)
        except GitFailed as error:
            raise BadInput(
                f"{self.root}: the commits that `gate.history` asks for cannot be read: {error.reason}. "
                "A partial clone needs its remote for them. Lower the setting, or fetch them."
            ) from error

    def _pack_extras(self, folder: Path, files: dict[str, Path]) -> str | None:
        with self.reading() as git:
            found = find_extras(git, self.common_dir, self.head)
        self.warnings[:] = found.warnings()
        if not found.leaves and not found.large:
            return None
        # Named for what was found, which grows when the user fetches what was missing.
        name = name_for(sorted(found.leaves), sorted(found.large))
        return _pack_once(folder / f"extras-{name}" / "extras.pack", found.write_pack, files)


def _pack_once(pack: Path, write: Callable[[Path], None], files: dict[str, Path]) -> str:
    """The digest of a cached pack, which is written if need be and added to `files`."""

    def make(draft: Path) -> None:
        draft.mkdir()
        write(draft / pack.name)
        _describe(draft / pack.name)

    make_once(pack.parent, make)
    digest = msgspec.json.decode(pack.with_name("about.json").read_bytes(), type=_Packed).digest
    files[digest] = pack
    return digest


def _describe(pack: Path, has_extras: bool = False) -> None:
    pack.with_name("about.json").write_bytes(msgspec.json.encode(_Packed(digest_of_file(pack), has_extras)))


def _unusable(folder: Path, git: Git, reason: str) -> BadInput:
    if "not a git repository" in reason:
        return BadInput(f"{folder}: this is not a git repository. Name one with --repo, or run `git init` and commit.")
    inside = git.line("rev-parse", "--is-inside-work-tree", ok=(0, 128))
    if inside == "false":
        return BadInput(f"{folder}: this git folder has no working tree. Clone it, and name the clone with --repo.")
    if inside == "true":
        return BadInput(
            f"{folder}: the repository has no commit yet, and a run starts from HEAD. "
            "Make one with `git add -A && git commit`."
        )
    return BadInput(f"{folder}: git cannot open this repository: {reason}")
