"""What people ask of the lead. The API and the embedded CLI both come through here."""

import asyncio
import hashlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, Literal, cast

from msgspec import structs

from fusion_contracts.api.drafts import DraftRequest, DraftView
from fusion_contracts.api.http import EntryTrees
from fusion_contracts.api.reports import Freed, Stats
from fusion_contracts.api.requests import FollowUp, RunRequest, Shipment
from fusion_contracts.api.views import RunPage, RunSummary, RunView
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.errors import (
    AbandonedRun,
    BadInput,
    Conflict,
    CorruptArtifact,
    ForeignLog,
    NotFound,
    UnreadableRun,
)
from fusion_contracts.log import events as ev
from fusion_contracts.messages import subjects
from fusion_contracts.names import RunState
from fusion_contracts.settings.config import Config
from fusion_contracts.text import clip, counted
from fusion_lead.admission import ceilings, freeze
from fusion_lead.engine import metrics
from fusion_lead.engine.drafts import drafter
from fusion_lead.engine.loop import Engine
from fusion_lead.rules.state import Run
from fusion_lead.storage import bases
from fusion_lead.storage.archive import Archive
from fusion_lead.storage.catalog import Catalog
from fusion_lead.storage.gc import Sweep
from fusion_lead.storage.journal import Journal
from fusion_lead.storage.seal import Keys
from fusion_lead.views import reading, standing
from fusion_lead.views.run import view_of
from fusion_lead.views.words import wording
from fusion_runtime import telemetry
from fusion_runtime.bus import Bus
from fusion_runtime.store import Store

_RUN_ID = re.compile(r"[0-9a-f]{1,12}")


def new_run_id(project: str, key: str | None) -> str:
    """A run's id. A retried submission gets the same one, and the log's compare-and-swap lets only one open it."""
    seed = os.urandom(16) if key is None else f"{project}/{key}".encode(errors="surrogatepass")
    return hashlib.sha256(seed).hexdigest()[:12]


