"""A run that starts with its first seat alone: whether that was enough, or the whole field is seated."""

from fusion_contracts.log.events import EscalationDecided
from fusion_contracts.text import counted
from fusion_lead.rules.state import Round, Run


def decide(run: Run) -> EscalationDecided:
    """The ruling, once the first entry has been as far as it gets. It is public while sealed, so it quotes nothing."""
    others, qa = len(run.spec.tournament.candidates) - 1, run.rounds[-1]
    if not qa.votes:
        return EscalationDecided(True, _before_qa(qa))
    if not (qa.tally and qa.tally.winner):
        return EscalationDecided(True, "the first agent's entry failed QA")
    if not _has_shown_fault(qa):
        spared = f"{counted(others, 'more agent')} and " if others else ""
        jury = f"a jury of {len(run.spec.tournament.jury)}"
        return EscalationDecided(False, f"the first agent's entry passed the gate and QA, which saved {spared}{jury}")
    doubt = "the first agent's entry passed QA, but a probe showed a defect in it"
    if run.overrun:
        return EscalationDecided(False, f"{doubt}, and the budget allowed no other agent")
    if not others:
        return EscalationDecided(False, f"{doubt}, and there is no other candidate")
    return EscalationDecided(True, doubt)


def was_enough(run: Run) -> bool:
    """Whether the run stayed with one agent on its entry's merits, and not for want of money or rivals."""
    return bool(run.escalation and not run.escalation.goes_on) and not _has_shown_fault(run.rounds[-1])


def _before_qa(round_: Round) -> str:
    match [gate.status for gate in round_.gates.values()]:
        case []:
            return "the first agent made no entry"
        case ["error"]:
            return "the first agent's entry could not be gated"
    return "the first agent's entry did not pass the gate"


def _has_shown_fault(qa: Round) -> bool:
    findings = (finding for vote in qa.votes.values() for finding in vote.findings)
    return any(finding.probe and finding.severity in ("high", "medium") for finding in findings)
