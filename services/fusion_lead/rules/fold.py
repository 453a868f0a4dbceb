"""The fold of a log into a run's state. Applying an event decides nothing."""

from collections.abc import Sequence

from msgspec import structs

from fusion_contracts.api.views import Approval, Rejection
from fusion_contracts.log import events as ev
from fusion_contracts.usage import Usage
from fusion_lead.rules import v1
from fusion_lead.rules.state import Entry, Meter, Pending, Round, Run, key_of


def replay(secret: bytes, steps: Sequence[ev.Step]) -> Run:
    run = unopened(secret, steps[0])
    for step in steps:
        apply_step(run, step)
    return run


def unopened(secret: bytes, first: ev.Step) -> Run:
    """The run before any event is applied."""
    opened = first.events[0]
    assert isinstance(opened, ev.RunOpened)
    return Run(opened.spec, secret, created=first.at, updated=first.at)


def apply_step(run: Run, step: ev.Step) -> None:
    for event in step.events:
        apply(run, event, step.at)


def apply(run: Run, event: ev.Event, at: float) -> None:
    if not isinstance(event, ev.Resumed):
        before, run.elapsed = run.elapsed, run.elapsed_at(at)
        if run.pending and all(pending.queued for pending in run.pending.values()):
            run.queued += run.elapsed - before
    run.updated = max(run.updated, at)
    run.history.append((at, event))
    match event:
        case ev.RoundOpened():
            _open(run, event, at)
        case ev.JobIssued(issued):
            run.issued.add(key_of(issued))
            run.pending[issued.job] = Pending(issued, run.elapsed)
        case ev.JobStarted(job):
            if order := run.rounds[-1].withdrawn.pop(job, None):
                run.rounds[-1].skipped.discard(order.seat)
            elif run.pending[job].started:
                run.restarted.append(run.pending[job].order)
            run.pending[job] = Pending(order or run.pending[job].order, run.elapsed, started=True)
        case ev.Ticked(queued):
            for job in run.pending.keys() & queued:
                run.pending[job].since = run.elapsed
        case ev.JobFailed(_, reason):
            # The rules follow it with the job's own kind of result, or with the end of the run.
            run.failures.append(reason)
        case ev.JobWithdrawn(job):
            run.rounds[-1].withdrawn[job] = run.pending.pop(job).order
        case _ if isinstance(event, ev.JobEvent):
            _finish(run, event)
        case ev.SeatSkipped(seat):
            run.rounds[-1].skipped.add(seat)
        case ev.BudgetSpent(reason, kept_back):
            run.overrun, run.kept_back = reason, kept_back
        case ev.JobMetered(job, reading):
            active = run.elapsed - reading.quiet
            metered = run.pending[job].order
            run.meters[job, reading.meter] = Meter(metered, reading.requests, reading.usage, active, reading.final)
        case ev.FailuresExcused(required, entries):
            round_, run.required = run.rounds[-1], required
            round_.criteria = [*round_.criteria, *event.criteria]
            round_.unexcused = {entry: round_.gates[entry] for entry in entries}
            round_.gates |= {entry: gate.if_excused for entry, gate in round_.unexcused.items() if gate.if_excused}
        case ev.DefectRepeated():
            run.rounds[-1].repeats = event
        case ev.JurySeated(entries, labels):
            run.rounds[-1].seated, run.rounds[-1].labels = entries, labels
        case ev.RoundClosed(tally, refuted, barred):
            round_ = run.rounds[-1]
            round_.closed, round_.tally, round_.refuted, round_.notes = True, tally, refuted, event.notes
            round_.seconds = round(run.elapsed - round_.since, 3)
            run.barred |= {run.entries[entry].snapshot.tree: why for entry, why in barred.items()}
        case ev.EscalationDecided():
            run.escalation = event
        case ev.IntegrationDecided():
            run.integration = v1.integration_decided(event, run.spec) if event.notes is None else event
        case ev.RunEnded():
            run.state, run.reason, run.selected = event.state, event.reason, event.selected
            run.abandoned = [pending.order for pending in run.pending.values() if pending.started]
            run.pending.clear()
        case ev.Approved(commit, by, via, landing, carried_from):
            others = [each for each in run.approvals if each.by != by]
            run.approvals = [*others, Approval(commit, by, at, via, landing, carried_from)]
        case ev.ApprovalsWithdrawn():
            # What has shipped stays approved, but is not landed again.
            kept = run.approvals if run.state == "shipped" else []
            run.approvals, run.approval_withdrawn = [structs.replace(each, landing=False) for each in kept], True
        case ev.ShipAttempted(by, True):
            run.shipping[by] = at
        case ev.ShipAttempted(by):
            run.shipping.pop(by, None)
        case ev.Shipped(shipment):
            run.state = "shipped"
            run.shipments.append(shipment)
        case ev.Rejected(reason, by):
            earlier = "" if run.selected and not run.rejections else f"{run.reason}; "
            run.state, run.reason = "rejected", f"{earlier}rejected by {by}: {reason}"
            run.rejections.append(Rejection(reason, by, at))


