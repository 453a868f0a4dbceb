"""Which of a model server's errors pass with time, and how long to wait."""

import random
import re
import time
from collections.abc import Sequence

from pydantic_ai import exceptions

from fusion_agents.program.ending import GATEWAY_TIMEOUTS, api_cause, is_spent, turned_away
from fusion_agents.program.preset import ApiError
from fusion_contracts.errors import FailureCause
from fusion_contracts.text import clip, counted, one_line
from fusion_judge.request import Request

BACKOFF = (1.0, 2.0, 4.0, 8.0, 16.0, 30.0)  # seconds before each retry, at most; the last repeats
BROKEN_OFF = "the reply's stream ended early; if the server cannot stream, set `stream = false` for this judge"
_EMPTY_REPLIES = 3  # or broken ones; each may be billed

_TOKEN_LIMIT = re.compile(r"max(imum)?[ _]?tokens", re.IGNORECASE)
_PASSING = (
    exceptions.ModelRateLimitError,
    exceptions.ModelUnavailableError,
    exceptions.ModelServerError,
    exceptions.ModelConnectionError,
    exceptions.ModelEmptyResponseError,
)


def lasting_reason(error: exceptions.ModelAPIError, request: Request) -> tuple[FailureCause, str] | None:
    """Why the judge abstains at once, or None if it is worth waiting."""
    status = getattr(error, "status_code", 0)
    said = describe(error, request)
    if status in (413, 429) and "request too large" in said.lower():
        fix = "lower the judge's `packet_bytes` or `max_tokens`"
        return "other", f"one request is more than the account's limit; {fix}: {said}"
    # Google words a limit per minute as a spent quota, and tells them apart by naming a time to wait.
    waits = status == 429 and error.retry_after is not None
    whole = ApiError(str(getattr(error, "body", error)), status)
    if isinstance(error, exceptions.ModelQuotaExceededError) or (status < 500 and is_spent(whole, names_a_wait=waits)):
        return "quota", f"the quota or credit is spent ({request.credential}): {said}"
    refused = 401 if isinstance(error, exceptions.ModelAuthenticationError) else 0  # as by a token service
    if status == 429:
        return None
    if status < 500 and (refusal := turned_away(ApiError(said, status or refused), request.credential)):
        return refusal.cause or "other", refusal.reason
    if isinstance(error, _PASSING) or status == 408 or status >= 500:
        return None
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        return "too_large", f"the packet does not fit the model's context; lower the judge's `packet_bytes`: {said}"
    if status == 404:
        fix = "check the judge's `model` and `base_url`"
        return "model_error", f"the server knows no such model or route; {fix}: {said}"
    if "schema" in said.lower() or "response_format" in said:
        return "model_error", f'the server refused the schema; set `schema = "none"` for this judge: {said}'
    return "model_error", f"the request failed: {said}"


def refuses_limit(error: exceptions.ModelAPIError) -> bool:
    """Whether the server refused the request for its limit on the reply's tokens."""
    return getattr(error, "status_code", 0) == 400 and bool(_TOKEN_LIMIT.search(str(error)))


def may_be_billed(error: exceptions.ModelAPIError) -> bool:
    """Whether the model may have worked on a request that failed."""
    if error.in_stream or getattr(error, "status_code", 0) in GATEWAY_TIMEOUTS:
        return True
    if isinstance(error, exceptions.ModelConnectionError):
        return error.phase not in ("pool", "connect")
    unreadable = (exceptions.ModelEmptyResponseError, exceptions.ModelInvalidResponseError)
    return isinstance(error, unreadable) or type(error) is exceptions.ModelAPIError


def next_pause(errors: Sequence[exceptions.ModelAPIError], request: Request) -> float | None:
    """Seconds to wait after these errors, or None to give up."""
    last, now = errors[-1], time.monotonic()
    empty = sum(isinstance(error, exceptions.ModelEmptyResponseError) for error in errors)
    # The last try needs some time to be answered in.
    spare = min(request.deadline - request.judge.timeout / 10, request.began + request.context.patience) - now
    if lasting_reason(last, request) or empty >= _EMPTY_REPLIES or spare <= (last.retry_after or 0):
        return None
    # The jitter keeps a jury from returning in step.
    backoff = BACKOFF[min(len(errors), len(BACKOFF)) - 1] * random.uniform(0.5, 1)
    asked_for = (last.retry_after or 0) * random.uniform(1, 1.1)
    return min(max(backoff, asked_for), spare)


def given_up(tries: int, last: exceptions.ModelAPIError, request: Request) -> tuple[FailureCause, str]:
    """Why the judge abstains once its time is used up."""
    waiting = f", and it asks for a wait of {last.retry_after:g} s" if last.retry_after else ""
    said = describe(last, request)
    cause = api_cause(ApiError(said, getattr(last, "status_code", 0)))
    if isinstance(last, exceptions.ModelTimeoutError):
        cause = "timeout"
    return cause, f"the model's server gave no answer in {counted(tries, 'try', 'tries')}{waiting}: {said}"


def describe(error: exceptions.ModelAPIError, request: Request) -> str:
    text = f"HTTP {error.status_code} {error.body}" if isinstance(error, exceptions.ModelHTTPError) else str(error)
    return clip(one_line(request.secrets.redact(text)), 500)
