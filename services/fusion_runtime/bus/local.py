"""The bus of an embedded run: queues in memory, and logs in a folder that other processes share."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fusion_contracts.errors import NotFound
from fusion_runtime.bus import LEASE, REPEAT_WINDOW, Delivery, Logged, logfile

_POLL = 0.25  # seconds between looks for what another process appended


@dataclass
class _Queued:
    subject: str
    data: bytes
    headers: Mapping[str, str]
    sent: float
    queue: "asyncio.Queue[_Queued]"
    lease: float
    attempt: int = 1
    timer: asyncio.TimerHandle | None = None

    async def ack(self) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = None

    async def retry(self, delay: float) -> None:
        if self.timer:
            self.timer.cancel()
            self.come_again(delay)

    async def keep(self) -> None:
        await self.retry(self.lease)

    def come_again(self, delay: float) -> None:
        def requeue() -> None:
            self.timer = None
            self.queue.put_nowait(replace(self, attempt=self.attempt + 1))

        self.timer = asyncio.get_running_loop().call_later(delay, requeue)


class LocalBus:
    def __init__(self, folder: Path, *, lease: float = LEASE) -> None:
        self.lease = lease
        self._folder = folder
        self._queues = defaultdict[str, asyncio.Queue[_Queued]](asyncio.Queue)
        self._keys: dict[tuple[str, str], float] = {}
        self._listeners = defaultdict[str, list[Callable[[bytes], None]]](list)
        self._watchers = defaultdict[str, set[asyncio.Event]](set)

    async def send(self, subject: str, data: bytes, *, key: str | None = None, headers: Mapping[str, str] = {}) -> None:
        now = time.time()
        if key is not None:
            if now < self._keys.get((subject, key), 0):
                return
            self._keys[subject, key] = now + REPEAT_WINDOW
        queue = self._queues[subject]
        queue.put_nowait(_Queued(subject, data, dict(headers), now, queue, self.lease))

    async def take(self, subject: str, wait: float) -> Delivery | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                message = await self._queues[subject].get()
            message.come_again(self.lease)
            return message
        return None

    async def announce(self, subject: str, data: bytes) -> None:
        for hear in self._listeners[subject]:
            hear(data)

    async def listen(self, subject: str, hear: Callable[[bytes], None]) -> None:
        self._listeners[subject].append(hear)

    async def append(self, subject: str, data: bytes, *, after: int) -> int | None:
        position = logfile.append(self.path(subject), data, after)
        for appended in self._watchers[subject]:
            appended.set()
        return position

    async def read(self, subject: str, *, after: int = 0) -> list[Logged]:
        return logfile.read(self.path(subject), after)

    async def changes(self, subject: str) -> AsyncIterator[None]:
        appended = asyncio.Event()
        self._watchers[subject].add(appended)
        try:
            while True:
                appended.clear()
                seen = self._stamp(subject)
                yield
                while not appended.is_set() and self._stamp(subject) == seen:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_POLL):
                            await appended.wait()
        finally:
            self._watchers[subject].discard(appended)

    async def close(self) -> None:
        self._listeners.clear()

    def path(self, subject: str) -> Path:
        if not re.fullmatch(r"[\w-][\w.-]{0,200}", subject, re.ASCII):
            raise NotFound(f"{subject[:200]!r} names no log")
        return self._folder / f"{subject}.log"

    def _stamp(self, subject: str) -> tuple[int, int] | None:
        try:
            status = self.path(subject).stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns
