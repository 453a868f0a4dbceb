"""From a ready run to a recorded shipment: check, approve, deliver, record."""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli.client import Client, local_user
from fusion_cli.outcome import tell
from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.commit import Authorship, SelectedCommit
from fusion_cli.shipping.destinations.branch import Branch
from fusion_cli.shipping.destinations.destination import Delivery, Destination, Shipping
from fusion_cli.shipping.destinations.merge import Merge
from fusion_cli.shipping.destinations.push import Push
from fusion_cli.terminal.summary import defect_lines, summary
from fusion_contracts.api import requests
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Conflict, FusionError
from fusion_contracts.text import counted, printable
from fusion_lead.views.words import wording
from fusion_runtime.system.locks import locked

_KINDS: dict[str, Callable[[Shipping], Destination]] = {"branch": Branch, "merge": Merge, "push": Push}


class ShipOptions(Struct, frozen=True):
    to: requests.Destination = "branch"
    approve: str | None = None
    repo: Path | None = None
    remote: str | None = None
    target: str | None = None
    authorship: Authorship = Authorship()
    verify: bool = True

    def __post_init__(self) -> None:
        if self.remote is not None and self.to not in ("push", "pr"):
            raise BadInput("--remote goes with `--to push` or `--to pr`")
        if self.target is not None and self.to not in ("merge", "pr"):
            raise BadInput("--target goes with `--to merge` or `--to pr`")


async def ship(client: Client, view: RunView, options: ShipOptions) -> Delivery | None:
    """Approve, deliver and record the selected commit. None if the person was asked and said no."""
    if view.backtest:
        raise Conflict(f"run {view.run} is part of a backtest, so it cannot be approved or shipped")
    if view.replaced_by:
        raise Conflict(wording.replaced(view.run, view.replaced_by))
    if view.state not in ("ready", "shipped") or not view.selected:
        raise Conflict(
            f"run {view.run} is {view.state}, so there is nothing to ship yet. See `fusion watch {view.run}`."
        )
    selected = view.selected.commit
    if options.approve and not selected.startswith(options.approve):
        raise BadInput(
            f"--approve {options.approve}: run {view.run} selected {selected}, so nothing was shipped. "
            f"Review that commit with `fusion diff {view.run}`."
        )
    repository = Repository.of_run(view, options.repo)
    by = local_user(repository.root)
    pack = await client.selected_pack(view.run)
    selection = SelectedCommit(repository, view, pack, options.authorship, verify=options.verify)
    order = Shipping(view, repository, selection, options.remote, options.target)
    destination = await _destination(client, options.to, order)

    if options.approve or all(each.commit != selected for each in view.approvals):
        if options.approve:
            tell_defects(view)
        elif not ask(view, selection, destination.describe()):
            return None
        view = await client.approve(view.run, selected, by=by)

    # Filters and hooks may run the entry's code, so they wait for the approval. They may also take minutes.
    selection.check_filters(view.run)
    selection.unload()
    if isinstance(destination, Merge):
        destination.run_hooks()
    else:
        selection.run_hooks(replace(order, view=view).earlier())

    with locked(repository.common_dir / "fusion-ship.lock"):
        # The run may have been rejected during the wait. From here on it cannot be.
        view = await client.shipping(view.run, selected, by=by, begun=True)
        try:
            # Made anew, since a relative may have shipped during the wait.
            destination = await _destination(client, options.to, replace(order, view=view))
            delivery = destination.deliver()
        except BaseException:
            with suppress(FusionError):
                await client.shipping(view.run, selected, by=by, begun=False)
            raise
        if delivery.shipment not in view.shipments:
            await _record(client, view.run, delivery.shipment, by)
    return replace(delivery, hooks=selection.hooks_note) if delivery.fresh else delivery


async def relatives(client: Client, view: RunView) -> list[RunView]:
    """Every other run of the family, the last to change at the end. They share one request."""
    found, ahead = {view.run: view}, [view]
    for run in ahead:
        for name in filter(None, [run.parent, *(child.run for child in run.children)]):
            if name not in found:
                found[name] = await client.view(name)
                ahead.append(found[name])
    return sorted(ahead[1:], key=lambda run: run.updated)


async def _record(client: Client, run: str, shipment: requests.Shipment, by: str) -> None:
    try:
        await client.shipped(run, shipment, by=by)
    except FusionError as error:
        again = "" if isinstance(error, Conflict) else " Repeat the command to record it; nothing is done twice."
        message = f"{shipment.commit[:12]} reached {shipment.target}, but the lead did not record that: {error}.{again}"
        raise (BadInput if isinstance(error, BadInput) else FusionError)(message) from error


async def _destination(client: Client, to: requests.Destination, order: Shipping) -> Destination:
    target = order.target
    if target is not None and order.repository.git.attempt("check-ref-format", f"refs/heads/{target}").returncode:
        raise BadInput(f'--target "{target}" is not a valid name for a branch')
    if to == "pr":
        from fusion_cli.shipping.destinations.pull_request import PullRequest

        return PullRequest(order, await relatives(client, order.view))
    return _KINDS[to](order)


def tell_defects(view: RunView) -> None:
    """Said last before an approval, since the top of the summary has scrolled away by then."""
    for objection in wording.objections(view):
        tell(f"\nNote: {objection}")
    if view.known_defects:
        heading = f"It has {counted(len(view.known_defects), 'known defect')}:"
        lines = [f"  {line}" for line in defect_lines(view, view.known_defects)]
        tell("\n".join(["", heading, *lines]))


def ask(view: RunView, selection: SelectedCommit, action: str) -> bool:
    """Show the evidence and ask. Without a terminal, refuse and say what to type."""
    commit = selection.selected.id
    print(summary(view), printable(selection.diffstat()), sep="\n\n", flush=True)
    tell_defects(view)
    if not (sys.stdin and sys.stdin.isatty()):
        raise BadInput(
            f"nobody has approved this commit, and there is no terminal to ask on. Review it with "
            f"`fusion diff {view.run}`, then repeat this command with `--approve {commit}`."
        )
    print(printable(f"\nApprove {commit[:12]} and {action}? [y/N] "), end="", file=sys.stderr, flush=True)
    # asyncio's own handler would let the first Ctrl-C go by while this waits.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    finally:
        signal.signal(signal.SIGINT, handler)
