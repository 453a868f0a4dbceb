import argparse
import re
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from fusion_cli import client, outcome
from fusion_contracts.api.http import PAGE_RUNS
from fusion_contracts.api.views import RunPage
from fusion_contracts.names import RunState
from fusion_runtime.process import flags

EXAMPLE = """\
fusion list --waiting
fusion list --since 30d --json"""

_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--waiting", action="store_true", help="only runs that need a person, however old")
    add("--state", choices=get_args(RunState), help="only runs in this state")
    add("--limit", metavar="N", type=outcome.positive, help="at most this many (50, or all with --since or --waiting)")
    add("--since", metavar="WHEN", type=moment, help="only runs that began then or later, as in `stats`")
    add("--submitter", metavar="NAME", default="", help="only runs whose submitter's name holds this")
    add("--project", metavar="NAME", type=flags.pool, action="append", help="only this project's runs")
    add("--backtests", action="store_true", help="with the runs of `fusion backtest`")
    client.add_server(parser)
    outcome.add_json(parser)


def moment(text: str) -> float:
    try:
        if age := re.fullmatch(r"([0-9]+)([mhdw])", text):
            return datetime.fromtimestamp(time.time() - int(age[1]) * _SECONDS[age[2]], UTC).timestamp()
        at = datetime.fromisoformat(text)
        return at.replace(tzinfo=at.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError, OSError):
        advice = "write a date such as 2026-03-01, a time such as 2026-03-01T09:00+01:00, or an age such as 30d"
        raise argparse.ArgumentTypeError(f"{text!r} is no time; {advice}") from None


async def run(args: argparse.Namespace) -> None:
    chosen = {name: getattr(args, name) for name in ("state", "backtests", "submitter", "waiting")}
    most = args.limit or (sys.maxsize if args.waiting or args.since is not None else 50)
    async with client.connect(args.server) as lead:
        page = await runs_since(lead, args.since, most, projects=args.project, **chosen)
    if args.json:
        outcome.print_json(page.runs)
    else:
        from fusion_cli.repository.traces import moved
        from fusion_cli.terminal.summary import run_table

        filtered = args.state or args.project or args.since or args.submitter or args.waiting
        nothing = "No such runs." if filtered else _invitation(args.server)
        print(run_table(page.runs, moved(page.runs, Path())) if page.runs else nothing)
    if page.next:
        outcome.tell("There are older runs; raise --limit to see them.")


def _invitation(server: str | None) -> str:
    if server:  # the demo runs on this machine, and would not be listed
        return client.with_server("No runs yet. Start one with `fusion run TASK.md`.", server)
    return "No runs yet. Start one with `fusion run TASK.md`, or try `fusion demo`."


async def runs_since(lead: client.Client, since: float | None, most: int, **chosen: Any) -> RunPage:
    """The newest runs, from as many pages as that takes."""
    page = RunPage([], "")
    while page.next is not None and len(page.runs) < most:
        more = await lead.runs(after=page.next, limit=min(most - len(page.runs), PAGE_RUNS), **chosen)
        recent = [run for run in more.runs if run.created >= (since or 0)]
        page = RunPage(page.runs + recent, more.next if recent == more.runs else None)
    return page
