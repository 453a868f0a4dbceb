"""The bus of a distributed Fusion: NATS JetStream, 2.9 or later. `streams` names what stands behind each subject."""

import asyncio
import base64
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from fusion_contracts.errors import NotFound, Unavailable
from fusion_contracts.messages import subjects
from fusion_runtime.bus import LEASE, Delivery, Logged, before_moving
from fusion_runtime.bus.link import TIMEOUT, Connection, Link, Refused, translated
from fusion_runtime.cluster import streams
from fusion_runtime.cluster.endpoints import NatsEndpoint

_PULL = 5.0  # seconds; a request is lost when a cluster elects a new leader, so none stays open for long
_LOOK_ANYWAY = 15.0  # seconds; news of an append is not stored, and can be lost too
_LEASE_AGE = 60.0  # seconds before a queue's lease is looked up again


@dataclass
class _Taken(Delivery):
    reply: str
    link: Link

    async def ack(self) -> None:
        await self.link.request(self.reply, b"+ACK")

    async def retry(self, delay: float) -> None:
        await self.link.request(self.reply, b'-NAK {"delay": %d}' % (delay * 1e9) if delay else b"-NAK")

    async def keep(self) -> None:
        await self.link.publish(self.reply, b"+WPI")


class JetStreamBus:
    """The bus over NATS JetStream. It connects on first use, and again after every loss."""

    def __init__(self, endpoint: NatsEndpoint) -> None:
        self._link = Link(endpoint, self._resume)
        self._leases: dict[str, tuple[float, float]] = {}  # by queue: seconds, and when that was looked up
        self._listeners: dict[str, list[Callable[[bytes], None]]] = {}
        self._watchers = defaultdict[str, set[asyncio.Event]](set)
        self._subscribed: dict[str, Client] = {}
        self._leaving: set[asyncio.Task[None]] = set()

    @property
    def lease(self) -> float:
        return min((seconds for seconds, _ in self._leases.values()), default=LEASE)

    async def depth(self, subject: str) -> int:
        """Raises `Unavailable` unless the queue exists and these credentials may use it."""
        try:
            info = await self._info(streams.info_subject(*streams.queue_of(subject)))
        except Refused as error:
            if error.code not in (streams.NO_CONSUMER, streams.NO_STREAM):
                raise Unavailable(str(error)) from error
            advice = "run `fusion provision` with a config or a --pool that names it"
            raise Unavailable(f"the queue {subject} does not exist; {advice}") from None
        self._leases[subject] = info["config"]["ack_wait"] / 1e9, time.monotonic()
        return int(info["num_pending"])

    async def _info(self, request: str) -> dict[str, Any]:
        try:
            return await self._link.ask(request)
        except Refused as error:
            if error.code != streams.NOT_IN_THIS_ACCOUNT:
                raise
        return await self._link.ask(streams.imported(request))

    async def send(self, subject: str, data: bytes, *, key: str | None = None, headers: Mapping[str, str] = {}) -> None:
        await self._link.ask(subject, data, {**headers, "Nats-Msg-Id": f"{subject}/{key}"} if key else headers)

    async def take(self, subject: str, wait: float) -> Delivery | None:
        deadline = time.monotonic() + wait
        if subject not in self._leases or time.monotonic() - self._leases[subject][1] > _LEASE_AGE:
            await self.depth(subject)  # which also looks up the lease
        while True:
            message = await self._pull(subject, min(max(deadline - time.monotonic(), 0.01), _PULL))
            if message.reply:
                sent, attempt = message.metadata.timestamp.timestamp(), message.metadata.num_delivered
                headers = message.headers or {}
                if streams.queue_of(subject)[0] != streams.RESULTS:  # only the lead moves messages
                    sent, attempt = before_moving(headers, sent, attempt)
                return _Taken(subject, message.data, headers, sent, attempt, message.reply, self._link)
            if (status := message.headers or {}).get("Status") not in ("404", "408"):
                self._leases.pop(subject, None)
                raise Unavailable(f"NATS gives nothing from {subject}: {' '.join(status.values())}")
            if time.monotonic() >= deadline:
                return None

    async def _pull(self, subject: str, wait: float) -> Msg:
        """A queued message, or the server's word on why there is none."""
        connection = await self._link.connection()
        client, answers = connection.client, asyncio.Queue[Msg]()
        answer: asyncio.Task[Msg] = asyncio.create_task(answers.get())
        request = msgspec.json.encode({"batch": 1, "expires": int(wait * 1e9)})
        subscription = None
        try:
            with translated(subject):
                subscription = await client.subscribe(client.new_inbox(), cb=answers.put)
                await client.publish(streams.pull_subject(*streams.queue_of(subject)), request, subscription.subject)
                async with asyncio.timeout(wait + TIMEOUT):
                    message = await connection.unless_lost(asyncio.shield(answer))
        except BaseException:
            self._leave(connection, subscription, answer, wanted=False)
            raise
        self._leave(connection, subscription, answer, wanted=True)
        return message

    def _leave(
        self, connection: Connection, subscription: Subscription | None, answer: asyncio.Task[Msg], *, wanted: bool
    ) -> None:
        """End a request. A message that was on its way to a caller who has gone would otherwise sit out its lease."""

        async def leave() -> None:
            with suppress(Unavailable), translated("a request's end"):
                if subscription and wanted:
                    await subscription.unsubscribe()
                elif subscription:
                    await asyncio.sleep(0.05)  # a server misses that the asker has gone if it goes at once
                    await connection.unless_lost(subscription.drain())  # type: ignore[no-untyped-call]
                    await asyncio.sleep(0)
                    if answer.done() and answer.result().reply:
                        await self._link.publish(answer.result().reply, b"-NAK")
            answer.cancel()

        task = asyncio.create_task(leave())
        self._leaving.add(task)
        task.add_done_callback(self._leaving.discard)

    async def announce(self, subject: str, data: bytes) -> None:
        await self._link.publish(subject, data)

    async def listen(self, subject: str, hear: Callable[[bytes], None]) -> None:
        listeners = self._listeners.setdefault(subject, [])
        await self._hear(subject)
        listeners.append(hear)

    async def _hear(self, subject: str) -> None:
        connection = await self._link.connection()
        with translated(subject):
            if self._subscribed.get(subject) is not connection.client:
                await self._subscribe(connection.client, subject)
            # Whoever subscribed, the server may not know yet. A first ping can overtake what the client has buffered.
            for _ in range(2):
                await connection.unless_lost(connection.client.flush())

    async def _subscribe(self, client: Client, subject: str) -> None:
        async def tell(message: Msg) -> None:
            for hear in self._listeners[subject]:
                hear(message.data)
            for appended in self._watchers.get(message.subject, ()):
                appended.set()

        self._subscribed[subject] = client
        await client.subscribe(subject, cb=tell)

    async def _resume(self, client: Client) -> None:
        for subject in list(self._listeners):
            await self._subscribe(client, subject)
        for watchers in self._watchers.values():
            for appended in watchers:
                appended.set()

    async def append(self, subject: str, data: bytes, *, after: int) -> int | None:
        try:
            return await self._append(subject, data, after)
        except Unavailable:
            # The record may be stored although the answer was lost. A conflict may then be with our own write.
            if position := await self._append(subject, data, after):
                return position
            record = await self._next(subject, after)
            return record.position if record and record.data == data else None

    async def _append(self, subject: str, data: bytes, after: int) -> int | None:
        try:
            stored = await self._link.ask(_log(subject), data, {"Nats-Expected-Last-Subject-Sequence": str(after)})
        except Refused as error:
            if error.code in streams.WRONG_POSITION:
                return None
            raise
        return int(stored["seq"])

    async def read(self, subject: str, *, after: int = 0) -> list[Logged]:
        records: list[Logged] = []
        while record := await self._next(subject, records[-1].position if records else after):
            records.append(record)
        return records

    async def _next(self, subject: str, after: int) -> Logged | None:
        """The record after a position. It takes one round trip to the stream's leader, and no consumer."""
        request = msgspec.json.encode({"seq": after + 1, "next_by_subj": _log(subject)})
        try:
            message = (await self._link.ask(streams.LOG_READ, request))["message"]
        except Refused as error:
            if error.code == streams.NO_MESSAGE:
                return None
            if error.code == streams.NO_STREAM:
                raise Unavailable("NATS has no stream for runs; has `fusion provision` run?") from None
            raise
        return Logged(message["seq"], base64.b64decode(message.get("data", "")))

    async def changes(self, subject: str) -> AsyncIterator[None]:
        """News of appends to a log. One subscription serves every log that is watched."""
        every, news, appended = streams.changed(subjects.run_log("*")), streams.changed(_log(subject)), asyncio.Event()
        self._listeners.setdefault(every, [])
        self._watchers[news].add(appended)
        try:
            await self._hear(every)
            while True:
                appended.clear()
                yield
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_ANYWAY):
                        await appended.wait()
        finally:
            self._watchers[news].discard(appended)
            if not self._watchers[news]:
                del self._watchers[news]

    async def close(self) -> None:
        if self._leaving:
            await asyncio.wait(self._leaving, timeout=1)
        await self._link.close()


def _log(subject: str) -> str:
    """The subject, checked to name one log. A wildcard in a name from a user would read other runs."""
    if not re.fullmatch(re.escape(subjects.run_log("")) + r"[\w-]{1,180}", subject, re.ASCII):
        raise NotFound(f"{subject[:200]!r} names no log")
    return subject
