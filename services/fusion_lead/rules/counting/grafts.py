"""From the jury's citations to grafts, and whether integrators run."""

from collections import defaultdict
from collections.abc import Mapping

from fusion_contracts import limits
from fusion_contracts.artifacts.contract import Tier
from fusion_contracts.log.ballots import Graft, Quote, Vote
from fusion_contracts.log.events import GateOutcome, IntegrationDecided
from fusion_contracts.settings.config import Tournament
from fusion_contracts.text import clip, counted
from fusion_lead.rules.counting.likeness import Said, joined
from fusion_lead.rules.state import Run

_GRAFT_CHARS = 24_000  # shared by a graft's judges, so that all the grafts fit in one record of the log
LONE = "a lone integrator had no rival but the control"
MIXED = "the integrators had different views, and so different input"


def cited(votes: Mapping[int, Vote], foundation: str, most: int = limits.GRAFTS, *, join: bool = True) -> list[Graft]:
    """Strengths of the other entries, the most-cited first: one graft for each hunk, or for each idea in a file."""
    hunks: dict[tuple[str, str, int | None], Said] = defaultdict(list)
    for seat, vote in sorted(votes.items()):
        for citation in vote.strengths:
            if citation.entry != foundation:
                hunks[citation.entry, citation.path, citation.hunk].append((seat, citation))

    def precedence(said: Said) -> tuple[int, int, str, str, int]:
        first, judges = said[0][1], len({seat for seat, _ in said})
        rank = sum(vote.ranking.index(first.entry) for vote in votes.values())
        return -judges, rank, first.entry, first.path, -1 if first.hunk is None else first.hunk

    ideas = sorted(hunks.values(), key=precedence)
    if join:
        ideas = sorted(joined(ideas, lambda one, other: one.path == other.path), key=precedence)
    return [_merge(f"G{number}", said) for number, said in enumerate(ideas[:most], 1)]


def of_run(run: Run) -> list[Graft]:
    votes, join = run.first_jury.votes, run.policy.joins_like_citations
    return cited(votes, run.foundation or "", run.spec.most_grafts, join=join)


def _merge(name: str, citations: Said) -> Graft:
    """Its place is in the first entry's first hunk that is cited, or that entry's file if none is."""
    own = [citation for _, citation in citations if citation.entry == citations[0][1].entry]
    hunk = next((citation.hunk for citation in own if citation.hunk is not None), None)
    top = min((one for one in own if one.hunk == hunk), key=lambda citation: (citation.side, citation.line or 0))
    said: dict[int, dict[str, None]] = defaultdict(dict)
    for seat, citation in sorted(citations, key=lambda each: each[0]):
        said[seat][citation.text] = None
    quotes = [Quote(seat, clip(" ".join(texts), _GRAFT_CHARS // len(said))) for seat, texts in said.items()]
    return Graft(id=name, entry=top.entry, path=top.path, shown=top.shown, line=top.line, side=top.side, quotes=quotes)


def may_integrate(tournament: Tournament, tier: Tier) -> bool:
    """Whether these settings let integrators follow pass 1."""
    wanted = tournament.integrate == "always" or (tournament.integrate == "cited" and tier in ("high", "critical"))
    return wanted and bool(tournament.integrators)


def may_mend(tournament: Tournament) -> bool:
    """Whether they let integrators follow QA."""
    return bool(tournament.integrators and tournament.repairs) and tournament.integrate != "never"


def decide_integration(run: Run) -> IntegrationDecided:
    tally, grafts = run.first_jury.tally, of_run(run)
    runs, reason = _verdict_on_integration(run, len(grafts), salvage=not (tally and tally.winner))
    return IntegrationDecided(runs, reason, grafts, _notes_on_integrators(run) if runs else [])


def _notes_on_integrators(run: Run) -> list[str]:
    views = [seat.view for seat in run.spec.tournament.integrators]
    if len(views) == 1:
        return [LONE]
    return [MIXED] if len(set(views)) > 1 else []


def decide_for_lone(run: Run, gate: GateOutcome | None) -> IntegrationDecided:
    """Whether an integrator is to mend a rebased entry. It has no gate if it has conflicts."""
    assert run.spec.parent
    rebased, tournament = run.spec.parent.kind == "rebase", run.spec.tournament
    if gate and gate.status == "passed":
        return IntegrationDecided(False, "it merged cleanly" if rebased else "a person picked the entry", [], [])
    fault = f"the change conflicts with the new base in {counted(len(run.conflicts), 'file')}"
    if gate:
        problems = clip("; ".join(gate.problems)).rstrip(".")
        where = " on the new base" if rebased else ", which cannot be waived"
        fault = f"the entry fails the gate{where}: {problems}"
    if not rebased or (gate and (gate.status == "tampered" or gate.unlock)):
        return IntegrationDecided(False, fault, [], [])
    if tournament.integrate == "never" or not tournament.integrators:
        why = '`integrate` is "never"'
        if not tournament.integrators:
            why = "none is listed in `integrators` under [tournament]"
        return IntegrationDecided(False, f"{fault}. An integrator could mend that, but {why}", [], [])
    # Said while the run is sealed, so it quotes nothing of the entry.
    return IntegrationDecided(True, "the entry fails the gate on the new base" if gate else fault, [], [])


def _verdict_on_integration(run: Run, grafts: int, *, salvage: bool) -> tuple[bool, str]:
    tournament = run.spec.tournament
    if tournament.integrate == "never":
        return False, '`integrate` is "never"'
    if tournament.integrate == "cited":
        if run.spec.tier not in ("high", "critical"):
            return False, f"the task's tier is {run.spec.tier}"
        if not grafts and not salvage:
            return False, "the jury cited nothing that another entry does better"
    if not tournament.integrators:
        return False, "no integrator is configured"
    if run.overrun:
        return False, "the budget is spent"
    if salvage and run.policy.records_outdated_tests and run.first_jury.gates[run.foundation or ""].unlock:
        return False, "the best entry fails only old tests that it updated, which no integrator can unlock"
    if salvage:
        return True, "no candidate was eligible, so the best one is to be salvaged"
    return True, f"the jury cited {counted(grafts, 'graft')}" if grafts else '`integrate` is "always"'
