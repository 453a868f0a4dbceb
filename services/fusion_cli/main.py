"""The `fusion` command. It imports only the command that was asked for, so that it starts fast."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Coroutine, Sequence
from importlib import import_module

from fusion_contracts.errors import BadInput, FusionError

COMMANDS = {
    "demo": "watch a small tournament with scripted agents; needs no key",
    "init": "write a fusion.toml and an example task for this repository",
    "doctor": "check git, the sandbox, the agents, the judges and the gate",
    "draft": "have an agent turn a sentence, a file or an issue into a task",
    "run": "run a tournament on a task, or on each of several",
    "backtest": "replay past commits, to see what each agent and the tournament solve and cost",
    "list": "list runs, newest first",
    "show": "sum up a run, or the run that made a commit",
    "watch": "follow a run until it ends",
    "log": "print a run's verdict.log, or what an entry's agent printed",
    "diff": "print an entry's diff",
    "resume": "go on with a run that was stopped",
    "cancel": "end a run and its agents",
    "abandon": "give up a run whose log cannot be read",
    "retry": "judge a run's entries again, with the present config",
    "revise": "ask the agents for a change to an entry",
    "pick": "choose an entry over the jury, and send it to QA",
    "rebase": "move the selected change onto a newer base",
    "checkout": "write an entry as a git repository of its own, to try by hand",
    "ui": "review local runs in a browser",
    "mcp": "serve an editor's agent, which can start and read runs",
    "ship": "approve the selected commit and ship it",
    "land": "rebase, test and merge several ready runs, one after another",
    "reject": "close a run without shipping it",
    "export": "write a run's signed receipt and its evidence to a folder",
    "verify": "check an export, offline",
    "stats": "show what past runs cost, and how each agent and judge did",
    "gc": "free the losing trees of closed runs",
    "up": "start NATS, MinIO and the five services on this machine",
    "serve": "run one service",
    "provision": "create the streams, consumers, buckets and users",
}
EPILOG = """\
example:
  fusion init && fusion run task.md && fusion ship last

exit status: 0 ready or shipped, 1 rejected, 2 bad input, 3 inconclusive or cancelled"""


def parse(argv: Sequence[str]) -> argparse.Namespace:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="fusion",
        description="Run coding agents in a gated, blind tournament, and ship the best of their work.",
        epilog=EPILOG,
        formatter_class=raw,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, formatter_class=raw, allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(f"fusion_cli.commands.{name}")
            module.add_arguments(command)
            command.epilog = "example:\n  " + module.EXAMPLE.replace("\n", "\n  ")
            command.set_defaults(handler=module.run)
    # Left to itself, argparse takes an optional word, such as a revision's text, only before the first flag.
    if parser.parse_known_args(argv)[1] and argv[0] in COMMANDS:
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    args = parser.parse_args(argv)
    if args.version:
        from importlib.metadata import version

        print("fusion", version("fusion-tournament"))
        parser.exit()
    if "handler" not in args:
        parser.print_help(sys.stderr)
        parser.exit(2)
    return args


def main(argv: Sequence[str] | None = None) -> int:
    # Imports make many objects and no garbage, and at exit the system frees them all.
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, where the encoding lacks a character
    args = None
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        status = args.handler(args)
        if isinstance(status, Coroutine):
            import asyncio

            status = asyncio.run(status)
        sys.stdout.flush()
        return int(status or 0)
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (FusionError, OSError) as error:
        from fusion_cli.client import with_server
        from fusion_contracts.text import printable

        print(f"fusion: {printable(with_server(str(error), getattr(args, 'server', None)))}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 3
    except KeyboardInterrupt:
        return 130