class Lead:
    """The lead of many runs. A `hosted` one drives every open run, and holds submitters to the operator's policy."""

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
        ended: Callable[[RunSummary], None] | None = None,
    ) -> None:
        self._stopped = stopped  # whether no process drives an open run
        self.archive = Archive(store, cache)
        self.bus, self._store, self.keys, self._config, self._hosted = bus, store, keys, config, hosted
        self._catalog = Catalog(store, ended)
        self.engine = Engine(
            bus, self.archive, self._catalog, keys, hosted=hosted, settings=config.server if hosted else None
        )
        if hosted:
            metrics.start(config)
        self._doors = defaultdict[str, asyncio.Lock](asyncio.Lock)  # by project: one run is let in at a time

    async def serve(self) -> None:
        """Take results and send jobs, until cancelled."""
        await self.engine.serve()

    def metrics(self) -> bytes:
        """The answer to `GET /metrics`."""
        return telemetry.scrape(metrics.gauges(self._config, self.engine.queues()))

    # Starting a run.

    async def has_upload(self, bucket: Literal["trees", "hidden"], digest: str) -> bool:
        return await asyncio.to_thread(self._store.has, bucket, digest)

    async def upload(self, bucket: Literal["trees", "hidden"], path: Path) -> str:
        return await asyncio.to_thread(self._store.put_file, bucket, path)

    async def stored_bases(self, project: str) -> list[Base]:
        known = await asyncio.to_thread(bases.recent, self._store, project)
        return [base for base in known if await self.has_upload("trees", base.pack)]

    async def submit(self, request: RunRequest, *, by: str, key: str | None = None) -> RunView:
        if self._hosted:
            request = freeze.admit(request, self._config)
        run = new_run_id(request.project, key)
        trace, config = telemetry.new_trace(), self._config_for(request.project)
        spec = await asyncio.to_thread(freeze.freeze, run, request, config, self._store, by=by, traceparent=trace)
        return await self._open(spec)

    async def follow_up(self, run: str, request: FollowUp, *, by: str, key: str | None = None) -> RunView:
        """Start a child of a run that has ended."""
        from fusion_lead.admission.family import terms
        from fusion_lead.admission.family.child import Child

        terms.check(request)
        parent = await self.load(run)
        if not parent.unsealed:
            raise Conflict(f"run {run} has not ended. Let it go on with `fusion resume {run}`, or `fusion cancel` it")
        packs = parent.spec.base.artifacts().values()
        if parent.closed and not all([await self.has_upload("trees", digest) for digest in packs]):
            raise Conflict(f"the base of run {run} was freed by `fusion gc`, so it cannot be followed up. Run it anew")
        ancestors = await self._ancestors(parent)
        child, export = Child(parent, request, by, self.archive, ancestors), await self.export(run)
        name = new_run_id(parent.spec.project, key)
        trace, config = telemetry.new_trace(), self._config_for(parent.spec.project)
        spec = await asyncio.to_thread(child.spec, name, config, self._hosted, export, trace)
        view = await self._open(spec)
        if request.kind == "revise":
            for earlier in [await self.load(run), *ancestors]:
                # A request that is repeated does not take back an approval that was given since.
                if earlier.state == "ready" and any(each.at <= view.created for each in earlier.approvals):
                    await self._act(earlier.spec.run, ev.ApprovalsWithdrawn(by, view.run))
        return view

    async def _ancestors(self, run: Run) -> list[Run]:
        """The nearest first, as far as their logs can be read."""
        found = []
        with suppress(UnreadableRun, NotFound):
            while run.spec.parent:
                run = await self.load(run.spec.parent.run)
                found.append(run)
        return found

    async def _open(self, spec: ev.RunSpec) -> RunView:
        async with self._doors[spec.project]:
            # A submission that is repeated gets its run, whatever that has used up.
            if self._hosted and not await asyncio.to_thread(self._catalog.summary, spec.run):
                ceilings.check_names(spec, self._config.server)
                await self._require_room(spec.project)
                await self._require_funds(spec.project)
            journal = await self.engine.open(spec)
        if journal.run.spec.request != spec.request:
            raise Conflict(f"this idempotency key already started run {spec.run} with another request; use a new key")
        return await self._view(journal)

    def _config_for(self, project: str) -> Config:
        return ceilings.config_for(project, self._config) if self._hosted else self._config

    async def _require_room(self, project: str) -> None:
        most = self._config.server.ceiling(project).runs_at_once
        if most and len((await self.runs(projects=[project], state="running", limit=most)).runs) >= most:
            what = f'the project "{project}" may have {counted(most, "run")} at once, and has'
            raise ceilings.refusal(self._config.server, project, "runs_at_once", what, "Wait or cancel one")

    async def _require_room_for_draft(self, project: str, draft: str) -> None:
        if most := self._config.server.ceiling(project).runs_at_once:
            under_way = await asyncio.to_thread(self.engine.drafts.under_way, project)
            if len(under_way) >= most and draft not in under_way:
                what = f'the project "{project}" may have {counted(most, "draft")} at once, and has'
                raise ceilings.refusal(self._config.server, project, "runs_at_once", what, "Wait")

    async def _require_funds(self, project: str) -> None:
        if spent := await self.engine.allowance.spent(project):
            raise ceilings.refusal(self._config.server, project, "usd_per_day", spent, "Wait")

    async def draft(self, request: DraftRequest, *, by: str, key: str | None = None) -> DraftView:
        """Have an agent propose a task. `drafted` says when it has."""
        if self._hosted:
            request = structs.replace(request, gate=freeze.admit(request.as_run(), self._config).gate)
            agent, server = drafter(request, self._config), self._config.server
            ceilings.check_allowed(server, request.project, "agents", [agent])
            ceilings.check_allowed(server, request.project, "pools", [self._config.agents[agent].pool])
            await self._require_funds(request.project)
        name, config = new_run_id(request.project, key), self._config_for(request.project)
        async with self._doors[request.project]:
            if self._hosted:
                await self._require_room_for_draft(request.project, name)
            return await self.engine.drafts.open(name, request, config, by=by)

    async def drafted(self, draft: str) -> DraftView:
        return await asyncio.to_thread(self.engine.drafts.view, draft)

    # Reading.

    async def resolve(self, name: str, *, projects: Sequence[str] | None = None) -> str:
        if name == "last":
            found = [summary.run for summary in (await self.runs(projects=projects, limit=1)).runs]
        else:
            found = await asyncio.to_thread(self._catalog.named, name, projects) if _RUN_ID.fullmatch(name) else []
        if not found:
            raise NotFound(f'there is no run "{clip(name, 80)}"; `fusion list` shows the runs')
        if len(found) > 1:
            raise BadInput(f'"{name}" begins more than one run ({", ".join(found)}); type more of the id')
        return found[0]

    async def runs(
        self, *, projects: Sequence[str] | None = None, state: RunState | None = None, after: str = "", limit: int = 50
    ) -> RunPage:
        if after and not re.fullmatch(r"[0-9]{16}-[0-9a-f]{12}", after):
            raise BadInput("`after` must be the `next` of an earlier page")
        page = await asyncio.to_thread(self._catalog.page, projects, state, after, max(1, limit))
        return RunPage(await self._marked(page.runs), page.next)

    async def load(self, run: str) -> Run:
        return (await self._journal(run)).copy()

    async def children(self, run: str) -> list[RunSummary]:
        return await self._marked(await asyncio.to_thread(self._catalog.children, run))

    async def replacement(self, run: str) -> str | None:
        """The descendant that has shipped in this run's place."""
        return await asyncio.to_thread(self._catalog.replacement, run)

    def stopped(self, run: Run) -> bool:
        return run.state == "running" and self._stopped(run.spec.run, run.created)

    async def view(self, run: str) -> RunView:
        return await self._view(await self._journal(run))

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
                view = await self._view(journal)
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

    async def trees(self, run: str, entry: str | None) -> EntryTrees:
        return reading.trees(await self.load(run), entry)

    async def pack(self, run: str, digest: str) -> bytes:
        return await asyncio.to_thread(reading.pack, await self.load(run), digest, self.archive)

    async def verdict_log(self, run: str) -> str:
        from fusion_lead.views.verdict_log import verdict_log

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
        async for run in self._all(projects, unreadable, began=totals.covers):
            totals.add(run)
        return structs.replace(totals.stats(), unreadable=list(unreadable))

    # Acting.

    async def resume(self, run: str) -> RunView:
        await self._journal(run)
        return await self._view(await self.engine.resume(run))

    async def cancel(self, run: str, *, by: str) -> RunView:
        return await self._act(run, ev.Cancelled(by))

    async def abandon(self, run: str, *, by: str) -> RunSummary:
        """Give up a run whose log cannot be read. The log stays as it is."""
        run = await self.resolve(run)
        try:
            await self._journal(run)
        except UnreadableRun:
            return await asyncio.to_thread(self._catalog.abandon, run, by)
        raise Conflict(f"run {run} can be read, so end it with `fusion cancel {run}` or `fusion reject {run}`")

    async def summary(self, run: str) -> RunSummary | None:
        """What the catalogue says of a run. It reads no log."""
        return await asyncio.to_thread(self._catalog.summary, run)

    async def approve(self, run: str, commit: str, *, by: str) -> RunView:
        await self._require_current(run)
        return await self._act(run, ev.Approved(commit, by))

    async def shipping(self, run: str, commit: str, *, by: str, begun: bool) -> RunView:
        """Hold off a rejection while the commit is delivered, or say that the delivery failed."""
        if begun:
            await self._require_current(run)
        return await self._act(run, ev.ShipAttempted(by, begun, commit))

    async def shipped(self, run: str, shipment: Shipment, *, by: str) -> RunView:
        if by not in (await self.load(run)).shipping:  # a delivery that began in time has happened, and is recorded
            await self._require_current(run)
        return await self._act(run, ev.Shipped(shipment, by))

    async def _require_current(self, run: str) -> None:
        await self._journal(run)
        if later := await self.replacement(run):
            raise Conflict(wording.replaced(run, later))

    async def reject(self, run: str, reason: str, *, by: str, commit: str | None = None) -> RunView:
        if not reason.strip():
            raise BadInput("a rejection needs a reason")
        return await self._act(run, ev.Rejected(clip(reason.strip()), by, commit))

    async def gc(self, *, projects: Sequence[str] | None = None) -> Freed:
        sweep = Sweep(projects, self._config.server.retention_days)
        unreadable: dict[str, str] = {}
        async for run in self._all(None, unreadable):  # any project's run may need an artifact that another has lost
            advice = standing.recommendation(run) if run.closed else None
            sweep.add(run, advice.entry if advice else None)
        for name in sweep.expired:
            await asyncio.to_thread(reading.keep_selected_diff, await self.load(name), self.archive)
        async for run in self._all(None, unreadable, "running"):  # some began meanwhile, so nothing slow comes after
            sweep.add(run)
        if unreadable:  # nobody can tell which artifacts they share with other runs
            own = [run for run, project in unreadable.items() if projects is None or project in projects]
            return Freed(0, 0, 0, unreadable=own, unreadable_elsewhere=len(unreadable) - len(own))
        return await asyncio.to_thread(sweep.free, self._store)

    async def _act(self, run: str, act: ev.Fact) -> RunView:
        journal = await self._journal(run)
        await asyncio.to_thread(self._catalog.expect, run)
        try:
            await self.engine.record(journal, act)
        finally:
            await self.engine.settle(journal)
        return await self._view(journal)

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

    async def _view(self, journal: Journal) -> RunView:
        run = journal.copy()
        later = await self.replacement(run.spec.run) if run.unsealed else None
        view = await asyncio.to_thread(view_of, run, self.archive, stopped=self.stopped(run), replaced_by=later)
        return structs.replace(view, children=await self.children(view.run) if view.unsealed else [])

    async def _marked(self, runs: list[RunSummary]) -> list[RunSummary]:
        """The summaries with what the catalogue does not store."""

        def marked(run: RunSummary) -> RunSummary:
            if run.state == "running":
                return structs.replace(run, stopped=self._stopped(run.run, run.created))
            return structs.replace(run, replaced_by=self._catalog.replacement(run.run))

        return await asyncio.to_thread(lambda: [marked(run) for run in runs])

    async def _all(
        self,
        projects: Sequence[str] | None,
        unreadable: dict[str, str],
        state: RunState | None = None,
        began: Callable[[float], bool] = lambda at: True,
    ) -> AsyncIterator[Run]:
        """The runs that can be read. Any other goes into `unreadable` with its project, unless it is abandoned."""
        for summary in (await self.runs(projects=projects, state=state, limit=sys.maxsize - 1)).runs:
            try:
                if began(summary.created):
                    yield await self.load(summary.run)
            except AbandonedRun:
                continue
            except UnreadableRun:
                unreadable[summary.run] = summary.project
