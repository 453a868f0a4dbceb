"""Runs the project's checks on any tree of its history, in the sandbox and by the gate's own code."""

import os
import re
import threading
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli import outcome
from fusion_cli.backtest.commits import Commit, Commits
from fusion_cli.backtest.trees import with_tests_of
from fusion_cli.repository.extras import may_have_extras
from fusion_cli.repository.private import pack_private
from fusion_cli.repository.repository import Repository
from fusion_cli.runs.planning.workplace import UNDRAFTED
from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.evidence import CheckResult
from fusion_contracts.artifacts.trees import Base, Snapshot
from fusion_contracts.errors import FusionError
from fusion_contracts.messages.jobs import GateEntry, Ticket
from fusion_contracts.settings.gate import Check, GateSettings
from fusion_contracts.text import clip, one_line
from fusion_gate.assessing.attempts import Attempts, Layout
from fusion_gate.assessing.exits import only_lints
from fusion_gate.reports.cases import Cases, matches
from fusion_gate.running.checkout import Checkouts
from fusion_gate.running.checks import Checks
from fusion_runtime.store.folder import FolderStore
from fusion_runtime.system.error_lines import error_lines
from fusion_runtime.system.files import remove_tree
from fusion_runtime.worker.context import JobContext, Scratch
from fusion_runtime.worker.sandbox import Sandbox
from fusion_workspace.git import objects
from fusion_workspace.git.capturing.stamps import discarding
from fusion_workspace.git.process import PACK_OBJECTS

_WHOLE = "(the whole check)"  # a case of our own, for a failure that a report may pin on no test
_LINTS = re.compile(r"(.*/)?(\w*lint|types|typecheck|checkstyle|spotless|detekt)")  # a check's name


class SetupFailed(FusionError):
    """`setup` fails on a tree, so that its tests say nothing."""


class Results(Struct, frozen=True):
    cases: dict[str, Cases]  # by check. One without a JUnit report is a single case
    complaint: str  # what the first check that failed said
    unpassable: list[str]  # the checks that failed with no case passing, linters too


def is_linter(name: str, check: Check) -> bool:
    return only_lints(check) or bool(_LINTS.fullmatch(name))


class Tester:
    """Each tree is checked as an entry on one base, so that all share its `setup`, downloads and build caches.

    These are made from fixes and their tests. So they stay in `folder`, apart from the cache that agents' jobs use.
    """

    def __init__(
        self, repository: Repository, commits: Commits, gate: GateSettings, sandbox: Sandbox, folder: Path
    ) -> None:
        self._repository, self._commits, self._gate, self._sandbox = repository, commits, gate, sandbox
        self._folder = folder / "tests"
        self._store = FolderStore(self._folder / "store")
        self._job: GateEntry | None = None  # on the present base
        self._warned: set[str] = set()

    def run(self, commit: Commit, tree: str, *, tests_of: str | None = None) -> Results:
        """The results of a tree that is near this commit, with the commit's tests or those of another."""
        job = self._job_near(commit)
        entry = self._snapshot(with_tests_of(tests_of or commit.id, tree, commit, self._commits), job.base)
        results = self._check(job, entry)
        if entry:
            self._store.remove("trees", entry.pack)
        checks = self._gate.named_checks()
        if results[0].name not in checks:
            raise SetupFailed(_complaint(results[0]))
        tests = [result for result in results if not is_linter(result.name, checks[result.name])]
        complaint = next((_complaint(result) for result in tests if not result.passed), "")
        cases = {one.name: _cases(one, bool(checks[one.name].junit), self._gate.known_failures) for one in tests}
        unpassable = [one.name for one in results if not one.passed and "passed" not in one.cases.values()]
        return Results(cases, complaint, unpassable)

    def _job_near(self, commit: Commit) -> GateEntry:
        if self._job and self._serves(self._job.base, commit):
            return self._job
        self._job = None
        remove_tree(self._folder)
        self._folder.mkdir()
        repository = self._repository.at(commit.id)
        base, files = repository.pack_base(self._folder / "cache", self._gate.history)
        private, archive = pack_private(self._gate, repository, self._folder)
        outcome.warn(*(warning for warning in repository.warnings if warning not in self._warned))
        self._warned.update(repository.warnings)
        for path in (files | archive).values():
            self._store.put_file("trees", path)
        contract = self._store.put("contracts", Contract.freeze(UNDRAFTED, self._gate, base.commit).render())
        job = GateEntry(Ticket("backtest", "tests", contract), replace(base, private=private), None, "pass1")
        self._check(job, None)  # which leaves the caches
        self._job = job
        return job

    def _serves(self, base: Base, commit: Commit) -> bool:
        """Whether the commit can share the base's `setup`. Only a base has submodules and LFS files."""
        if base.commit == commit.id:
            return True
        changed, git = self._commits.edits(base.commit, commit.id), self._commits.git
        return not any(map(discarding(self._gate.setup_inputs), changed)) and not may_have_extras(git, commit.id)

    def _snapshot(self, tree: str, base: Base) -> Snapshot | None:
        if tree == base.tree:
            return None
        git, body = self._commits.git, objects.commit_body(tree, base.commit, 0, "Backtest")
        commit = git.line("hash-object", "-w", "-t", "commit", "--stdin", stdin=body)
        with (pack := self._folder / "entry.pack").open("wb") as file:
            git.run(*PACK_OBJECTS, stdin=f"--shallow {base.commit}\n{commit}\n^{base.commit}\n".encode(), stdout=file)
        snapshot = Snapshot(commit, tree, self._store.put_file("trees", pack))
        pack.unlink()
        return snapshot

    def _check(self, job: GateEntry, entry: Snapshot | None) -> list[CheckResult]:
        scratch = Scratch(self._folder / "work")
        try:
            cache = self._folder / "cache"
            context = JobContext(self._store, self._sandbox, cache, scratch.path, threading.Event(), os.environ)
            checkouts = Checkouts(job, context)
            seen = Attempts(checkouts, Checks(self._gate.named_checks())).once(Layout(entry))
            checkouts.close()
        finally:
            scratch.remove()
        return [each.result for each in seen]


def _cases(result: CheckResult, junit: bool, known_failures: list[str]) -> Cases:
    cases = {name: status for name, status in result.cases.items() if not matches(name, known_failures)}
    if not result.passed:
        return {**cases, _WHOLE: "failed"}
    return cases if junit else {_WHOLE: "passed"}


def _complaint(result: CheckResult) -> str:
    said = [*result.problems[:1], *error_lines(result.log)[-1:]]
    return clip(one_line(f"`{result.name}`: {'; '.join(said)}"), 200)
