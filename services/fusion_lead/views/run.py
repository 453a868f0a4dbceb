"""A run as its users see it, derived from the log. This is where the seal is kept for API users."""

from collections import Counter
from dataclasses import replace
from typing import Literal

from msgspec import structs

from fusion_contracts import views
from fusion_contracts.ballots import Graft
from fusion_contracts.names import Isolation
from fusion_contracts.usage import FREE
from fusion_lead.jury import defects, mentions
from fusion_lead.rules import budget, jobs, tally
from fusion_lead.rules.entrants import entrants
from fusion_lead.rules.state import Entry, Round, Run
from fusion_lead.storage.archive import Archive
from fusion_lead.views import reading, standing
from fusion_lead.views.jury import gate_view, jury_view, round_view
from fusion_lead.views.next_steps import next_steps
from fusion_lead.views.notices import notices_of
from fusion_lead.views.qa import qa_views
from fusion_lead.views.timeline import timeline

_WEAKEST_FIRST: tuple[Isolation, ...] = ("degraded", "landlock", "bubblewrap")


def view_of(run: Run, archive: Archive, *, stopped: bool = False, replaced_by: str | None = None) -> views.RunView:
    spec, contract, usage = run.spec, archive.contract(run.spec.contract), budget.by_line(_charged(run))
    if withheld := _withheld(run):
        usage[withheld] = structs.replace(usage[withheld], usd=None)
    notices = notices_of(_charged(run), bool(contract.gate.checks), isolation(run))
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
        juries=[jury_view(run, turn, contract, archive) for turn in run.rounds if turn.tally],
        grafts=[_graft(run, graft) for graft in run.grafts],
        cost=views.Cost(*(usage.get(line, FREE).usd for line in views.Cost.__struct_fields__)),
        usage=usage,
        withheld=withheld,
        known_usd=budget.known_usd(_charged(run)),
        budget=spec.budget,
        overrun=run.overrun,
        elapsed=round(run.elapsed, 3),
        updated=run.updated,
        progress=_progress(run, run.rounds[-1]),
        base_gate=gate_view(run, run.base_gate) if run.base_gate else None,
        integration=integration(run),
        recommendation=_advice(run, archive),
        approvals=run.approvals,
        shipments=run.shipments,
        warnings=[notice.text for notice in notices],
        timeline=timeline(run),
        origin=spec.origin if run.unsealed else structs.replace(spec.origin, patches=[], refs=[]),
        trace_id=spec.traceparent.split("-")[1] if spec.traceparent else None,
        rules=spec.rules,
        drafted_by=spec.drafted_by,
        rounds=[round_view(run, turn) for turn in run.rounds],
        foundation=run.foundation,
        notices=notices,
        parent=spec.parent.run if spec.parent else None,
        follow_up=spec.parent,
        qa=qa_views(run, archive),
        rejections=run.rejections,
        stopped=stopped and run.state == "running",
        replaced_by=replaced_by,
        known_defects=defects.of_selected(run, archive.reply),
    )
    return structs.replace(view, next=next_steps(run, view, archive))


def _advice(run: Run, archive: Archive) -> views.Advice | None:
    advice = standing.recommendation(run)
    if advice is None or run.selected or not run.unsealed:
        return advice
    return structs.replace(advice, defects=defects.of_entry(run, advice.entry, archive.reply))


def _withheld(run: Run) -> str | None:
    """The cost line that `_charged` leaves out."""
    turn = run.rounds[-1]
    if run.unsealed or turn.seated is not None or not any(seat.has_agent for seat in turn.seats):
        return None
    return turn.cost_lines["produce"]


def _charged(run: Run) -> Run:
    """The run as its costs may be shown. While sealed, a round's agents are charged at once: a price names a seat."""
    *earlier, turn = run.rounds
    if run.unsealed or turn.seated is not None:
        return run
    meters = {key: meter for key, meter in run.meters.items() if meter.order.round != turn.number}
    return replace(run, rounds=[*earlier, replace(turn, submissions={})], meters=meters)


def isolation(run: Run) -> Isolation | None:
    used = {run.base_gate.isolation} if run.base_gate else set()
    for turn in run.rounds:
        used |= {job.isolation for jobs in (turn.submissions, turn.gates, turn.ballots) for job in jobs.values()}
    return next((mode for mode in _WEAKEST_FIRST if mode in used), None)


def integration(run: Run) -> views.Integration | None:
    return views.Integration(made.runs, made.reason, made.notes or []) if (made := run.integration) else None


def _entry(run: Run, entry: Entry) -> views.EntryView:
    turn, snapshot = run.rounds[entry.round], entry.first.snapshot
    seats = sorted(entry.seats, key=lambda seat: (seat in turn.refuted, seat))
    sealed = views.EntryView(
        id=entry.id,
        role="candidate" if turn.purpose == "candidates" else "final",
        status=entry.first.status,
        authors=None,
        commit=snapshot.commit if snapshot else None,
        gate=gate_view(run, turn.gates[entry.id]) if entry.id in turn.gates else None,
        round=entry.round,
        tree=snapshot.tree if snapshot else None,
        changed_lines=entry.first.changed_lines,
        refuted=turn.refuted.get(seats[0]),
        barred=run.barred.get(snapshot.tree) if snapshot else None,
    )
    if not run.unsealed:
        return sealed  # an agent's own words, and a tool's errors, would name it
    submissions = {
        seat: views.SubmissionView(
            author=turn.seats[seat].author,
            seat=seat,
            view=turn.seats[seat].view,
            reason=turn.submissions[seat].reason,
            dispositions=turn.submissions[seat].dispositions,
            refuted=turn.refuted.get(seat),
            usage=turn.submissions[seat].usage,
            closing_words=turn.submissions[seat].closing_words,
            cut_off=turn.submissions[seat].cut_off,
            models=turn.submissions[seat].models,
            held_key=turn.submissions[seat].held_key,
        )
        for seat in sorted(seats)
    }
    return structs.replace(
        sealed,
        authors=run.authors(entry.id),
        dispositions=submissions[seats[0]].dispositions,
        reason=submissions[seats[0]].reason,
        closing_words=submissions[seats[0]].closing_words,
        cut_off=submissions[seats[0]].cut_off,
        submissions=list(submissions.values()),
        set_aside=turn.blinding.set_aside.get(entry.id),
    )


def _graft(run: Run, graft: Graft) -> views.GraftView:
    asked = [turn for turn in run.finals if run.selected in (turn.seated or ())]
    votes = next((turn.votes.values() for turn in reversed(asked) if turn.tally and turn.tally.quorum), None)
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


def _progress(run: Run, turn: Round) -> views.Progress:
    produced = len(turn.submissions) + len(turn.skipped)
    later: Literal["gating", "judging"] = "gating" if turn.seated is None else "judging"
    queues = (jobs.queue(run, pending.order) for pending in run.pending.values() if not pending.started)
    return views.Progress(
        stage=turn.stage,
        round=turn.number,
        activity="done" if run.unsealed else "producing" if produced < len(turn.seats) else later,
        seats=len(turn.seats),
        produced=produced,
        entries=max(len(turn.gates), len(entrants(run, turn))),
        gated=len(turn.gates),
        judges=len(turn.judges),
        ballots=len(turn.ballots),
        waiting=dict(Counter("/".join(queue) for queue in queues if queue)),
        name=round_view(run, turn).name,
        requests=sum(meter.requests for meter in run.meters.values() if meter.order.round == turn.number),
        quiet=round(min(quiet), 1) if (quiet := run.quiet()) else None,
        silent=run.silent(),
    )
