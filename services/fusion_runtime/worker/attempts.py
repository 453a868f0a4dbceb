"""Doing one job, in a thread: not at all if it was done before, and again if we break."""

import errno
import logging
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from fusion_contracts.errors import Broken, CorruptArtifact, FailureCause, FusionError, Unavailable
from fusion_contracts.messages.jobs import Failed, Job, Result, Ticket
from fusion_contracts.names import Role
from fusion_contracts.text import clip, one_line
from fusion_contracts.usage import Metered
from fusion_runtime.store import Store
from fusion_runtime.system.retry import Stopped, outage, retry

RETRY_PAUSES = (0.2, 2.0)  # seconds before the second try, and before the last

log = logging.getLogger("fusion.worker")


class Note(msgspec.Struct, frozen=True):
    """A finished job, under `ROLE/JOB` in the `results` bucket."""

    format: int
    result: Result


def recall(store: Store, role: Role, ticket: Ticket) -> Result | None:
    try:
        data = store.read_note("results", f"{role}/{ticket.job}")
    except (Broken, OSError) as error:
        log.error("cannot tell whether the job was done before: %s", explain(error))
        return None
    if data is None:
        return None
    with suppress(msgspec.DecodeError, UnicodeError):
        note = msgspec.json.decode(data, type=Note)
        if note.format == 1 and note.result.ticket == ticket:
            return note.result
    log.warning("the stored result cannot be read, so the job runs again")
    return None


def remember(store: Store, role: Role, result: Result) -> None:
    """Store a job's result. A failure is not kept, so that the job can be tried once its cause is gone."""
    if isinstance(result, Failed):
        return
    try:
        store.write_note("results", f"{role}/{result.ticket.job}", msgspec.json.encode(Note(1, result)))
    except (Broken, OSError) as error:
        log.error("the result is filed but could not be stored: %s", explain(error))


def remember_spending(store: Store, role: Role, ticket: Ticket, reading: Metered) -> None:
    """Store what a stopped attempt spent. The lead may be stopping too, so the next attempt tells it."""
    with suppress(Broken, OSError):
        readings = [*recall_spending(store, role, ticket), reading]
        store.write_note("results", f"{role}/{ticket.job}.spent", msgspec.json.encode(readings))


def recall_spending(store: Store, role: Role, ticket: Ticket) -> list[Metered]:
    """What earlier attempts at the job spent. Where that is not found, the lead counts it as unknown."""
    with suppress(Broken, OSError, msgspec.DecodeError):
        data = store.read_note("results", f"{role}/{ticket.job}.spent")
        return msgspec.json.decode(data or b"[]", type=list[Metered])
    return []


def with_retries(job: Job, attempt: Callable[[], Result], stop: threading.Event) -> Result:
    """The attempt's result, or `Failed` once it has raised too often. An outage uses up no try."""
    retries, away = iter(RETRY_PAUSES), outage()

    def policy(error: Exception) -> float | None:
        if isinstance(error, Unavailable | Stopped):
            return away(error)
        log.error("the job broke: %s", explain(error), exc_info=not isinstance(error, FusionError))
        return next(retries, None)

    if stop.is_set():
        raise Stopped
    try:
        return retry(attempt, policy, stop)
    except Stopped:
        raise
    except Exception as error:
        return Failed(job.ticket, explain(error), _cause(error))


def _cause(error: BaseException) -> FailureCause:
    # A program such as git can only say it in words.
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left on device" in str(error):
        return "disk_full"
    return "corrupt" if isinstance(error, CorruptArtifact) else "other"


def explain(error: BaseException) -> str:
    text = one_line(str(error))
    if _cause(error) == "disk_full":
        text = f"the worker's disk is full ({text})"
    elif isinstance(error, CorruptArtifact) and "corrupt" not in text:
        text = f"an artifact is corrupt: {text}"
    elif not isinstance(error, FusionError):
        text = f"{type(error).__name__}: {text}"
    return clip(text)
