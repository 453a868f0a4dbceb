"""The report in words and tables, which the terminal and the page both show."""

from fusion_cli.backtest.reporting.report import Report, Strategy
from fusion_cli.terminal.layout import columns, quoted
from fusion_contracts.api.reports import Rate
from fusion_contracts.text import counted
from fusion_lead.views.words.wording import dollars, duration, total_cost

Table = list[tuple[str, ...]]
"""Rows, of which the first has the headings."""

LEGEND = (
    "Here jury is the winner of pass 1, and best is any entry that solved the task. Those marked * are estimated: they "
    "are replayed from the full runs. Defects are those that a probe showed to an entry's first jury. "
    "Times are means, and sizes are medians."
)


def headline(report: Report) -> str:
    commits, spent = len(report.tasks) + len(report.skipped), total_cost(report.usd, report.known_usd, False)
    return f"{counted(len(report.tasks), 'task')} from {counted(commits, 'commit')}. Spent, with drafts: {spent}."


def label(strategy: Strategy) -> str:
    return quoted(strategy.name, 40) + ("*" if strategy.estimated else "")


def strategies(report: Report) -> Table:
    rows: Table = [("Strategy", "Solved", "95% interval", "Cost", "A solved task", "Time", "Defects", "Lines (real)")]
    for each in report.strategies:
        low, high = each.interval
        cost = dollars(each.usd, each.cost_estimated)
        per_solved = dollars(each.usd_per_solved) if each.solved else "-"
        size = "-" if each.lines is None else f"{each.lines:,.0f} ({each.real_lines:,.0f})"
        solved = f"{each.solved} of {each.of}", f"{low:.0%} to {high:.0%}"
        rows.append((label(each), *solved, cost, per_solved, duration(each.seconds), str(each.defects), size))
    return rows


def judges(report: Report) -> Table:
    rows: Table = [("Judge", "Cost", "Verdicts", "Passed a wrong entry", "Failed a right entry")]
    for each in report.judges:
        errors = _rate(each.passed_wrong), _rate(each.failed_right)
        rows.append((quoted(each.name, 40), dollars(each.usd), str(each.verdicts), *errors))
    return rows


def _rate(rate: Rate) -> str:
    return f"{rate.count} of {rate.of}" if rate.of else "saw none"


def conclusion(report: Report) -> list[str]:
    """Which strategy the figures support, and how surely."""
    if not report.advice:
        return ["No strategy solved a task, so the figures support no [tournament]."]
    name = report.advice.strategy
    chosen = next(each for each in report.strategies if each.name == name)
    priced = all(each.usd is not None for each in report.strategies if each.solved == chosen.solved)
    why = "is the cheapest of those that solved the most" if priced else "solved the most, or as many as any other"
    lines = [f"{quoted(name, 40)} {why}."]
    if name not in ("escalate", "tournament"):  # whose cost has QA in it
        lines[0] += " In Fusion it also pays for one judge's verdict a task."
    rivals: dict[bool, list[str]] = {True: [], False: []}
    for pair in report.comparisons:
        if name in (pair.first, pair.second) and pair.second != "best":
            rivals[pair.told_apart].append(quoted(pair.second if pair.first == name else pair.first, 40))
    if rivals[True]:
        lines.append(f"The gap is too large for chance against: {', '.join(rivals[True])}.")
    if rivals[False]:
        lines.append(f"These tasks are too few to tell it apart from: {', '.join(rivals[False])}.")
    return lines


def text(report: Report) -> str:
    parts = [headline(report)]
    if report.skipped:
        rows = [(each.commit[:10], quoted(each.title, 40), quoted(each.reason)) for each in report.skipped]
        parts.append(_aligned([("Skipped", "", "Why"), *rows]))
    if report.tasks:
        parts += [_aligned(strategies(report)), LEGEND]
        if report.judges:
            parts.append(_aligned(judges(report)))
        parts.append("\n".join([*report.notes, *conclusion(report)]))
    if report.advice:
        parts.append(report.advice.toml)
    return "\n\n".join(parts)


def _aligned(table: Table) -> str:
    return "\n".join(columns([[heading.upper() for heading in table[0]], *table[1:]]))
