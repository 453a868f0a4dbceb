"""Blocking work beside the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
_GRACE = 10.0  # seconds


def in_thread(call: Callable[[], T]) -> "asyncio.Future[T]":
    """Run a call in a thread of its own. It waits for no place in a pool, and cannot hold up an exit if it hangs."""
    outcome = Future[T]()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return asyncio.wrap_future(outcome)


async def with_grace(work: "asyncio.Future[T]", stop: threading.Event | None = None) -> T:
    """The work's result. If the caller is cancelled, `stop` is set, and the work gets some time to end by itself."""
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        if stop:
            stop.set()
        with suppress(Exception):
            await asyncio.wait_for(work, _GRACE)
        raise
