"""What people read of runs. `Lead` adds starting them and acting on them."""

import asyncio
import re
import sys
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from fusion_contracts.api.http import EntryTrees
from fusion_contracts.api.reports import Stats
from fusion_contracts.api.views import Approval, RunPage, RunSummary, RunView
from fusion_contracts.errors import (
    AbandonedRun,
    BadInput,
    Conflict,
    CorruptArtifact,
    ForeignLog,
    NotFound,
    UnreadableRun,
)
from fusion_contracts.messages import subjects
from fusion_contracts.names import RunState
from fusion_contracts.settings.config import Config
from fusion_contracts.text import clip
from fusion_lead.engine import metrics
from fusion_lead.engine.driver import Engine
from fusion_lead.rules.state import Run
from fusion_lead.storage.archive import Archive
from fusion_lead.storage.catalog import Catalog, Listener, page_of, sort_key, summary_of
from fusion_lead.storage.journal import Journal
from fusion_lead.storage.seal import Keys
from fusion_lead.views import reading
from fusion_lead.views.run import view_of
from fusion_runtime.bus import Bus
from fusion_runtime.store import Store

_RUN_ID = re.compile(r"[0-9a-f]{1,12}")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")


def submitted_by(run: RunSummary, part: str) -> bool:
    """Whether its submitter's name holds this, or is not known."""
    return run.submitter is None or part.casefold() in run.submitter.casefold()


