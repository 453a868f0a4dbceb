"""Where runs and drafts are let in. A hosted lead holds each to its project's ceilings."""

import asyncio
import hashlib
import os
from collections import defaultdict

from msgspec.structs import replace

from fusion_contracts.api.drafts import DraftRequest, DraftView
from fusion_contracts.errors import Conflict
from fusion_contracts.log import events as ev
from fusion_contracts.names import Via
from fusion_contracts.settings.config import Config
from fusion_contracts.text import counted
from fusion_lead.admission import ceilings
from fusion_lead.engine.drafts import drafter
from fusion_lead.engine.driver import Engine
from fusion_lead.rules.state import Run
from fusion_lead.storage.catalog import Catalog
from fusion_runtime import telemetry


def new_run_id(project: str, key: str | None) -> str:
    """A run's id. A retried submission gets the same one, and the log's compare-and-swap lets only one open it."""
    seed = os.urandom(16) if key is None else f"{project}/{key}".encode(errors="surrogatepass")
    return hashlib.sha256(seed).hexdigest()[:12]


class Door:
    def __init__(self, engine: Engine, catalog: Catalog, config: Config, *, hosted: bool) -> None:
        self._engine, self._catalog, self._config, self._hosted = engine, catalog, config, hosted
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)  # by project: one run is let in at a time

    async def open_run(self, spec: ev.RunSpec, by: str, via: Via) -> Run:
        spec = replace(spec, submitter=by, submitter_via=via, traceparent=telemetry.new_trace())
        async with self._locks[spec.project]:
            # A submission that is repeated gets its run, whatever that has used up.
            if self._hosted and not await asyncio.to_thread(self._catalog.summary, spec.run):
                ceilings.check_names(spec, self._config.server)
                await self._require_room(spec.project)
                await self._require_funds(spec.project)
            journal = await self._engine.open(spec)
        if journal.run.spec.request != spec.request:
            raise Conflict(f"this idempotency key already started run {spec.run} with another request; use a new key")
        return journal.copy()

    async def open_draft(self, request: DraftRequest, *, by: str, key: str | None) -> DraftView:
        if self._hosted:
            request = replace(request, gate=ceilings.admit(request.as_run(), self._config).gate)
            agent, server = drafter(request, self._config), self._config.server
            ceilings.check_allowed(server, request.project, "agents", [agent])
            ceilings.check_allowed(server, request.project, "pools", [self._config.agents[agent].pool])
        name, config = new_run_id(request.project, key), self.config_for(request.project)
        async with self._locks[request.project]:
            if self._hosted and not await asyncio.to_thread(self._engine.drafts.has, name):
                await self._require_room(request.project, draft=True)
                await self._require_funds(request.project)
            return await self._engine.drafts.open(name, request, config, by=by)

    def config_for(self, project: str) -> Config:
        return ceilings.config_for(project, self._config) if self._hosted else self._config

    async def _require_room(self, project: str, *, draft: bool = False) -> None:
        """Runs and drafts are counted apart."""
        most = self._config.server.ceiling(project).runs_at_once
        if not most:
            return
        if draft:
            others = len(await asyncio.to_thread(self._engine.drafts.under_way, project))
        else:
            others = len(await asyncio.to_thread(list, self._catalog.newest([project], "running")))
        if others >= most:
            what = f'the project "{project}" may have {counted(most, "draft" if draft else "run")} at once, and has'
            fix = "Wait" if draft else "Wait or cancel one"
            raise ceilings.refusal(self._config.server, project, "runs_at_once", what, fix)

    async def _require_funds(self, project: str) -> None:
        if spent := await self._engine.allowance.spent(project):
            raise ceilings.refusal(self._config.server, project, "usd_per_day", spent, "Wait")
