"""Counts over past runs, to show what pays. A sealed run adds only its state."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from fusion_contracts.api.reports import AgentStats, JudgeStats, ProjectStats, Rate, Stats
from fusion_contracts.errors import BadInput
from fusion_contracts.log.ballots import Vote
from fusion_contracts.usage import Usage, total
from fusion_lead.blinding.names import vendor_of
from fusion_lead.rules import budget, closing
from fusion_lead.rules.state import Round, Run


@dataclass
class _Counter:
    count: int = 0
    of: int = 0
    chance: float | None = None

    def add(self, happened: bool, chance: float | None = None) -> None:
        self.count += happened
        self.of += 1
        if chance is not None:
            self.chance = (self.chance or 0) + chance

    def rate(self) -> Rate:
        return Rate(self.count, self.of, None if self.chance is None else round(self.chance / self.of, 4))


@dataclass
class _Agent:
    wins: _Counter = field(default_factory=_Counter)
    costs: list[float | None] = field(default_factory=list)


def _project(name: str, spent: list[tuple[Usage, float]], running: int) -> ProjectStats:
    """From each ended run's usage and the known part of its cost."""
    whole, known = total(usage for usage, _ in spent), round(sum(usd for _, usd in spent), 6)
    uncosted = sum(usage.usd is None for usage, _ in spent)
    return ProjectStats(name, len(spent), running, whole.usd, known, uncosted, whole.tokens, whole.estimated)


def _known(costs: list[float | None]) -> tuple[float | None, int]:
    known = [cost for cost in costs if cost is not None]
    return round(fmean(known), 6) if known else None, len(known)


class Totals:
    def __init__(self, since: float | None, until: float | None) -> None:
        if since is not None and until is not None and since > until:
            raise BadInput("`since` is later than `until`, so no run can be in that range")
        self._since, self._until = since, until
        self._spent = defaultdict[str, list[tuple[Usage, float]]](list)  # by project
        self._running = Counter[str]()
        self._states = Counter[str]()
        self._beat_control = _Counter()
        self._judged: set[str] = set()
        self._overruled: set[str] = set()
        self._grafts = Counter[str]()
        self._integration_costs: list[float | None] = []
        self._agents = defaultdict[tuple[str, str], _Agent](_Agent)
        self._judges = defaultdict[str, defaultdict[str, _Counter]](lambda: defaultdict(_Counter))

    def covers(self, began: float) -> bool:
        return (self._since is None or self._since <= began) and (self._until is None or began < self._until)

    def add(self, run: Run) -> None:
        self._states[run.state] += 1
        if run.spec.parent and run.spec.parent.overruled:
            self._overruled.add(run.spec.parent.run)
        if not run.unsealed:  # a cost that moved as an entry came in would point at its author
            self._running[run.spec.project] += 1
            return
        self._spent[run.spec.project].append((total(budget.by_line(run).values()), budget.known_usd(run)))
        if any(round_.tally and round_.tally.quorum for round_ in run.rounds if round_.stage != "qa"):
            self._judged.add(run.spec.run)
        finals = [round_ for round_ in run.finals if round_.closed]
        if finals:
            self._integration_costs.append(budget.by_line(run)[finals[0].cost_lines["produce"]].usd)
            winners = [
                round_.tally.winner for round_ in finals if round_.tally and round_.tally.winner != round_.control
            ]
            if finals[0].control and all(round_.tally is None or round_.tally.quorum for round_ in finals):
                self._beat_control.add(any(winners))
        for round_ in (round_ for round_ in run.rounds if round_.closed):
            self._add_grafts(run, round_)
            self._add_agents(round_)
            self._add_judges(run, round_)

    def stats(self) -> Stats:
        grafts = self._grafts.total()
        mean_usd, costed = _known(self._integration_costs)
        return Stats(
            runs=self._states.total(),
            states=dict(self._states),
            final_beat_control=self._beat_control.rate(),
            grafts_preserved=Rate(self._grafts["preserved"], grafts),
            grafts_refuted=Rate(self._grafts["refuted"], grafts),
            grafts_rejected=Rate(self._grafts["rejected"], grafts),
            mean_integration_usd=mean_usd,
            costed_integrations=costed,
            overruled=Rate(len(self._overruled), len(self._judged | self._overruled)),
            projects=[
                _project(name, self._spent[name], self._running[name])
                for name in sorted({*self._spent, *self._running})
            ],
            since=self._since,
            until=self._until,
            agents=[
                AgentStats(name, role, agent.wins.rate(), len(agent.costs), *_known(agent.costs))
                for (role, name), agent in sorted(self._agents.items())
            ],
            judges=[
                JudgeStats(name, *(of[what].rate() for what in ("agreed", "abstained", "first", "own vendor")))
                for name, of in sorted(self._judges.items())
            ],
        )

    def _add_grafts(self, run: Run, round_: Round) -> None:
        """One count for each graft in each final that a jury read."""
        asked = run.asked_grafts
        if not (round_.stage == "pass2" and round_.tally and round_.tally.quorum):
            return
        for submission in round_.submissions.values():
            if submission.entry not in (round_.seated or ()):
                continue
            refuted = closing.unanswered(submission, asked) + closing.false_claims(round_, submission, asked)
            rejected = {one.graft for one in submission.dispositions if one.status == "rejected"}
            for graft in asked:
                fate = "refuted" if graft.id in refuted else "rejected" if graft.id in rejected else "preserved"
                self._grafts[fate] += 1

    def _add_agents(self, round_: Round) -> None:
        role = "candidate" if round_.stage == "pass1" else "integrator"
        won: dict[str, bool] = {}
        for seat, submission in round_.submissions.items():
            author = round_.seats[seat].author
            if submission.status != "error" and round_.seats[seat].inherited is None:
                self._agents[role, author].costs.append(submission.usage.usd)
                winner = (
                    round_.tally is not None and round_.tally.winner == submission.entry and seat not in round_.refuted
                )
                won[author] = won.get(author, False) or winner
        if round_.tally and round_.tally.winner:
            for author, winner in won.items():
                self._agents[role, author].wins.add(winner)

    def _add_judges(self, run: Run, round_: Round) -> None:
        for seat, ballot in round_.ballots.items():
            judge = self._judges[round_.judges[seat]]
            judge["abstained"].add(ballot.vote is None)
            if ballot.vote is None or len(ballot.vote.ranking) < 2:
                continue
            shown_first = next(iter(round_.labels[seat].values()))
            judge["first"].add(ballot.vote.ranking[0] == shown_first, 1 / len(ballot.vote.ranking))
            if round_.tally and len(round_.tally.eligible) > 1 and len(round_.votes) > 1:
                judge["agreed"].add(seat not in round_.tally.dissent)
            own = _own_vendors_entries(run, round_.judges[seat], ballot.vote)
            if 0 < len(own) < len(ballot.vote.ranking):
                judge["own vendor"].add(ballot.vote.ranking[0] in own, len(own) / len(ballot.vote.ranking))


def _own_vendors_entries(run: Run, judge: str, vote: Vote) -> list[str]:
    settings = run.spec.judges[judge]
    vendor = vendor_of(settings.kind, settings.model)
    agents = {
        name for name, agent in run.spec.agents.items() if vendor and vendor_of(agent.kind, agent.model) == vendor
    }
    return [entry for entry in vote.ranking if agents.intersection(run.authors(entry))]
