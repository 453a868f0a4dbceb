import argparse
import asyncio
import os
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fusion_cli import client, outcome
from fusion_cli.backtest.commits import Commits
from fusion_cli.backtest.replay import Replay
from fusion_cli.backtest.reporting import words
from fusion_cli.backtest.reporting.page import page
from fusion_cli.backtest.reporting.report import Report, Skip, report_of
from fusion_cli.backtest.testing import is_linter
from fusion_cli.local import embedded
from fusion_cli.repository.private import settings_warnings
from fusion_cli.runs.planning import estimate, workplace
from fusion_cli.runs.planning.workplace import Workplace
from fusion_cli.submit.request import storable
from fusion_contracts.api.requests import Origin
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.config import Config
from fusion_contracts.text import counted
from fusion_runtime.system.files import fusion_home, replacing
from fusion_runtime.system.locks import alone_at
from fusion_runtime.worker.context import Scratch

EXAMPLE = """\
fusion backtest --commits 100 --estimate
fusion backtest --commits 100 --budget 150 --output report
fusion backtest 4f2a9c1 v1.0..v1.1 --json"""

_COMMITS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("named", metavar="COMMIT", nargs="*", help="a commit to replay, or a range such as v1.0..main")
    add("--commits", metavar="N", type=outcome.positive, help=f"or look at the last N (default: {_COMMITS})")
    add("--budget", metavar="USD", type=outcome.amount, help="dollars for the whole command, in place of `budget.usd`")
    add("--estimate", action="store_true", help="find the tasks, print what they are likely to cost, and spend nothing")
    add("--output", metavar="DIR", type=Path, help="where report.html and report.json go (default: in FUSION_HOME)")
    workplace.add_arguments(parser)
    outcome.add_json(parser)


def run(args: argparse.Namespace, *, trusted: bool = False) -> int:
    """`trusted` code, which is the demo's, may run with no sandbox."""
    place = workplace.of(args, args.budget)
    _check(args, place.config)
    outcome.warn(*settings_warnings(place.config, args.server))
    sandbox = embedded.sandbox_for(Origin(storable(place.repository.root)), ask=not trusted)
    with place.repository.reading() as git, ExitStack() as stack:
        commits = Commits(git, place.config.gate)
        chosen = commits.named(args.named) if args.named else commits.latest(args.commits or _COMMITS)
        scratch = Scratch(fusion_home() / "work")
        stack.callback(scratch.remove)
        replay = Replay(place, commits, sandbox, scratch.path)
        refusal = "a backtest with this config is under way in another process."  # both would pay for each task
        stack.enter_context(alone_at(replay.runs.folder / "lock", refusal))
        try:
            replay.find(chosen)
            if args.estimate:
                asyncio.run(_print_estimate(replay, place, as_json=args.json))
                return 0
            played = replay.play()
        except (KeyboardInterrupt, SystemExit):
            there = " A run or draft that has begun goes on at the server." if args.server else ""
            outcome.tell(f"The backtest is stopped.{there} Repeat this command to go on: what is done is kept.")
            raise
    spent = [usage for found in replay.found for usage in found.usages()]
    skipped = {commit: replay.skipped[commit] for commit in chosen if commit in replay.skipped}
    report = report_of(played, skipped, spent, place.config.tournament)
    outcome.tell("")
    if args.json:
        outcome.print_json(report)
    else:
        outcome.print_text(words.text(report))
    if played or args.output:
        _write(report, args.output or replay.runs.folder)
    if replay.trouble:
        outcome.tell(f"fusion: the backtest stopped early: {replay.trouble}\nRepeat this command to go on.")
        return 2 if isinstance(replay.trouble, BadInput) and not spent else 3
    if not replay.found:
        outcome.tell("fusion: no commit makes a task. Raise --commits, or try the checks with `fusion doctor`.")
    return 0 if played else 3


def _check(args: argparse.Namespace, config: Config) -> None:
    if args.named and args.commits:
        raise BadInput("--commits chooses the latest commits. Give it, or name commits, but not both.")
    if all(is_linter(name, check) for name, check in config.gate.named_checks().items()):
        raise BadInput('a backtest runs your tests on this machine. Under [gate.checks], add `unit = "COMMAND"`.')
    if not args.server and not (config.tournament.candidates and config.tournament.jury):
        raise BadInput("a backtest needs `candidates` and a `jury`. Add them under [tournament].")
    if args.output:
        nearest = next(folder for folder in (args.output, *args.output.parents) if os.path.lexists(folder))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise BadInput(f"{nearest} is not a folder that you can write to. Give --output another path.")


def _write(report: Report, folder: Path) -> None:
    files = {"report.json": msgspec.json.format(msgspec.json.encode(report)), "report.html": page(report).encode()}
    for name, data in files.items():
        with replacing(folder / name) as file:
            file.write(data)
    outcome.tell(f"\nThe report is in {folder / 'report.html'}, with report.json beside it.")


async def _print_estimate(replay: Replay, place: Workplace, *, as_json: bool) -> None:
    left, parts = [found for found in replay.found if not found.is_paid], []
    if left:
        own = [found.playing.view for found in replay.found if found.playing.view]  # which are the best guide
        async with client.connect(place.server) as lead:
            past = own or await estimate.recent_runs(lead, place.project)
        with replay.prepared(left[0], replace(workplace.UNDRAFTED, escalate=False)) as prepared:
            parts = [estimate.of_task(prepared.request, place, past, drafts=not it.drafting.task) for it in left]
    paid = len(replay.found) - len(left)
    lines = [f"Paid for   {counted(paid, 'more task')}"] if paid else []
    fields = {
        "tasks": [{"commit": it.commit.id, "title": it.commit.title, "paid": it.is_paid} for it in replay.found],
        "skipped": [Skip(it.id, it.title, why) for it, why in replay.skipped.items()],
    }
    estimate.report(parts, place.config.budget.usd, lines, fields if as_json else None)
