"""A run that starts with its first seat alone: whether that was enough, or the whole field is seated."""

from fusion_contracts.log.events import EscalationDecided
from fusion_contracts.text import counted
from fusion_lead.rules.counting import closing
from fusion_lead.rules.state import Round, Run


def decide(run: Run) -> EscalationDecided:
    """The ruling, once the first entry has been as far as it gets. It is public while sealed, so it quotes nothing."""
    others, qa = len(run.spec.tournament.candidates) - 1, run.rounds[-1]
    unpaid = ", and the budget allowed no other agent" if run.overrun and others else ""
    if not (qa.tally and qa.tally.winner):
        return EscalationDecided(True, _shortfall(qa) + unpaid)
    if not _has_shown_fault(qa):
        spared = f"{counted(others, 'more agent')} and " if others else ""
        jury = f"a jury of {len(run.spec.tournament.jury)}"
        return EscalationDecided(False, f"the first agent's entry passed the gate and QA, which saved {spared}{jury}")
    doubt = "the first agent's entry passed QA, but a probe showed a defect in it"
    if unpaid:
        return EscalationDecided(False, doubt + unpaid)
    if not others:
        return EscalationDecided(False, f"{doubt}, and there is no other candidate")
    return EscalationDecided(True, doubt)


def was_enough(run: Run) -> bool:
    """Whether the run stayed with one agent on its entry's merits, and not for want of money or rivals."""
    return bool(run.escalation and not run.escalation.goes_on) and not _has_shown_fault(run.rounds[-1])


def was_too_large(run: Run) -> bool:
    """Whether a judge had no room for the first entry. Another agent's may be smaller."""
    return any(ballot.cause == "too_large" for round_ in run.rounds for ballot in round_.ballots.values())


def fallback(run: Run) -> str | None:
    """The first agent's entry, if it passed QA and nothing since has ruled it out."""
    entry = next(iter(run.rounds[0].gates), None) if run.escalation else None
    if entry is None or not run.passed_qa(entry):
        return None
    return None if any(_rules_out(run, round_, entry) for round_ in run.rounds) else entry


def _rules_out(run: Run, round_: Round, entry: str) -> bool:
    if entry in round_.gates and round_.gates[entry].status in ("failed", "tampered"):
        return True
    if round_.tally is None or entry not in (round_.seated or ()):
        return False
    if round_.tally.quorum:
        return entry not in round_.tally.eligible
    return closing.has_shown_high(run, round_, entry)


def _shortfall(round_: Round) -> str:
    if round_.votes:
        return "the first agent's entry failed QA"
    if round_.ballots:
        return "the first agent's entry was too large to judge"
    match [gate.status for gate in round_.gates.values()]:
        case []:
            return "the first agent made no entry"
        case ["error"]:
            return "the first agent's entry could not be gated"
    return "the first agent's entry did not pass the gate"


def _has_shown_fault(qa: Round) -> bool:
    findings = (finding for vote in qa.votes.values() for finding in vote.findings)
    return any(finding.probe and finding.severity in ("high", "medium") for finding in findings)
