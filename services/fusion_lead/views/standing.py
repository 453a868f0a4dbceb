"""Which entry a run recommends, and what that entry lacks."""

from collections import Counter

from fusion_contracts.api.views import Advice
from fusion_contracts.log.events import GateOutcome
from fusion_lead.jury import mentions
from fusion_lead.rules.between import escalation
from fusion_lead.rules.counting import closing, tally
from fusion_lead.rules.state import Round, Run


def recommendation(run: Run) -> Advice | None:
    if run.selected and run.foundation and not run.policy.recommends_selected:
        won = bool(run.first_jury.tally and run.first_jury.tally.winner)
        return _advice(run.foundation, run.first_jury, won)
    entry = run.selected or _best(run)
    if entry is None or (entry == run.lone and (run.selected or not _lacks(run, entry))):
        return None  # a person chose it, and no jury
    juries, sound = judged_in(run, entry) or [run.first_jury], stands(run, entry)
    juries = [round_ for round_ in juries if not run.is_opening(round_)] or juries  # a first QA would name its entry
    return _advice(entry, juries[0 if sound else -1], sound)  # an earlier jury's praise does not outlive a fall


def _advice(entry: str, round_: Round, sound: bool) -> Advice:
    votes = [vote for vote in round_.votes.values() if vote.recommended == entry]
    actions = Counter(vote.action for vote in votes)
    reasons = list(dict.fromkeys(mentions.render(vote.reason) for vote in votes))
    return Advice(
        "salvage" if not sound else "ship" if actions["ship"] >= actions["graft"] else "graft", entry, reasons
    )


def _best(run: Run) -> str | None:
    """The first entry still standing, in QA's order, or else the one that lacks least."""
    if not run.foundation:
        return escalation.fallback(run) if run.unsealed else None
    rounds = [round_ for round_ in (*reversed(run.finals), run.first_jury) if round_.tally and round_.tally.quorum]
    eligible = [entry for round_ in rounds if round_.tally for entry in round_.tally.eligible]
    if standing := next((entry for entry in eligible if stands(run, entry)), None):
        return standing
    finals = [entry for round_ in rounds if round_.stage == "pass2" for entry in round_.seated or ()]
    rivals = (run.first_jury.seated or []) if run.is_barred(run.foundation) else []
    gated = [entry for entry in (run.foundation, *eligible, *finals, *rivals) if gates_of(run, entry)]
    return min(gated, key=lambda entry: _lacks(run, entry), default=None)


def _lacks(run: Run, entry: str) -> int:
    """An entry that was spared QA lacks as much as the one whose defect it has."""
    for round_ in run.rounds:
        if round_.repeats and round_.carried == entry and (failed := run.rounds[round_.repeats.round].carried):
            return _lacks(run, failed)
    return max(len(missed(run, entry)), has_shown_defect(run, entry)) + (not passes_gate(run, entry))


def has_shown_defect(run: Run, entry: str) -> bool:
    """Whether a probe has shown a defect in it that no waiver would get past QA."""
    repeats = any(round_.repeats and round_.carried == entry for round_ in run.rounds)
    return repeats or any(closing.has_shown_high(run, round_, entry) for round_ in judged_in(run, entry))


def passes_gate(run: Run, entry: str) -> bool:
    """Whether it passed when it was last checked."""
    gates = gates_of(run, entry)
    return bool(gates) and gates[-1].status == "passed"


def to_accept(run: Run, recommended: str) -> str | None:
    """The entry to take as it is: the recommended one if it passes the gate, or else the one that lacks least."""
    able = [entry for entry in sorted(run.entries) if run.has_verdict(entry) and passes_gate(run, entry)]
    return min(able, key=lambda entry: (entry != recommended, _lacks(run, entry)), default=None)


def stands(run: Run, entry: str) -> bool:
    """Whether a jury or a first QA found it eligible, and nothing has ruled it out since."""
    tallies = (round_.tally for round_ in run.rounds if round_.tally and not run.is_opening(round_))
    eligible = any(entry in each.eligible for each in tallies) or entry == escalation.fallback(run)
    return eligible and not run.is_barred(entry)


def judged_in(run: Run, entry: str) -> list[Round]:
    return [round_ for round_ in run.rounds if round_.tally and round_.tally.quorum and entry in (round_.seated or ())]


def missed(run: Run, entry: str) -> list[str]:
    """The deciding criteria that a jury or QA found unmet."""
    unmet = (tally.unmet(round_.votes.values(), entry, round_.deciding) for round_ in judged_in(run, entry))
    return list(dict.fromkeys(name for names in unmet for name in names))


def gates_of(run: Run, entry: str) -> list[GateOutcome]:
    """The times that the gate checked it, the latest last."""
    gates = (round_.gates[entry] for round_ in run.rounds if entry in round_.gates)
    return [gate for gate in gates if gate.status in ("passed", "failed")]
