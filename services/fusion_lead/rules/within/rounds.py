"""Within a round: produce, gate, judge. Candidates, finals and QA all take this path."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from fusion_contracts.log import events as ev
from fusion_lead.rules.counting import closing, draws
from fusion_lead.rules.state import Round, Run, key_of
from fusion_lead.rules.within import excuses, inquiries, screening
from fusion_lead.rules.within.entrants import contestants, entrants

_PAIRS = 256  # of a writer and an entry in one job, so that its result fits a message


def decisions(run: Run, round_: Round) -> Iterator[ev.Decision]:
    """What can happen now. Each decision is applied before the next is asked for."""
    if round_.seated is None:
        if round_.number == 0:
            yield from _issue(run, round_, "gate")
        yield from _produce(run, round_)
        if run.base_gate or not run.compares_with_base:
            for entry in entrants(run, round_):
                yield from _issue(run, round_, "gate", entry=entry)
        if failing := sorted({probe for _, probe in screening.failing_probes(run, round_)}):
            yield from _issue(run, round_, "probe", entry=round_.carried, probes=failing)
        if run.pending:
            return
        if repeated := screening.repeated(run, round_):
            yield repeated
        if run.policy.excuses_shared_failures and run.spec.junit and run.required is None:
            yield excuses.decide(run)
        yield from _cross_examine(run, round_)
        if round_.stage == "pass2" and (finals := contestants(run, round_)):
            yield from _probe(run, round_, finals, inquiries.cited_probes(run, round_))
        if run.pending:
            return
        entries = contestants(run, round_)
        seats = range(len(round_.judges)) if entries else ()
        yield ev.JurySeated(entries, [draws.labels(run.secret, entries, round_.number, seat) for seat in seats])
    if round_.seated:
        yield from _issue(run, round_, "packets")
        for seat in range(len(round_.packets or ())):
            yield from _next_for_seat(run, round_, seat)
    if not run.pending:
        yield closing.close(run, round_)


def _issue(run: Run, round_: Round, kind: Any, **details: Any) -> Iterator[ev.JobIssued]:
    """The job, unless it was issued before."""
    order = ev.Order("", kind, round_.number, **details)
    if (key := key_of(order)) not in run.issued:
        yield ev.JobIssued(replace(order, job=draws.derive(run.secret, "job", *key)[:24]))


def _next_for_seat(run: Run, round_: Round, seat: int) -> Iterator[ev.JobIssued]:
    """A seat's next job. While its inquiry is being answered, no judge has one for it."""
    made = round_.inquiries.get(seat, [])
    which = {"seat": seat, "asking": len(made)}
    if len(made) == round_.answered.get(seat, 0):
        yield from _issue(run, round_, "judge", **which)
        return
    entries = round_.seated or []
    yield from _probe(run, round_, entries, made[-1].probes, **which)
    if not made[-1].probes or len(round_.probed.get((seat, len(made)), ())) > len(entries):
        yield from _issue(run, round_, "answers", **which)


def _probe(run: Run, round_: Round, entries: list[str], probes: list[str], **which: int) -> Iterator[ev.JobIssued]:
    if not probes:
        return
    for entry in (None, *entries):  # None is the base
        yield from _issue(run, round_, "probe", entry=entry, probes=probes, **which)


def _produce(run: Run, round_: Round) -> Iterator[ev.Decision]:
    if round_.stage == "pass2" and round_.briefs is None:
        yield from _issue(run, round_, "briefs")
        return
    if run.overrun and run.policy.stops_agents_at_budget:
        for job, pending in list(run.pending.items()):
            if run.starts_agent(pending.order) and not pending.started:
                yield ev.JobWithdrawn(job)
                yield ev.SeatSkipped(pending.order.seat)
    busy = [round_.seats[pending.order.seat] for pending in run.pending.values() if pending.order.kind == "produce"]
    working = Counter(seat.author for seat in busy if seat.has_agent)
    for number, seat in enumerate(round_.seats):
        if number in round_.skipped or (round_.number, "produce", number, None) in run.issued:
            continue
        if not seat.has_agent:
            yield from _issue(run, round_, "produce", seat=number)
        elif run.overrun:
            yield ev.SeatSkipped(number)
        elif working.total() != run.spec.jobs and working[seat.author] != run.spec.agents[seat.author].concurrency:
            working[seat.author] += 1
            yield from _issue(run, round_, "produce", seat=number)


def _cross_examine(run: Run, round_: Round) -> Iterator[ev.Decision]:
    if not run.spec.cross or round_.stage == "qa" or not (entries := contestants(run, round_)):
        return
    tests = {entry: round_.gates[entry].changed_tests for entry in entries}
    if round_.stage == "pass2":
        cited = {(graft.entry, graft.path) for graft in run.asked_grafts}
        tests = {
            donor: [test.path for test in crossed if test.informative and (donor, test.path) in cited]
            for donor, crossed in sorted(run.first_jury.cross.items())
        }
    writers = [(writer, paths) for writer, paths in tests.items() if paths]
    together = max(1, _PAIRS // len(entries)) if run.policy.crosses_writers_together else 1
    for at in range(0, len(writers), together):
        (writer, paths), *others = writers[at : at + together]
        yield from _issue(run, round_, "cross", entry=writer, paths=paths, others=dict(others))
