import argparse
import sys
from pathlib import Path
from typing import get_args

from fusion_cli import client, outcome
from fusion_cli.commands.stats import moment
from fusion_contracts.api.http import PAGE_RUNS
from fusion_contracts.api.views import RunPage
from fusion_contracts.names import RunState

EXAMPLE = """\
fusion list --waiting
fusion list --since 30d --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--waiting", action="store_true", help="only runs that need a person, however old")
    parser.add_argument("--state", choices=get_args(RunState), help="only runs in this state")
    parser.add_argument(
        "--limit", metavar="N", type=outcome.positive, help="at most this many (50, or all with --since or --waiting)"
    )
    parser.add_argument(
        "--since", metavar="WHEN", type=moment, help="only runs that began then or later, as in `stats`"
    )
    parser.add_argument("--submitter", metavar="NAME", default="", help="only runs whose submitter's name holds this")
    parser.add_argument("--project", metavar="NAME", action="append", help="only this project's runs")
    parser.add_argument("--backtests", action="store_true", help="with the runs of `fusion backtest`")
    client.add_server(parser)
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        page = await _listed(lead, args)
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


async def _listed(lead: client.Client, args: argparse.Namespace) -> RunPage:
    chosen = {"projects": args.project, "state": args.state, "backtests": args.backtests, "submitter": args.submitter}
    most = args.limit or (sys.maxsize if args.waiting or args.since is not None else 50)
    page = RunPage([], "")
    while page.next is not None and len(page.runs) < most:
        more = await lead.runs(
            after=page.next, limit=min(most - len(page.runs), PAGE_RUNS), waiting=args.waiting, **chosen
        )
        recent = [run for run in more.runs if run.created >= (args.since or 0)]
        page = RunPage(page.runs + recent, more.next if recent == more.runs else None)
    return page
