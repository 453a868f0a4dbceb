"""Fair shares: which jobs a hosted lead lets into the broker's queues, and in what order.

A queue is first come, first served. So the lead keeps each one short, holds the other jobs back, and refills it with
projects taking turns. What it holds is in the runs' logs, so any replica can go on. Each replica does this for itself,
and the broker drops a job that another has sent.
"""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, field

from fusion_contracts.errors import Unavailable
from fusion_contracts.log import events as ev
from fusion_contracts.messages import subjects
from fusion_contracts.messages.jobs import ticket_in
from fusion_contracts.settings.server import ServerSettings
from fusion_lead.engine.sharing.turns import in_turn
from fusion_lead.rules.state import Run
from fusion_lead.rules.within.jobs import Pool, queue
from fusion_runtime.bus import Bus, Delivery, moving
from fusion_runtime.system.threads import with_grace

log = logging.getLogger("fusion.lead")

WINDOW = 8  # jobs in a queue, or as many as are running if that is more: an autoscaler goes by the queue's length
_BATCH = 64  # messages in hand while a queue is rearranged, few enough to put back within their lease
_PULL = 0.25  # seconds


class _Job(NamedTuple):
    run: Run
    order: ev.Order


class _Line(Struct):
    """One pool's jobs, by project."""

    waiting: list[tuple[str, _Job]] = []
    running: Counter[str] = field(default_factory=Counter)


class Dispatcher:
    """The sender of a hosted lead's jobs. `send` queues one job, once however often it is called."""

    def __init__(
        self,
        bus: Bus,
        settings: ServerSettings,
        runs: Callable[[], Iterable[Run]],
        send: Callable[[Run, ev.Order], Awaitable[None]],
    ) -> None:
        self._bus, self._settings, self._runs, self._send = bus, settings, runs, send
        self.over_limit: set[str] = set()  # agents' jobs that wait for their project's others to end
        self._sent: set[str] = set()
        self._placed: set[str] = set()  # jobs that have had their chance to go ahead of those in the queue
        self._started: set[str] = set()
        self._served = defaultdict[Pool, dict[str, float]](dict)
        self._unwanted = defaultdict[Pool, set[str]](set)
        self._unreadable: set[Pool] = set()
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    def forget(self, jobs: Iterable[str]) -> None:
        """Send these again in their turn."""
        self._sent.difference_update(jobs)

    def drop(self, run: Run, orders: Iterable[ev.Order]) -> None:
        """Take these out of their queues."""
        for order in orders:
            if pool := queue(run, order):
                self._unwanted[pool].add(order.job)

    async def refill(self) -> None:
        """Wait until woken, or for a second, and bring every queue up to date."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await self._woken.wait()
        self._woken.clear()
        lines = self._lines()
        tending = [self._tend(pool, lines[pool]) for pool in {*lines, *self._unwanted}]
        for failure in filter(None, await asyncio.gather(*tending, return_exceptions=True)):
            raise failure

    def _lines(self) -> defaultdict[Pool, _Line]:
        lines, started = defaultdict[Pool, _Line](_Line), set[str]()
        runs = sorted(self._runs(), key=lambda run: (run.created, run.spec.run))
        self.over_limit = self._agents_over_limit(runs)
        for run in runs:
            for job, pending in run.pending.items():
                if (pool := queue(run, pending.order)) is None or job in self.over_limit:
                    continue
                if not pending.started:
                    lines[pool].waiting.append((run.spec.project, _Job(run, pending.order)))
                    continue
                lines[pool].running[run.spec.project] += 1
                started.add(job)
                if job not in self._started:
                    self._served[pool][run.spec.project] = time.time()
        self._started, outstanding = started, {job for run in runs for job in run.pending}
        self._sent &= outstanding
        self._placed &= outstanding
        return lines

    def _agents_over_limit(self, runs: list[Run]) -> set[str]:
        out, held = Counter[str](), defaultdict[str, list[str]](list)
        for run in runs:
            for job, pending in run.pending.items():
                if run.starts_agent(pending.order):
                    if pending.started or job in self._sent:
                        out[run.spec.project] += 1
                    else:
                        held[run.spec.project].append(job)
        over = set[str]()
        for project, jobs in held.items():
            if most := self._settings.ceiling(project).agents_at_once:
                over.update(jobs[max(0, most - out[project]) :])
        return over

    async def _tend(self, pool: Pool, line: _Line) -> None:
        turns = list(in_turn(line.waiting, line.running, self._served[pool]))
        unsent, unwanted = [job for job in turns if job.order.job not in self._sent], set(self._unwanted.get(pool, ()))
        if not (unsent or unwanted):
            return
        depth = await self._depth(pool)
        if depth is None:
            return
        rivals = len({project for project, _ in line.waiting}) > 1
        known = self._sent | self._placed
        ahead = [job for job in turns[:depth] if rivals and job.order.job not in known]
        if depth and (ahead or unwanted):
            places = {job.order.job: place for place, job in enumerate(turns)}
            rearranging = asyncio.create_task(self._rearrange(subjects.work(*pool), depth, places, ahead, unwanted))
            depth = await with_grace(rearranging)  # cut short, it would strand jobs for a lease, and might repeat one
        room = max(WINDOW, line.running.total()) - depth
        for job in [job for job in unsent if job.order.job not in self._sent][: max(0, room)]:
            await self._release(job)
        self._placed.update(job.order.job for job in unsent)
        self._unwanted[pool] -= unwanted
        if not self._unwanted[pool]:
            del self._unwanted[pool]

    async def _depth(self, pool: Pool) -> int | None:
        """The queue's length. While it gives none, its jobs are held back, and the log says so once."""
        try:
            depth = await self._bus.depth(subjects.work(*pool))
        except Unavailable as error:
            if pool not in self._unreadable:
                advice = "If it lasts, compare the server's settings with `fusion provision --print nats`"
                log.warning("jobs for %s wait: %s. %s", subjects.work(*pool), error, advice)
            self._unreadable.add(pool)
            return None
        self._unreadable.discard(pool)
        return depth

    async def _release(self, job: _Job) -> None:
        await self._send(job.run, job.order)
        self._sent.add(job.order.job)

    async def _rearrange(
        self, subject: str, depth: int, places: dict[str, int], ahead: list[_Job], unwanted: set[str]
    ) -> int:
        """Take the queue's messages and put them back in turn, with `ahead` and without `unwanted`. Returns how many.

        A message is acknowledged only once its copy is queued, so a crash can repeat a job and cannot lose one.
        """
        queued = set[str]()
        for start in range(0, depth, _BATCH):
            batch: list[tuple[str, Delivery | _Job]] = [(job.order.job, job) for job in ahead if not start]
            for _ in range(min(_BATCH, depth - start)):
                if (taken := await self._bus.take(subject, _PULL)) is None:
                    break
                if (name := ticket_in(taken.data).job) in queued:  # workers took the rest, and the queue has come round
                    await taken.retry(0)
                    break
                batch.append((name, taken))
            # A draft, or a job of a run that this replica has yet to read, stays in front.
            for name, item in sorted(batch, key=lambda pair: places.get(pair[0], -1)):
                if isinstance(item, _Job):
                    await self._release(item)
                else:
                    if name not in unwanted:
                        await self._bus.send(subject, item.data, headers=moving(item))
                        self._sent.add(name)
                    await item.ack()
                queued.add(name)
        return len(queued - unwanted)
