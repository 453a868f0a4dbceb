"""What a step adds to the metrics, the trace and the log. Nothing here names an author or an entry."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from fusion_contracts.log import events as ev
from fusion_contracts.settings.config import Config
from fusion_lead.engine import spans
from fusion_lead.rules.state import Run
from fusion_lead.rules.within import budget
from fusion_lead.rules.within.jobs import Pool, queue
from fusion_runtime import telemetry
from fusion_runtime.worker.outcomes import CAUSES

log = logging.getLogger("fusion.lead")


def start(config: Config) -> None:
    """Start the counts of failures at zero. Prometheus sees no increase in a series that begins at one."""
    telemetry.keep_metrics()
    for judge in config.judges:
        telemetry.measure("fusion.ballots", 0, {"fusion.judge": judge})
        for cause in CAUSES:
            telemetry.measure("fusion.abstentions", 0, {"fusion.judge": judge, "fusion.cause": cause})
    for role, pool in _pools(config):
        for cause in CAUSES:
            telemetry.measure("fusion.jobs.lost", 0, {"fusion.role": role, "fusion.pool": pool, "fusion.cause": cause})


def gauges(config: Config, runs: Iterable[Run]) -> Iterator[telemetry.Reading]:
    """Each pool's queue, idle ones included. A job waits whether it is in the broker or held back by the lead."""
    waits = defaultdict[Pool, list[float]](list)
    running = Counter[Pool]()
    for run in runs:
        issued = {event.order.job: at for at, event in run.history if isinstance(event, ev.JobIssued)}
        for job, pending in run.pending.items():
            pool = queue(run, pending.order)
            if pool and pending.started:
                running[pool] += 1
            elif pool:
                waits[pool].append(time.time() - issued[job])
    for pool in sorted({*_pools(config), *waits, *running}):
        about = {"fusion.role": pool[0], "fusion.pool": pool[1]}
        yield "fusion.queue.depth", len(waits[pool]), about
        yield "fusion.queue.age", max(waits[pool], default=0.0), about
        yield "fusion.queue.running", running[pool], about


def _pools(config: Config) -> list[Pool]:
    return [(role, pool) for role, pools in config.pools().items() for pool in pools]


def measure(run: Run, step: ev.Step) -> None:
    for event in step.events:
        if isinstance(event, ev.JobFailed):
            _lost(run, _order(run, event.job), event.cause or "other")
        elif isinstance(event, ev.BallotCast):
            _cast(run, _order(run, event.job), event)
        elif isinstance(event, ev.RunEnded):
            _ended(run)
    spans.send_ended(run, step)


def _order(run: Run, job: str) -> ev.Order:
    return next(event.order for _, event in run.history if isinstance(event, ev.JobIssued) and event.order.job == job)


def _lost(run: Run, order: ev.Order, cause: str) -> None:
    role, pool = queue(run, order) or ("lead", "default")
    about = {"fusion.role": role, "fusion.pool": pool}
    telemetry.measure("fusion.jobs.lost", 1, {**about, "fusion.cause": cause})
    _report(run, order, "job lost", {**about, "fusion.job": order.job}, cause)


def _cast(run: Run, order: ev.Order, cast: ev.BallotCast) -> None:
    judge = {"fusion.judge": run.rounds[order.round].judges[order.seat]}
    telemetry.measure("fusion.ballots", 1, judge)
    if cast.ballot.vote is not None:
        return
    cause = cast.ballot.cause or "other"
    telemetry.measure("fusion.abstentions", 1, {**judge, "fusion.cause": cause})
    _report(run, order, "judge abstained", judge, cause)


def _report(run: Run, order: ev.Order, what: str, about: Mapping[str, str], cause: str) -> None:
    about = {"fusion.run": run.spec.run, **about}
    with telemetry.span(what, parent=spans.of_round(run, order.round), attributes=about):
        telemetry.fail(cause)
        fields = {name.removeprefix("fusion."): value for name, value in about.items()}
        log.warning(what, extra={"fields": {**fields, "cause": cause}})


def _ended(run: Run) -> None:
    # Measured when the run ends, since a cost that moved as an entry came in would point at its author.
    project = {"fusion.project": run.spec.project}
    telemetry.measure("fusion.runs", 1, {**project, "fusion.state": run.state})
    for line, usage in budget.charges(run):
        role = {**project, "fusion.role": line}
        telemetry.measure("fusion.tokens", usage.input_tokens, {**role, "gen_ai.token.type": "input"})
        telemetry.measure("fusion.tokens", usage.output_tokens, {**role, "gen_ai.token.type": "output"})
        if usage.usd is not None:
            telemetry.measure("fusion.cost", usage.usd, role)
    for round_ in run.rounds:
        if round_.seconds is not None:
            telemetry.measure("fusion.stage.duration", round_.seconds, {**project, "fusion.stage": round_.stage})
