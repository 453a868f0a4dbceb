"""`--to branch`: the local branch `fusion/RUN`."""

from fusion_cli.shipping.destinations.destination import Delivery, Shipping
from fusion_contracts.api.requests import Shipment
from fusion_contracts.errors import Conflict
from fusion_workspace.git.errors import GitFailed


class Branch:
    def __init__(self, order: Shipping) -> None:
        self._order = order
        self._held()

    def describe(self) -> str:
        return f"create the branch {self._order.branch}"

    def deliver(self) -> Delivery:
        order = self._order
        if held := self._held():
            return Delivery(Shipment("branch", order.branch, held), fresh=False)
        commit = order.version()
        try:
            # The empty old value makes git refuse if the branch has appeared since.
            order.repository.git.run("update-ref", "-m", "fusion ship", f"refs/heads/{order.branch}", commit, "")
        except GitFailed as error:
            raise Conflict(
                f"{order.repository.root}: git cannot create the branch {order.branch}: {error.reason}. "
                "Rename or remove what is in its way, and ship again."
            ) from error
        return Delivery(Shipment("branch", order.branch, commit), fresh=True)

    def _held(self) -> str | None:
        """The version of the commit that the branch has already."""
        order = self._order
        tip = order.tip(order.branch)
        if not tip:
            return None
        held = order.selection.version_under(tip)
        if held and order.selection.fits(held):
            return held
        holds = "this change with another message or signature" if held else "other work"
        raise Conflict(
            f"{order.repository.root}: the branch {order.branch} already holds {holds}, and Fusion never overwrites "
            f"a branch. Move it aside with `git branch -m {order.branch} NEW-NAME`, and ship again."
        )
