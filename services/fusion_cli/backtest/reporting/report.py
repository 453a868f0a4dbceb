"""A backtest's figures: the JSON of `backtest --json`. Fields are added, never renamed."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import mean, median

import tomli_w
from msgspec import Struct

from fusion_cli.backtest.commits import Commit
from fusion_cli.backtest.reporting import chance
from fusion_cli.backtest.strategies import REPLAYED, TEAMS, Played, candidates, name_alone
from fusion_contracts.api.reports import Rate
from fusion_contracts.settings.config import IntegratorSeat, Tournament
from fusion_contracts.text import counted
from fusion_contracts.usage import Usage, total
from fusion_lead.views.words.wording import DEGRADED


class TaskResult(Struct, frozen=True):
    commit: str
    title: str
    run: str
    state: str
    solved_by: list[str]  # strategies
    usd: float | None  # of its run


class Skip(Struct, frozen=True):
    commit: str
    title: str
    reason: str


class Strategy(Struct, frozen=True, kw_only=True):
    name: str
    solved: int
    of: int
    interval: tuple[float, float]  # of the share that it solves, at 95%
    usd: float | None  # for all its tasks. None is unknown
    usd_per_solved: float | None
    seconds: float  # for a task, on average
    defects: int  # that a probe showed in what it handed in
    lines: float | None  # the median size of what it handed in
    real_lines: float | None  # and of the real commits, for the same tasks
    estimated: bool  # it was replayed from the full runs, and not run
    cost_estimated: bool  # some of its cost was counted at a guess


class Judge(Struct, frozen=True, kw_only=True):
    name: str
    usd: float | None
    verdicts: int
    passed_wrong: Rate  # of the times that it marked an entry which fails the tests
    failed_right: Rate


class Comparison(Struct, frozen=True):
    """Two strategies, on the tasks that only one of them solved."""

    first: str
    second: str
    first_only: int
    second_only: int
    p: float
    told_apart: bool


class Advice(Struct, frozen=True):
    strategy: str
    toml: str


class Report(Struct, frozen=True, kw_only=True):
    tasks: list[TaskResult]
    skipped: list[Skip]
    strategies: list[Strategy]
    judges: list[Judge]
    comparisons: list[Comparison]
    advice: Advice | None
    usd: float | None  # all that was spent, with drafts
    known_usd: float
    notes: list[str]


def report_of(
    played: Sequence[Played], skipped: Mapping[Commit, str], spent: Sequence[Usage], tournament: Tournament
) -> Report:
    seen = dict.fromkeys(name for task in played for name in task.attempts)
    names = [*(name for name in seen if name not in TEAMS), *(name for name in TEAMS if name in seen)]
    strategies = [_strategy(name, played) for name in names]
    judges = dict.fromkeys(ballot.judge for task in played for jury in task.view.juries for ballot in jury.ballots)
    return Report(
        tasks=[_result(task) for task in played],
        skipped=[Skip(commit.id, commit.title, reason) for commit, reason in skipped.items()],
        strategies=strategies,
        judges=[_judge(name, played) for name in judges],
        comparisons=[_comparison(first, second, played) for first, second in combinations(names, 2)],
        advice=_advice(strategies, played, tournament),
        usd=total(spent).usd,
        known_usd=round(sum(usage.usd or 0.0 for usage in spent), 6),
        notes=_notes(played, strategies),
    )


def _result(task: Played) -> TaskResult:
    view = task.view
    usd = total(view.usage.values()).usd
    return TaskResult(task.commit.id, task.commit.title, view.run, view.state, task.solvers(), usd)


def _strategy(name: str, played: Sequence[Played]) -> Strategy:
    attempts = [task.attempts[name] for task in played if name in task.attempts]
    solved, usage = sum(each.solved for each in attempts), total(each.usage for each in attempts)
    sizes = [each.lines for each in attempts if each.lines is not None]
    real = [task.real_lines for task in played if name in task.attempts and task.attempts[name].lines is not None]
    return Strategy(
        name=name,
        solved=solved,
        of=len(attempts),
        interval=chance.wilson(solved, len(attempts)),
        usd=usage.usd,
        usd_per_solved=round(usage.usd / solved, 6) if solved and usage.usd is not None else None,
        seconds=round(mean(each.seconds for each in attempts), 3),
        defects=sum(each.defects for each in attempts),
        lines=median(sizes) if sizes else None,
        real_lines=median(real) if real else None,
        estimated=name in REPLAYED,
        cost_estimated=usage.estimated,
    )


def _judge(name: str, played: Sequence[Played]) -> Judge:
    ballots = [one for task in played for jury in task.view.juries for one in jury.ballots if one.judge == name]
    marks = [(passed, right) for task in played for judge, passed, right in task.marks() if judge == name]
    on_wrong, on_right = [passed for passed, right in marks if not right], [passed for passed, right in marks if right]
    return Judge(
        name=name,
        usd=total(ballot.usage for ballot in ballots).usd,
        verdicts=sum(ballot.verdict is not None for ballot in ballots),
        passed_wrong=Rate(on_wrong.count(True), len(on_wrong)),
        failed_right=Rate(on_right.count(False), len(on_right)),
    )


def _comparison(first: str, second: str, played: Sequence[Played]) -> Comparison:
    both = [task.attempts for task in played if first in task.attempts and second in task.attempts]
    outcomes = [(attempts[first].solved, attempts[second].solved) for attempts in both]
    wins, losses = outcomes.count((True, False)), outcomes.count((False, True))
    p = chance.sign_test(wins, losses)
    return Comparison(first, second, wins, losses, round(p, 4), p < chance.LEVEL)


def _advice(strategies: list[Strategy], played: Sequence[Played], tournament: Tournament) -> Advice | None:
    """The cheapest of the strategies that solved most. `best` is none to choose, since it knows the tests."""
    choices = [each for each in strategies if each.name != "best" and each.solved]
    if not choices:
        return None
    name = min(choices, key=lambda each: (-each.solved, math.inf if each.usd is None else each.usd / each.of)).name
    seats = tournament if tournament.jury else _seats(played)
    settings: dict[str, object] = {"candidates": seats.candidates, "jury": seats.jury}
    if seats.qa:
        settings["qa"] = seats.qa
    if name not in TEAMS:
        agents = (one.author for task in played for one, _ in candidates(task.view))
        settings["candidates"] = [next(agent for agent in agents if name_alone(agent) == name)]
    if name in ("escalate", "tournament"):
        settings |= {"integrate": seats.integrate, "repairs": seats.repairs}
        settings["integrators"] = [{"agent": seat.agent, "view": seat.view} for seat in seats.integrators]
    else:
        settings["integrate"] = "never"
    settings["escalate"] = name not in ("jury", "tournament")
    return Advice(name, tomli_w.dumps({"tournament": settings}).rstrip())


def _seats(played: Sequence[Played]) -> Tournament:
    """A server's own tournament, as far as its runs show it."""
    views = [task.view for task in played]
    agents = max(([one.author for one, _ in candidates(view)] for view in views), key=len)
    juries = [jury for view in views for jury in view.juries]
    jury = max(([one.judge for one in each.ballots] for each in juries if each.stage == "pass1"), key=len, default=[])
    qa = next((one.judge for each in juries if each.stage == "qa" for one in each.ballots), None)
    finals = [one for view in views for entry in view.entries if entry.role == "final" for one in entry.submissions]
    seats = {one.seat: IntegratorSeat(one.author, one.view or "full") for one in finals}
    return Tournament(agents, jury, [seats[seat] for seat in sorted(seats)], qa)


def _notes(played: Sequence[Played], strategies: list[Strategy]) -> list[str]:
    notes = []
    if cut := sum(bool(task.view.overrun) for task in played):
        notes.append(f"The budget ran out during {counted(cut, 'run')}, whose agents may have been stopped early.")
    if any(each.of < len(played) for each in strategies):
        notes.append("A strategy is not counted on a task where its agent or its judges could not work.")
    if any(task.view.isolation == "degraded" for task in played):
        notes.append(f"{DEGRADED} They could have found the real fix.")
    return notes
