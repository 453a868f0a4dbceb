"""When a job has waited too long, for a worker or for its result."""

from collections.abc import Iterable

from fusion_contracts.log import events as ev
from fusion_lead.rules.state import Run
from fusion_lead.rules.within.jobs import Pool, job_of, queue


def busy_pools(runs: Iterable[Run]) -> set[Pool | None]:
    """The pools in which a worker is known to be at work."""
    return {queue(run, pending.order) for run in runs for pending in run.pending.values() if pending.started}


def long_queued(run: Run, elapsed: float) -> list[ev.Order]:
    """The jobs that are halfway to being given up for want of a worker."""
    since = elapsed - run.spec.queue_timeout / 2
    return [pending.order for pending in run.pending.values() if pending.queued and pending.since < since]


def overdue(run: Run, elapsed: float) -> ev.JobFailed | None:
    """The first job that is past its deadline. The broker never reports one that nobody takes or finishes."""
    for name, pending in run.pending.items():
        job, waited = job_of(run, pending.order), elapsed - pending.since
        if waited <= run.spec.queue_timeout or not (served := job.queue()):
            continue
        who = f'{served[0]} in pool "{served[1]}"'
        if not pending.started:
            reason = f"no {who} took the job within {run.spec.queue_timeout:g} s; is one running?"
            return ev.JobFailed(name, reason, "no_worker")
        if waited > run.spec.queue_timeout + job.seconds():
            return ev.JobFailed(name, f"a {who} took the job and never answered", "worker_died")
    return None
