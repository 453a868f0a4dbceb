"""Counts over past runs, to show what pays. A sealed run adds only its state."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime
from statistics import fmean

from msgspec import Struct, field

from fusion_contracts.api.reports import AgentStats, DayStats, JudgeStats, ProjectStats, Rate, Stats
from fusion_contracts.errors import BadInput
from fusion_contracts.log.ballots import Vote
from fusion_contracts.log.events import Submission
from fusion_contracts.usage import Usage, total
from fusion_lead.blinding.names import vendor_of
from fusion_lead.rules.between import escalation
from fusion_lead.rules.counting import closing
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within import budget


class _Counter(Struct):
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


class _Player(Struct):
    """An agent in one role, or a judge."""

    counters: defaultdict[str, _Counter] = field(default_factory=lambda: defaultdict(_Counter))
    seats: list[float | None] = []  # what each cost
    spent: list[Usage] = []  # with what was lost

    def rate(self, name: str) -> Rate:
        return self.counters[name].rate()

    def costs(self) -> tuple[int, float | None, int, float, bool]:
        known = round(sum(usage.usd or 0.0 for usage in self.spent), 6)
        return len(self.seats), *_known(self.seats), known, total(self.spent).estimated


class _Spending(Struct):
    """That of the ended runs of one project, or of one day."""

    runs: list[Usage] = []
    known_usd: float = 0.0
    shipped: int = 0

    def add(self, run: Run, shipped: bool) -> None:
        self.runs.append(total(budget.by_line(run).values()))
        self.known_usd = round(self.known_usd + budget.known_usd(run), 6)
        self.shipped += shipped

    @property
    def uncosted(self) -> int:
        return sum(usage.usd is None for usage in self.runs)

    def of_day(self, day: date) -> DayStats:
        return DayStats(day, len(self.runs), self.known_usd, self.uncosted, total(self.runs).estimated)

    def of_project(self, name: str, running: int) -> ProjectStats:
        whole = total(self.runs)
        each = round(self.known_usd / self.shipped, 6) if self.shipped else None
        spent = whole.usd, self.known_usd, self.uncosted, whole.tokens, whole.estimated
        return ProjectStats(name, len(self.runs), running, *spent, self.shipped, each)


def _known(costs: list[float | None]) -> tuple[float | None, int]:
    known = [cost for cost in costs if cost is not None]
    return round(fmean(known), 6) if known else None, len(known)


class Totals:
    def __init__(self, since: float | None, until: float | None) -> None:
        if since is not None and until is not None and since > until:
            raise BadInput("`since` is later than `until`, so no run can be in that range")
        self._since, self._until = since, until
        self._projects = defaultdict[str, _Spending](_Spending)
        self._days = defaultdict[date, _Spending](_Spending)
        self._running = Counter[str]()
        self._states = Counter[str]()
        self._beat_control = _Counter()
        self._enough = _Counter()
        self._judged: set[str] = set()
        self._overruled: set[str] = set()
        self._grafts = Counter[str]()
        self._integration_costs: list[float | None] = []
        self._agents = defaultdict[tuple[str, str], _Player](_Player)
        self._judges = defaultdict[str, _Player](_Player)

    def covers(self, began: float) -> bool:
        return (self._since is None or self._since <= began) and (self._until is None or began < self._until)

    def add(self, run: Run, *, replaced: bool = False) -> None:
        self._states[run.state] += 1
        if run.spec.parent and run.spec.parent.overruled:
            self._overruled.add(run.spec.parent.run)
        if not run.unsealed:  # a cost that moved as an entry came in would point at its author
            self._running[run.spec.project] += 1
            return
        shipped = run.state == "shipped" and not replaced  # a pull request that was updated is one change
        self._projects[run.spec.project].add(run, shipped)
        self._days[datetime.fromtimestamp(run.created, UTC).date()].add(run, shipped)
        if run.escalation:
            self._enough.add(escalation.was_enough(run))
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
        for meter in run.meters.values():
            self._agent(run.rounds[meter.order.round], meter.order.seat).spent.append(meter.usage)
        for order in run.abandoned:  # nothing says all that they cost
            if order.kind == "judge":
                self._judges[run.rounds[order.round].judges[order.seat]].seats.append(None)
            elif run.starts_agent(order):
                self._agent(run.rounds[order.round], order.seat).seats.append(None)
        for round_ in run.rounds:
            self._add_costs(round_)
            if round_.closed:
                self._add_grafts(run, round_)
                self._add_agents(run, round_)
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
                self._projects[name].of_project(name, self._running[name])
                for name in sorted({*self._projects, *self._running})
            ],
            days=[self._days[day].of_day(day) for day in sorted(self._days)],
            one_agent_enough=self._enough.rate(),
            since=self._since,
            until=self._until,
            agents=[
                AgentStats(name, role, agent.rate("won"), *agent.costs(), agent.rate("passed"), agent.rate("eligible"))
                for (role, name), agent in sorted(self._agents.items())
            ],
            judges=[
                JudgeStats(
                    name, it.rate("agreed"), it.rate("abstained"), it.rate("first"), it.rate("own vendor"), *it.costs()
                )
                for name, it in sorted(self._judges.items())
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

    def _agent(self, round_: Round, seat: int) -> _Player:
        return self._agents["candidate" if round_.stage == "pass1" else "integrator", round_.seats[seat].author]

    def _add_costs(self, round_: Round) -> None:
        for seat, submission in round_.submissions.items():
            if round_.seats[seat].has_agent:
                self._agent(round_, seat).spent.append(submission.usage)
        for seat, submission in _played(round_).items():
            self._agent(round_, seat).seats.append(submission.usage.usd)
        for seat, inquiries in round_.inquiries.items():
            self._judges[round_.judges[seat]].spent += [made.usage for made in inquiries]
        for seat, ballot in round_.ballots.items():
            self._judges[round_.judges[seat]].spent.append(ballot.usage)
            self._judges[round_.judges[seat]].seats.append(round_.usage_of(seat).usd)

    def _add_agents(self, run: Run, round_: Round) -> None:
        eligible, winner = _eligible(run, round_), round_.tally.winner if round_.tally else None
        seats_of = defaultdict[str, list[int]](list)
        for seat, submission in _played(round_).items():
            seats_of[round_.seats[seat].author].append(seat)
            gate, counters = round_.gates.get(submission.entry), self._agent(round_, seat).counters
            if gate and gate.status == "error":  # no fault of the agent's
                continue
            counters["passed"].add(gate is not None and gate.status == "passed")
            if eligible is not None:
                counters["eligible"].add(submission.entry in eligible and seat not in round_.refuted)
        if winner and _had_rivals(round_):
            for seats in seats_of.values():
                standing = [round_.submissions[seat].entry for seat in seats if seat not in round_.refuted]
                self._agent(round_, seats[0]).counters["won"].add(winner in standing)

    def _add_judges(self, run: Run, round_: Round) -> None:
        for seat, ballot in round_.ballots.items():
            judge = self._judges[round_.judges[seat]].counters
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


def _played(round_: Round) -> dict[int, Submission]:
    """By seat, the work of the round's own agents. A first seat that went on to pass 1 is in that round alone."""
    own = {seat: work for seat, work in round_.submissions.items() if round_.seats[seat].has_agent}
    return {seat: work for seat, work in own.items() if work.status != "error"}


def _had_rivals(round_: Round) -> bool:
    """Whether a win means anything. The lone integrator of a rebase has beaten nobody."""
    seats = [round_.seats[seat] for seat, work in round_.submissions.items() if work.status != "error"]
    return bool(round_.control) or len({(seat.author, seat.inherited, seat.patch) for seat in seats}) > 1


def _eligible(run: Run, round_: Round) -> list[str] | None:
    """The round's entries that were fit to ship. None if the judges left that open."""
    if run.is_opening(round_):
        return list(filter(run.passed_qa, round_.gates)) if run.escalation else None
    if round_.tally is None:
        return []
    return round_.tally.eligible if round_.tally.quorum else None


def _own_vendors_entries(run: Run, judge: str, vote: Vote) -> list[str]:
    settings = run.spec.judges[judge]
    vendor = vendor_of(settings.kind, settings.model)
    agents = {
        name for name, agent in run.spec.agents.items() if vendor and vendor_of(agent.kind, agent.model) == vendor
    }
    return [entry for entry in vote.ranking if agents.intersection(run.authors(entry))]
