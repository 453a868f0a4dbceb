"""Workers' results, from the bus into the log. One is acknowledged only after it is logged."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

import msgspec

from fusion_contracts.api.drafts import NO_RUN
from fusion_contracts.errors import AbandonedRun, Broken, NotFound, Unavailable
from fusion_contracts.log import events as ev
from fusion_contracts.messages import jobs, subjects
from fusion_contracts.names import Role
from fusion_lead.engine import intake
from fusion_lead.engine.driver import Engine
from fusion_lead.rules.state import TICK, Run
from fusion_lead.rules.within.jobs import queue
from fusion_runtime import telemetry
from fusion_runtime.bus import Bus, Delivery

log = logging.getLogger("fusion.lead")

_AT_ONCE = 16  # results in hand, for each role
_results = msgspec.json.Decoder[jobs.Result](jobs.Result)


class Results:
    def __init__(self, engine: Engine, bus: Bus) -> None:
        self._engine, self._bus = engine, bus

    async def take(self, role: Role) -> None:
        room = asyncio.Semaphore(_AT_ONCE)
        while True:
            await room.acquire()
            try:
                delivery = await self._bus.take(subjects.result(role), TICK)
            except Broken as error:
                log.warning("%s", error)
                delivery = None
                await asyncio.sleep(1)
            if delivery:
                self._engine.tasks.spawn(self._receive(role, delivery)).add_done_callback(lambda _: room.release())
            else:
                room.release()

    async def _receive(self, role: Role, delivery: Delivery) -> None:
        parent, about = delivery.headers.get("traceparent"), telemetry.messaging("process", delivery.subject)
        try:
            with telemetry.span(f"process {delivery.subject}", parent=parent, kind="consumer", attributes=about):
                await self._accept(role, _results.decode(delivery.data))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, NotFound) as error:
            log.error("dropped a message on %s that is no result of a known run: %s", delivery.subject, error)
        except Exception as error:
            await delivery.retry(1 if isinstance(error, Unavailable) else min(delivery.attempt, 60))
            raise
        except asyncio.CancelledError:  # so that another replica need not wait out the lease
            with suppress(Unavailable):
                await delivery.retry(0)
            raise
        await delivery.ack()

    async def _accept(self, role: Role, result: jobs.Result) -> None:
        ticket = result.ticket
        if ticket.run == NO_RUN and role == "candidate-runner":
            if await asyncio.to_thread(self._engine.drafts.file, result):
                await self._engine.withdraw([ticket.job])
            return
        journal = self._engine.driven.get(ticket.run)
        if journal is None or ticket.job not in journal.run.pending:
            try:
                journal = self._engine.drive(await self._engine.journal(ticket.run))
            except AbandonedRun:
                await self._engine.withdraw([ticket.job])
                return
        withdrawn = journal.run.rounds[-1].withdrawn.get(ticket.job)
        unbegun = isinstance(result, jobs.Produced) and result.cut_off and not (result.transcript or result.snapshot)
        if withdrawn and not unbegun and _role_for(journal.run, withdrawn) == role:
            await self._engine.record(journal, ev.JobStarted(ticket.job))
        pending = journal.run.pending.get(ticket.job)
        if pending is None:
            if isinstance(result, jobs.Started):
                await self._engine.withdraw([ticket.job])
            return
        order = pending.order
        if _role_for(journal.run, order) != role or ticket.contract != journal.run.spec.contract:
            log.error("dropped a result from a %s for a job of run %s that was not its to do", role, ticket.run)
        elif not isinstance(result, jobs.Started):
            fact = await self._engine.work_on(order, partial(intake.fact_of, journal.copy(), order, result))
            await self._engine.record(journal, fact)
            if isinstance(result, jobs.Produced | jobs.Judged):
                await self._engine.keep_to_the_day(journal.run.spec.project)
            if isinstance(result, jobs.Produced):  # its worker waits for this before it starts another agent
                await self._engine.withdraw([ticket.job])
        else:
            if not withdrawn and not (result.again and pending.started):  # a second start counts as a lost try
                await self._engine.record(journal, ev.JobStarted(ticket.job))
            if ticket.job not in journal.run.pending:  # another replica had ended it
                await self._engine.withdraw([ticket.job])
            elif result.metered and order.kind == "produce":
                await self._engine.record(journal, ev.JobMetered(ticket.job, result.metered))
                await self._engine.keep_to_the_day(journal.run.spec.project)
            await self._engine.cut_off(journal.run)  # an announcement can be missed
            if result.metered:  # only now, since its agent goes on when it hears this
                counted = jobs.Counted(ticket.job, result.metered)
                await self._bus.announce(subjects.CONTROL, msgspec.json.encode(counted))


def _role_for(run: Run, order: ev.Order) -> Role | None:
    served = queue(run, order)
    return served[0] if served else None
