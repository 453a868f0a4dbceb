"""What a model's tokens cost. What is not known is estimated, and an estimate errs high."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

import genai_prices
from genai_prices.data_snapshot import get_snapshot

from fusion_contracts.usage import Price, Usage

HIGH = Price(input=15, output=75)  # for a model of no known family

# The first that is found in a name counts. Each is priced as the dearest listed model that it finds.
_FAMILIES = (
    "claude.*haiku|^haiku",
    "claude.*sonnet|^sonnet",
    "claude.*opus|^opus",
    r"^(gpt|o\d).*-pro\b",
    r"^gpt.*-(mini|nano)\b",
    "^gemini.*flash",
    "^gemini.*pro",
    "^deepseek",
    "^grok",
)
_MAKERS = ("anthropic", "openai", "google", "deepseek", "x-ai")
_NOT_TEXT = re.compile("audio|realtime|tts|transcribe|image|live")
_SAMPLE = 100_000  # tokens: under the size from which vendors charge more


def priced(model: str, input_tokens: int, output_tokens: int, price: Price | None = None) -> Usage:
    """The tokens at `price`, else at the list's, else at an estimate."""
    if price:
        return Usage(input_tokens, output_tokens, (input_tokens * price.input + output_tokens * price.output) / 1e6)
    usd = listed(model, genai_prices.Usage(input_tokens=input_tokens, output_tokens=output_tokens))
    if usd is not None:
        return Usage(input_tokens, output_tokens, usd)
    return Usage(input_tokens, output_tokens, priced(model, input_tokens, output_tokens, guess(model)).usd, True)


def tokens_in(size: int) -> int:
    """An estimate for so many bytes. Prose and code have about four to a token."""
    return math.ceil(size / 3)


def guessed(model: str, used: genai_prices.Usage) -> Usage:
    """An estimate for a model that the list lacks, at which to read a cache costs half, and to write it double."""
    read, written = int(used.input_tokens or 0), int(used.output_tokens or 0)
    weighed = read - min(read, int(used.cache_read_tokens or 0)) // 2 + int(used.cache_write_tokens or 0)
    return Usage(read, written, priced(model, weighed, written, guess(model)).usd, estimated=True)


def completed(stated: Usage, model: str, price: Price | None) -> Usage:
    """What a program `stated`, with a cost if it gave tokens alone. `price` overrides the program's own."""
    if not stated.tokens or (stated.usd is not None and not price):
        return stated
    usd = priced(model, stated.input_tokens, stated.output_tokens, price).usd
    return Usage(stated.input_tokens, stated.output_tokens, usd, estimated=not price)  # its cache is not known


def listed(
    model: str, used: genai_prices.Usage, address: str | None = None, context: Mapping[str, str] | None = None
) -> float | None:
    """The list's dollars, if it has the model. A known host has prices of its own; elsewhere the maker's hold."""
    for name, host in ((model, address), (_bare(model), None)):
        with suppress(LookupError, ValueError):
            found = genai_prices.calc_price(used, name, provider_api_url=host, price_context=dict(context or {}))
            if found.total_price or not (used.input_tokens or used.output_tokens) or name.endswith(":free"):
                return float(found.total_price)
    return None


@lru_cache(maxsize=256)
def listed_rate(model: str, address: str | None = None) -> Price | None:
    read = listed(model, genai_prices.Usage(input_tokens=_SAMPLE), address)
    written = listed(model, genai_prices.Usage(output_tokens=_SAMPLE), address)
    if read is None or written is None:
        return None
    return Price(round(read * 1e6 / _SAMPLE, 6), round(written * 1e6 / _SAMPLE, 6))


def family(model: str) -> str | None:
    return next((pattern for pattern in _FAMILIES if re.search(pattern, _bare(model).lower())), None)


def guess(model: str) -> Price:
    """The rate for a model that the list lacks."""
    pattern = family(model)
    return _dearest(pattern) if pattern else HIGH


@lru_cache
def _dearest(pattern: str) -> Price:
    names = [model.id for maker in get_snapshot().providers if maker.id in _MAKERS for model in maker.models]
    members = [name for name in names if family(name) == pattern and not _NOT_TEXT.search(name)]
    rates = [rate for rate in map(listed_rate, members) if rate] or [HIGH]
    return Price(max(rate.input for rate in rates), max(rate.output for rate in rates))


def _bare(model: str) -> str:
    """The name without its provider, as in `openai/gpt-5` and `openai:gpt-5`."""
    return re.sub(r"^(anthropic|openai|google|gemini|bedrock|vertex|azure)[\w-]*:", "", model.rpartition("/")[2])
