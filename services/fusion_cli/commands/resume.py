import argparse

from fusion_cli import client, outcome
from fusion_cli.runs.following import to_its_end

EXAMPLE = "fusion resume last"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> int:
    async with client.connect(args.server) as lead:
        view = await lead.view(await lead.resolve(args.run))
        if args.server or view.state != "running":  # a local run is resumed by the process that drives it
            view = await lead.resume(view.run)
        view = await to_its_end(lead, view, resume=True)
    return outcome.report(view, as_json=args.json)
