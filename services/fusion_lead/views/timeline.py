"""A run's history in sentences. They give counts alone while entries come in, so they are safe while sealed."""

from fusion_contracts.api.views import Moment
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Tally
from fusion_contracts.text import counted
from fusion_lead.rules.state import Round, Run

STAGES = {"pass1": "pass 1", "pass2": "pass 2", "qa": "QA"}


def timeline(run: Run) -> list[Moment]:
    moments, number, done = [], -1, 0
    for at, event in run.history:
        if isinstance(event, ev.RoundOpened):
            number, done = number + 1, 0
        done += isinstance(event, ev.EntrySubmitted)
        if text := _sentence(run, run.rounds[max(number, 0)], event, done):
            moments.append(Moment(at, text))
    return moments


def _sentence(run: Run, round_: Round, event: ev.Event, done: int) -> str | None:
    stage = "first agent" if run.is_opening(round_) and round_.stage == "pass1" else STAGES[round_.stage]
    producer = "candidate" if round_.stage == "pass1" else "integrator"
    working = sum(seat.inherited is None for seat in round_.seats)  # the others are handed in at once
    if round_.purpose == "candidates" and round_.number:
        working -= 1  # the first seat has played
    match event:
        case ev.RunOpened(spec):
            return f"contract frozen, with {counted(len(spec.criteria), 'criterion', 'criteria')}"
        case ev.RoundOpened(stage="qa"):
            return f"QA: checking {_carried(run, round_)} afresh"
        case ev.RoundOpened() if round_.purpose == "candidates" and round_.number:
            if working and len(round_.skipped - {0}) == working:
                return f"{stage}: no other candidate was started"
            return f"{stage}: {counted(working, 'more candidate')} at work" if working else None
        case ev.RoundOpened():
            doing = [f"{counted(working, producer)} {'repairing' if round_.purpose == 'repair' else 'at work'}"]
            if (parent := run.spec.parent) and round_.purpose == "candidates":
                trees = len({one.submission.snapshot for one in run.inherited_entries})
                taken = f"{counted(trees, 'entry', 'entries')} taken from run {parent.run} for a {parent.kind}"
                doing = [taken, *doing] if working else [taken]
            return f"{stage}: {'; '.join(doing)}"
        case ev.EntrySubmitted() if (finished := done - sum(seat.inherited is not None for seat in round_.seats)) > 0:
            return f"{stage}: {finished} of {counted(working, producer)} done"
        case ev.EntryGated(_, outcome) if outcome is run.base_gate:
            return f"gate on the base: {outcome.status}"
        case ev.FailuresExcused(_, [_, *_]):
            return f"{stage}: tests that fail on the base and on every candidate are excused"
        case ev.DefectRepeated(earlier):
            return (
                f"QA: a probe shows the defect that failed {_carried(run, run.rounds[earlier])}, so no judge is asked"
            )
        case ev.JurySeated(entries) if round_.gates:
            passed = sum(outcome.status == "passed" for outcome in round_.gates.values())
            jury = f"{counted(len(round_.judges), 'judge')} reading" if entries else "no jury sits"
            return f"{stage}: {passed} of {counted(len(round_.gates), 'entry', 'entries')} passed the gate; {jury}"
        case ev.InquiryMade(probes=probes):
            return f"{stage}: a judge made an inquiry" + (f", with {counted(len(probes), 'probe')}" if probes else "")
        case ev.RoundClosed(tally) if tally:
            return f"{stage}: {_outcome(run, round_, tally)}"
        case ev.EscalationDecided(True, reason):
            return f"going on to pass 1: {reason}"
        case ev.IntegrationDecided(runs, reason):
            return f"{'integration' if runs else 'no integration'}: {reason}"
        case ev.BudgetSpent(reason):
            return reason
        case ev.JobFailed(_, reason):
            return f"a job was lost: {reason}" if run.unsealed else "a job was lost"
        case ev.Resumed():
            return "resumed"
        case ev.RunEnded(state, reason):
            return f"unsealed; {reason}" if state == "cancelled" else f"unsealed; {state}: {reason}"
        case ev.Approved(commit, by, carried_from=str(parent)):
            return f"{commit[:12]} is the same change, so the approval by {by} carries over from run {parent}"
        case ev.Approved(commit, by, landing=landing):
            return f"{by} approved {commit[:12]}" + (" for landing" if landing else "")
        case ev.ApprovalsWithdrawn(by, rebase, rejected=True):
            return f"{by} rejected its rebase, run {rebase}, which withdraws the approval"
        case ev.ApprovalsWithdrawn(by, revision):
            return f"{by} asked for changes in run {revision}, which withdraws the approval"
        case ev.Shipped(shipment, by):
            return f"{by} shipped {shipment.commit[:12]} to {shipment.target}"
        case ev.Rejected(reason, by):
            return f"{by} rejected it: {reason}"
    return None


def _carried(run: Run, round_: Round) -> str | None:
    """The entry under QA. The first agent's is not named, which while sealed would give its author away."""
    return "the first entry" if run.is_opening(round_) else round_.carried


def _outcome(run: Run, round_: Round, tally: Tally) -> str:
    if not tally.quorum:
        return f"no quorum, with {counted(tally.valid, 'valid verdict')} of {tally.seats}"
    if round_.stage == "qa":
        return f"{_carried(run, round_)} {'passed' if tally.winner else 'failed'}"
    if tally.winner:
        return f"{tally.winner} wins {tally.count} ({tally.agreement})"
    return "no entry is eligible" + (f"; {tally.salvage} is the salvage base" if tally.salvage else "")
