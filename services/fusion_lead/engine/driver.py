"""The driver of runs: it logs each step, and only then sends the step's jobs."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import msgspec

from fusion_contracts.errors import (
    AbandonedRun,
    CorruptArtifact,
    ForeignLog,
    FusionError,
    MissingArtifact,
    NotFound,
    Unavailable,
)
from fusion_contracts.log import events as ev
from fusion_contracts.messages import jobs, subjects
from fusion_contracts.settings.server import ServerSettings
from fusion_contracts.text import clip
from fusion_lead.engine import intake, metrics, spans
from fusion_lead.engine.drafts import Drafts
from fusion_lead.engine.sharing.allowance import Allowance
from fusion_lead.engine.sharing.dispatch import Dispatcher
from fusion_lead.engine.tasks import Tasks
from fusion_lead.rules.state import Run
from fusion_lead.rules.within.jobs import job_of, queue
from fusion_lead.storage import bases
from fusion_lead.storage.archive import Archive
from fusion_lead.storage.catalog import Catalog, summary_of
from fusion_lead.storage.journal import Journal
from fusion_lead.storage.seal import Keys
from fusion_runtime import telemetry
from fusion_runtime.bus import Bus
from fusion_runtime.system.retry import retry_async

log = logging.getLogger("fusion.lead")

_ATTEMPTS = 3


class Engine:
    """The runs that this process drives. A hosted one holds jobs back, so that projects take turns."""

    def __init__(self, bus: Bus, archive: Archive, catalog: Catalog, keys: Keys, hosted: ServerSettings | None) -> None:
        self._bus, self._archive, self._catalog, self._keys = bus, archive, catalog, keys
        self.drafts = Drafts(bus, archive.store)
        settings = hosted or ServerSettings()
        self.allowance = Allowance(settings, archive.store, self.runs)
        self.dispatcher: Dispatcher | None = None
        if hosted:
            self.dispatcher = Dispatcher(bus, settings, self.runs, self._release)
        self.driven: dict[str, Journal] = {}
        self._sent: dict[str, set[str]] = {}  # by run, the jobs that this process has sent or is doing
        self.tasks = Tasks()

    async def journal(self, run: str) -> Journal:
        """The run's journal, up to date."""
        journal = self.driven.get(run) or Journal(self._bus, self._keys, run)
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
        await self.send_unsent(self.drive(journal))
        return journal

    async def resume(self, run: str) -> Journal:
        """Issue again whatever is outstanding, under the same job ids."""
        journal = self.drive(await self.journal(run))
        self._sent.pop(run, None)
        await self.record(journal, ev.Resumed())
        if self.dispatcher:
            self.dispatcher.forget(journal.run.pending)
        await self._send(journal, [pending.order for pending in journal.run.pending.values()])
        await self.settle(journal)
        return journal

    async def record(self, journal: Journal, fact: ev.Fact) -> None:
        outstanding = dict(journal.run.pending)
        step = await journal.record(fact)
        if step is None:
            return
        metrics.measure(journal.run, step)
        ended = any(isinstance(event, ev.RunEnded) for event in step.events)
        failed = [event.job for event in step.events if isinstance(event, ev.JobFailed)]
        lost = list(outstanding) if ended else failed
        if self.dispatcher:
            self.dispatcher.drop(
                journal.run, (it.order for job, it in outstanding.items() if job in lost and it.queued)
            )
            self.dispatcher.wake()
        await self.withdraw(lost or _taken_twice(journal.run, fact))
        if any(isinstance(event, ev.BudgetSpent) for event in step.events):
            await self.cut_off(journal.run)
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
            self.let_go(journal.name)

    def let_go(self, run: str) -> None:
        self.driven.pop(run, None)
        self._sent.pop(run, None)

    def runs(self) -> list[Run]:
        return [journal.run for journal in self.driven.values()]

    def drive(self, journal: Journal) -> Journal:
        return self.driven.setdefault(journal.name, journal) if journal.run.state == "running" else journal

    # Jobs out.

    async def _send(self, journal: Journal, wanted: Iterable[ev.Order]) -> None:
        for order in wanted:
            run = journal.run
            if order.job not in run.pending:
                continue
            if not queue(run, order):
                self.tasks.spawn(self._prepare(journal, order))
            elif self.dispatcher and not run.pending[order.job].started:
                self.drive(journal)
                self.dispatcher.wake()
            else:
                await self._queue(run, order)
            self._sent.setdefault(journal.name, set()).add(order.job)

    async def _release(self, run: Run, order: ev.Order) -> None:
        """Queue a job that was held back, unless another replica has ended or withdrawn it meanwhile."""
        if journal := self.driven.get(run.spec.run):
            with suppress(ForeignLog, CorruptArtifact):  # one run's log must not hold up its pool
                await journal.refresh()
            await self._queue(journal.run, order)

    async def _queue(self, run: Run, order: ev.Order) -> None:
        if order.job in run.pending and (served := queue(run, order)):
            subject = subjects.work(*served)
            job = msgspec.json.encode(self.allowance.paced(run, job_of(run, order).message()))
            parent, about = spans.of_round(run, order.round), telemetry.messaging("send", subject)
            with telemetry.span(f"send {subject}", parent=parent, kind="producer", attributes=about) as at:
                await self._bus.send(subject, job, key=order.job, headers={"traceparent": at} if at else {})

    async def send_unsent(self, journal: Journal) -> None:
        """Make up for a lead that died between its append and its dispatch. The broker redelivers a taken job."""
        sent = self._sent.get(journal.name, ())
        waiting = [pending.order for pending in journal.run.pending.values() if not pending.started]
        await self._send(journal, [order for order in waiting if order.job not in sent])

    async def withdraw(self, unwanted: list[str]) -> None:
        if unwanted:
            await self._bus.announce(subjects.CONTROL, msgspec.json.encode(jobs.Withdraw(unwanted)))

    async def cut_off(self, run: Run) -> None:
        """Tell the agents of a run whose budget is spent to hand in what they have."""
        round_ = run.rounds[-1]
        orders = [*round_.withdrawn.values(), *(pending.order for pending in run.pending.values())]
        agents = [order.job for order in orders if run.starts_agent(order)]
        if agents and run.overrun and run.policy.stops_agents_at_budget:
            await self._bus.announce(subjects.CONTROL, msgspec.json.encode(jobs.Finish(agents)))

    async def _prepare(self, journal: Journal, order: ev.Order) -> None:
        try:
            with telemetry.span(f"prepare {order.kind}", parent=spans.of_round(journal.run, order.round)):
                fact = await self.work_on(order, partial(intake.fact_of, journal.copy(), order, None))
            await self.record(journal, fact)
        finally:
            self._sent.get(journal.name, set()).discard(order.job)  # if it is still pending, it is done again

    async def work_on(self, order: ev.Order, work: Callable[[Archive], ev.JobEvent]) -> ev.JobEvent:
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

    async def keep_to_the_day(self, project: str) -> None:
        if reason := await self.allowance.spent(project):
            for journal in [each for each in self.driven.values() if each.run.spec.project == project]:
                await self.record(journal, ev.BudgetSpent(reason))


def _taken_twice(run: Run, fact: ev.Fact) -> list[str]:
    """The job that this fact ends, if another worker may be at it too, as after an outage that outlasted a lease."""
    if not isinstance(fact, ev.JobEvent) or fact.job in run.pending:
        return []
    return [fact.job] if sum(event == ev.JobStarted(fact.job) for _, event in run.history) > 1 else []


def _lost(order: ev.Order, error: Exception) -> ev.JobFailed:
    expected = isinstance(error, FusionError | OSError)
    log.error("a %s job is lost: %s", order.kind, error, exc_info=None if expected else error)
    return ev.JobFailed(order.job, clip(str(error) if expected else f"the lead failed with {error!r}"))
