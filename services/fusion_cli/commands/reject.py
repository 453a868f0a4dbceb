import argparse

from fusion_cli import client
from fusion_contracts.text import printable

EXAMPLE = 'fusion reject last --reason "the API should not change"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    parser.add_argument("-m", "--reason", metavar="TEXT", default="no reason given", help="why, for the record")


async def run(args: argparse.Namespace) -> int:
    async with client.connect(args.server) as lead:
        view = await lead.reject(await lead.resolve(args.run), printable(args.reason), by=client.local_user())
    print(f"Run {view.run} is rejected.")
    return 0
