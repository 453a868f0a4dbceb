"""How an agent's run ended, and whose doing that was."""

import re
import signal

from msgspec import Struct

from fusion_agents.program.preset import ApiError
from fusion_contracts.artifacts.briefs import EntryStatus
from fusion_contracts.errors import FailureCause
from fusion_contracts.text import clip, one_line
from fusion_runtime.worker.budget import SPENT
from fusion_runtime.worker.sandbox import BUDGET, Outcome

GATEWAY_TIMEOUTS = (504, 524)  # the model may have worked on, and billed, what a gateway gave up waiting for

_SPENT = re.compile(
    r"usage_limit_reached|out of (extra usage|credits)|credit balance|insufficient.(quota|credits|balance)"
    r"|billing.error|quota.{0,200}per.?day|daily quota",
    re.IGNORECASE,
)
# Vendors use these words for a limit per minute too, and then say so or name a short wait.
_QUOTA = re.compile(
    r"usage.limit|hit your .{0,30}limit|limit reached.{0,40}resets|exceeded your current quota|quota exceeded"
    r"|exhausted your",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"per.?(min|sec)|\b[RT]PM\b|temporar|(hit|exceeded) your rate.limit|\brate limit reached"
    r"|(retry|try again|resets?)\W{0,3}(in|after|delay)\W{1,5}[\d.]+ ?(ms|s|secs?|seconds?)\b",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"authentication.?(error|failed)|unauthori[sz]ed|(invalid|incorrect).(x.)?api.key|api.key.(not valid|invalid)"
    r"|not logged in|token.{0,30}(expired|revoked|not be refreshed)",
    re.IGNORECASE,
)
_OUTAGE = re.compile(
    r"rate.?limit|overloaded|high demand|internal.?server|service.?unavailable|connection|disconnected|timed out"
    r"|fetch failed|(cannot|unable to) connect",
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile(r"\b429\b|[Rr]ate.?limit")
_STATUS = re.compile(r"(?:status|code|error|http)\W{1,4}([45]\d\d)\b", re.IGNORECASE)


class Ending(Struct, frozen=True):
    status: EntryStatus
    reason: str = ""
    cut_off: bool = False  # by time, the budget or its vendor: the status holds only if it has changed nothing
    cause: FailureCause | None = None


def _status(error: ApiError) -> int:
    stated = _STATUS.search(error.text)
    return error.status or (int(stated[1]) if stated else 0)


def _quoted(error: ApiError) -> str:
    return clip(one_line(error.text), 500)


def stopped_at(error: ApiError) -> str:
    return f"it stopped at an API error: {_quoted(error)}"


def is_spent(error: ApiError, *, names_a_wait: bool = False) -> bool:
    """Whether the error is a spent quota, and not a rate limit that passes."""
    if _SPENT.search(error.text) or _status(error) == 402:
        return True
    return bool(_QUOTA.search(error.text)) and not (names_a_wait or _PASSING.search(error.text))


def api_cause(error: ApiError) -> FailureCause:
    """The cause of an error that is neither a spent quota nor a refused key."""
    limited = error.status == 429 if error.status else _RATE_LIMIT.search(error.text)
    return "rate_limit" if limited else "model_error"


def crash_cause(outcome: Outcome) -> FailureCause:
    return "timeout" if outcome.timed_out else "crash"


def turned_away(error: ApiError | None, credential: str) -> Ending | None:
    """The ending for a spent quota or a refused key."""
    if error and is_spent(error):
        return Ending(
            "error", f"the quota or credit is spent ({credential}): {_quoted(error)}", cut_off=True, cause="quota"
        )
    if error and (_REFUSED.search(error.text) or _status(error) in (401, 403)):
        reason = f"the model's server refused the credential ({credential}): {_quoted(error)}"
        return Ending("error", reason, cut_off=True, cause="refused_key")
    return None


def cut_short(outcome: Outcome, error: ApiError | None) -> Ending | None:
    """The ending of an agent that a limit or a signal stopped."""
    if outcome.exceeded == BUDGET:
        return Ending("error", SPENT, cut_off=True, cause="budget")
    if outcome.exceeded:
        waiting = f", after an API error: {_quoted(error)}" if error else ""
        status: EntryStatus = "error" if error and is_outage(error) else "failed"
        return Ending(status, outcome.ending + waiting, cut_off=outcome.timed_out, cause=crash_cause(outcome))
    number = (outcome.exit_code or 0) - 128
    if 0 < number < 32 and not error:  # after an error, Gemini CLI exits with its HTTP status, modulo 256
        return Ending("failed", f"it was ended by {signal.Signals(number).name}", cause="crash")
    return None


def entered(end: Ending) -> Ending:
    """The ending of an agent that met trouble after it had changed something."""
    return Ending("produced", f"{end.reason}; the tree that it left is the entry", end.cut_off)


def completed(outcome: Outcome, error: ApiError | None, *, changed: bool, last_words: str) -> Ending:
    """The ending of an agent that stopped by itself. What it changed is its entry, however it exited."""
    if error:
        trouble = stopped_at(error)
    elif outcome.exit_code:
        trouble = outcome.ending
    else:
        return Ending("produced")
    if changed:
        return entered(Ending("failed", trouble, cut_off=error is not None))
    if error:
        ours = is_outage(error) or _status(error) == 404  # no such model
        return Ending("error" if ours else "failed", trouble, cut_off=ours, cause=api_cause(error))
    said = f": {one_line(last_words[-2000:])[-400:]}" if last_words.strip() else ""
    return Ending("failed", f"{trouble} and changed nothing{said}", cause="crash")


def is_outage(error: ApiError) -> bool:
    """Whether the error passes with time."""
    status = _status(error)
    return (
        status in (408, 429)
        or status >= 500
        or (not status and any(words.search(error.text) for words in (_OUTAGE, _PASSING)))
    )
