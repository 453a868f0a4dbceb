import argparse

from fusion_cli import client, outcome
from fusion_cli.terminal.live import watch

EXAMPLE = "fusion watch last"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> int:
    async with client.connect(args.server) as lead:
        name = await lead.resolve(args.run)
        if args.server:
            view = await watch(lead.follow(name))
        else:
            from fusion_cli.local.embedded import alongside, fail_once_stopped

            view = await alongside(watch(lead.follow(name)), fail_once_stopped(name))
    return outcome.report(view, as_json=args.json)
