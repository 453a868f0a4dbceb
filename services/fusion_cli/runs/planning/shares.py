"""One budget for several runs. A lead holds each run to a budget of its own, so each starts with a share."""

import time

from msgspec import Struct, field

from fusion_contracts.api.views import RunView
from fusion_contracts.settings.config import Budget
from fusion_contracts.usage import Usage, total


class Shares(Struct):
    whole: Budget
    began: float = field(default_factory=time.monotonic)
    usd: float = 0.0  # spent, or held by a run that is under way
    tokens: int = 0

    def take(self, among: int) -> Budget | None:
        """An equal part of what is left, for one of `among` runs that start together. None if nothing is left."""
        whole = self.whole
        share = Budget(
            usd=whole.usd and round((whole.usd - self.usd) / among, 6),
            tokens=whole.tokens and (whole.tokens - self.tokens) // among,
            minutes=whole.minutes and round(whole.minutes - (time.monotonic() - self.began) / 60, 3),
        )
        if any(amount is not None and amount <= 0 for amount in (share.usd, share.tokens, share.minutes)):
            return None
        self.usd += share.usd or 0
        self.tokens += share.tokens or 0
        return share

    def give_back(self, share: Budget) -> None:
        self.usd -= share.usd or 0
        self.tokens -= share.tokens or 0

    def charge(self, *usages: Usage) -> None:
        self.usd += sum(usage.usd or 0 for usage in usages)
        self.tokens += sum(usage.tokens for usage in usages)


def spent_by(view: RunView) -> list[Usage]:
    """What a run has used. Where its cost is unknown, the part that is known still counts."""
    whole = total(view.usage.values())
    return [whole] if whole.usd is not None else [whole, Usage(usd=view.known_usd)]
