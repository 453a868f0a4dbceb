"""Queues, broadcasts and logs. `local` and `jetstream` carry the same bytes on the same subjects."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

LEASE = 30.0  # seconds, unless the operator provisions another
REPEAT_WINDOW = 86400.0  # seconds for which a key is remembered; any lead may send a waiting job again
_SENT, _TRIES = "Fusion-Sent", "Fusion-Tries"


@dataclass
class Delivery(ABC):
    """A queued message. It comes again unless it is acknowledged."""

    subject: str
    data: bytes
    headers: Mapping[str, str]
    sent: float  # when it was queued, in seconds since 1970
    attempt: int  # which delivery of the message this is, from 1

    @abstractmethod
    async def ack(self) -> None: ...
    @abstractmethod
    async def retry(self, delay: float) -> None: ...
    @abstractmethod
    async def keep(self) -> None:
        """Hold off redelivery, while the work goes on."""


class Logged(Struct, frozen=True):
    position: int  # grows along a log, with gaps; 0 stands for an empty log
    data: bytes


class Bus(Protocol):
    """Queues, broadcasts and logs. Every method raises `Unavailable` when the broker cannot be reached."""

    @property
    def lease(self) -> float:
        """Seconds after which a delivery that was neither kept nor acknowledged comes again."""

    async def send(self, subject: str, data: bytes, *, key: str | None = None, headers: Mapping[str, str] = {}) -> None:
        """Queue a message. A repeat of a recent `key` is dropped."""

    async def take(self, subject: str, wait: float) -> Delivery | None:
        """The next message on a work or result subject, or None after `wait` seconds."""

    async def depth(self, subject: str) -> int:
        """How many of the queue's messages nobody has taken yet."""

    async def announce(self, subject: str, data: bytes) -> None:
        """Tell whoever is listening now."""

    async def listen(self, subject: str, hear: Callable[[bytes], None]) -> None: ...

    async def append(self, subject: str, data: bytes, *, after: int) -> int | None:
        """Add a record to a log, and return its position. None if the log no longer ends at `after`."""

    async def read(self, subject: str, *, after: int = 0) -> list[Logged]: ...

    def changes(self, subject: str) -> AsyncIterator[None]:
        """News of a log: yields at once, then soon after each append by any process. It may also yield for nothing."""

    async def close(self) -> None: ...


def moving(delivery: Delivery) -> dict[str, str]:
    """The headers with which to queue a message again, so that it keeps its age and this delivery does not count."""
    own = {name: value for name, value in delivery.headers.items() if not name.startswith("Nats-")}
    return {**own, _SENT: repr(delivery.sent), _TRIES: str(delivery.attempt - 1)}


def before_moving(headers: Mapping[str, str], sent: float, attempt: int) -> tuple[float, int]:
    """When a message was first queued and which delivery this is, counting what came before it was moved."""
    return float(headers.get(_SENT, sent)), int(headers.get(_TRIES, 0)) + attempt
