"""What became of a job, for the trace, the metrics and the log."""

import logging
from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from fusion_contracts.errors import FailureCause
from fusion_contracts.messages.jobs import Failed, Judged, Produced, Result
from fusion_runtime import telemetry

CAUSES = tuple(cause for cause in get_args(FailureCause) if cause != "budget")  # that job is withdrawn

log = logging.getLogger("fusion.worker")


class Outcome(NamedTuple):
    word: Literal["done", "failed", "abstained", "recalled", "withdrawn"]
    cause: FailureCause | None = None


def outcome_of(result: Result) -> Outcome:
    """A gate that fails an entry has done its job. Counting that would tell whose entry it was, by its time."""
    if isinstance(result, Judged) and result.abstention is not None:
        return Outcome("abstained", result.cause or "other")
    if isinstance(result, Produced) and result.status in ("error", "failed"):
        return Outcome("withdrawn") if result.cause == "budget" else Outcome("failed", result.cause or "other")
    return Outcome("failed", result.cause or "other") if isinstance(result, Failed) else Outcome("done")


def start_counts(about: Mapping[str, str]) -> None:
    """Start a pool's counts of failures at zero. Prometheus sees no increase in a series that begins at one."""
    for cause in CAUSES:
        telemetry.measure("fusion.job.failures", 0, {**about, "fusion.cause": cause})


def report(outcome: Outcome, seconds: float, about: Mapping[str, str]) -> None:
    telemetry.measure("fusion.job.duration", seconds, {**about, "fusion.outcome": outcome.word})
    fields = {"seconds": round(seconds, 3)}
    if outcome.cause is None:
        log.info("job %s", outcome.word, extra={"fields": fields})
        return
    telemetry.fail(outcome.cause)
    telemetry.measure("fusion.job.failures", 1, {**about, "fusion.cause": outcome.cause})
    log.warning("job %s", outcome.word, extra={"fields": {**fields, "cause": outcome.cause}})
