import argparse

from fusion_cli.runs import follow_up
from fusion_contracts.api.requests import FollowUp

EXAMPLE = """\
fusion revise last "Refuse a negative amount."
fusion revise last "Keep the old name as an alias." --from codex"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    follow_up.add_arguments(parser)
    parser.add_argument("text", metavar="TEXT", help="what is to change; it becomes a criterion")
    parser.add_argument("--from", dest="entry", metavar="ENTRY", help="default: the selected or the recommended entry")


async def run(args: argparse.Namespace) -> int:
    return await follow_up.play(args, FollowUp("revise", args.entry, args.text))
