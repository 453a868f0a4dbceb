"""The lead's loop: take results, keep time, and adopt the runs that another lead left."""

import asyncio
import logging
import time

from fusion_contracts.errors import AbandonedRun, FusionError, NotFound
from fusion_contracts.log import events as ev
from fusion_contracts.names import ROLES
from fusion_lead.engine.driver import Engine
from fusion_lead.engine.results import Results
from fusion_lead.engine.sharing.dispatch import Dispatcher
from fusion_lead.rules.state import TICK
from fusion_lead.rules.within.deadlines import busy_pools, long_queued, overdue
from fusion_lead.rules.within.jobs import queue
from fusion_lead.storage.catalog import Catalog
from fusion_lead.storage.journal import Journal
from fusion_runtime.bus import Bus

log = logging.getLogger("fusion.lead")

_ADOPT_EVERY = 5.0  # seconds between looks for what another lead left undone
_STILLBORN = 600.0  # a run that was announced this long ago and has no log never began


class Loop:
    """A hosted one looks after every open run, and an embedded one only those that its engine is given."""

    def __init__(self, engine: Engine, bus: Bus, catalog: Catalog, *, hosted: bool) -> None:
        self._engine, self._catalog, self._hosted = engine, catalog, hosted
        self._results = Results(engine, bus)
        self._missing: dict[str, float] = {}

    async def serve(self) -> None:
        """Run until cancelled. Embedded, a failure to keep the log ends it, so that the person sees why."""
        tasks = self._engine.tasks
        for role in ROLES:
            tasks.spawn(self._results.take(role))
        tasks.spawn(self._keep_time())
        if self._engine.dispatcher:
            tasks.spawn(self._take_turns(self._engine.dispatcher))
        try:
            while True:
                failure = await tasks.failures.get()
                if not self._hosted:
                    raise failure
                log.error("%s", failure, exc_info=None if isinstance(failure, FusionError) else failure)
        finally:
            await tasks.cancel()

    async def _take_turns(self, dispatcher: Dispatcher) -> None:
        while True:
            await self._engine.tasks.apart(dispatcher.refill())

    async def _keep_time(self) -> None:
        adopted = -_ADOPT_EVERY
        while True:
            if self._hosted and time.monotonic() - adopted >= _ADOPT_EVERY:
                adopted = time.monotonic()
                await self._engine.tasks.apart(self._adopt())
            busy = busy_pools(self._engine.runs())
            held = self._engine.dispatcher.over_limit if self._engine.dispatcher else set()
            for journal in list(self._engine.driven.values()):
                run, now = journal.run, time.time()
                waiting = long_queued(run, run.elapsed_at(now))
                queued = [order.job for order in waiting if queue(run, order) in busy or order.job in held]
                if queued or now - run.updated >= TICK or overdue(run, run.elapsed_at(now)):
                    await self._engine.tasks.apart(self._tick(journal, queued))
            await asyncio.sleep(1)

    async def _tick(self, journal: Journal, queued: list[str]) -> None:
        await self._engine.record(journal, ev.Ticked(queued))
        if journal.run.state != "running":
            await self._engine.settle(journal)

    async def _adopt(self) -> None:
        # A run that another replica has ended is no longer listed.
        for run in dict.fromkeys([*await asyncio.to_thread(self._catalog.driving), *self._engine.driven]):
            await self._engine.tasks.apart(self._look_after(run))

    async def _look_after(self, run: str) -> None:
        known = run in self._engine.driven
        try:
            journal = self._engine.drive(await self._engine.journal(run))
        except AbandonedRun:
            self._engine.let_go(run)
            return
        except NotFound:
            if time.monotonic() - self._missing.setdefault(run, time.monotonic()) > _STILLBORN:
                await asyncio.to_thread(self._catalog.forget, run)
                del self._missing[run]
            return
        if not known or journal.run.state != "running":
            await self._engine.settle(journal)
        if time.time() - journal.run.updated >= _ADOPT_EVERY or not known:
            await self._engine.send_unsent(journal)
