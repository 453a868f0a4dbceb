"""A run's views as server-sent events."""

import asyncio
import logging
from collections.abc import AsyncIterator

import msgspec

from fusion_contracts.api import KEEP_ALIVE_SECONDS
from fusion_contracts.views import RunView
from fusion_lead.api.problems import problem_of

log = logging.getLogger(__name__)


async def stream(views: AsyncIterator[RunView], quiet: float = KEEP_ALIVE_SECONDS) -> AsyncIterator[bytes]:
    """Each event holds the whole view, so a client that reconnects has missed nothing."""
    events: asyncio.Queue[bytes] = asyncio.Queue(maxsize=1)
    reader = asyncio.create_task(_read(views, events))
    try:
        while True:
            try:
                async with asyncio.timeout(quiet):
                    event = await events.get()
            except TimeoutError:
                event = b": keep-alive\n\n"  # or a proxy would close the stream while the agents work
            if not event:
                return
            yield event
    finally:
        reader.cancel()


async def _read(views: AsyncIterator[RunView], events: asyncio.Queue[bytes]) -> None:
    try:
        async for view in views:
            await events.put(_event(b"run", view))
    except Exception as error:  # the status line has gone, so it travels as an event
        log.exception("an event stream failed")
        await events.put(_event(b"problem", problem_of(error)))
    await events.put(b"")


def _event(name: bytes, value: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name, msgspec.json.encode(value))
