"""Why a round of integrators is held: which verdicts stand against the entries that they start from."""

from typing import NamedTuple

from fusion_contracts.log.ballots import Citation
from fusion_lead.rules.state import Round, Run


class Cause(NamedTuple):
    """An entry as one round's judges saw it."""

    round: Round
    entry: str

    @property
    def findings(self) -> list[Citation]:
        """Those that are to be mended: all but the `low` ones."""
        cited = (finding for vote in self.round.votes.values() for finding in vote.findings)
        return [finding for finding in cited if finding.entry == self.entry and finding.severity != "low"]


def causes(run: Run, round_: Round) -> list[Cause]:
    """The causes of all the round's seats, each once, the earliest first."""
    return _in_order([cause for seat in round_.seats if seat.start for cause in against(run, round_, seat.start)])


def against(run: Run, round_: Round, start: str) -> list[Cause]:
    """Each earlier verdict on one starting entry, and QA's on an entry whose defect it has or may have inherited."""
    found = []
    for past in run.rounds[: round_.number]:
        if past.stage != "qa":
            if past.votes and start in (past.seated or ()):
                found.append(Cause(past, start))
        elif past.carried in (start, run.foundation):
            judged = run.rounds[past.repeats.round] if past.repeats else past
            if judged.votes and judged.carried:
                found.append(Cause(judged, judged.carried))
    return _in_order(found)


def _in_order(found: list[Cause]) -> list[Cause]:
    distinct = {(cause.round.number, cause.entry): cause for cause in found}
    return [distinct[key] for key in sorted(distinct)]
