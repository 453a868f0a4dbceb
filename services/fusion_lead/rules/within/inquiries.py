"""How often a judge may still ask, and which probes are run again on the finals."""

from collections import defaultdict

from fusion_contracts import limits
from fusion_lead.rules.counting.causes import causes
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within import budget


def rounds_left(run: Run, round_: Round, seat: int) -> int:
    """Once the budget is spent, a judge gets the answers that it has paid for, and then has to decide."""
    if not run.policy.allows_inquiries or (budget.exhausted(run) if run.kept_back else run.overrun):
        return 0
    return max(0, run.spec.judges[round_.judges[seat]].inquiries - len(round_.inquiries.get(seat, ())))


def cited_probes(run: Run, round_: Round) -> list[str]:
    """The probes that findings of earlier rounds cite: those that caused this one, then the most-cited."""
    urgent = {finding.probe for cause in causes(run, round_) for finding in cause.findings}
    judges: dict[str, set[tuple[int, int]]] = defaultdict(set)
    for past in reversed(run.rounds[: round_.number]):
        for seat, vote in past.votes.items():
            for finding in vote.findings:
                if finding.probe:
                    judges[finding.probe].add((past.number, seat))
    return sorted(judges, key=lambda probe: (probe not in urgent, -len(judges[probe])))[: limits.CITED_PROBES]
