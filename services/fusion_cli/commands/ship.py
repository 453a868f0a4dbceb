"""`fusion ship`: approve the selected commit, and put it where the person asks."""

import argparse
import asyncio
import re
import time
from pathlib import Path
from typing import get_args

from fusion_cli.client import Client, add_run, connect, with_server
from fusion_cli.outcome import EXIT_STATUS, commit, tell
from fusion_cli.shipping.commit import Authorship
from fusion_cli.shipping.ship import ShipOptions, ship
from fusion_contracts.api.requests import Destination
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import FusionError
from fusion_contracts.text import one_line

EXAMPLE = """\
fusion ship last
fusion ship last --approve 4f2a9c1 --to pr --message "Accept partial refunds" --signoff"""

_POLL_SECONDS = 3
_PLACES = {"branch": "on the branch", "merge": "merged into", "push": "pushed to", "pr": "in the {noun}"}


def _minutes(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text):
        raise argparse.ArgumentTypeError("give a number of minutes, from 0")
    return float(text)


async def _decided(client: Client, view: RunView, minutes: float, server: str | None) -> RunView:
    """The run once a person has approved or rejected it."""
    deadline = time.monotonic() + 60 * minutes
    while view.state in ("running", "ready") and not (view.approvals or view.replaced_by):
        if (left := deadline - time.monotonic()) <= 0:
            where = "on the lead's page" if server else "in `fusion ui`"
            said = f"nobody has approved run {view.run}. Approve it {where}, then repeat this command."
            raise FusionError(f"nothing was shipped, because {said}")
        await asyncio.sleep(min(left, _POLL_SECONDS))
        view = await client.view(view.run)
    return view


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    add = parser.add_argument
    either = parser.add_mutually_exclusive_group().add_argument
    either("--approve", metavar="COMMIT", type=commit, help="approve the selected commit (7 digits or more), unasked")
    waits = "approve nothing: ship once a person has approved, and exit 3 if nobody has by then"
    either("--wait", metavar="MINUTES", type=_minutes, help=waits)
    ways = "create fusion/RUN (the default), fast-forward a branch, push fusion/RUN, or open a pull or merge request"
    add("--to", choices=get_args(Destination), default="branch", help=ways)
    add("--repo", metavar="DIR", type=Path, help="default: this repository if it has the base, or else the run's own")
    add("--target", metavar="BRANCH", help="for merge and pr (default: the branch that the run started on)")
    add("--remote", metavar="NAME", help="for push and pr (default: remote.pushDefault, the only remote, or origin)")
    add = parser.add_argument_group("to ship the same tree under your own name").add_argument
    add("--message", "-m", metavar="TEXT", help="the commit's message (default: the task's title, explained)")
    add("--explain", action="store_true", help="say in the commit's body what changed and why it won")
    add("--signoff", action="store_true", help="add your Signed-off-by line")
    add("--sign", action="store_true", help="sign the commit, as `git commit -S` does")
    add("--no-verify", action="store_true", help="do not run your pre-commit and commit-msg hooks")


async def run(args: argparse.Namespace) -> int:
    authorship = Authorship(args.message, args.signoff, args.sign, args.explain)
    options = ShipOptions(args.to, args.approve, args.repo, args.remote, args.target, authorship, not args.no_verify)
    async with connect(args.server) as client:
        view = await client.view(await client.resolve(args.run))
        if args.wait is not None and not view.backtest:
            view = await _decided(client, view, args.wait, args.server)
        if status := EXIT_STATUS[view.state]:
            why = view.reason and f": {view.reason}"
            tell(one_line(f"fusion: nothing was shipped, because run {view.run} is {view.state}{why}"))
            for step in view.next[:1]:
                tell(f"To {step.why}: {step.command}")
            return status
        delivery = await ship(client, view, options)
    if delivery is None:
        said = f"Nothing was shipped. The run stays ready until `fusion reject {view.run}` closes it."
        tell(with_server(said, args.server))
        return 3
    shipment, already = delivery.shipment, "" if delivery.fresh else " already"
    place = _PLACES[shipment.to].format(noun=delivery.noun)
    print(one_line(f"Shipped{already}: {shipment.commit} is {place} {shipment.target}"))
    for note in filter(None, (delivery.hooks, delivery.note)):
        tell(one_line(with_server(note, args.server)))
    return 0
