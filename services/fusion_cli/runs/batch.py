"""Several tasks under one `--jobs` and one budget. Each is an ordinary run, with a share of both."""

import argparse
import asyncio
from collections import deque

from msgspec import Struct

from fusion_cli import client, outcome
from fusion_cli.local.embedded import DEFAULT_JOBS, cancel_on_signals
from fusion_cli.runs import background
from fusion_cli.runs.planning import outlook
from fusion_cli.runs.planning.plan import Planned
from fusion_cli.runs.planning.shares import Shares, spent_by
from fusion_cli.runs.planning.workplace import Workplace
from fusion_cli.terminal.layout import columns, quoted
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Broken, FusionError
from fusion_contracts.settings.config import Budget, Config
from fusion_contracts.usage import Usage, total
from fusion_lead.views.words import wording


class Row(Struct):
    """One task's part of the JSON."""

    task: str  # as it was named
    run: RunView | None = None
    problem: str = ""  # why it has no run, or why its run was not followed to its end
    draft: Usage | None = None

    def usages(self) -> list[Usage]:
        drafts = [self.draft] if self.draft else []
        return drafts + spent_by(self.run) if self.run else drafts

    def status(self) -> int:
        return outcome.EXIT_STATUS[self.run.state] if self.run and not self.problem else 3


class Batch:
    def __init__(self, args: argparse.Namespace, planned: list[Planned], place: Workplace) -> None:
        self._args, self._place, self._shares = args, place, Shares(place.config.budget)
        self._rows = [Row(each.name) for each in planned]
        self._waiting = deque(zip(planned, self._rows, strict=True))
        self._lanes, self._jobs = _lanes(args, len(planned), place.config)
        self._flag = client.server_flag(args.server)
        self._holding = 0  # runs that hold a share of the budget

    async def run(self, lead: client.Client) -> int:
        cancel_on_signals()
        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(self._lanes):
                    lanes.create_task(self._lane(lead))
        except asyncio.CancelledError:
            way = "it goes on at the server: fusion watch" if self._args.server else "stopped. To go on: fusion resume"
            for row in self._rows:
                if row.run is None or row.run.state == "running":
                    row.problem = row.problem or (
                        f"{way} {row.run.run}{self._flag}" if row.run else "interrupted before it began"
                    )
            self._report()
            return 130
        self._report()
        if not any(row.run or row.draft for row in self._rows):  # the lead refused every one
            return 2
        return max(row.status() for row in self._rows)

    async def _lane(self, lead: client.Client) -> None:
        while self._waiting:
            share = self._shares.take(among=min(self._lanes - self._holding, len(self._waiting)))
            if share is None and self._holding:  # a run that is under way may leave some, and its lane goes on
                self._lanes -= 1
                return
            planned, row = self._waiting.popleft()
            try:
                if share is None:
                    raise Broken("it was not started: the budget was spent")
                await self._play(lead, planned, row, share)
            except (FusionError, OSError) as error:  # it costs this task alone
                row.problem = str(error)
                outcome.warn(f"{row.task}: {error}")

    async def _play(self, lead: client.Client, planned: Planned, row: Row, share: Budget) -> None:
        self._holding += 1
        try:
            await planned.start_with(share, self._place)
            planned.prepared.amend(jobs=self._jobs)
            row.run = await planned.prepared.submit(lead)
            outcome.tell(f"run {row.run.run}  {quoted(row.task)}")
            outlook.tell_paths(planned.prepared.request.task)
            outlook.tell_criteria(row.run)
            await self._follow(lead, row, row.run.run)
        finally:
            row.draft = planned.drafting
            if row.run is None or row.run.state != "running":  # one that goes on may yet spend its share
                self._holding -= 1
                self._shares.give_back(share)
                self._shares.charge(*row.usages())
            elif not self._args.detach:
                self._holding -= 1

    async def _follow(self, lead: client.Client, row: Row, run: str) -> None:
        if self._args.server and not self._args.detach:
            async for view in lead.follow(run):
                row.run = view
        elif not self._args.detach:
            await background.drive(run)
            row.run = await lead.view(run)
            if row.run.state == "running":
                row.problem = f"stopped; see {background.output_of(run)}. To go on: fusion resume {run}"
        elif not self._args.server:
            background.detach(run)
        if row.run and row.run.state != "running":
            outcome.tell(f"run {run} is {row.run.state}")

    def _report(self) -> None:
        if self._args.json:
            outcome.print_json(self._rows)
        elif self._args.detach:
            print("\n".join(row.run.run for row in self._rows if row.run))
            outcome.tell(f"Follow each with `fusion watch RUN{self._flag}`.")
        else:
            outcome.print_text(_table(self._rows))


def _lanes(args: argparse.Namespace, tasks: int, config: Config) -> tuple[int, int | None]:
    """How many runs go on at once, and the `jobs` of each. A run gets room for all its candidates if it can."""
    jobs = args.jobs or (None if args.server else DEFAULT_JOBS)
    if args.detach:  # nothing stays behind to start a run later
        if jobs and jobs < tasks:
            raise BadInput(f"--detach starts all {tasks} tasks at once, so it needs --jobs {tasks} or more.")
        return tasks, jobs and jobs // tasks
    if any(agent.concurrency for agent in config.agents.values()):  # a lead counts it within a run
        return 1, jobs
    lanes = min(tasks, max(1, jobs // (len(args.agent or config.tournament.candidates) or jobs))) if jobs else tasks
    return lanes, jobs and jobs // lanes


def _table(rows: list[Row]) -> str:
    cells = [("TASK", "RUN", "STATE", "COST", "NEXT")]
    for row in rows:
        if view := row.run:
            ways = [step.command for step in view.next]
            state = "stopped" if row.problem.startswith("stopped") else view.state
            cells.append((quoted(row.task, 60), view.run, state, wording.spend(view), row.problem or "".join(ways[:1])))
        else:
            cells.append((quoted(row.task, 60), "-", "no run", "-", quoted(row.problem, 1000)))
    usages = [usage for row in rows for usage in row.usages()]
    spent = wording.total_cost(total(usages).usd, sum(usage.usd or 0 for usage in usages), total(usages).estimated)
    ready = sum(bool(row.run and row.run.selected) for row in rows)
    drafts = ", with drafts" if any(row.draft for row in rows) else ""
    return "\n".join([*columns(cells), "", f"{ready} of {len(rows)} ready. Cost: {spent}{drafts}"])