class Queries:
    def __init__(
        self,
        bus: Bus,
        store: Store,
        cache: Path,
        keys: Keys,
        config: Config,
        hosted: bool = False,
        *,
        stopped: Callable[[str, float], bool] = lambda run, created: False,
        listener: Listener | None = None,
    ) -> None:
        self.bus, self.keys, self._store, self._config, self._hosted = bus, keys, store, config, hosted
        self.archive, self._catalog = Archive(store, cache), Catalog(store, listener)
        self.engine = Engine(bus, self.archive, self._catalog, keys, config.server if hosted else None)
        self._earlier: dict[str, RunSummary] = {}
        self._indexing = asyncio.Lock()
        self._stopped = stopped  # whether no process drives an open run
        if hosted:
            metrics.start(config)

    async def resolve(self, name: str, *, projects: Sequence[str] | None = None) -> str:
        if name == "last":
            found = [summary.run for summary in (await self.runs(projects=projects, limit=1)).runs]
        else:
            found = await asyncio.to_thread(self._catalog.named, name, projects) if _RUN_ID.fullmatch(name) else []
        if not found and _COMMIT.fullmatch(name):
            found = await self._with_commit(name, projects)
        if not found:
            raise NotFound(f'there is no run "{clip(name, 80)}"; `fusion list` shows the runs')
        if len(found) > 1:
            raise BadInput(f'"{name}" begins more than one run ({", ".join(found)}); type more of the id')
        return found[0]

    async def runs(
        self,
        *,
        projects: Sequence[str] | None = None,
        state: RunState | None = None,
        after: str = "",
        limit: int = 50,
        backtests: bool = False,
        submitter: str = "",
        waiting: bool = False,
        without: Collection[str] = (),
    ) -> RunPage:
        """Newest first. `submitter` is a part of a name, and `waiting` keeps those that need a person."""

        def wanted(run: RunSummary) -> bool:
            return submitted_by(run, submitter) and (backtests or not run.backtest)

        if after and not re.fullmatch(r"[0-9]{16}-[0-9a-f]{12}", after):
            raise BadInput("`after` must be the `next` of an earlier page")
        if waiting:
            runs = [run for run in await self.open_runs(projects) if run.waits and state in (None, run.state)]
            return page_of((run for run in runs if wanted(run) and sort_key(run) > after), max(1, limit))
        listed = filter(wanted, self._catalog.newest(projects, state, after, without))  # read only as it is paged
        page = await asyncio.to_thread(page_of, listed, max(1, limit))
        runs = [run if run.submitter is not None else await self._completed(run) for run in page.runs]
        return RunPage(await self._marked(list(filter(wanted, runs))), page.next)

    async def open_runs(self, projects: Sequence[str] | None) -> list[RunSummary]:
        """All that run or wait for a person, however old, newest first."""
        async with self._indexing:
            every = await asyncio.to_thread(self._catalog.unindexed)
            if every is not None:
                # Only its log says whether a person has approved or closed a run of an earlier release.
                every = [await self._completed(run) if run.open and run.submitter is None else run for run in every]
                await asyncio.to_thread(self._catalog.index, every)
        return await asyncio.to_thread(lambda: [self._with_stopped(run) for run in self._catalog.open_runs(projects)])

    async def _completed(self, listed: RunSummary) -> RunSummary:
        """The summary of a run that an earlier release listed without its people. Any later act lists it anew."""
        if listed.run not in self._earlier:
            with suppress(UnreadableRun):
                self._earlier[listed.run] = summary_of(await self.load(listed.run))
        return self._earlier.get(listed.run, listed)

    async def load(self, run: str) -> Run:
        return (await self._journal(run)).copy()

    async def children(self, run: str) -> list[RunSummary]:
        return await self._marked(await asyncio.to_thread(self._catalog.children, run))

    async def replacement(self, run: str) -> str | None:
        """The descendant that has shipped in this run's place."""
        return await asyncio.to_thread(self._catalog.replacement, run)

    async def approvals(self, run: Run) -> list[Approval]:
        """Those that stand. A carried one falls with the one that it came from."""
        if not any(each.carried_from for each in run.approvals):
            return run.approvals
        return (await asyncio.to_thread(self._catalog.standing, summary_of(run))).approvals

    def stopped(self, run: Run) -> bool:
        return run.state == "running" and self._stopped(run.spec.run, run.created)

    async def view(self, run: str) -> RunView:
        return await self.view_of(await self.load(run))

    async def view_of(self, run: Run) -> RunView:
        later = await self.replacement(run.spec.run) if run.unsealed else None
        stopped, approvals = self.stopped(run), await self.approvals(run)
        view = await asyncio.to_thread(
            view_of, run, self.archive, stopped=stopped, replaced_by=later, approvals=approvals
        )
        page = self._config.server.page_of(view.run) if self._hosted else None
        return replace(view, page=page, children=await self.children(view.run) if view.unsealed else [])

    async def follow(self, run: str) -> AsyncIterator[RunView]:
        journal, shown = await self._journal(run), 0
        async with aclosing(cast(Any, self.bus.changes(subjects.run_log(run)))) as changes:
            async for _ in changes:
                await journal.refresh()
                if len(journal.steps) == shown:
                    continue
                shown, ended = len(journal.steps), journal.run.unsealed
                if ended:
                    await self.engine.settle(journal)  # whoever sees the end finds it in the list too
                view = await self.view_of(journal.copy())
                if ended or view.state == "running":
                    yield view
                if ended:
                    return

    async def diff(self, run: str, entry: str | None = None, *, against: str | None = None) -> bytes:
        return await asyncio.to_thread(reading.diff, await self.load(run), entry, against, self.archive)

    async def transcript(self, run: str, entry: str) -> str:
        return await asyncio.to_thread(reading.transcript, await self.load(run), entry, self.archive)

    async def selected_pack(self, run: str) -> bytes:
        return await asyncio.to_thread(reading.selected_pack, await self.load(run), self.archive)

    async def trees(self, run: str, entry: str | None = None) -> EntryTrees:
        return reading.trees(await self.load(run), entry)

    async def pack(self, run: str, digest: str) -> bytes:
        return await asyncio.to_thread(reading.pack, await self.load(run), digest, self.archive)

    async def verdict_log(self, run: str) -> str:
        from fusion_lead.views.words.verdict_log import verdict_log

        return verdict_log(await self.view(run))

    async def export(self, run: str) -> dict[str, bytes]:
        from fusion_lead.receipt.export import export

        state = await self.load(run)
        if not state.unsealed:
            raise Conflict(f"run {run} is still sealed; it can be exported once it has ended")
        records = [item.data for item in await self.bus.read(subjects.run_log(run))]
        return await asyncio.to_thread(export, run, records, self.archive, self.keys)

    async def stats(
        self, *, projects: Sequence[str] | None = None, since: float | None = None, until: float | None = None
    ) -> Stats:
        """Counts over the runs that began from `since` and before `until`, both in seconds since 1970."""
        from fusion_lead.views.stats import Totals

        totals = Totals(since, until)
        unreadable: dict[str, str] = {}
        async for run, replaced in self._all(projects, unreadable, began=totals.covers, backtests=False):
            totals.add(run, replaced=replaced)
        return replace(totals.stats(), unreadable=list(unreadable))

    async def summary(self, run: str) -> RunSummary | None:
        """What the catalogue says of a run. It reads no log."""
        return await asyncio.to_thread(self._catalog.summary, run)

    async def _with_commit(self, prefix: str, projects: Sequence[str] | None) -> list[str]:
        """The latest run that shipped the commit, or else that selected it and is ready."""
        for state in ("shipped", "ready"):
            for summary in (await self.runs(projects=projects, state=state, limit=sys.maxsize - 1)).runs:
                commits = [summary.commit or "", *(each.commit for each in summary.shipments)]
                if any(commit.startswith(prefix) for commit in commits):
                    return [summary.run]
        return []

    async def _journal(self, run: str) -> Journal:
        if not _RUN_ID.fullmatch(run):
            raise NotFound(f'there is no run "{clip(run, 80)}"; `fusion list` shows the runs')
        try:
            return await self.engine.journal(run)
        except (ForeignLog, CorruptArtifact, NotFound) as cause:
            lost = isinstance(cause, NotFound)
            if lost and not await self.summary(run):
                raise
            said = f"the log of run {run} is gone" if lost else cause
            raise UnreadableRun(f"{said}. To give the run up: `fusion abandon {run}`") from cause

    async def _marked(self, runs: list[RunSummary]) -> list[RunSummary]:
        """The summaries with what the catalogue does not store."""

        def marked(run: RunSummary) -> RunSummary:
            return self._with_stopped(run) if run.state == "running" else self._catalog.in_family(run)

        return await asyncio.to_thread(lambda: [marked(run) for run in runs])

    def _with_stopped(self, run: RunSummary) -> RunSummary:
        return replace(run, stopped=run.state == "running" and self._stopped(run.run, run.created))

    async def _all(
        self,
        projects: Sequence[str] | None,
        unreadable: dict[str, str],
        state: RunState | None = None,
        began: Callable[[float], bool] = lambda at: True,
        backtests: bool = True,
    ) -> AsyncIterator[tuple[Run, bool]]:
        """Each run, and whether it is replaced. One that cannot be read goes into `unreadable`, unless abandoned."""
        page = await self.runs(projects=projects, state=state, limit=sys.maxsize - 1, backtests=backtests)
        for summary in page.runs:
            try:
                if began(summary.created):
                    yield await self.load(summary.run), bool(summary.replaced_by)
            except AbandonedRun:
                continue
            except UnreadableRun:
                unreadable[summary.run] = summary.project
