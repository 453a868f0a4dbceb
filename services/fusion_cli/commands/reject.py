import argparse

from fusion_cli import client
from fusion_contracts.api.requests import NO_REASON
from fusion_contracts.text import one_line, printable

EXAMPLE = 'fusion reject last --reason "the API should not change"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    parser.add_argument("-m", "--reason", metavar="TEXT", default=NO_REASON, help="why, for the record")


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        view = await lead.reject(await lead.resolve(args.run), printable(args.reason), by=client.local_user())
    print(f"Run {view.run} is rejected.")
    if len(view.rejections) > 1:
        reasons = (f"  {one_line(each.by)}: {one_line(each.reason)}" for each in view.rejections)
        print("Each reviewer's reason is on record:", *reasons, sep="\n")
