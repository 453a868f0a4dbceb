"""A backtest's steps: find the tasks, then draft, run and score each in turn, within one budget."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli import client, outcome
from fusion_cli.backtest import tasks
from fusion_cli.backtest.commits import Commit, Commits
from fusion_cli.backtest.finding import Finding, examine, solves
from fusion_cli.backtest.records import Drafting, Playing, Records, name_of
from fusion_cli.backtest.strategies import Played, attempts_of
from fusion_cli.backtest.testing import Tester
from fusion_cli.drafting import drafter
from fusion_cli.runs.following import to_its_end
from fusion_cli.runs.planning.shares import Shares
from fusion_cli.runs.planning.workplace import UNDRAFTED, Workplace
from fusion_cli.submit.request import Prepared
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.errors import BadInput, FusionError
from fusion_contracts.settings.config import Budget
from fusion_contracts.text import one_line
from fusion_contracts.usage import Usage
from fusion_gate.patterns import some
from fusion_lead.views.words import wording
from fusion_runtime.system.files import fusion_home
from fusion_runtime.worker.sandbox import Sandbox
from fusion_workspace.git.paths import escaped

_DRAFTS = 2  # answers that a task may cost
_INCONCLUSIVE = 2  # runs in a row, after which the next would be wasted too


class Skipped(Exception):
    """This task gives no result, and the next may."""


class Found(Struct):
    """A commit that makes a task, and how far it has come."""

    commit: Commit
    finding: Finding
    drafting: Drafting
    playing: Playing

    def usages(self) -> list[Usage]:
        return [*self.drafting.usages, *self.playing.usages()]

    @property
    def is_paid(self) -> bool:
        """A run in which no agent got to work is played again: what was in the way may have been mended since."""
        return self.playing.view is not None and _has_worked(self.playing.view)

    @property
    def is_interrupted(self) -> bool:
        return self.playing.run is not None and self.playing.view is None


class Replay:
    def __init__(self, place: Workplace, commits: Commits, sandbox: Sandbox, scratch: Path) -> None:
        self._place, self._commits, self._sandbox = place, commits, sandbox
        config, home = place.config, fusion_home() / "backtests"
        self._tester = Tester(place.repository, commits, config.gate, sandbox, scratch)
        self._findings, self._drafts = Records(home / "findings" / name_of(config.gate)), Records(home / "drafts")
        seats = config.agents, config.judges, config.tournament, config.prompts
        self.runs = Records(home / "runs" / name_of(config.gate, seats, place.server, place.project))
        self._began = time.monotonic()  # of the budget's minutes
        self.found: list[Found] = []
        self.skipped: dict[Commit, str] = {}
        self.trouble: FusionError | None = None  # after which nothing more is spent

    def find(self, commits: list[Commit]) -> None:
        """Sort the commits into `found` and `skipped`. It asks no model."""
        for number, commit in enumerate(commits, 1):
            finding = self._finding(commit)
            verdict = f"skipped: {finding.skipped}" if finding.skipped else "a task"
            outcome.tell(f"commit {number} of {len(commits)}  {commit.id[:10]}  {verdict}")
            if finding.skipped:
                self.skipped[commit] = finding.skipped
                continue
            if finding.unpassable:
                outcome.tell(f"  Its run goes without the checks that it fails itself: {some(finding.unpassable)}")
            drafting, playing = self._drafts.read(commit.id, Drafting), self.runs.read(commit.id, Playing)
            self.found.append(Found(commit, finding, drafting or Drafting(), playing or Playing()))

    def _finding(self, commit: Commit) -> Finding:
        if commit.parent and (kept := self._findings.read(commit.id, Finding)):  # a shallow clone may lack it
            return kept
        try:
            finding = examine(commit, self._commits, self._tester)
        except FusionError as error:
            return Finding(f"it cannot be tried ({one_line(str(error))})")
        if finding.lasting:
            self._findings.write(commit.id, finding)
        return finding

    def play(self) -> list[Played]:
        """The tasks that have a result. Each other one joins `skipped`."""
        self._began, played, inconclusive = time.monotonic(), {}, 0
        # What is left of the budget is not known until an interrupted run has ended.
        for number, found in enumerate(sorted(self.found, key=lambda each: not each.is_interrupted), 1):
            outcome.tell(f"\ntask {number} of {len(self.found)}  {found.commit.id[:10]}  {found.commit.title}")
            try:
                if not found.is_paid:
                    view = self._pay(found)
                    inconclusive = inconclusive + 1 if view.state == "inconclusive" else 0
                    if inconclusive == _INCONCLUSIVE:
                        self.trouble = FusionError(f"two runs in a row were inconclusive: {one_line(view.reason)}")
                played[found.commit] = self._scored(found)
            except Skipped as why:
                self.skipped[found.commit] = str(why)
                outcome.tell(f"skipped: {why}")
        return [played[found.commit] for found in self.found if found.commit in played]

    def _pay(self, found: Found) -> RunView:
        if self.trouble:
            raise Skipped("it was not started, after trouble with an earlier task")
        if found.playing.view:
            found.playing = Playing(lost=found.playing.usages())
        playing = found.playing
        try:
            task = found.drafting.task or self._draft(found)
            playing.budget = playing.budget or self._left()
            self.runs.write(found.commit.id, playing)
            with self.prepared(found, task) as prepared:
                playing.view = asyncio.run(self._run(found, prepared))
        except FusionError as error:  # such as the lead's refusal, which the next task would meet too
            self.trouble = error
            if playing.run is None and isinstance(error, BadInput):
                playing.budget = None
                self.runs.write(found.commit.id, playing)
            raise Skipped(one_line(str(error))) from error
        self.runs.write(found.commit.id, playing)
        return playing.view

    def _left(self) -> Budget:
        """What is left of the budget. What these tasks cost before an interruption counts too."""
        shares = Shares(self._place.config.budget, self._began)
        for found in self.found:
            shares.charge(*found.usages())
        if (left := shares.take(among=1)) is None:
            raise Skipped("the budget was spent")
        return left

    @contextmanager
    def prepared(self, found: Found, task: Task) -> Iterator[Prepared]:
        """The request for a run from the commit's parent, with a gate that the commit itself could pass."""
        assert found.commit.parent
        config, finding = self._place.config, found.finding
        checks = {name: check for name, check in config.gate.checks.items() if name not in finding.unpassable}
        config = replace(config, gate=replace(config.gate, checks=checks))
        place = replace(self._place, repository=self._place.repository.at(found.commit.parent), config=config)
        task = replace(task, unlock=["/" + escaped(path) for path in finding.outdated])
        with TemporaryDirectory(prefix="fusion-request-") as scratch:
            yield place.prepare(task, None, Path(scratch), backtest=True)

    def _draft(self, found: Found) -> Task:
        commit, drafting, config = found.commit, found.drafting, self._place.config
        message, change = self._commits.message(commit), self._commits.change(commit)
        agent = next(iter(config.tournament.candidates), None)
        while len(drafting.refusals) < _DRAFTS:
            self._left()  # which raises if nothing is
            self._drafts.write(commit.id, drafting)
            text = tasks.request_text(message, change, "".join(drafting.refusals[-1:]))
            with self.prepared(found, UNDRAFTED) as prepared:
                key = f"{drafting.key}-{name_of(len(drafting.usages), agent, config.gate)}"
                asking = drafter.ask(text, prepared, config, self._place.server, key=key, sandbox=self._sandbox)
                try:
                    draft = asyncio.run(asking)
                except KeyboardInterrupt:
                    if not self._place.server:  # where it goes on. Here it is lost, at a cost that is not known
                        drafting.usages.append(Usage())
                        self._drafts.write(commit.id, drafting)
                    raise
            drafting.usages.append(draft.usage)
            if draft.answer:
                try:
                    drafting.task = tasks.task_of(draft, commit, found.finding, self._commits)
                except BadInput as error:
                    drafting.refusals.append(one_line(draft.reason or str(error)))
            self._drafts.write(commit.id, drafting)
            if drafting.task:
                return drafting.task
            if not draft.answer:
                raise Skipped(one_line(f"{draft.agent} drafted no task: {draft.reason or 'it proposed nothing'}"))
        raise Skipped(f"no draft could be used: {drafting.refusals[-1]}")

    async def _run(self, found: Found, prepared: Prepared) -> RunView:
        playing = found.playing
        async with client.connect(self._place.server, self._place.config) as lead:
            resuming = playing.run is not None
            if playing.run is None:
                prepared.amend(budget=playing.budget)
                playing.run = (await prepared.submit(lead, playing.key)).run
                self.runs.write(found.commit.id, playing)
            outcome.tell(f"run {playing.run}")
            return await to_its_end(lead, await lead.view(playing.run), resume=resuming, sandbox=self._sandbox)

    def _scored(self, found: Found) -> Played:
        """Only now that the run has ended do its entries meet the commit's tests."""
        commit, playing, view = found.commit, found.playing, found.playing.view
        assert view
        if not _has_worked(view):
            raise Skipped(one_line(f"no agent got to work in run {view.run}: {view.reason}"))
        try:
            for entry in view.entries:
                if entry.tree and entry.tree not in playing.solved:
                    self._commits.git.run("unpack-objects", "-q", stdin=asyncio.run(self._pack(view.run, entry.id)))
                    playing.solved[entry.tree] = solves(entry.tree, commit, found.finding, self._tester)
                    self.runs.write(commit.id, playing)
        except FusionError as error:
            raise Skipped(one_line(f"run {view.run} cannot be scored: {error}")) from error
        solved = {entry.id for entry in view.entries if entry.tree and playing.solved[entry.tree]}
        played = Played(commit, self._commits.change(commit).lines, view, solved, attempts_of(view, solved))
        outcome.tell(f"solved by: {', '.join(played.solvers()) or 'none'}. The run's cost: {wording.spend(view)}")
        return played

    async def _pack(self, run: str, entry: str) -> bytes:
        async with client.connect(self._place.server) as lead:
            return await lead.pack(run, (await lead.trees(run, entry)).snapshot.pack)


def _has_worked(view: RunView) -> bool:
    return any(entry.status != "error" for entry in view.entries)
