import argparse
import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from fusion_cli import outcome
from fusion_cli.demo.project import lay_out, lay_out_history
from fusion_cli.inputs.task import read_task
from fusion_cli.local import embedded
from fusion_cli.repository.repository import Repository
from fusion_cli.submit import request
from fusion_lead.config import read_config
from fusion_runtime.system.files import fusion_home

EXAMPLE = """\
fusion demo && fusion ui
fusion demo --backtest"""
NOTICE = """\
A demo: the agents and judges are scripted, and no model is called. All else is real: git, the
sandbox, the gate, the blinding and the tally. Each judge decides from the packet that it is given.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backtest", action="store_true", help="replay a small history, with made-up prices")
    outcome.add_json(parser)


def run(args: argparse.Namespace) -> int:
    print(NOTICE, file=sys.stderr)
    demos = fusion_home() / "demo"
    demos.mkdir(exist_ok=True)
    if args.backtest:
        return _backtest(Path(mkdtemp(prefix="history-", dir=demos)), args)
    return asyncio.run(_tournament(Path(mkdtemp(prefix="refunds-", dir=demos)), args))


def _backtest(folder: Path, args: argparse.Namespace) -> int:
    from fusion_cli.commands import backtest

    lay_out_history(folder)
    backtest.add_arguments(parser := argparse.ArgumentParser())
    parser.set_defaults(repo=folder, server=None, json=args.json)
    status = backtest.run(parser.parse_args([]), trusted=True)
    outcome.tell(f"The seats were scripted, and their prices made up. The repository and config are in\n{folder}")
    return status


async def _tournament(folder: Path, args: argparse.Namespace) -> int:
    lay_out(folder)
    config = read_config(folder / "fusion.toml")
    with TemporaryDirectory(prefix="fusion-request-") as scratch:
        prepared = request.prepare(*read_task(folder / "task.md"), config, Repository.open(folder), Path(scratch))
        async with embedded.local_lead(config) as lead:
            view = await prepared.submit(lead)
            # Nothing here is the user's own code, so there is nothing to ask about a missing sandbox.
            view = await embedded.drive(lead, view.run, embedded.sandbox_for(view.origin, ask=False))
    print(file=sys.stderr)
    status = outcome.report(view, as_json=args.json)
    if not args.json:
        outcome.print_text(f"\nThe agents and judges were scripted. The repository, task and config are in\n{folder}")
    return status
