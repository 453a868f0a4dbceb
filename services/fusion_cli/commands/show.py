import argparse

from fusion_cli import client, outcome

EXAMPLE = "fusion show last --json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        outcome.report(await lead.view(await lead.resolve(args.run)), as_json=args.json)
