"""One run's log on the bus, and the state that it folds to."""

import asyncio
import os
import time

from fusion_contracts.errors import CorruptArtifact, NotFound
from fusion_contracts.log.events import Fact, RunSpec, Step
from fusion_contracts.messages import subjects
from fusion_lead.rules import tournament
from fusion_lead.rules.fold import apply_step, replay
from fusion_lead.rules.state import Run
from fusion_lead.storage import seal
from fusion_runtime.bus import Bus


class Journal:
    """A run's steps. Replicas need no leader: a step counts only if its compare-and-swap append succeeds."""

    def __init__(self, bus: Bus, keys: seal.Keys, name: str) -> None:
        self.name = name
        self.steps: list[Step] = []
        self._bus, self._keys = bus, keys
        self._subject = subjects.run_log(name)
        self._secret = b""
        self._position = 0
        self._run: Run | None = None  # None while a step is applied but not yet appended
        self._lock = asyncio.Lock()

    @property
    def run(self) -> Run:
        """The logged state. It changes with each step, so anything that waits or uses a thread takes a `copy`."""
        if self._run is None:
            self._run = self.copy()
        return self._run

    def copy(self) -> Run:
        return replay(self._secret, self.steps)

    async def open(self, spec: RunSpec) -> None:
        """Log the first step, or read the run if it exists already."""
        async with self._lock:
            self._secret = os.urandom(32)
            if not await self._append(*tournament.open_run(spec, self._secret, time.time())):
                await self._catch_up()

    async def refresh(self) -> None:
        async with self._lock:
            await self._catch_up()

    async def record(self, fact: Fact) -> Step | None:
        """Log the fact and all that follows, or return None if it is not news."""
        async with self._lock:
            while True:
                run, self._run = self.run, None
                step = tournament.step(run, fact, time.time())
                if step is None:
                    self._run = run
                    return None
                if await self._append(run, step):
                    return step
                known = len(self.steps)
                await self._catch_up()
                if len(self.steps) == known:
                    raise CorruptArtifact(f"the log of run {self.name} has lost its last records")

    async def _append(self, run: Run, step: Step) -> bool:
        data = seal.seal_step(step, run=self.name, index=len(self.steps), secret=self._secret, keys=self._keys)
        position = await self._bus.append(self._subject, data, after=self._position)
        if position is None:
            return False
        self.steps.append(step)
        self._position, self._run = position, run
        return True

    async def _catch_up(self) -> None:
        logged = await self._bus.read(self._subject, after=self._position)
        records = [seal.read_record(item.data, self.name) for item in logged]
        if not self.steps:
            if not records:
                raise NotFound(f"there is no run {self.name}; `fusion list` shows the runs")
            self._secret = seal.find_secret(records, self.name, self._keys)
        steps = [
            seal.open_step(record, run=self.name, index=index, secret=self._secret)
            for index, record in enumerate(records, len(self.steps))
        ]
        for item, step in zip(logged, steps, strict=True):
            self.steps.append(step)
            self._position = item.position
            if self._run:
                apply_step(self._run, step)
