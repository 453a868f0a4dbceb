import argparse
import re
import time
from datetime import UTC, datetime

from fusion_cli import client, outcome
from fusion_cli.terminal.layout import columns, quoted
from fusion_contracts.api.reports import ProjectStats, Rate, Stats
from fusion_contracts.text import counted
from fusion_lead.views.words.wording import dollars

EXAMPLE = "fusion stats --since 30d --json"

_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", metavar="NAME", action="append", help="only this project's runs")
    when = "a date or time as in ISO 8601, in UTC unless it has an offset, or an age such as 12h, 30d or 2w"
    parser.add_argument("--since", metavar="WHEN", type=_moment, help=f"only runs that began then or later: {when}")
    parser.add_argument("--until", metavar="WHEN", type=_moment, help="only runs that began before then")
    client.add_server(parser)
    outcome.add_json(parser)


def _moment(text: str) -> float:
    try:
        if age := re.fullmatch(r"([0-9]+)([mhdw])", text):
            return datetime.fromtimestamp(time.time() - int(age[1]) * _SECONDS[age[2]], UTC).timestamp()
        at = datetime.fromisoformat(text)
        return at.replace(tzinfo=at.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError, OSError):
        advice = "write a date such as 2026-03-01, a time such as 2026-03-01T09:00+01:00, or an age such as 30d"
        raise argparse.ArgumentTypeError(f"{text!r} is no time; {advice}") from None


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        stats = await lead.stats(projects=args.project, since=args.since, until=args.until)
    outcome.warn_unreadable(stats.unreadable, "it is left out")
    if args.json:
        outcome.print_json(stats)
    else:
        nothing = "No runs yet." if args.since is None and args.until is None else "No runs began in that time."
        outcome.print_text(_text(stats) if stats.runs else nothing)


def _text(stats: Stats) -> str:
    states = ", ".join(f"{count} {state}" for state, count in sorted(stats.states.items()))
    integration = [
        ("INTEGRATION", ""),
        ("a final beat the control", _rate(stats.final_beat_control)),
        ("grafts preserved", _rate(stats.grafts_preserved)),
        ("grafts refuted", _rate(stats.grafts_refuted)),
        ("grafts rejected with a reason", _rate(stats.grafts_rejected)),
        ("integrators' cost for a run", _mean(stats.mean_integration_usd, stats.costed_integrations)),
    ]
    agents = [("AGENT", "AS", "WINS", "COST FOR A SEAT")]
    agents += [(quoted(a.agent, 40), a.role, _rate(a.wins), _mean(a.mean_usd, a.costed_seats)) for a in stats.agents]
    judges: list[tuple[str, ...]] = [("JUDGE", "AGREES", "ABSTAINS", "PICKS THE FIRST SHOWN", "PICKS ITS OWN VENDOR")]
    for judge in stats.judges:
        rates = judge.agreement, judge.abstentions, judge.first_position, judge.own_vendor
        judges.append((quoted(judge.judge, 40), *map(_rate, rates)))
    projects = [("PROJECT", "ENDED RUNS", "TOKENS", "SPENT")]
    projects += [(quoted(p.project, 63), str(p.runs), f"{p.tokens:,}", _spent(p)) for p in stats.projects if p.runs]
    tables = ("\n".join(columns(rows)) for rows in (integration, agents, judges, projects) if len(rows) > 1)
    overruled = f"\nPeople overruled the jury in {_rate(stats.overruled)}" if stats.overruled.of else ""
    return "\n\n".join([f"{counted(stats.runs, 'run')}: {states}{overruled}", *tables])


def _rate(rate: Rate) -> str:
    if not rate.of:
        return "no sample"
    chance = "" if rate.expected is None else f"; chance {rate.expected:.0%}"
    return f"{rate.count / rate.of:.0%} ({rate.count} of {rate.of}{chance})"


def _spent(project: ProjectStats) -> str:
    if project.usd is not None:
        return dollars(project.usd, project.estimated)
    known = f"; at least {dollars(project.known_usd, project.estimated)}" if project.known_usd else ""
    return f"unknown for {counted(project.uncosted_runs, 'run')}{known}"


def _mean(usd: float | None, sample: int) -> str:
    return f"{dollars(usd)} (mean of {sample})" if sample else "unknown"
