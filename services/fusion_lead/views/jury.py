"""One jury as its users see it."""

from msgspec.structs import replace

from fusion_contracts.api import views
from fusion_contracts.artifacts.contract import Contract, Criterion
from fusion_contracts.artifacts.inquiries import Inquiry, ProbeAnswer, probe_id
from fusion_contracts.log.events import GateOutcome
from fusion_lead.jury import ballots, mentions
from fusion_lead.jury.inquiries import probes
from fusion_lead.rules import v1
from fusion_lead.rules.counting import closing, tally
from fusion_lead.rules.state import Round, Run
from fusion_lead.storage.archive import Archive


def gate_view(run: Run, outcome: GateOutcome) -> views.GateView:
    # Problems quote an entry's own paths and test names, which are not blinded here.
    sealed = views.GateView(status=outcome.status, commit=outcome.commit, evidence=outcome.evidence)
    told = {name: getattr(outcome, name) for name in ("problems", "excused", "flaky", "warnings")}
    return replace(sealed, **told) if run.unsealed else sealed


def jury_view(run: Run, round_: Round, contract: Contract, archive: Archive) -> views.JuryView:
    assert round_.tally and round_.seated
    votes, asked = round_.votes.values(), [criterion.id for criterion in round_.criteria]
    notes = list(closing.jury_notes(round_, v1.JURY_NOTES)) if round_.notes is None else round_.notes
    return views.JuryView(
        stage=round_.stage,
        winner=round_.tally.winner,
        agreement=round_.tally.agreement,
        tally=round_.tally.count,
        ballots=[ballot_view(run, round_, seat, archive) for seat in sorted(round_.ballots)],
        round=round_.number,
        quorum=round_.tally.quorum,
        criteria=_criteria(round_, contract, archive),
        entries=round_.seated,
        eligible=round_.tally.eligible,
        control=round_.control,
        salvage=round_.tally.salvage,
        decided_by=round_.tally.decided_by,
        votes={entry: {name: tally.support(votes, entry, name) for name in asked} for entry in round_.seated},
        gates={entry: gate_view(run, outcome) for entry, outcome in sorted(round_.gates.items())},
        notes=notes if run.unsealed else [],
        name=round_name(run, round_),
        deciding=round_.deciding,
        unmet={entry: tally.unmet(votes, entry, asked) for entry in round_.seated},
        probes=_run_again(round_, archive) if run.unsealed else [],
        shown_high=[entry for entry in round_.seated if closing.has_shown_high(run, round_, entry)],
    )


def _run_again(round_: Round, archive: Archive) -> list[ProbeAnswer]:
    for labels, seat in zip(round_.labels, round_.packets or (), strict=False):
        if round_.cited_probes and seat.packet:
            again = map(probe_id, range(len(round_.cited_probes)))
            shown = {probe.id: probe for probe in archive.probes_in(seat.packet)}
            return [probes.relabelled(shown[name], labels) for name in again if name in shown]
    return []


def round_name(run: Run, round_: Round) -> str:
    if round_.stage == "pass1":
        return "First agent" if run.is_opening(round_) else "Pass 1"
    if round_.stage == "qa":  # before pass 1, a reader expects none
        return "First QA" if round_.number < run.first_jury.number else "QA"
    repairs = sum(each.number < round_.number for each in run.finals)
    return f"Repair {repairs}" if repairs else "Pass 2"


def _criteria(round_: Round, contract: Contract, archive: Archive) -> list[Criterion]:
    """The criteria as the judges read them. Where no packet could be built, only what the log has."""
    texts = {criterion.id: criterion.text for criterion in contract.criteria}
    packet = next((seat.packet for seat in round_.packets or () if seat.packet), None)
    if packet and any(each.id not in texts for each in round_.criteria):
        return archive.asked(packet)
    return [Criterion(each.id, texts.get(each.id, each.text)) for each in round_.criteria]


def ballot_view(run: Run, round_: Round, seat: int, archive: Archive) -> views.BallotView:
    ballot, labels = round_.ballots[seat], round_.labels[seat]
    verdict = archive.verdict(ballot.replies[-1]) if ballot.vote else None
    last = (round_.packets or [])[seat].packet
    shown = archive.probes_in(last) if last and round_.probes_of(seat) else []
    verdict = verdict and ballots.with_bases(verdict, shown)
    asked = archive.lookups_in(ballot.packet) if ballot.packet and round_.inquiries.get(seat) else Inquiry()
    return views.BallotView(
        judge=round_.judges[seat],
        labels=labels if run.unsealed else None,
        verdict=verdict,
        translated=ballots.translate(verdict, labels, round_.blinding) if verdict and run.unsealed else None,
        abstention=ballot.abstention,
        cause=ballot.cause,
        packet=ballot.packet,
        set_aside=list(map(mentions.render, ballot.vote.set_aside)) if ballot.vote and run.unsealed else [],
        dissent=bool(round_.tally and seat in round_.tally.dissent),
        usage=round_.usage_of(seat),
        inquiries=len(round_.inquiries.get(seat, ())),
        probes=shown,
        reads=asked.reads,
        searches=asked.searches,
    )
