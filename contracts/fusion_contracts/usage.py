"""What a job consumed."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

Tokens = Annotated[int, Meta(ge=0, le=2**53)]


class Usage(Struct, frozen=True):
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # None is unknown, which is not free
    estimated: bool = False  # some of it was counted from bytes, or at a guessed price, and errs high

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Price(Struct, frozen=True):
    """Dollars a million tokens."""

    input: Annotated[float, Meta(ge=0, le=1e6)]
    output: Annotated[float, Meta(ge=0, le=1e6)]


class Metered(Struct, frozen=True):
    """What a job's model proxy has seen so far."""

    meter: Annotated[str, Meta(max_length=64)]  # a job that a second worker takes over gets a second meter
    requests: Tokens = 0
    usage: Usage = Usage(usd=0.0)  # `usd` is the part of the cost that is known
    quiet: Annotated[float, Meta(ge=0, le=1e9)] = 0.0  # seconds since the last request or byte of a reply
    final: bool = False  # its attempt was stopped, and this is all that it spent


FREE = Usage(usd=0.0)


def total(usages: Iterable[Usage]) -> Usage:
    """The sum. One unknown cost makes the total unknown."""
    parts = list(usages)
    costs = [part.usd for part in parts if part.usd is not None]
    return Usage(
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        usd=round(sum(costs, 0.0), 6) if len(costs) == len(parts) else None,
        estimated=any(part.estimated for part in parts),
    )
