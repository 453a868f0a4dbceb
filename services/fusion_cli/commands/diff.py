import argparse
import sys

from fusion_cli import client, outcome

EXAMPLE = """\
fusion diff last | git apply
fusion diff last --against claude    # what the selected entry changed in that one"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    parser.add_argument("entry", metavar="ENTRY", nargs="?", help="an entry's id or author (default: the selected one)")
    parser.add_argument("--against", metavar="ENTRY", help="compare with this entry instead of the base")


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        diff = await lead.diff(await lead.resolve(args.run), args.entry, against=args.against)
    if sys.stdout.isatty():
        outcome.print_text(diff.decode(errors="backslashreplace"))
    else:
        sys.stdout.buffer.write(diff)
