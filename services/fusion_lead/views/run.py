"""A run as its users see it, derived from the log. This is where the seal is kept for API users."""

from collections import Counter
from typing import Literal

import msgspec
from msgspec.structs import replace

from fusion_contracts.api import views
from fusion_contracts.log.ballots import Graft
from fusion_contracts.names import Isolation
from fusion_contracts.usage import FREE
from fusion_lead.jury import defects, mentions
from fusion_lead.rules.counting import tally
from fusion_lead.rules.state import Entry, Round, Run
from fusion_lead.rules.within import budget, jobs
from fusion_lead.rules.within.entrants import entrants
from fusion_lead.storage.archive import Archive
from fusion_lead.views import reading, standing
from fusion_lead.views.jury import gate_view, jury_view, round_name
from fusion_lead.views.next_steps import next_steps
from fusion_lead.views.notices import notices_of, refused_hosts
from fusion_lead.views.qa import qa_views
from fusion_lead.views.timeline import timeline

_WEAKEST_FIRST: tuple[Isolation, ...] = ("degraded", "landlock", "bubblewrap")


def view_of(
    run: Run,
    archive: Archive,
    *,
    stopped: bool = False,
    replaced_by: str | None = None,
    approvals: list[views.Approval] | None = None,
) -> views.RunView:
    """The keywords are what the run's own log cannot tell."""
    spec, contract, usage = run.spec, archive.contract(run.spec.contract), budget.by_line(_charged(run))
    if withheld := _withheld(run):
        usage[withheld] = replace(usage[withheld], usd=None)
    notices = notices_of(_charged(run), contract.gate, isolation(run))
    judged = [round_ for round_ in run.rounds if round_.tally and reading.is_public(run, round_)]
    view = views.RunView(
        run=spec.run,
        state=run.state,
        title=spec.title,
        project=spec.project,
        created=run.created,
        reason=run.reason,
        contract=spec.contract,
        base=spec.base.commit,
        isolation=isolation(run),
        unsealed=run.unsealed,
        selected=views.Selected(run.selected, run.entries[run.selected].snapshot.commit) if run.selected else None,
        criteria=contract.criteria,
        entries=[_entry(run, entry) for entry in reading.visible(run)],
        juries=[jury_view(run, round_, contract, archive) for round_ in judged],
        grafts=[_graft(run, graft) for graft in run.grafts],
        cost=views.Cost(*(usage.get(line, FREE).usd for line in views.Cost.__struct_fields__)),
        usage=usage,
        withheld=withheld,
        refused_hosts=sorted(set().union(*refused_hosts(run).values())),
        known_usd=budget.known_usd(_charged(run)),
        budget=spec.budget,
        overrun=run.overrun,
        elapsed=round(run.elapsed, 3),
        updated=run.updated,
        progress=_progress(run, run.rounds[-1]),
        base_gate=gate_view(run, run.base_gate) if run.base_gate else None,
        integration=integration(run),
        recommendation=_advice(run, archive),
        approvals=run.approvals if approvals is None else approvals,
        shipments=run.shipments,
        warnings=[notice.text for notice in notices],
        timeline=timeline(run),
        origin=spec.origin if run.unsealed else replace(spec.origin, patches=[], refs=[]),
        trace_id=spec.traceparent.split("-")[1] if spec.traceparent else None,
        rules=spec.rules,
        drafted_by=spec.drafted_by,
        rounds=[_round(run, it) for it in run.rounds],
        foundation=run.foundation,
        notices=notices,
        parent=spec.parent.run if spec.parent else None,
        follow_up=spec.parent,
        qa=qa_views(run, archive),
        rejections=run.rejections,
        stopped=stopped,
        replaced_by=replaced_by,
        escalation=_escalation(run),
        backtest=spec.backtest,
        submitter=spec.submitter,
        submitter_via=spec.submitter_via,
        known_defects=defects.of_selected(run, archive.reply),
    )
    return replace(view, next=next_steps(run, view, archive))


def _round(run: Run, round_: Round) -> views.RoundView:
    seconds = round_.seconds if run.unsealed else None
    return views.RoundView(round_.number, round_.stage, round_.purpose, round_name(run, round_), seconds)


def _advice(run: Run, archive: Archive) -> views.Advice | None:
    advice = standing.recommendation(run)
    if advice is None or run.selected or not run.unsealed:
        return advice
    return replace(advice, defects=defects.of_entry(run, advice.entry, archive.reply))


def _escalation(run: Run) -> views.Escalation | None:
    if run.escalation:
        return views.Escalation(run.escalation.goes_on, run.escalation.reason)
    if not run.spec.escalates:
        return None
    if run.unsealed:
        return views.Escalation(False, "it ended before QA had given a verdict")
    return views.Escalation(None, "the others join only if its entry falls short")


