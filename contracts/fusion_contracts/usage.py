"""What a job consumed."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

Tokens = Annotated[int, Meta(ge=0, le=2**53)]


class Usage(Struct, frozen=True):
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # None is unknown, which is not free

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


FREE = Usage(usd=0.0)


def total(usages: Iterable[Usage]) -> Usage:
    """The sum. One unknown cost makes the total unknown."""
    parts = list(usages)
    costs = [part.usd for part in parts if part.usd is not None]
    return Usage(
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        usd=round(sum(costs, 0.0), 6) if len(costs) == len(parts) else None,
    )
