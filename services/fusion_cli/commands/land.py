"""`fusion land`: takes ready runs in order, and sets aside one that cannot land."""

import argparse
import asyncio
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fusion_cli import client, outcome
from fusion_cli.repository.repository import Repository
from fusion_cli.runs.landing import Landing, landing_of
from fusion_cli.terminal.layout import quoted
from fusion_contracts.errors import BadInput, FusionError, Unavailable
from fusion_contracts.text import counted
from fusion_lead.config import read_config
from fusion_runtime.system.locks import alone_at

EXAMPLE = """\
fusion land 3f2a 9c41 d07e
git fetch && fusion land 3f2a 9c41 --approve 4f2a9c1 --approve 77b01de --to pr"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", metavar="RUN", nargs="+", help="the runs, in the order in which they are to land")
    approves = "approve a run's selected commit for landing, without being asked; once for each run"
    add("--approve", metavar="COMMIT", type=outcome.commit, action="append", default=[], help=approves)
    ways = "fast-forward the target (the default), or update or open each run's pull or merge request"
    add("--to", choices=("merge", "pr"), default="merge", help=ways)
    add("--target", metavar="BRANCH", help="default: the branch that each run started on")
    add("--remote", metavar="NAME", help="for pr: as for `fusion ship`")
    add("--repo", metavar="DIR", type=Path, help="default: this repository if it has the base, or else the run's own")
    add("--config", metavar="FILE", type=Path, help="default: the file that each run was started with, as it is now")
    client.add_server(parser)


async def run(args: argparse.Namespace) -> int:
    if args.config:
        read_config(args.config, check_names=not args.server)
    if args.repo:
        Repository.open(args.repo)
    aside: list[Landing] = []
    with ExitStack() as locks:
        async with client.connect(args.server) as lead:
            found = [await landing_of(lead, args, name) for name in args.runs]
            landings = list({landing.line[0].run: landing for landing in found}.values())
            for named in args.approve:
                if not any(landing.selected(named) for landing in landings):
                    raise BadInput(f"--approve {named}: none of these runs selected that commit, so nothing landed.")
            git_dirs = set()
            for landing in landings:
                with _setting_aside(landing, aside, args.server):
                    git_dirs.add(landing.clone().common_dir)
            for git_dir in git_dirs:
                refusal = f"{git_dir}: another `fusion land` is at work here. Wait for it."
                locks.enter_context(alone_at(git_dir / "fusion-land.lock", refusal, patience=1))
            for landing in [each for each in landings if each not in aside]:
                with _setting_aside(landing, aside, args.server):
                    await landing.approve(lead)
        try:
            for landing in [each for each in landings if each not in aside]:
                with _setting_aside(landing, aside, args.server):
                    _report("Landed", landing, await landing.land())
        except (asyncio.CancelledError, KeyboardInterrupt, SystemExit):
            outcome.tell("Landing is interrupted. Repeat this command to go on; nothing is done twice.")
            return 130
    outcome.print_text(f"{len(landings) - len(aside)} of {counted(len(landings), 'run')} landed.")
    return 1 if aside else 0


@contextmanager
def _setting_aside(landing: Landing, aside: list[Landing], server: str | None) -> Iterator[None]:
    """Trouble with one run costs that run alone, unless the lead is away."""
    try:
        yield
    except Unavailable:
        raise
    except FusionError as error:
        aside.append(landing)
        _report("Set aside", landing, client.with_server(str(error), server))


def _report(fate: str, landing: Landing, detail: str) -> None:
    first = landing.line[0]
    outcome.print_text(f"{fate:<11}{first.run}  {quoted(first.title, 72)}\n{textwrap.indent(detail, ' ' * 11)}")
