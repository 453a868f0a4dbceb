"""The bus of an embedded run: queues in memory, and logs in a folder that other processes share.

A log is a file: a line with its format, then a line for each record, `CRC32 BASE64`.
"""

import asyncio
import base64
import re
import time
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fusion_contracts.errors import CorruptArtifact, NotFound
from fusion_runtime.bus import LEASE, REPEAT_WINDOW, Delivery, Logged, before_moving
from fusion_runtime.system.locks import lock, locked

_POLL = 0.25  # seconds between looks for what another process appended
_FORMAT = b"fusion-log 1"


@dataclass
class _Queued(Delivery):
    queue: "asyncio.Queue[_Queued]"
    lease: float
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
        queue, (sent, attempt) = self._queues[subject], before_moving(headers, now, 1)
        queue.put_nowait(_Queued(subject, data, dict(headers), sent, attempt, queue, self.lease))

    async def depth(self, subject: str) -> int:
        return self._queues[subject].qsize()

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
        path = self.path(subject)
        with locked(path) as file:
            file.seek(0)
            content = file.read()
            if len(_records(path, content)) != after:
                return None
            whole = content.rfind(b"\n") + 1
            if whole < len(content):
                file.truncate(whole)
            text = base64.b64encode(data)
            file.write((b"" if whole else _FORMAT + b"\n") + b"%08x %s\n" % (zlib.crc32(text), text))
        for appended in self._watchers[subject]:
            appended.set()
        return after + 1

    async def read(self, subject: str, *, after: int = 0) -> list[Logged]:
        path = self.path(subject)
        try:
            with path.open("rb") as file:
                lock(file, shared=True)
                lines = _records(path, file.read())
        except FileNotFoundError:
            return []
        return [Logged(at, _decode(path, at, line)) for at, line in enumerate(lines[after:], after + 1)]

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


def _records(path: Path, content: bytes) -> list[bytes]:
    # What follows the last newline is a write that was cut short. Nobody was told that it had succeeded.
    lines = content.split(b"\n")[:-1]
    if lines and lines[0] != _FORMAT:
        raise CorruptArtifact(f"{path} is not a log that this release reads: it is corrupt, or a newer one wrote it")
    return lines[1:]


def _decode(path: Path, position: int, line: bytes) -> bytes:
    checksum, _, text = line.partition(b" ")
    if checksum != b"%08x" % zlib.crc32(text):
        raise CorruptArtifact(f"{path} is corrupt: record {position} fails its checksum. Restore it from a backup")
    return base64.b64decode(text)
