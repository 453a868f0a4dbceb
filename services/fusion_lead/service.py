"""What people ask of the lead. The API and the embedded CLI both come through here."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fusion_contracts.api.drafts import DraftRequest, DraftView
from fusion_contracts.api.http import UploadBucket
from fusion_contracts.api.reports import Freed
from fusion_contracts.api.requests import FollowUp, RunRequest, Shipment
from fusion_contracts.api.views import RunSummary, RunView
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.errors import BadInput, Conflict, Forbidden, NotFound, UnreadableRun
from fusion_contracts.log import events as ev
from fusion_contracts.names import Via
from fusion_contracts.text import clip
from fusion_lead.admission import ceilings, freeze
from fusion_lead.admission.door import Door, new_run_id
from fusion_lead.engine import metrics
from fusion_lead.engine.loop import Loop
from fusion_lead.queries import Queries
from fusion_lead.rules import landing
from fusion_lead.rules.state import Run
from fusion_lead.storage import bases
from fusion_lead.storage.gc import Sweep
from fusion_lead.views import reading, standing
from fusion_lead.views.words import wording
from fusion_runtime import telemetry
from fusion_workspace import diffs


class Lead(Queries):
    """The lead of many runs. A `hosted` one drives every open run, and holds submitters to the operator's policy."""

    async def serve(self) -> None:
        """Take results and send jobs, until cancelled."""
        await Loop(self.engine, self.bus, self._catalog, hosted=self._hosted).serve()

    def metrics(self) -> bytes:
        """The answer to `GET /metrics`."""
        return telemetry.scrape(metrics.gauges(self._config, self.engine.runs()))

    @cached_property
    def _door(self) -> Door:
        return Door(self.engine, self._catalog, self._config, hosted=self._hosted)

    # Starting a run.

    async def has_upload(self, bucket: UploadBucket, digest: str) -> bool:
        return await asyncio.to_thread(self._store.has, bucket, digest)

    async def upload(self, bucket: UploadBucket, path: Path) -> str:
        return await asyncio.to_thread(self._store.put_file, bucket, path)

    async def stored_bases(self, project: str) -> list[Base]:
        known = await asyncio.to_thread(bases.recent, self._store, project)
        return [base for base in known if await self.has_upload("trees", base.pack)]

    async def submit(self, request: RunRequest, *, by: str, key: str | None = None, via: Via = "unverified") -> RunView:
        if self._hosted:
            request = ceilings.admit(request, self._config)
        run, config = new_run_id(request.project, key), self._door.config_for(request.project)
        spec = await asyncio.to_thread(freeze.freeze, run, request, config, self._store)
        return await self.view_of(await self._door.open_run(spec, by, via))

    async def follow_up(
        self, run: str, request: FollowUp, *, by: str, key: str | None = None, via: Via = "unverified"
    ) -> RunView:
        """Start a child of a run that has ended."""
        from fusion_lead.admission.family import terms
        from fusion_lead.admission.family.child import Child

        terms.check(request)
        parent = await self.load(run)
        if not parent.unsealed:
            way = "Let it go on with `fusion resume" if self.stopped(parent) else "Wait for it with `fusion watch"
            raise Conflict(f"run {run} has not ended. {way} {run}`, or end it with `fusion cancel {run}`")
        packs = parent.spec.base.artifacts().values()
        if not all([await self.has_upload("trees", digest) for digest in packs]):
            raise Conflict(f"the base of run {run} was freed by `fusion gc`, so it cannot be followed up. Run it anew")
        ancestors = await self._ancestors(parent)
        if request.landing:
            await self._require_current(run)
            if not landing.approvers([parent, *ancestors]):
                raise Conflict(f"nobody's approval stands. To give one: `fusion land {run} --approve COMMIT`")
        child, export = Child(parent, request, by, self.archive, ancestors), await self.export(run)
        name, config = new_run_id(parent.spec.project, key), self._door.config_for(parent.spec.project)
        spec = await asyncio.to_thread(child.spec, name, config, self._hosted, export)
        view = await self.view_of(await self._door.open_run(spec, by, via))
        if request.kind == "revise":
            await self._withdraw([await self.load(run), *ancestors], ev.ApprovalsWithdrawn(by, view.run), view.created)
        return view

    async def _withdraw(self, runs: list[Run], act: ev.ApprovalsWithdrawn, at: float) -> None:
        """Take back the runs' approvals. A request that is repeated leaves one alone that was given since."""
        for run in runs:
            if any(each.at <= at for each in run.approvals):
                await self._act(run.spec.run, act)

    async def _ancestors(self, run: Run) -> list[Run]:
        """The nearest first, as far as their logs can be read."""
        found = []
        with suppress(UnreadableRun, NotFound):
            while run.spec.parent:
                run = await self.load(run.spec.parent.run)
                found.append(run)
        return found

    async def draft(self, request: DraftRequest, *, by: str, key: str | None = None) -> DraftView:
        """Have an agent propose a task. `drafted` says when it has."""
        return await self._door.open_draft(request, by=by, key=key)

    async def drafted(self, draft: str) -> DraftView:
        return await asyncio.to_thread(self.engine.drafts.view, draft)

    # Acting.

    async def resume(self, run: str) -> RunView:
        await self._journal(run)
        journal = await self.engine.resume(run)
        return await self.view_of(journal.copy())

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

    async def approve(
        self, run: str, commit: str, *, by: str, via: Via = "unverified", landing: bool = False
    ) -> RunView:
        await self._require_current(run)
        if why := await self.bars_approval(await self.load(run), by):
            raise Forbidden(f"{why}, so nothing was approved. Ask someone else to review it.")
        return await self._act(run, ev.Approved(commit, by, via, landing))

    async def bars_approval(self, run: Run, name: str) -> str | None:
        """Why this person may not approve the run, if the operator's `self_approval` says so."""
        if self._config.server.self_approval or not self._hosted:
            return None
        family = [run, *await self._ancestors(run)]
        if family[-1].spec.parent:
            return f"The log of run {family[-1].spec.parent.run} cannot be read, and may be that of {name}'s own run"
        # To land a change is not to ask for it.
        asked = [each.spec for each in family if not (each.spec.parent and each.spec.parent.landing)]
        own = next((spec.run for spec in asked if spec.submitter.casefold() == name.casefold()), None)
        return own and f"{name} submitted run {own}, and this lead lets nobody approve their own work"

    async def carry(self, run: str) -> RunView:
        """Carry the parent's approvals for landing over to a rebase that selected the same change."""
        await self._require_current(run)
        child = await self.load(run)
        lineage = child.spec.parent
        if not (lineage and lineage.landing and child.selected):
            raise Conflict(f"run {run} is no rebase for landing that has selected a change")
        standing = landing.standing(await self._ancestors(child))
        approvals = [each for each in standing if each.landing and each.by in lineage.landing]
        if child.approval_withdrawn or not approvals:
            raise Conflict(f"the approval of run {lineage.run} no longer stands")
        if paths := diffs.differing(await self.diff(run), await self.diff(lineage.run)):
            raise Conflict(f"it differs in {clip(', '.join(paths))} from what was approved in run {lineage.run}")
        # The same lines in another place are another change. An integrator may only drop some of what git merged.
        if paths := diffs.added_to(await self.diff(run, against=child.lone)):
            raise Conflict(f"an agent chose where its lines stand in {clip(', '.join(paths))}")
        commit = child.commit(child.selected)
        for each in approvals:
            view = await self._act(run, ev.Approved(commit, each.by, each.via, landing=True, carried_from=lineage.run))
        return view

    async def shipping(self, run: str, commit: str, *, by: str, begun: bool) -> RunView:
        """Hold off a rejection while the commit is delivered, or say that the delivery failed."""
        if begun:
            await self._require_shippable(await self.load(run))
        return await self._act(run, ev.ShipAttempted(by, begun, commit))

    async def shipped(self, run: str, shipment: Shipment, *, by: str) -> RunView:
        state = await self.load(run)
        if by not in state.shipping:  # a delivery that began in time has happened, and is recorded
            await self._require_shippable(state)
        return await self._act(run, ev.Shipped(shipment, by))

    async def _require_current(self, run: str) -> None:
        await self._journal(run)
        if later := await self.replacement(run):
            raise Conflict(wording.replaced(run, later))

    async def _require_shippable(self, run: Run) -> None:
        await self._require_current(run.spec.run)
        carried = run.state == "ready" and any(each.carried_from for each in run.approvals)
        if carried and not landing.standing([run, *await self._ancestors(run)]):
            raise Conflict(
                f"the approval of run {run.spec.run} was carried over from a run that has since been rejected or "
                "had its approval withdrawn. To ship it all the same, name its commit with --approve"
            )

    async def reject(self, run: str, reason: str, *, by: str, commit: str | None = None) -> RunView:
        if not reason.strip():
            raise BadInput("a rejection needs a reason")
        view = await self._act(run, ev.Rejected(clip(reason.strip()), by, commit))
        if view.selected and view.follow_up:  # the no is to the change, and not to a rebase that failed
            child = await self.load(run)
            sources = landing.sources([child, *await self._ancestors(child)])
            await self._withdraw(sources, ev.ApprovalsWithdrawn(by, run, rejected=True), view.rejections[-1].at)
        return view

    async def gc(self, *, projects: Sequence[str] | None = None) -> Freed:
        sweep = Sweep(projects, self._config.server.retention_days)
        unreadable: dict[str, str] = {}
        async for run, replaced in self._all(None, unreadable):  # any project may need what another has lost
            advice = standing.recommendation(run) if run.closed else None
            sweep.add(run, advice.entry if advice else None, replaced=replaced)
        for name in sweep.expired:
            await asyncio.to_thread(reading.keep_selected_diff, await self.load(name), self.archive)
        for draft in await asyncio.to_thread(list, self.engine.drafts.private_files()):
            sweep.add_draft(*draft)
        async for run, _ in self._all(None, unreadable, "running"):  # some began meanwhile; nothing slow comes after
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
        return await self.view_of(journal.copy())
