"""The lead: it runs the tournament, and alone knows who made what. `Lead` and `verify` are its public names."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fusion_lead.receipt.verify import verify
    from fusion_lead.service import Lead

__all__ = ["Lead", "verify"]


def __getattr__(name: str) -> object:
    """Each is imported when it is first used, since most commands need neither and start-up is much of their time."""
    if name == "Lead":
        from fusion_lead.service import Lead

        return Lead
    if name == "verify":
        from fusion_lead.receipt.verify import verify

        return verify
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
