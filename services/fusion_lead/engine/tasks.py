"""The engine's background tasks, and their failures."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()
        self.failures: asyncio.Queue[Exception] = asyncio.Queue()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._done)
        return task

    async def apart(self, work: Coroutine[Any, Any, None]) -> None:
        """Do the work in a task of its own, so that one run's trouble does not stop the others."""
        await asyncio.wait([self.spawn(work)])

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _done(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and isinstance(failure := task.exception(), Exception):
            self.failures.put_nowait(failure)
