import argparse

from fusion_cli.runs import follow_up
from fusion_contracts.api.requests import FollowUp

EXAMPLE = """\
fusion pick last codex
fusion pick last 3f2a --waive C3
fusion pick last codex --accept"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    follow_up.add_arguments(parser)
    parser.add_argument("entry", metavar="ENTRY", help="an entry's id, a prefix of it or of its commit, or its author")
    parser.add_argument("--waive", metavar="CRITERION", action="append", default=[], help="QA may find this one missed")
    parser.add_argument("--accept", action="store_true", help="take it with its known defects, and ask no judge again")


async def run(args: argparse.Namespace) -> int:
    return await follow_up.play(args, FollowUp("pick", args.entry, waive=args.waive, accept=args.accept))
