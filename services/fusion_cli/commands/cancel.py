import argparse

from fusion_cli import client

EXAMPLE = "fusion cancel last"

add_arguments = client.add_run


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        view = await lead.cancel(await lead.resolve(args.run), by=client.local_user())
    print(f"Run {view.run} is cancelled.")
