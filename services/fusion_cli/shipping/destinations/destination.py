"""What every destination is given, and what it answers."""

from typing import Protocol

from msgspec import Struct

from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.commit import SelectedCommit
from fusion_contracts.api.requests import Shipment
from fusion_contracts.api.views import RunView


class Shipping(Struct, frozen=True):
    view: RunView
    repository: Repository
    selection: SelectedCommit
    remote: str | None = None
    target: str | None = None

    @property
    def branch(self) -> str:
        return f"fusion/{self.view.run}"

    def tip(self, branch: str) -> str | None:
        """Where a local branch is. The name is taken as it stands, and never as a revision."""
        found = self.repository.git.line("show-ref", "--verify", "--hash", f"refs/heads/{branch}", ok=(0, 1, 128))
        return found or None

    def version(self) -> str:
        return self.selection.version(self.earlier())

    def earlier(self) -> list[str]:
        """The commits under which a version may have been shipped before."""
        found = [self.tip(self.branch), *(shipment.commit for shipment in reversed(self.view.shipments))]
        return list(filter(None, found))


class Delivery(Struct, frozen=True):
    shipment: Shipment
    fresh: bool  # False if the commit was there already
    note: str = ""  # what else the person should know
    noun: str = "pull request"  # as its forge calls one
    hooks: str = ""  # why no commit hook ran


class Destination(Protocol):
    """A place to ship to. Making one refuses what it can up front, and changes nothing."""

    def describe(self) -> str:
        """What shipping will do, to follow "and" in the question."""

    def deliver(self) -> Delivery:
        """Ship the commit that is approved, under the repository's lock. It is safe to repeat."""
