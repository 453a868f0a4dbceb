"""One job's running count of what its agent asks of a model. The proxy writes it, and the worker reports it."""

import secrets
import time
from collections import Counter
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.usage import FREE, Metered, Usage, total


class Exchange(Struct):
    """One request, and what its reply has said so far."""

    usage: Usage = FREE
    model: str = ""
    whole: bool = False  # whether `usage` is all that it is billed for


class Meter:
    """`report` is called, from any thread, when the lead should hear a reading now."""

    def __init__(self, step: Usage | None = None, report: Callable[[], object] = lambda: None) -> None:
        self._step, self._report = step, report
        self._name = secrets.token_hex(8)
        self._exchanges: list[Exchange] = []  # only appended to and sliced, which takes no lock
        self._active: float | None = None  # None until a proxy opens
        self._counted = FREE

    def open(self) -> None:
        self.touch()
        self._report()

    def touch(self) -> None:
        self._active = time.monotonic()

    @property
    def quiet(self) -> float:
        return time.monotonic() - self._active if self._active else 0.0

    @property
    def requests(self) -> int:
        return len(self._exchanges)

    def begin(self) -> Exchange:
        self.touch()
        self._exchanges.append(exchange := Exchange())
        if self.requests == 1:
            self._report()
        return exchange

    def ask(self) -> None:
        """Report, if the lead has to count before the agent goes on."""
        if self.uncounted():
            self._report()

    def reading(self) -> Metered | None:
        if self._active is None:
            return None
        known = total(replace(it.usage, usd=it.usage.usd or 0.0) for it in self.since(0))
        return Metered(self._name, self.requests, known, round(self.quiet, 1))

    def last_reading(self) -> Metered | None:
        """The reading of an attempt that has been stopped. It is `final` if every request has a cost."""
        reading = self.reading()
        priced = all(it.usage.usd is not None and (it.whole or it.usage.estimated) for it in self.since(0))
        return reading and replace(reading, final=priced)

    def counted(self, reading: Metered) -> None:
        if reading.meter == self._name and reading.usage.tokens >= self._counted.tokens:
            self._counted = reading.usage

    def uncounted(self) -> bool:
        """Whether a whole step has been spent that the lead has not counted."""
        if not (step := self._step) or not (reading := self.reading()):
            return False
        usd, tokens = (reading.usage.usd or 0) - (self._counted.usd or 0), reading.usage.tokens - self._counted.tokens
        return bool((step.usd and usd >= step.usd) or (step.tokens and tokens >= step.tokens))

    def since(self, requests: int) -> list[Exchange]:
        return self._exchanges[requests:]

    def models(self) -> list[str]:
        """From the one that wrote most."""
        written = Counter[str]()
        for exchange in self.since(0):
            written[exchange.model] += exchange.usage.output_tokens
        return [model for model, _ in written.most_common() if model]
