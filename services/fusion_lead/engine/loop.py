"""The lead's loop: take results, log steps, send jobs. Dispatch and acknowledgement come after the append."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from fusion_contracts.api.drafts import NO_RUN
from fusion_contracts.errors import (
    AbandonedRun,
    Broken,
    CorruptArtifact,
    ForeignLog,
    FusionError,
    MissingArtifact,
    NotFound,
    Unavailable,
)
from fusion_contracts.log import events as ev
from fusion_contracts.messages import jobs, subjects
from fusion_contracts.names import ROLES, Role
from fusion_contracts.settings.server import ServerSettings
from fusion_contracts.text import clip
from fusion_lead.engine import intake, metrics, spans
from fusion_lead.engine.allowance import Allowance
from fusion_lead.engine.dispatch import Dispatcher
from fusion_lead.engine.drafts import Drafts
from fusion_lead.engine.queues import Pool, Queue, queues_of
from fusion_lead.rules.jobs import busy_pools, job_for, long_queued, overdue, queue
from fusion_lead.rules.state import TICK, Run
from fusion_lead.storage import bases
from fusion_lead.storage.archive import Archive
from fusion_lead.storage.catalog import Catalog, summary_of
from fusion_lead.storage.journal import Journal
from fusion_lead.storage.seal import Keys
from fusion_runtime import telemetry
from fusion_runtime.bus import Bus, Delivery, Gauge
from fusion_runtime.system.retry import retry_async

log = logging.getLogger("fusion.lead")

_AT_ONCE = 16  # results in hand, for each role
_ATTEMPTS = 3
_ADOPT_EVERY = 5.0  # seconds between looks for what another lead left undone
_STILLBORN = 600.0  # a run that was announced this long ago and has no log never began
_results = msgspec.json.Decoder[jobs.Result](jobs.Result)


class Engine:
    """The driver of runs. A hosted one looks after every open run, and an embedded one only those it is given."""

    def __init__(
        self,
        bus: Bus,
        archive: Archive,
        catalog: Catalog,
        keys: Keys,
        *,
        hosted: bool,
        settings: ServerSettings | None = None,
    ) -> None:
        self._bus, self._archive, self._catalog, self._keys, self._hosted = bus, archive, catalog, keys, hosted
        self.drafts = Drafts(bus, archive.store)
        settings = settings or ServerSettings()
        self.allowance = Allowance(settings, archive.store, self._runs)
        self._turns = (
            Dispatcher(bus, bus, settings, self._runs, self._release) if hosted and isinstance(bus, Gauge) else None
        )
        self._driven: dict[str, Journal] = {}
        self._sent: dict[str, set[str]] = {}  # by run, the jobs that this process has sent or is doing
        self._missing: dict[str, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._failures: asyncio.Queue[Exception] = asyncio.Queue()

    async def journal(self, run: str) -> Journal:
        """The run's journal, up to date."""
        journal = self._driven.get(run) or Journal(self._bus, self._keys, run)
        try:
            await journal.refresh()
        except (ForeignLog, CorruptArtifact, NotFound) as cause:
            summary = await asyncio.to_thread(self._catalog.summary, run)
            if summary and summary.abandoned_by:
                raise AbandonedRun(f"{summary.abandoned_by} abandoned run {run}, whose log cannot be read") from cause
            raise
        return journal

    async def open(self, spec: ev.RunSpec) -> Journal:
        """Start the run, or find the one that has its name."""
        journal = Journal(self._bus, self._keys, spec.run)
        await asyncio.to_thread(self._catalog.expect, spec.run)
        await journal.open(spec)
        await self.settle(journal)
        await self._send_unsent(self._drive(journal))
        return journal

    async def resume(self, run: str) -> Journal:
        """Issue again whatever is outstanding, under the same job ids."""
        journal = self._drive(await self.journal(run))
        self._sent.pop(run, None)
        await self.record(journal, ev.Resumed())
        if self._turns:
            self._turns.forget(journal.run.pending)
        await self._send(journal, [pending.order for pending in journal.run.pending.values()])
        await self.settle(journal)
        return journal

    async def record(self, journal: Journal, fact: ev.Fact) -> None:
        outstanding = dict(journal.run.pending)
        if (step := await journal.record(fact)) is None:
            return
        metrics.measure(journal.run, step)
        ended = any(isinstance(event, ev.RunEnded) for event in step.events)
        lost = [*outstanding] if ended else [event.job for event in step.events if isinstance(event, ev.JobFailed)]
        if self._turns:
            self._turns.drop(journal.run, (it.order for job, it in outstanding.items() if job in lost and it.queued))
            self._turns.wake()
        await self._withdraw(lost or _taken_twice(journal.run, fact))
        if any(isinstance(event, ev.BudgetSpent) for event in step.events):
            await self._cut_off(journal.run)
        await self._send(journal, [event.order for event in step.events if isinstance(event, ev.JobIssued)])
        if ended:
            log.info("run %s is %s", journal.name, journal.run.state)
            await self.settle(journal)

    async def settle(self, journal: Journal) -> None:
        """Bring the catalogue in line with the log, and let go of a run that has ended."""
        summary, ended = summary_of(journal.run), journal.run.ended
        await self.allowance.charge(journal.run)
        if ended and journal.run.base_gate and journal.run.base_gate.evidence:  # so its packs are sound
            await asyncio.to_thread(bases.remember, self._archive.store, summary.project, journal.run.spec.base)
        await asyncio.to_thread(self._catalog.update, summary)
        if summary.state != "running":
            self._driven.pop(journal.name, None)
            self._sent.pop(journal.name, None)

    def queues(self) -> dict[Pool, Queue]:
        """The pools that have jobs."""
        return queues_of(self._runs(), time.time())

    async def serve(self) -> None:
        """Run until cancelled. Embedded, a failure to keep the log ends it, so that the person sees why."""
        for role in ROLES:
            self._spawn(self._take_results(role))
        self._spawn(self._keep_time())
        if self._turns:
            self._spawn(self._take_turns(self._turns))
        try:
            while True:
                failure = await self._failures.get()
                if not self._hosted:
                    raise failure
                log.error("%s", failure, exc_info=None if isinstance(failure, FusionError) else failure)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and isinstance(failure := task.exception(), Exception):
                self._failures.put_nowait(failure)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)
        return task

    def _runs(self) -> list[Run]:
        return [journal.run for journal in self._driven.values()]

    def _drive(self, journal: Journal) -> Journal:
        return self._driven.setdefault(journal.name, journal) if journal.run.state == "running" else journal

    # Jobs out.

    async def _send(self, journal: Journal, wanted: Iterable[ev.Order]) -> None:
        for order in wanted:
            run = journal.run
            if order.job not in run.pending:
                continue
            if not queue(run, order):
                self._spawn(self._prepare(journal, order))
            elif self._turns and not run.pending[order.job].started:
                self._drive(journal)
                self._turns.wake()
            else:
                await self._queue(run, order)
            self._sent.setdefault(journal.name, set()).add(order.job)

    async def _take_turns(self, turns: Dispatcher) -> None:
        while True:
            await self._guarded(turns.refill())

    async def _release(self, run: Run, order: ev.Order) -> None:
        """Queue a job that was held back, unless another replica has ended or withdrawn it meanwhile."""
        if journal := self._driven.get(run.spec.run):
            with suppress(ForeignLog, CorruptArtifact):  # one run's log must not hold up its pool
                await journal.refresh()
            await self._queue(journal.run, order)

    async def _queue(self, run: Run, order: ev.Order) -> None:
        if order.job in run.pending and (served := queue(run, order)):
            subject, job = subjects.work(*served), msgspec.json.encode(self.allowance.paced(run, job_for(run, order)))
            parent, about = spans.of_round(run, order.round), telemetry.messaging("send", subject)
            with telemetry.span(f"send {subject}", parent=parent, kind="producer", attributes=about) as at:
                await self._bus.send(subject, job, key=order.job, headers={"traceparent": at} if at else {})

    async def _send_unsent(self, journal: Journal) -> None:
        """Make up for a lead that died between its append and its dispatch. The broker redelivers a taken job."""
        sent = self._sent.get(journal.name, ())
        waiting = [pending.order for pending in journal.run.pending.values() if not pending.started]
        await self._send(journal, [order for order in waiting if order.job not in sent])

    async def _withdraw(self, unwanted: list[str]) -> None:
        if unwanted:
            await self._bus.announce(subjects.CONTROL, msgspec.json.encode(jobs.Withdraw(unwanted)))

    async def _cut_off(self, run: Run) -> None:
        """Tell the agents of a run whose budget is spent to hand in what they have."""
        round_ = run.rounds[-1]
        orders = [*round_.withdrawn.values(), *(pending.order for pending in run.pending.values())]
        agents = [order.job for order in orders if run.starts_agent(order)]
        if agents and run.overrun and run.policy.stops_agents_at_budget:
            await self._bus.announce(subjects.CONTROL, msgspec.json.encode(jobs.Withdraw([], finish=agents)))

    async def _prepare(self, journal: Journal, order: ev.Order) -> None:
        try:
            with telemetry.span(f"prepare {order.kind}", parent=spans.of_round(journal.run, order.round)):
                fact = await self._work_on(order, partial(intake.prepare, journal.copy(), order))
            await self.record(journal, fact)
        finally:
            self._sent.get(journal.name, set()).discard(order.job)  # if it is still pending, it is done again

    async def _work_on(self, order: ev.Order, work: Callable[[Archive], ev.JobEvent]) -> ev.JobEvent:
        """Do the blocking part of a job. An outage is waited out; any other failure loses the job, after retries."""
        pauses, lasting = iter(range(1, _ATTEMPTS)), (Unavailable, CorruptArtifact, MissingArtifact)
        try:
            return await retry_async(
                lambda: asyncio.to_thread(work, self._archive),
                lambda error: None if isinstance(error, lasting) else next(pauses, None),
            )
        except Unavailable:
            raise
        except Exception as error:
            return _lost(order, error)

    # Results in.

    async def _take_results(self, role: Role) -> None:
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
                self._spawn(self._receive(role, delivery)).add_done_callback(lambda _: room.release())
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
            if await asyncio.to_thread(self.drafts.file, result):
                await self._withdraw([ticket.job])
            return
        journal = self._driven.get(ticket.run)
        if journal is None or ticket.job not in journal.run.pending:
            try:
                journal = self._drive(await self.journal(ticket.run))
            except AbandonedRun:
                await self._withdraw([ticket.job])
                return
        withdrawn = journal.run.rounds[-1].withdrawn.get(ticket.job)
        unbegun = isinstance(result, jobs.Produced) and result.cut_off and not (result.transcript or result.snapshot)
        if withdrawn and not unbegun and (queue(journal.run, withdrawn) or [None])[0] == role:
            await self.record(journal, ev.JobStarted(ticket.job))
        if (pending := journal.run.pending.get(ticket.job)) is None:
            if isinstance(result, jobs.Started):
                await self._withdraw([ticket.job])
            return
        order, served = pending.order, queue(journal.run, pending.order)
        if not served or served[0] != role or ticket.contract != journal.run.spec.contract:
            log.error("dropped a result from a %s for a job of run %s that was not its to do", role, ticket.run)
        elif not isinstance(result, jobs.Started):
            fact = await self._work_on(order, partial(intake.fact_of, journal.copy(), order, result))
            await self.record(journal, fact)
            if isinstance(result, jobs.Produced | jobs.Judged):
                await self._keep_to_the_day(journal.run.spec.project)
            if isinstance(result, jobs.Produced):  # its worker waits for this before it starts another agent
                await self._withdraw([ticket.job])
        else:
            if not withdrawn and not (result.again and pending.started):  # a second start counts as a lost try
                await self.record(journal, ev.JobStarted(ticket.job))
            if ticket.job not in journal.run.pending:  # another replica had ended it
                await self._withdraw([ticket.job])
            elif result.metered and order.kind == "produce":
                await self.record(journal, ev.JobMetered(ticket.job, result.metered))
                await self._keep_to_the_day(journal.run.spec.project)
            await self._cut_off(journal.run)  # an announcement can be missed
            if result.metered:  # only now, since its agent goes on when it hears this
                counted = jobs.Withdraw([], counted={ticket.job: result.metered})
                await self._bus.announce(subjects.CONTROL, msgspec.json.encode(counted))

    async def _keep_to_the_day(self, project: str) -> None:
        if reason := await self.allowance.spent(project):
            for journal in [each for each in self._driven.values() if each.run.spec.project == project]:
                await self.record(journal, ev.BudgetSpent(reason))

    # Time.

    async def _keep_time(self) -> None:
        adopted = -_ADOPT_EVERY
        while True:
            if self._hosted and time.monotonic() - adopted >= _ADOPT_EVERY:
                adopted = time.monotonic()
                await self._guarded(self._adopt())
            busy = busy_pools(self._runs())
            held = self._turns.over_limit if self._turns else set()
            for journal in list(self._driven.values()):
                run, now = journal.run, time.time()
                waiting = long_queued(run, run.elapsed_at(now))
                queued = [order.job for order in waiting if queue(run, order) in busy or order.job in held]
                if queued or now - run.updated >= TICK or overdue(run, run.elapsed_at(now)):
                    await self._guarded(self._tick(journal, queued))
            await asyncio.sleep(1)

    async def _guarded(self, work: Coroutine[Any, Any, None]) -> None:
        """Do the work in a task of its own, so that one run's trouble does not stop the others."""
        await asyncio.wait([self._spawn(work)])

    async def _tick(self, journal: Journal, queued: list[str]) -> None:
        await self.record(journal, ev.Ticked(queued))
        if journal.run.state != "running":
            await self.settle(journal)

    async def _adopt(self) -> None:
        # A run that another replica has ended is no longer listed.
        for run in dict.fromkeys([*await asyncio.to_thread(self._catalog.driving), *self._driven]):
            await self._guarded(self._look_after(run))

    async def _look_after(self, run: str) -> None:
        known = run in self._driven
        try:
            journal = self._drive(await self.journal(run))
        except AbandonedRun:
            self._driven.pop(run, None)
            self._sent.pop(run, None)
            return
        except NotFound:
            if time.monotonic() - self._missing.setdefault(run, time.monotonic()) > _STILLBORN:
                await asyncio.to_thread(self._catalog.forget, run)
                del self._missing[run]
            return
        if not known or journal.run.state != "running":
            await self.settle(journal)
        if time.time() - journal.run.updated >= _ADOPT_EVERY or not known:
            await self._send_unsent(journal)


def _taken_twice(run: Run, fact: ev.Fact) -> list[str]:
    """The job that this fact ends, if another worker may be at it too, as after an outage that outlasted a lease."""
    if not isinstance(fact, ev.JobEvent) or fact.job in run.pending:
        return []
    return [fact.job] if sum(event == ev.JobStarted(fact.job) for _, event in run.history) > 1 else []


def _lost(order: ev.Order, error: Exception) -> ev.JobFailed:
    expected = isinstance(error, FusionError | OSError)
    log.error("a %s job is lost: %s", order.kind, error, exc_info=None if expected else error)
    return ev.JobFailed(order.job, clip(str(error) if expected else f"the lead failed with {error!r}"))
