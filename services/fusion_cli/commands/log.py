import argparse

from fusion_cli import client, outcome

EXAMPLE = """\
fusion log last
fusion log last claude    # what that agent printed"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    parser.add_argument("entry", metavar="ENTRY", nargs="?", help="an entry's id or author: print its agent's output")


async def run(args: argparse.Namespace) -> int:
    async with client.connect(args.server) as lead:
        name = await lead.resolve(args.run)
        outcome.print_text(await (lead.transcript(name, args.entry) if args.entry else lead.verdict_log(name)))
    return 0
