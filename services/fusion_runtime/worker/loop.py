"""The loop that every worker shares: fetch when a slot is free, heartbeat, store, publish, acknowledge."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import cast
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct

from fusion_contracts.errors import Broken, Unavailable
from fusion_contracts.messages import subjects
from fusion_contracts.messages.jobs import (
    Control,
    Counted,
    Failed,
    Finish,
    Job,
    Judged,
    Produced,
    Result,
    RunCandidate,
    RunIntegrator,
    Started,
    Withdraw,
    ticket_in,
)
from fusion_contracts.names import Role
from fusion_contracts.usage import FREE, Usage
from fusion_runtime import telemetry
from fusion_runtime.bus import Bus, Delivery
from fusion_runtime.store import Store
from fusion_runtime.store.patient import PatientStore
from fusion_runtime.system import caches
from fusion_runtime.system.files import fusion_home
from fusion_runtime.system.retry import Stopped, patiently
from fusion_runtime.system.threads import in_thread, with_grace
from fusion_runtime.telemetry import logs
from fusion_runtime.worker.attempts import explain, recall, recall_spending, remember, remember_spending, with_retries
from fusion_runtime.worker.budget import not_started, until_counted
from fusion_runtime.worker.context import Handler, JobContext, Scratch, sweep
from fusion_runtime.worker.meter import Meter
from fusion_runtime.worker.outcomes import Outcome, outcome_of, report, start_counts
from fusion_runtime.worker.sandbox import Sandbox

MAX_DELIVERIES = 10
STILL_WORKING = 30.0  # seconds between one `Started` and the next
_FETCH = 20.0  # seconds that one request for a job stays open
_REMEMBERED = 10_000  # job ids
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

log = logging.getLogger("fusion.worker")


class _Running(Struct):
    job: Job
    deliveries: list[Delivery]  # the first, and any that came while it ran
    stop: threading.Event = msgspec.field(default_factory=threading.Event)
    scratches: list[Scratch] = []
    finish: threading.Event = msgspec.field(default_factory=threading.Event)
    result: Result | None = None
    meter: Meter = msgspec.field(default_factory=Meter)


@dataclass(eq=False, repr=False)
class Worker:
    """A role's worker. It serves each of `pools` with `slots` jobs at once."""

    role: Role
    handler: Handler
    bus: Bus
    store: Store
    sandbox: Sandbox
    environ: Mapping[str, str]
    pools: Iterable[str] = ("default",)
    slots: int = 1
    cache: Path = field(default_factory=lambda: fusion_home() / "cache")
    work: Path = field(default_factory=lambda: fusion_home() / "work")

    def __post_init__(self) -> None:
        caches.cap()  # a bad one is told now, and not in a job
        self.pools = sorted(set(self.pools))
        self._running: dict[str, _Running] = {}
        self._released = WeakValueDictionary[str, asyncio.Event]()  # for each job in hand: the lead is done with it
        self._cut_off = deque[str](maxlen=_REMEMBERED)  # jobs that the lead has asked to finish, queued ones too
        self._draining = asyncio.Event()
        self._removing: set[asyncio.Future[None]] = set()

    async def run(self) -> None:
        """Work until drained. If cancelled, end the running jobs and hand them back with no result."""
        in_thread(lambda: sweep(self.work))
        try:
            async with asyncio.TaskGroup() as jobs:
                fetching = jobs.create_task(self._fetch_all(jobs))
                await self._draining.wait()
                fetching.cancel()
        finally:
            if self._removing:  # an exit would end their threads, and leave half a checkout
                await asyncio.wait(self._removing)

    @property
    def draining(self) -> bool:
        return self._draining.is_set()

    def drain(self) -> None:
        """Take no more jobs, and let `run` return once the running ones are filed."""
        self._draining.set()

    def metrics(self) -> bytes:
        """The answer to `GET /metrics`."""
        slots, role = 0 if self.draining else self.slots, {"fusion.role": self.role}
        return telemetry.scrape(("fusion.worker.slots", slots, {**role, "fusion.pool": pool}) for pool in self.pools)

    def _hear(self, data: bytes) -> None:
        with suppress(*_UNREADABLE):  # a later release may broadcast more
            match msgspec.json.decode(data, type=Control):
                case Finish(jobs):
                    for job in jobs:
                        self._finish(job)
                case Withdraw(jobs):
                    for job in jobs:
                        self._withdraw(job)
                case Counted(job, reading) if job in self._running:
                    self._running[job].meter.counted(reading)

    def _finish(self, job: str) -> None:
        self._cut_off.append(job)
        running = self._running.get(job)
        if running and isinstance(running.job, RunCandidate | RunIntegrator):
            running.finish.set()

    def _withdraw(self, job: str) -> None:
        if running := self._running.get(job):
            running.stop.set()
        if released := self._released.get(job):
            released.set()

    async def _fetch_all(self, jobs: asyncio.TaskGroup) -> None:
        await patiently(lambda: self.bus.listen(subjects.CONTROL, self._hear))
        await asyncio.gather(*(self._fetch(pool, jobs) for pool in self.pools))

    async def _fetch(self, pool: str, jobs: asyncio.TaskGroup) -> None:
        slots = asyncio.Semaphore(self.slots)
        start_counts({"fusion.role": self.role, "fusion.pool": pool})
        while True:
            await slots.acquire()
            delivery = await patiently(lambda: self.bus.take(subjects.work(self.role, pool), _FETCH))
            if delivery is None:
                slots.release()
            else:
                jobs.create_task(self._receive(delivery, pool, slots.release))

    async def _receive(self, delivery: Delivery, pool: str, free_slot: Callable[[], None]) -> None:
        about = {"fusion.role": self.role, "fusion.pool": pool}
        scratches: list[Scratch] = []
        try:
            job = self._read(delivery)
            if running := self._running.get(job.ticket.job):
                await _join(running, delivery)
                return
            if delivery.attempt == 1:
                telemetry.measure("fusion.queue.wait", time.time() - delivery.sent, about)
            running = _Running(job, [delivery], scratches=scratches)
            released = self._released[job.ticket.job] = asyncio.Event()
            await self._process(running, about)
            if isinstance(running.result, Produced) and not self.draining:
                await until_counted(running.result, released)
        except Exception as error:
            log.exception("dropped a message on %s: %s", delivery.subject, explain(error))
            await self._give_up(delivery, explain(error))
        finally:
            free_slot()
            for scratch in scratches:
                removal = in_thread(scratch.remove)
                self._removing.add(removal)
                removal.add_done_callback(self._removing.discard)

    def _read(self, delivery: Delivery) -> Job:
        try:
            job: Job = msgspec.json.decode(delivery.data, type=Job)
        except _UNREADABLE as error:
            reason = f"the {self.role} cannot read this job ({explain(error)}); is it older than the lead?"
            raise Broken(reason) from None
        return job

    async def _give_up(self, delivery: Delivery, reason: str) -> None:
        """End a job as `Failed`. Delivered again, it would meet the same fault, perhaps after its work was paid for."""
        with suppress(Broken):  # the broker refuses even this, so the job comes again
            with suppress(*_UNREADABLE):
                await self._file(Failed(ticket_in(delivery.data), reason))
            await _tell(delivery.ack())

    async def _process(self, running: _Running, about: Mapping[str, str]) -> None:
        first, ticket, began = running.deliveries[0], running.job.ticket, time.monotonic()
        names = {"fusion.run": ticket.run, "fusion.job": ticket.job}
        attributes = {**about, **names, **telemetry.messaging("process", first.subject)}
        parent = first.headers.get(telemetry.HEADER)
        with (
            telemetry.span(f"process {first.subject}", parent=parent, kind="consumer", attributes=attributes),
            logs.bound(run=ticket.run, job=ticket.job),
        ):
            self._running[ticket.job] = running
            news, loop = asyncio.Event(), asyncio.get_running_loop()
            if isinstance(running.job, RunCandidate | RunIntegrator):
                running.meter = Meter(running.job.step, lambda: loop.call_soon_threadsafe(news.set))
            heartbeat = asyncio.create_task(self._keep(running, news))
            try:
                outcome = await self._answer(running)
            except asyncio.CancelledError:
                for delivery in running.deliveries:
                    await _tell(delivery.retry(0))
                raise
            finally:
                heartbeat.cancel()
                del self._running[ticket.job]
            for delivery in running.deliveries:
                await _tell(delivery.ack())
            report(outcome, time.monotonic() - began, about)

    async def _answer(self, running: _Running) -> Outcome:
        """File the job's result, and say what became of it."""
        ticket, store = running.job.ticket, cast(Store, PatientStore(self.store, running.stop))
        try:
            recalling = in_thread(lambda: recall(store, self.role, ticket))
            if result := await with_grace(recalling, running.stop):
                await self._file(result)
                return Outcome("recalled")
            if running.deliveries[0].attempt > MAX_DELIVERIES:
                reason = f"{MAX_DELIVERIES} {self.role} workers died on this job; see if they ran out of memory"
                await self._file(Failed(ticket, reason, "worker_died"))
                return Outcome("failed", "worker_died")
            if isinstance(running.job, RunCandidate | RunIntegrator):
                for reading in await in_thread(lambda: recall_spending(self.store, self.role, ticket)):
                    await self._file(Started(ticket, again=True, metered=reading))
                if ticket.job in self._cut_off:
                    # What a worker that died on it had spent is unknown.
                    await self._file(not_started(ticket, FREE if running.deliveries[0].attempt == 1 else Usage()))
                    return Outcome("withdrawn")
            await self._file(Started(ticket))
            log.info("job started", extra={"fields": {"attempt": running.deliveries[0].attempt}})
            working = in_thread(lambda: self._execute(running, store))
            result = running.result = await with_grace(working, running.stop)
            await self._file(result)
        except Stopped:
            return Outcome("withdrawn")
        except Broken as error:  # the result is more than the broker takes
            await self._file(Failed(ticket, explain(error), "too_large"))
            return Outcome("failed", "too_large")
        return outcome_of(result)

    def _execute(self, running: _Running, store: Store) -> Result:
        spent: list[Usage] = []
        tries = count()

        def attempt() -> Result:
            scratch = Scratch(self.work)
            running.scratches.append(scratch)
            try:
                context = JobContext(
                    store,
                    self.sandbox,
                    self.cache,
                    scratch.path,
                    running.stop,
                    self.environ,
                    running.finish,
                    spent,
                    meter=running.meter,
                )
                with telemetry.attempt("job", next(tries)):
                    result = self.handler(running.job, context)
                # Whatever ran there failed through no fault of its own. Only a verdict does not depend on the folder.
                if scratch.vanished and not (isinstance(result, Judged) and result.abstention is None):
                    raise Broken("the job's folder vanished while it ran")
                return result
            except Exception:
                running.scratches.pop().remove()  # the next try may need the room
                raise

        try:
            result = with_retries(running.job, attempt, running.stop)
        finally:
            if running.stop.is_set() and (reading := running.meter.last_reading()):
                remember_spending(self.store, self.role, running.job.ticket, reading)
        if running.stop.is_set():  # whatever the handler made of being interrupted is not a result
            raise Stopped
        remember(store, self.role, result)
        return result

    async def _file(self, result: Result) -> None:
        await patiently(lambda: self._send(result))

    async def _send(self, result: Result) -> None:
        headers = {telemetry.HEADER: traceparent} if (traceparent := telemetry.current()) else {}
        await self.bus.send(subjects.result(self.role), msgspec.json.encode(result), headers=headers)

    async def _keep(self, running: _Running, news: asyncio.Event) -> None:
        said = time.monotonic()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(self.bus.lease / 4, STILL_WORKING)):
                    await news.wait()
            for delivery in running.deliveries:
                await _tell(delivery.keep())
            if news.is_set() or time.monotonic() - said >= STILL_WORKING:
                news.clear()
                said = time.monotonic()
                await _tell(self._send(Started(running.job.ticket, again=True, metered=running.meter.reading())))


async def _join(running: _Running, delivery: Delivery) -> None:
    """Keep a second delivery with its running job. Acknowledging it now could lose the job if this process dies."""
    if running.stop.is_set():
        await _tell(delivery.retry(1))
    else:
        running.deliveries.append(delivery)


async def _tell(message: Awaitable[None]) -> None:
    """Send the broker a word that it may miss. The job then comes again, and its stored result answers it."""
    with suppress(Unavailable):
        await message
