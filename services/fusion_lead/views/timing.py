"""How long each round and each seat took. Time while a run was stopped does not count."""

from msgspec import Struct

from fusion_contracts.log import events as ev
from fusion_lead.rules.state import Run


class Timing(Struct, frozen=True):
    rounds: dict[int, float] = {}
    seats: dict[tuple[int, int], float] = {}  # by round and seat, from when a worker took it


def timing_of(run: Run) -> Timing:
    timing, clock, last = Timing(), 0.0, run.created
    number, opened = -1, 0.0
    orders: dict[str, ev.Order] = {}
    began: dict[str, float] = {}
    for at, event in run.history:
        if not isinstance(event, ev.Resumed):
            clock += at - last
        last = at
        match event:
            case ev.RoundOpened():
                number, opened = number + 1, clock
            case ev.RoundClosed():
                timing.rounds[number] = round(clock - opened, 3)
            case ev.JobIssued(order):
                orders[order.job], began[order.job] = order, clock
            case ev.JobStarted(job):
                began[job] = clock
            case ev.EntrySubmitted(job, submission):
                shown_in = run.entries[submission.entry].round  # a first agent's entry may have moved on to pass 1
                timing.seats[shown_in, orders[job].seat] = round(clock - began[job], 3)
    return timing
