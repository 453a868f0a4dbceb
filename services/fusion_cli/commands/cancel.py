import argparse

from fusion_cli import client

EXAMPLE = "fusion cancel last"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)


async def run(args: argparse.Namespace) -> int:
    async with client.connect(args.server) as lead:
        view = await lead.cancel(await lead.resolve(args.run), by=client.local_user())
    print(f"Run {view.run} is cancelled.")
    return 0
