"""The selected commit, and its twins: the same tree and parent under a person's own name."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from fusion_cli.repository import traces
from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.staging import filtering, hooks
from fusion_cli.shipping.summary import explanation
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.trees import RUN_TRAILER
from fusion_contracts.errors import BadInput, Conflict, CorruptArtifact
from fusion_contracts.names import digest_of
from fusion_workspace.git import objects
from fusion_workspace.git.checkouts import filters
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.process import Git


class Authorship(Struct, frozen=True):
    """What a person asked of the commit. With none of these, the selected commit ships as it is."""

    message: str | None = None
    signoff: bool = False
    sign: bool = False
    explain: bool = False  # the body that a twin has by default, under `message` too


class SelectedCommit:
    def __init__(
        self, repository: Repository, view: RunView, pack: bytes, authorship: Authorship, *, verify: bool
    ) -> None:
        """Checks that the pack holds the run's selected commit, and changes nothing."""
        assert view.selected
        commit, base = view.selected.commit, view.base
        self._repository = repository
        self._git = repository.git
        self._pack = pack
        self._sign = authorship.sign
        self.own_words = authorship.message
        self._verify = verify
        self._verified: bytes | None = None  # the message, as the hooks left it
        self.hooks_note = ""  # why none ran
        self.base = base
        with TemporaryDirectory(prefix="fusion-ship-") as scratch:
            path = Path(scratch, "selected.pack")
            path.write_bytes(pack)
            self.selected = objects.leading_commit(path, objects.algorithm_of(base))
        if (self.selected.id, self.selected.parents) != (commit, [base]):
            raise CorruptArtifact(f"the lead sent another commit than {commit}, so nothing was shipped")
        self._message: bytes | None = None
        self._accepted: list[bytes] = []
        if authorship != Authorship():
            explained = authorship.explain or authorship.message is None
            body = explanation(view, self._diff("-z", "--name-only").split("\0")[:-1]) if explained else ""
            self._message = self._worded(authorship, body)
            # A twin that release 0.1.0 shipped has no body.
            self._accepted = [self._message] if authorship.explain else [self._message, self._worded(authorship, "")]

    def diffstat(self) -> str:
        """The diffstat of what would ship, read outside the repository."""
        return self._diff("--stat=100,60,50", "--summary", "--no-color").rstrip("\n")

    def check_filters(self, run: str) -> None:
        with self._repository.reading() as git:
            self._index(git)
            faults = filtering.unfiltered(self._repository, git, self.selected)
        if faults:
            raise Conflict(
                f"nothing was shipped: {filters.listed(faults)} would go into the commit unfiltered, and filtered it "
                "is no longer what was gated. With the filter set up in your clone, commit the change yourself: "
                f"`fusion checkout {run} DIR` has the files to copy."
            )

    def unload(self) -> None:
        if not self._repository.has_commit(self.selected.id):
            self._index(self._git)

    def version_under(self, tip: str) -> str | None:
        """The selected commit or a twin, if this commit's history has one."""
        return traces.version_under(self._git, self.selected.tree, self.base, tip)

    def fits(self, version: str) -> bool:
        """Whether a version that exists already is what the person asked for."""
        if self._message is None:
            return True
        header, _, message = self._git.run("cat-file", "commit", version).partition(b"\n\n")
        worded = message in self._accepted or self._rewording(message).exists()
        return version != self.selected.id and worded and (not self._sign or b"\ngpgsig" in header)

    def run_hooks(self, earlier: Iterable[str], branch: str | None = None) -> None:
        """Run the person's hooks, once, if a commit is to be made under their name."""
        if self._verified:
            return
        found, why = hooks.installed(self._repository), ""
        if self._made(earlier):
            why = "the commit was made before"
        elif self._message is None:
            why = "the commit is Fusion's. With --explain or --message it is yours, and they do"
        elif found and self._verify:
            self._verified = hooks.run(self._repository, found, self.selected, self._message, branch)
            if self._verified != self._message:
                self._rewording(self._verified).parent.mkdir(exist_ok=True)
                self._rewording(self._verified).touch()
        else:
            self._verified, why = self._message, "--no-verify skips them"
        self.hooks_note = f"No commit hook ran: {why}." if found and why else ""

    def version(self, earlier: Iterable[str]) -> str:
        """The commit to ship. One that was shipped before is used again, so that all destinations get the same."""
        if reused := self._made(earlier):
            return reused
        self.run_hooks([])
        if self._verified is None:
            return self.selected.id
        # Unlike `git commit`, `commit-tree` does not read this setting.
        sign = self._sign or self._git.line("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true"
        signing = "--gpg-sign" if sign else "--no-gpg-sign"
        try:
            return self._git.line("commit-tree", signing, "-p", self.base, self.selected.tree, stdin=self._verified)
        except GitFailed as error:
            otherwise = "leave out --sign" if self._sign else "turn off commit.gpgSign"
            fix = f" Check `git config user.signingKey`, or {otherwise}." if sign else ""
            raise BadInput(f"git could not make your commit: {error.reason}.{fix}") from error

    def _made(self, earlier: Iterable[str]) -> str | None:
        known = (self.version_under(commit) for commit in earlier if self._repository.has_commit(commit))
        return next((version for version in known if version and self.fits(version)), None)

    def _rewording(self, message: bytes) -> Path:
        """The mark that a hook made this message of the one asked for, by which a repeated command knows its commit."""
        name = digest_of(b"%s\0%s" % (self._message, message)).removeprefix("sha256:")
        return self._repository.common_dir / "fusion-reworded" / name

    def _diff(self, *options: str) -> str:
        with self._repository.reading() as git:
            self._index(git)
            return git.run("diff-tree", "-r", *options, self.base, self.selected.id).decode(errors="backslashreplace")

    def _index(self, git: Git) -> None:
        try:
            git.run("index-pack", "--stdin", "--strict", stdin=self._pack)
        except GitFailed as error:
            raise CorruptArtifact(f"git refuses the objects of {self.selected.id}: {error.reason}") from error

    def _worded(self, authorship: Authorship, body: str) -> bytes:
        if authorship.message is not None and not authorship.message.strip():
            raise BadInput("--message is empty. Give the commit a message, or leave the option out.")
        try:
            person = self._git.line("var", "GIT_COMMITTER_IDENT").rpartition("> ")[0] + ">"
        except GitFailed as error:
            raise BadInput(
                f"{self._repository.root}: git does not know your name. Set it with `git config user.name NAME` "
                "and `git config user.email ADDRESS`."
            ) from error
        text = authorship.message.encode(errors="surrogateescape") if authorship.message else self.selected.message
        message = text.strip() + b"\n"
        if body:
            own = self._git.run("interpret-trailers", "--no-divider", "--parse", stdin=message)
            paragraphs = message.strip().split(b"\n\n")
            paragraphs.insert(-1 if own else len(paragraphs), body.encode())
            message = b"\n\n".join(paragraphs) + b"\n"
        trailers = [f"--trailer={RUN_TRAILER}: {run}" for run in traces.runs_in(self.selected.message)[-1:]]
        if authorship.signoff:
            trailers.append(f"--trailer=Signed-off-by: {person}")
        if not trailers:
            return message
        adding = ("--no-divider", "--if-exists=addIfDifferent", "--if-missing=add")
        return self._git.run("interpret-trailers", *adding, *trailers, stdin=message)
