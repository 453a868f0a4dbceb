"""Trying a call again: one loop for threads, one for coroutines, and the policy for an outage."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from itertools import chain, repeat
from typing import TypeVar

from fusion_contracts.errors import Unavailable


class Stopped(Exception):
    """The end of a job that was withdrawn, or whose worker is going away. All its processes have ended."""


T = TypeVar("T")
log = logging.getLogger("fusion.outage")

Policy = Callable[[Exception], float | None]
"""Given what a try raised, the seconds to wait before the next. None gives up, and the error is raised."""


def retry(call: Callable[[], T], policy: Policy, stop: threading.Event) -> T:
    """Call until it returns or the policy gives up. Raises `Stopped` if `stop` is set during a wait."""
    while True:
        try:
            return call()
        except Exception as error:
            if (pause := policy(error)) is None:
                raise
        if stop.wait(pause):
            raise Stopped


async def retry_async(call: Callable[[], Awaitable[T]], policy: Policy) -> T:
    """Call until it returns or the policy gives up."""
    while True:
        try:
            return await call()
        except Exception as error:
            if (pause := policy(error)) is None:
                raise
        await asyncio.sleep(pause)


def outage() -> Policy:
    """The policy that waits for a broker or a store for as long as it is `Unavailable`."""
    pauses = chain((0.1, 0.2, 0.5, 0.5, 1, 1, 1, 2, 2, 2), repeat(5))

    def policy(error: Exception) -> float | None:
        if not isinstance(error, Unavailable):
            return None
        log.warning("waiting: %s", error)
        return next(pauses)

    return policy


def polling(passing: type[Exception], seconds: float, every: float) -> Policy:
    """The policy that quietly tries again after one kind of error, until `seconds` from now."""
    deadline = time.monotonic() + seconds
    return lambda error: every if isinstance(error, passing) and time.monotonic() < deadline else None


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Call until it no longer raises `Unavailable`."""
    return await retry_async(call, outage())


async def within(seconds: float, call: Callable[[], Awaitable[T]]) -> T:
    """Call until it no longer raises `Unavailable`, or raise that after `seconds`."""
    return await retry_async(call, polling(Unavailable, seconds, every=0.1))