def _open(run: Run, event: ev.RoundOpened, at: float) -> None:
    if event.purpose is None:
        grafts, stages = [graft.id for graft in run.grafts], [round_.stage for round_ in run.rounds]
        event = v1.round_opened(event, run.spec, grafts, stages)
    run.rounds.append(Round(len(run.rounds), opened=at, since=run.elapsed, **structs.asdict(event)))
    if event.purpose == "candidates" and run.escalation:
        _join_field(run, run.rounds[0], run.rounds[-1])


def _join_field(run: Run, opening: Round, field: Round) -> None:
    """The first seat's work moves to pass 1, as if it had been made there. Its evidence stays behind."""
    run.required = None  # what is excused is decided again, from all the entries
    run.issued.add(key_of(ev.Order("", "produce", field.number)))
    field.skipped, field.seat_seconds = set(opening.skipped), opening.seat_seconds
    field.submissions, opening.submissions = opening.submissions, {}
    for submission in field.submissions.values():
        run.entries[submission.entry].round = field.number


def _beyond(metered: Usage, stated: Usage) -> Usage:
    """What a submission leaves out: a try that broke, or the known part of a cost that is unknown as a whole."""
    return Usage(
        max(0, metered.input_tokens - stated.input_tokens),
        max(0, metered.output_tokens - stated.output_tokens),
        max(0.0, round((metered.usd or 0.0) - (stated.usd or 0.0), 6)),
        metered.estimated,
    )


def _finish(run: Run, event: ev.JobEvent) -> None:
    pending = run.pending.pop(event.job)
    order, round_ = pending.order, run.rounds[pending.order.round]
    match event:
        case ev.BriefsWritten(_, briefs):
            round_.briefs = briefs
        case ev.EntrySubmitted(_, submission):
            round_.submissions[order.seat] = submission
            round_.seat_seconds[order.seat] = round(run.elapsed - pending.since, 3)
            entry = run.entries.setdefault(submission.entry, Entry(submission.entry, order.round, submission))
            entry.seats.append(order.seat)
            if last := submission.metered:
                rest = _beyond(last.usage, submission.usage)
                run.meters[event.job, last.meter] = Meter(order, last.requests, rest, run.elapsed)
        case ev.EntryGated(_, outcome) if order.entry:
            round_.gates[order.entry] = outcome
        case ev.EntryGated(_, outcome):
            run.base_gate = outcome
        case ev.TestsCrossed(_, tests, others) if order.entry:
            round_.cross |= {order.entry: tests, **others}
        case ev.PacketsBuilt(_, packets, blinding):
            round_.packets, round_.blinding = packets, blinding
            if blinding.set_aside and any(seat.packet for seat in packets):
                round_.seated = [entry for entry in round_.seated or () if entry not in blinding.set_aside]
                round_.labels = [
                    {at: one for at, one in seat.items() if one in round_.seated} for seat in round_.labels
                ]
        case ev.InquiryMade():
            round_.inquiries.setdefault(order.seat, []).append(event)
        case ev.ProbesRun(_, evidence, behaviours):
            round_.probed.setdefault((order.seat, order.asking), {})[order.entry] = evidence
            round_.behaviours.setdefault(order.entry, {}).update(behaviours)
            if round_.stage == "pass2" and not order.asking:
                round_.cited_probes = order.probes
        case ev.AnswersBuilt(_, packet):
            round_.packets = [packet if seat == order.seat else old for seat, old in enumerate(round_.packets or ())]
            round_.answered[order.seat] = order.asking
        case ev.BallotCast(_, ballot):
            round_.ballots[order.seat] = ballot
