import argparse
import math
import sys
from pathlib import Path

from msgspec.structs import replace

from fusion_cli import client, outcome
from fusion_cli.commands.list import moment, runs_since
from fusion_cli.repository import traces
from fusion_cli.terminal.layout import columns, quoted
from fusion_contracts.api.reports import Stats
from fusion_contracts.text import counted
from fusion_lead.views.words import figures
from fusion_runtime.process import flags

EXAMPLE = "fusion stats --since 30d --json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", metavar="NAME", type=flags.pool, action="append", help="only this project's runs")
    when = "a date or time as in ISO 8601, in UTC unless it has an offset, or an age such as 12h, 30d or 2w"
    parser.add_argument("--since", metavar="WHEN", type=moment, help=f"only runs that began then or later: {when}")
    parser.add_argument("--until", metavar="WHEN", type=moment, help="only runs that began before then")
    client.add_server(parser)
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        stats = await lead.stats(projects=args.project, since=args.since, until=args.until)
        shipped = await runs_since(lead, args.since, sys.maxsize, projects=args.project, state="shipped")
    chosen = [each for each in shipped.runs if each.created < (args.until or math.inf)]
    stats = replace(stats, reverted=traces.reverted(chosen, Path()))
    outcome.warn_unreadable(stats.unreadable, "it is left out", client.server_flag(args.server))
    if args.json:
        outcome.print_json(stats)
    else:
        nothing = "No runs yet." if args.since is None and args.until is None else "No runs began in that time."
        outcome.print_text(_text(stats) if stats.runs else nothing)


def _text(stats: Stats) -> str:
    lines = [f"{counted(stats.runs, 'run')}: {figures.states(stats)}"]
    lines += [f"{name}: {figure}" for name, figure in figures.headlines(stats).items()]
    if stats.reverted:
        lines.append(
            f"Reverted: {stats.reverted.count} of {counted(stats.reverted.of, 'shipped change')} in this clone"
        )
    for table in (figures.spending(stats), *figures.tables(stats)):
        rows = [[quoted(name, 63), *map(str, row)] for name, row in table.rows.items()]
        if rows:
            lines += ["", *columns([[column.upper() for column in table.columns], *rows])]
    return "\n".join(lines)
