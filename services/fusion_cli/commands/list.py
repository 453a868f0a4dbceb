import argparse
from typing import get_args

from fusion_cli import client, outcome
from fusion_contracts.names import RunState

EXAMPLE = "fusion list --state ready"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--state", choices=get_args(RunState), help="only runs in this state")
    parser.add_argument("--limit", metavar="N", type=outcome.positive, default=50, help="at most this many (50)")
    parser.add_argument("--project", metavar="NAME", action="append", help="only this project's runs")
    parser.add_argument("--backtests", action="store_true", help="with the runs of `fusion backtest`")
    client.add_server(parser)
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        page = await lead.runs(projects=args.project, state=args.state, limit=args.limit, backtests=args.backtests)
    if args.json:
        outcome.print_json(page.runs)
    else:
        from fusion_cli.terminal.summary import run_table

        filtered = args.state or args.project
        print("No such runs." if filtered and not page.runs else run_table(page.runs))
    if page.next:
        outcome.tell("There are older runs; raise --limit to see them.")
