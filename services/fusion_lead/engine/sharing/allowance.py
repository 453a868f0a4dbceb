"""A project's dollars a day: what its ended runs and drafts cost, with what those under way have so far."""

import asyncio
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from fusion_contracts.messages.jobs import Job, RunCandidate, RunIntegrator
from fusion_contracts.settings.server import ServerSettings
from fusion_lead.rules.state import Run
from fusion_lead.rules.within.budget import known_usd, step
from fusion_lead.storage import ledger
from fusion_runtime.store import Store


class Allowance:
    def __init__(self, settings: ServerSettings, store: Store, runs: Callable[[], Iterable[Run]]) -> None:
        self._settings, self._store, self._runs = settings, store, runs

    async def charge(self, run: Run) -> None:
        """Enter a run's cost, if it has ended. A repeat changes nothing."""
        if self._settings.ceiling(run.spec.project).usd_per_day and (ended := run.ended):
            await asyncio.to_thread(ledger.enter, self._store, run.spec.project, run.spec.run, ended, known_usd(run))

    def paced(self, run: Run, job: Job) -> Job:
        """The job, with steps small enough that its agent is stopped at the day's limit, whatever the run's budget."""
        most = self._settings.ceiling(run.spec.project).usd_per_day
        if not most or not isinstance(job, RunCandidate | RunIntegrator):
            return job
        return replace(job, step=step(run, len(run.rounds[-1].seats), most))

    async def spent(self, project: str) -> str | None:
        """Why the project may spend no more for now, if it may not."""
        if (most := self._settings.ceiling(project).usd_per_day) is None:
            return None
        under_way = {run.spec.run: known_usd(run) for run in self._runs() if run.spec.project == project}
        spent = under_way | await asyncio.to_thread(ledger.recent, self._store, project)
        # The sum is not told, since a cost that moved as an entry came in would point at its author.
        reached = round(sum(spent.values()), 6) >= most
        return f'the project "{project}" has spent its ${most:g} for the last 24 hours' if reached else None