def _withheld(run: Run) -> str | None:
    """The cost line that `_charged` leaves out."""
    round_ = run.rounds[-1]
    if run.unsealed or round_.seated is not None or not any(seat.has_agent for seat in round_.seats):
        return None
    return round_.cost_lines["produce"]


def _charged(run: Run) -> Run:
    """The run as its costs may be shown. While sealed, a round's agents are charged at once: a price names a seat."""
    *earlier, round_ = run.rounds
    if run.unsealed or round_.seated is not None:
        return run
    meters = {key: meter for key, meter in run.meters.items() if meter.order.round != round_.number}
    return replace(run, rounds=[*earlier, replace(round_, submissions={})], meters=meters)


def isolation(run: Run) -> Isolation | None:
    used = {run.base_gate.isolation} if run.base_gate else set()
    for round_ in run.rounds:
        used |= {job.isolation for jobs in (round_.submissions, round_.gates, round_.ballots) for job in jobs.values()}
    return next((mode for mode in _WEAKEST_FIRST if mode in used), None)


def integration(run: Run) -> views.Integration | None:
    return views.Integration(made.runs, made.reason, made.notes or []) if (made := run.integration) else None


def _entry(run: Run, entry: Entry) -> views.EntryView:
    round_, snapshot = run.rounds[entry.round], entry.first.snapshot
    seats = sorted(entry.seats, key=lambda seat: (seat in round_.refuted, seat))
    sealed = views.EntryView(
        id=entry.id,
        role="candidate" if round_.purpose == "candidates" else "final",
        status=entry.first.status,
        authors=None,
        commit=snapshot.commit if snapshot else None,
        gate=gate_view(run, round_.gates[entry.id]) if entry.id in round_.gates else None,
        round=entry.round,
        tree=snapshot.tree if snapshot else None,
        changed_lines=entry.first.changed_lines,
        refuted=round_.refuted.get(seats[0]),
        barred=run.barred.get(snapshot.tree) if snapshot and (run.unsealed or not run.spec.escalates) else None,
    )
    if not run.unsealed:
        return sealed  # an agent's own words, and a tool's errors, would name it
    submissions = {seat: _submission(round_, seat) for seat in sorted(seats)}
    return replace(
        sealed,
        authors=run.authors(entry.id),
        dispositions=submissions[seats[0]].dispositions,
        reason=submissions[seats[0]].reason,
        closing_words=submissions[seats[0]].closing_words,
        cut_off=submissions[seats[0]].cut_off,
        submissions=list(submissions.values()),
        set_aside=round_.blinding.set_aside.get(entry.id),
    )


def _submission(round_: Round, seat: int) -> views.SubmissionView:
    who = round_.seats[seat]
    sat = {"author": who.author, "view": who.view, "seat": seat, "by_agent": who.has_agent}
    fared = {"seconds": round_.seat_seconds[seat], "refuted": round_.refuted.get(seat)}
    handed_in = msgspec.to_builtins(round_.submissions[seat])
    return msgspec.convert(handed_in | sat | fared, views.SubmissionView)


def _graft(run: Run, graft: Graft) -> views.GraftView:
    asked = [round_ for round_ in run.finals if run.asked_grafts and run.selected in (round_.seated or ())]
    votes = next((round_.votes.values() for round_ in reversed(asked) if round_.tally and round_.tally.quorum), None)
    return views.GraftView(
        id=graft.id,
        entry=graft.entry,
        path=graft.path if run.unsealed else graft.shown,
        line=graft.line,
        side=graft.side,
        text="\n".join(dict.fromkeys(mentions.render(quote.text) for quote in graft.quotes)),
        judges=[run.first_jury.judges[quote.seat] for quote in graft.quotes],
        in_selected=not tally.unmet(votes, run.selected, [graft.id]) if votes and run.selected else None,
    )


def _progress(run: Run, round_: Round) -> views.Progress:
    produced = len(round_.submissions) + len(round_.skipped)
    later: Literal["gating", "judging"] = "gating" if round_.seated is None else "judging"
    queues = (jobs.queue(run, pending.order) for pending in run.pending.values() if not pending.started)
    return views.Progress(
        stage=round_.stage,
        round=round_.number,
        activity="done" if run.unsealed else "producing" if produced < len(round_.seats) else later,
        seats=len(round_.seats),
        produced=produced,
        entries=max(len(round_.gates), len(entrants(run, round_))),
        gated=len(round_.gates),
        judges=len(round_.judges),
        ballots=len(round_.ballots),
        waiting=dict(Counter("/".join(queue) for queue in queues if queue)),
        name=round_name(run, round_),
        requests=sum(meter.requests for meter in run.meters.values() if meter.order.round == round_.number),
        quiet=round(min(quiet), 1) if (quiet := run.quiet()) else None,
        silent=run.silent(),
    )
