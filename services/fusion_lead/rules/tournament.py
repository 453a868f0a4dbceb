"""One step of a run: a fact comes in, and the rules decide all that follows from it."""

from msgspec.structs import replace

from fusion_contracts.errors import Conflict
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Ballot
from fusion_contracts.usage import FREE, Usage
from fusion_lead.rules.between import bracket
from fusion_lead.rules.fold import apply
from fusion_lead.rules.state import TICK, Run
from fusion_lead.rules.within import budget, deadlines, jobs, rounds
from fusion_lead.rules.within.entrants import admitted

_SHIPPING = 300  # seconds for which a delivery that has begun holds off a rejection


def open_run(spec: ev.RunSpec, secret: bytes, at: float) -> tuple[Run, ev.Step]:
    run = Run(spec, secret, created=at, updated=at)
    apply(run, ev.RunOpened(spec), at)
    apply(run, bracket.with_terms(run, "candidates", bracket.opening(spec)), at)
    return run, _advance(run, 0, at)


def step(run: Run, fact: ev.Fact, at: float) -> ev.Step | None:
    """Bring `run` forward and return the step to log, or None for a fact that changes nothing.

    An act that the run's state forbids raises `Conflict` and leaves `run` as it was.
    """
    if not _is_news(run, fact, at):
        return None
    before = len(run.history)
    _record(run, fact, at)
    return _advance(run, before, at)


def _is_news(run: Run, fact: ev.Fact, at: float) -> bool:
    match fact:
        case ev.RunOpened():
            return False
        case ev.Ticked() | ev.Resumed():
            return run.state == "running"
        case ev.JobMetered():
            return fact.job in run.pending and _is_new_reading(run, fact, at)
        case ev.BudgetSpent():
            return run.state == "running" and not run.overrun
        case ev.Cancelled():
            _require(run, "be cancelled", "running", "cancelled")
            return run.state == "running"
        case ev.Approved() | ev.ShipAttempted() | ev.Shipped() if run.spec.backtest:
            raise Conflict(f"run {run.spec.run} is part of a backtest, so it cannot be approved or shipped")
        case ev.Approved(commit, by):
            _require(run, "be approved", "ready", "shipped")
            _require_selected(run, commit)
            given = next((each for each in run.approvals if each.by == by), None)
            if given is None or (fact.landing and not given.landing):
                return True
            return bool(given.carried_from) and not fact.carried_from
        case ev.ApprovalsWithdrawn() if run.state == "shipped":
            return any(each.landing for each in run.approvals)
        case ev.ApprovalsWithdrawn():
            delivering = any(at - since < _SHIPPING for since in run.shipping.values())
            return run.state == "ready" and bool(run.approvals) and not delivering
        case ev.ShipAttempted(by, begun, commit):
            if begun:
                _require(run, "be shipped", "ready", "shipped")
                _require_selected(run, commit)
                if run.approval_withdrawn and not run.approvals:
                    raise Conflict(f"a request for changes or a rejection withdrew the approval of run {run.spec.run}")
            return run.state == "ready" and (begun or by in run.shipping)
        case ev.Shipped(shipment):
            _require(run, "be shipped", "ready", "shipped")
            if not run.approvals:
                raise Conflict(f"run {run.spec.run} has no approval; approve its selected commit first")
            return shipment not in run.shipments
        case ev.Rejected(reason, rejecter, commit):
            _require(run, "be rejected", "ready", "rejected", "inconclusive", "cancelled")
            if commit:
                _require_selected(run, commit)
            if shipper := next((by for by, since in run.shipping.items() if at - since < _SHIPPING), None):
                raise Conflict(
                    f"{shipper} is shipping run {run.spec.run} now, so it cannot be rejected. "
                    f"If that was interrupted, try again in {_SHIPPING // 60} minutes."
                )
            return all((each.reason, each.by) != (reason, rejecter) for each in run.rejections)
        case ev.JobStarted(job) if job in run.rounds[-1].withdrawn:
            # A worker had it before the lead knew. What it paid for is entered, while the round still takes entries.
            return any(pending.order.kind in ("produce", "gate") for pending in run.pending.values())
    # The first result for a job counts. Ending a run empties `pending`, so no verdict is taken once it is unsealed.
    return fact.job in run.pending


def _is_new_reading(run: Run, fact: ev.JobMetered, at: float) -> bool:
    reading = fact.reading
    known = run.meters.get((fact.job, reading.meter))
    if known is None:
        return True
    if known.final or reading.requests < known.requests or reading.usage.tokens < known.usage.tokens:
        return False
    if reading.final or reading.requests != known.requests or reading.usage != known.usage:
        return True
    # With the same figures, it is news only that a long reply is still coming in.
    return run.elapsed_at(at) - reading.quiet - known.active > TICK / 2


def _require(run: Run, act: str, *states: str) -> None:
    if run.state not in states:
        hint = {"running": "; wait for it, or use `fusion cancel`", "ready": "; use `fusion reject` to close it"}
        raise Conflict(f"run {run.spec.run} is {run.state}, so it cannot {act}{hint.get(run.state, '')}")


def _require_selected(run: Run, commit: str) -> None:
    selected = run.commit(run.selected) if run.selected else "nothing"
    if commit != selected:
        raise Conflict(f"run {run.spec.run} selected {selected}, not {commit}")


def _record(run: Run, event: ev.Event, at: float) -> None:
    if isinstance(event, ev.EntrySubmitted):
        event = replace(event, submission=admitted(run, run.pending[event.job].order, event.submission))
    apply(run, event, at)
    match event:
        case ev.JobFailed(job):
            usage = Usage() if run.pending[job].started else FREE
            _record(run, jobs.job_of(run, run.pending[job].order).stand_in(event, usage), at)
        case ev.JobIssued(ev.Order(job, "judge", number, seat)):
            packet = (run.rounds[number].packets or [])[seat]
            if packet.packet is None:
                abstention = Ballot(vote=None, abstention=packet.reason, cause=packet.cause, usage=FREE)
                apply(run, ev.BallotCast(job, abstention), at)
        case ev.JobIssued(ev.Order(job, "produce", number, seat)):
            if (inherited := run.rounds[number].seats[seat].inherited) is not None:
                _record(run, ev.EntrySubmitted(job, run.inherited_entries[inherited].submission), at)
        case ev.Cancelled(by):
            apply(run, ev.RunEnded("cancelled", f"cancelled by {by}"), at)


def _advance(run: Run, since: int, at: float) -> ev.Step:
    before = None
    while run.state == "running" and len(run.history) != before:
        before, round_ = len(run.history), run.rounds[-1]
        if ending := bracket.broken_base(run):
            apply(run, ending, at)
        elif late := deadlines.overdue(run, run.elapsed):
            _record(run, late, at)
        elif not run.overrun and (spent := budget.exhausted(run)):
            apply(run, ev.BudgetSpent(spent), at)
        elif not run.overrun and (spent := budget.left_to_judges(run)):
            apply(run, ev.BudgetSpent(spent, kept_back=True), at)
        elif round_.closed:
            apply(run, bracket.after(run, round_), at)
        else:
            for decision in rounds.decisions(run, round_):
                _record(run, decision, at)
    return ev.Step(at, [event for _, event in run.history[since:]])
