"""One connection to NATS, made again whenever it is lost.

The client's own reconnection is off. It gives up for good after some server errors, and it sends what was buffered
during an outage long after the sender was told that it had failed.
"""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from fusion_contracts.errors import Broken, Unavailable
from fusion_runtime.cluster import permissions, streams
from fusion_runtime.cluster.endpoints import NatsEndpoint

T = TypeVar("T")
TIMEOUT = 10.0  # seconds to wait for an answer
_GRACE = 2.0  # seconds to wait for a connection before saying that there is none
_RECONNECT = 0.25
_HEADROOM = 1024  # headers count toward the server's limit, and the client checks the body alone
_OUT_OF_ROOM = (10002, 10023, 10028, 10047, 10077)

log = logging.getLogger("fusion.nats")


class Refused(Broken):
    """An error that JetStream answered with."""

    def __init__(self, subject: str, code: int, description: str) -> None:
        super().__init__(f"NATS refused {subject}: {description} ({code})")
        self.code = code


class Connection:
    def __init__(self) -> None:
        self.client = Client()
        self.lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def mark_lost(self) -> None:
        if not self.lost.done():
            self.lost.set_result(None)

    async def unless_lost(self, answer: Awaitable[T]) -> T:
        waiting = asyncio.ensure_future(answer)
        try:
            either: list[asyncio.Future[Any]] = [waiting, self.lost]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not waiting.done():
                raise Unavailable("the connection to NATS was lost")
            return waiting.result()
        finally:
            waiting.cancel()


@contextmanager
def translated(subject: str) -> Iterator[None]:
    try:
        yield
    except nats.errors.NoRespondersError:
        raise Unavailable(f"nothing in NATS answers {subject}; has `fusion provision` run?") from None
    except TimeoutError:
        raise Unavailable(f"NATS did not answer {subject}; it is overloaded, or this user may not ask") from None
    except (nats.errors.Error, OSError) as error:
        raise Unavailable(f"NATS cannot be reached: {error}") from error


class Link:
    def __init__(self, endpoint: NatsEndpoint, on_connect: Callable[[Client], Awaitable[None]] | None = None) -> None:
        self._endpoint = endpoint
        self._on_connect = on_connect
        self._current: Connection | None = None
        self._connected = asyncio.Event()
        self._trouble = "no answer yet"
        self._keeper: asyncio.Task[None] | None = None
        self._closed = False

    async def connection(self) -> Connection:
        if self._closed:
            raise Unavailable("the connection to NATS has been closed")
        self._keeper = self._keeper or asyncio.create_task(self._keep())
        if self._current is None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_GRACE):
                    await self._connected.wait()
        if self._current is None:
            raise Unavailable(f"NATS at {','.join(self._endpoint.urls)} cannot be reached: {self._trouble}")
        return self._current

    async def publish(self, subject: str, data: bytes) -> None:
        client = (await self._fitting(data)).client
        with translated(subject):
            await client.publish(subject, data)

    async def request(self, subject: str, data: bytes = b"", headers: Mapping[str, str] = {}) -> Msg:
        connection = await self._fitting(data)
        with translated(subject):
            asking = connection.client.request(subject, data, TIMEOUT, headers=dict(headers) or None)
            return await connection.unless_lost(asking)

    async def ask(self, subject: str, data: bytes = b"", headers: Mapping[str, str] = {}) -> dict[str, Any]:
        """A request that JetStream answers in JSON."""
        answer = msgspec.json.decode((await self.request(subject, data, headers)).data, type=dict[str, Any])
        if error := answer.get("error"):
            code, description = error.get("err_code", 0), error.get("description", "")
            if code in _OUT_OF_ROOM:  # no fault of this message's, so its sender keeps it until there is room
                raise Unavailable(f"NATS refused {subject}: its storage is full or failing ({description})")
            if error.get("code") == 503 and code != streams.NOT_IN_THIS_ACCOUNT:
                raise Unavailable(f"JetStream is not available: {description}")
            raise Refused(subject, code, description)
        return answer

    async def close(self) -> None:
        self._closed = True
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])

    async def _fitting(self, data: bytes) -> Connection:
        connection = await self.connection()
        if len(data) + _HEADROOM > (limit := connection.client.max_payload):
            raise Broken(f"a message of {len(data)} bytes is more than NATS takes ({limit}); raise its `max_payload`")
        return connection

    async def _keep(self) -> None:
        for url in itertools.cycle(self._endpoint.urls):
            connection = Connection()
            try:
                await self._connect(connection, url)
                self._current = connection
                self._connected.set()
                await asyncio.shield(connection.lost)
                log.warning("the connection to NATS was lost")
            except nats.errors.NoServersError:
                pass  # the cause went to `_note`
            except (nats.errors.Error, OSError) as error:
                await self._note(error)
            finally:
                self._current = None
                self._connected.clear()
                await connection.mark_lost()
                with suppress(Exception):  # the client trips over a connection that it never finished making
                    async with asyncio.timeout(1):
                        await connection.client.close()
            if self._closed:  # on Python 3.11 the client can swallow a cancellation
                return
            await asyncio.sleep(_RECONNECT)

    async def _connect(self, connection: Connection, url: str) -> None:
        endpoint = self._endpoint
        await connection.client.connect(
            url,
            name=f"fusion-{endpoint.service}",
            user=endpoint.user if endpoint.password else None,
            password=endpoint.password,
            tls=endpoint.tls,
            inbox_prefix=permissions.inbox(endpoint.service),
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=5,
            ping_interval=10,
            error_cb=self._note,
            closed_cb=connection.mark_lost,
        )
        if self._closed:
            raise asyncio.CancelledError
        if self._on_connect:
            await self._on_connect(connection.client)

    async def _note(self, error: Exception) -> None:
        # A server that refuses a user hangs up, and that may overtake its reason.
        if not (isinstance(error, ConnectionResetError | BrokenPipeError) and "refuses" in self._trouble):
            self._trouble = str(error) or type(error).__name__
        if "authorization violation" in self._trouble.lower():
            self._trouble = f"it refuses the user {self._endpoint.user}; check FUSION_NATS_PASSWORD"
        elif "permissions violation" in self._trouble.lower():
            log.error("%s; compare the server's settings with `fusion provision --print nats`", self._trouble)
