"""One jury as its users see it."""

from msgspec import structs

from fusion_contracts import views
from fusion_contracts.contract import Contract, Criterion
from fusion_contracts.events import GateOutcome
from fusion_contracts.inquiries import Inquiry, ProbeAnswer, probe_id
from fusion_contracts.wording import round_name
from fusion_lead.jury import ballots, mentions, probes
from fusion_lead.rules import closing, tally, v1
from fusion_lead.rules.state import Round, Run
from fusion_lead.storage.archive import Archive


def gate_view(run: Run, outcome: GateOutcome) -> views.GateView:
    # Problems quote an entry's own paths and test names, which are not blinded here.
    sealed = views.GateView(status=outcome.status, commit=outcome.commit, evidence=outcome.evidence)
    told = {name: getattr(outcome, name) for name in ("problems", "excused", "flaky", "warnings")}
    return structs.replace(sealed, **told) if run.unsealed else sealed


def jury_view(run: Run, turn: Round, contract: Contract, archive: Archive) -> views.JuryView:
    assert turn.tally and turn.seated
    votes, asked = turn.votes.values(), [criterion.id for criterion in turn.criteria]
    notes = list(closing.jury_notes(turn, v1.JURY_NOTES)) if turn.notes is None else turn.notes
    return views.JuryView(
        stage=turn.stage,
        winner=turn.tally.winner,
        agreement=turn.tally.agreement,
        tally=turn.tally.count,
        ballots=[_ballot(run, turn, seat, archive) for seat in sorted(turn.ballots)],
        round=turn.number,
        quorum=turn.tally.quorum,
        criteria=_criteria(turn, contract, archive),
        entries=turn.seated,
        eligible=turn.tally.eligible,
        control=turn.control,
        salvage=turn.tally.salvage,
        decided_by=turn.tally.decided_by,
        votes={entry: {name: tally.support(votes, entry, name) for name in asked} for entry in turn.seated},
        gates={entry: gate_view(run, outcome) for entry, outcome in sorted(turn.gates.items())},
        notes=notes if run.unsealed else [],
        name=round_view(run, turn).name,
        deciding=turn.deciding,
        unmet={entry: tally.unmet(votes, entry, asked) for entry in turn.seated},
        probes=_run_again(turn, archive) if run.unsealed else [],
        shown_high=[entry for entry in turn.seated if closing.has_shown_high(run, turn, entry)],
    )


def probes_shown(turn: Round, seat: int, archive: Archive) -> list[ProbeAnswer]:
    """The probes in a seat's last packet, in its letters."""
    packet = (turn.packets or [])[seat].packet
    return archive.probes_in(packet) if packet and turn.probes_of(seat) else []


def _run_again(turn: Round, archive: Archive) -> list[ProbeAnswer]:
    for labels, seat in zip(turn.labels, turn.packets or (), strict=False):
        if turn.cited_probes and seat.packet:
            again = map(probe_id, range(len(turn.cited_probes)))
            shown = {probe.id: probe for probe in archive.probes_in(seat.packet)}
            return [probes.relabelled(shown[name], labels) for name in again if name in shown]
    return []


def round_view(run: Run, turn: Round) -> views.RoundView:
    attempt = sum(each.number <= turn.number for each in run.finals)
    return views.RoundView(turn.number, turn.stage, turn.purpose, round_name(turn.stage, attempt))


def _criteria(turn: Round, contract: Contract, archive: Archive) -> list[Criterion]:
    """The criteria as the judges read them. Where no packet could be built, only what the log has."""
    texts = {criterion.id: criterion.text for criterion in contract.criteria}
    packet = next((seat.packet for seat in turn.packets or () if seat.packet), None)
    if packet and any(each.id not in texts for each in turn.criteria):
        return archive.asked(packet)
    return [Criterion(each.id, texts.get(each.id, each.text)) for each in turn.criteria]


def _ballot(run: Run, turn: Round, seat: int, archive: Archive) -> views.BallotView:
    ballot, labels = turn.ballots[seat], turn.labels[seat]
    verdict = archive.verdict(ballot.replies[-1], ballot.packet) if ballot.vote and ballot.packet else None
    shown = probes_shown(turn, seat, archive)
    verdict = verdict and ballots.with_bases(verdict, shown)
    asked = archive.lookups_in(ballot.packet) if ballot.packet and turn.inquiries.get(seat) else Inquiry()
    return views.BallotView(
        judge=turn.judges[seat],
        labels=labels if run.unsealed else None,
        verdict=verdict,
        translated=ballots.translate(verdict, labels, turn.blinding) if verdict and run.unsealed else None,
        abstention=ballot.abstention,
        packet=ballot.packet,
        set_aside=list(map(mentions.render, ballot.vote.set_aside)) if ballot.vote and run.unsealed else [],
        dissent=bool(turn.tally and seat in turn.tally.dissent),
        usage=turn.usage_of(seat),
        inquiries=len(turn.inquiries.get(seat, ())),
        probes=shown,
        reads=asked.reads,
        searches=asked.searches,
    )
