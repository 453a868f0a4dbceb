import argparse

from fusion_agents.transcript import readable
from fusion_cli import client, outcome
from fusion_contracts.errors import BadInput

EXAMPLE = """\
fusion log last
fusion log last claude    # what that agent said and did"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    parser.add_argument("entry", metavar="ENTRY", nargs="?", help="an entry's id or author: print its transcript")
    parser.add_argument("--raw", action="store_true", help="print the transcript whole, in the agent's own format")


async def run(args: argparse.Namespace) -> None:
    if args.raw and not args.entry:
        raise BadInput("--raw goes with an ENTRY, whose transcript it prints")
    async with client.connect(args.server) as lead:
        name = await lead.resolve(args.run)
        text = await (lead.transcript(name, args.entry) if args.entry else lead.verdict_log(name))
    outcome.print_text(readable(text) if args.entry and not args.raw else text)
