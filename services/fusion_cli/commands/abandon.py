import argparse

from fusion_cli import client

EXAMPLE = "fusion abandon 4f2a9c1e07b3"

add_arguments = client.add_run


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        summary = await lead.abandon(args.run, by=client.local_user())
    print(f"Run {summary.run} is abandoned.")
