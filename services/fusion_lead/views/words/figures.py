"""`stats` in words and tables, which the terminal and the page both show."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import count

from msgspec import Struct

from fusion_contracts.api.reports import AgentStats, DayStats, JudgeStats, ProjectStats, Rate, Stats
from fusion_contracts.text import counted
from fusion_lead.views.words.wording import dollars, total_cost

_LEAST_DAYS = 14  # of a chart, where the range has them


class Figure(Struct, frozen=True):
    text: str
    note: str = ""  # such as its sample
    share: float | None = None  # of a rate, from 0 to 1

    def __str__(self) -> str:
        return f"{self.text} ({self.note})" if self.note else self.text


class Table(Struct, frozen=True):
    title: str
    about: str
    columns: list[str]  # the first is of the names
    rows: dict[str, list[Figure]]  # by name


class Period(Struct, frozen=True):
    """A day, a week or a month of spending."""

    name: str
    runs: int
    usd: float  # as far as it is known
    spent: Figure


def states(stats: Stats) -> str:
    return ", ".join(f"{count} {state}" for state, count in sorted(stats.states.items()))


def headlines(stats: Stats) -> dict[str, Figure]:
    figures = {"Spent": _spent(stats.projects), "For a shipped change": _per_shipped(stats.projects)}
    rates = {"One agent was enough": stats.one_agent_enough, "People overruled the jury": stats.overruled}
    return figures | {name: _rate(rate) for name, rate in rates.items() if rate.of}


def periods(stats: Stats) -> tuple[str, list[Period]]:
    """The unit, and each such period up to the last run, quiet ones too. The unit keeps them few."""
    if not stats.days:
        return "day", []
    by_day, last = {each.day: each for each in stats.days}, stats.days[-1].day
    first = min(stats.days[0].day, last - timedelta(_LEAST_DAYS - 1))
    if stats.since is not None:
        first = max(first, date(1970, 1, 1) + timedelta(stats.since // 86_400))
    span = (last - first).days + 1
    unit = "day" if span <= 31 else "week" if span <= 183 else "month"
    groups: dict[str, list[DayStats]] = {}
    for day in (first + timedelta(days) for days in range(span)):
        group = groups.setdefault(_period_of(day, unit), [])
        if day in by_day:
            group.append(by_day[day])
    return unit, [
        Period(name, sum(day.runs for day in days), sum(day.known_usd for day in days), _spent(days))
        for name, days in groups.items()
    ]


def _period_of(day: date, unit: str) -> str:
    if unit == "month":
        return f"{day:%Y-%m}"
    return str(day - timedelta(day.weekday()) if unit == "week" else day)


def scale(most: float) -> float:
    """The round number of dollars at which a chart's axis ends. It is 0 if nothing is known to have cost anything."""
    steps = (digit * 10.0**power for power in count(-1) for digit in (1, 2, 3, 4, 6, 8))
    return most and next(step for step in steps if step >= most)


def spending(stats: Stats) -> Table:
    unit, every = periods(stats)
    rows = {each.name: [Figure(str(each.runs)), each.spent] for each in every if each.runs}
    return Table(
        "Spend", f"By {unit}, in UTC. A run counts where it began.", [unit.title(), "Ended runs", "Spent"], rows
    )


def tables(stats: Stats) -> list[Table]:
    """Those that have anything to show, but for `spending`."""
    every = [
        Table(
            "Projects",
            "A shipped change also bears the cost of the runs that did not ship.",
            ["Project", "Ended runs", "Tokens", "Spent", "For a shipped change"],
            {each.project: _project(each) for each in stats.projects if each.runs},
        ),
        _agents(stats, "candidate", "An eligible entry could have shipped. Wins count only where it had a rival."),
        _agents(stats, "integrator", "A final wins over the other finals and the pass-1 winner."),
        Table(
            "Judges",
            "On juries and at QA. A judge agrees when its first choice wins.",
            ["Judge", "Agrees", "Abstains", "For a seat", "Spent"],
            {each.judge: [_rate(each.agreement), _rate(each.abstentions), *_costs(each)] for each in stats.judges},
        ),
        Table(
            "Bias",
            "Well above chance, over many verdicts, is a sign of bias.",
            ["Judge", "Picks the first shown", "Picks its own vendor"],
            {it.judge: [_rate(it.first_position), _rate(it.own_vendor)] for it in stats.judges if it.first_position.of},
        ),
        _integration(stats),
    ]
    return [table for table in every if table.rows]


def _project(project: ProjectStats) -> list[Figure]:
    return [Figure(str(project.runs)), Figure(f"{project.tokens:,}"), _spent([project]), _per_shipped([project])]


def _agents(stats: Stats, role: str, about: str) -> Table:
    rows = {
        each.agent: [_rate(each.passed), _rate(each.eligible), _rate(each.wins), *_costs(each)]
        for each in stats.agents
        if each.role == role
    }
    columns = [role.title(), "Passes the gate", "Eligible", "Wins", "For a seat", "Spent"]
    return Table(f"{role.title()}s", about, columns, rows)


def _integration(stats: Stats) -> Table:
    rates = {
        "A final beat the control": stats.final_beat_control,
        "Grafts preserved": stats.grafts_preserved,
        "Grafts refuted": stats.grafts_refuted,
        "Grafts rejected with a reason": stats.grafts_rejected,
    }
    rows = {name: [_rate(rate)] for name, rate in rates.items() if rate.of}
    if stats.costed_integrations:
        rows["Integrators' cost for a run"] = [_mean(stats.mean_integration_usd, stats.costed_integrations)]
    return Table("Integration", "What the second pass adds.", ["Integration", "Result"], rows)


def _rate(rate: Rate) -> Figure:
    if not rate.of:
        return Figure("no sample")
    chance = "" if rate.expected is None else f"; chance {rate.expected:.0%}"
    return Figure(f"{rate.count / rate.of:.0%}", f"{rate.count} of {rate.of}{chance}", rate.count / rate.of)


def _mean(usd: float | None, sample: int) -> Figure:
    return Figure(dollars(usd), f"mean of {sample}") if sample else Figure("unknown")


def _costs(player: AgentStats | JudgeStats) -> list[Figure]:
    whole = player.known_usd if player.costed_seats == player.seats else None
    return [_mean(player.mean_usd, player.costed_seats), Figure(total_cost(whole, player.known_usd, player.estimated))]


def _spent(parts: Sequence[ProjectStats | DayStats], among: int = 1) -> Figure:
    known, uncosted = sum(part.known_usd for part in parts) / among, sum(part.uncosted_runs for part in parts)
    notes = [f"not all is known of {counted(uncosted, 'run')}"] if uncosted else []
    if any(part.estimated for part in parts):
        notes.append("partly estimated")
    return Figure(total_cost(None if uncosted else known, known, estimated=False), "; ".join(notes))


def _per_shipped(projects: Sequence[ProjectStats]) -> Figure:
    shipped = sum(project.shipped for project in projects)
    if not shipped:
        return Figure("none shipped")
    each = _spent(projects, among=shipped)
    return Figure(each.text, "; ".join(filter(None, [f"{shipped} shipped", each.note])))
