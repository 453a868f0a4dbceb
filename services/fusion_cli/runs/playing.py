"""A run from its submission to its report: followed on a server, driven in this process, or left in the background."""

import argparse
from collections.abc import Awaitable, Callable

from fusion_cli import client, outcome
from fusion_cli.runs import background
from fusion_cli.runs.planning import outlook
from fusion_contracts.api.requests import Origin
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Broken
from fusion_contracts.settings.config import Config

Start = Callable[[client.Client], Awaitable[RunView]]


async def play(args: argparse.Namespace, start: Start, origin: Origin, config: Config) -> int:
    view = await (_on_server(args, start) if args.server else _embedded(args, start, origin, config))
    if args.detach and not args.json:
        print(view.run)
        outcome.tell(f"Follow it with `fusion watch {view.run}{client.server_flag(args.server)}`.")
        return 0
    return outcome.report(view, as_json=args.json)


async def _submit(lead: client.Client, args: argparse.Namespace, start: Start) -> RunView:
    view = await start(lead)
    if not args.detach:
        outcome.tell(f"run {view.run}")
    outlook.tell_criteria(view)
    return view


async def _on_server(args: argparse.Namespace, start: Start) -> RunView:
    from fusion_cli.terminal.live import watch

    async with client.connect(args.server) as lead:
        view = await _submit(lead, args, start)
        if args.detach:
            return view
        try:
            return await watch(lead.follow(view.run))
        except BaseException as error:
            named = view.run + client.server_flag(args.server)
            ways = f"`fusion watch {named}` follows it, and `fusion cancel {named}` ends it"
            outcome.tell(f"Run {view.run} goes on at the server: {ways}.")
            if isinstance(error, BadInput):  # whose exit status would say that nothing was spent
                raise Broken(str(error)) from error
            raise


async def _embedded(args: argparse.Namespace, start: Start, origin: Origin, config: Config) -> RunView:
    from fusion_cli.local import embedded

    sandbox = embedded.sandbox_for(origin)
    async with embedded.local_lead(config) as lead:
        view = await _submit(lead, args, start)
        if view.state != "running":
            return view
        if not args.detach:
            return await embedded.drive(lead, view.run, sandbox, resume=bool(args.idempotency_key))
    background.detach(view.run)
    return view
