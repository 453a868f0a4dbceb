import argparse

from fusion_cli import client, outcome

EXAMPLE = "fusion resume last"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> int:
    if args.server:
        from fusion_cli.terminal.live import watch

        async with client.connect(args.server) as lead:
            view = await lead.resume(await lead.resolve(args.run))
            return outcome.report(await watch(lead.follow(view.run)), as_json=args.json)

    from fusion_cli.local import embedded

    async with embedded.local_lead() as lead:
        view = await lead.view(await lead.resolve(args.run))
        if view.state == "running":
            view = await embedded.drive(lead, view.run, embedded.sandbox_for(view.origin), resume=True)
        else:
            view = await lead.resume(view.run)
    return outcome.report(view, as_json=args.json)
