"""What waits and what runs in each pool, as the runs' logs have it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from fusion_contracts.log import events as ev
from fusion_contracts.names import Role
from fusion_lead.rules.jobs import queue
from fusion_lead.rules.state import Run

Pool = tuple[Role, str]


@dataclass
class Queue:
    waiting: int = 0  # in the broker, or held back by the lead
    running: int = 0
    oldest: float = 0.0  # seconds since the longest-waiting job was issued


def queues_of(runs: Iterable[Run], now: float) -> dict[Pool, Queue]:
    queues = defaultdict[Pool, Queue](Queue)
    for run in runs:
        issued = {event.order.job: at for at, event in run.history if isinstance(event, ev.JobIssued)}
        for job, pending in run.pending.items():
            if pool := queue(run, pending.order):
                queues[pool].running += pending.started
                queues[pool].waiting += not pending.started
                queues[pool].oldest = max(queues[pool].oldest, 0.0 if pending.started else now - issued[job])
    return dict(queues)
