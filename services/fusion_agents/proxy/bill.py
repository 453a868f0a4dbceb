"""What one exchange cost: by its reply's own counts where there are any, and else by an estimate that errs high."""

import genai_prices
from msgspec.structs import replace

from fusion_agents import prices
from fusion_agents.program.untrusted import Json, at, count, objects_at, text_at
from fusion_agents.proxy.asking import Asked
from fusion_agents.proxy.replies import Reader, Wire
from fusion_agents.proxy.seat import Seat
from fusion_contracts.usage import Price, Usage

UNSEEN = 4096  # tokens allowed for reasoning that a reply with no usage does not show

_FORMS: dict[Wire, tuple[str, str]] = {  # the price list's provider and flavour
    "anthropic": ("anthropic", "default"),
    "responses": ("openai", "responses"),
    "chat": ("openai", "chat"),
    "gemini": ("google", "default"),
}
_SEARCH = {"anthropic": 0.01, "responses": 0.01, "chat": 0.01, "gemini": 0.035}  # dollars each
# How many times the usual rate a faster tier is taken to cost, where the list has no price for it.
_DEARER = {("service_tier", "priority"): 2.5, ("service_tier", "fast"): 2.5, ("speed", "fast"): 6.0}


def bill(asked: Asked, reader: Reader, seat: Seat, address: str) -> Usage:
    wanted = seat.model_for(asked)
    price = seat.price_of(wanted)
    # A gateway may answer under a name of its own.
    model = next((name for name in (reader.model, wanted) if prices.listed_rate(name, address)), wanted or reader.model)
    tier = asked.tier | reader.tier
    used = _used(asked.wire, reader.counts)
    stated = bool(used and reader.final)
    if not (used and stated):
        used = _estimate(asked, reader, used)
    parts = [_priced(model, used, tier, price, address)]
    for step in objects_at(reader.counts, "iterations"):  # such as compaction, which the reply's totals leave out
        if step.get("type") != "message" and (more := _used(asked.wire, step)):
            other = text_at(step, "model")
            parts.append(_priced(other or model, more, tier, None if other else price, address))

    searches = reader.searches + count(reader.counts.get("server_tool_use"), "web_search_requests")
    usd = sum(part.usd or 0.0 for part in parts) + searches * _SEARCH[asked.wire]
    estimated = not stated or any(part.estimated for part in parts) or bool(searches and asked.wire == "gemini")
    if stated and not price and (charged := _charged(reader.counts)):
        usd, estimated = charged, False
    return Usage(sum(part.input_tokens for part in parts), sum(part.output_tokens for part in parts), usd, estimated)


def _used(wire: Wire, counts: Json) -> genai_prices.Usage | None:
    """None if the counts make no sense. No reply is made of no tokens."""
    provider, flavour = _FORMS[wire]
    counts = {name: value for name, value in counts.items() if name != "server_tool_use"}  # priced apart
    written = count(counts, "total_tokens") - count(counts, "prompt_tokens")
    if wire == "chat" and written > count(counts, "completion_tokens"):  # xAI has reasoning in the total alone
        counts["completion_tokens"] = written
    try:
        reply = {"usage": counts, "usageMetadata": counts}
        used = genai_prices.extract_usage(reply, provider_id=provider, api_flavor=flavour).usage
    except (ValueError, TypeError):
        return None
    tokens = used.input_tokens or 0, used.output_tokens or 0
    return used if any(tokens) and all(0 <= each < 1 << 32 for each in tokens) else None


def _estimate(asked: Asked, reader: Reader, so_far: genai_prices.Usage | None) -> genai_prices.Usage:
    read = prices.tokens_in(len(asked.body))
    written = prices.tokens_in(reader.size) + min(asked.limit or UNSEEN, UNSEEN)
    if not reader.size:  # the model may have written all that it was allowed to
        written = max(written, min(asked.limit, 128_000))
    if so_far:
        read, written = max(read, int(so_far.input_tokens or 0)), max(written, int(so_far.output_tokens or 0))
    return genai_prices.Usage(input_tokens=read, output_tokens=written)


def _priced(model: str, used: genai_prices.Usage, tier: dict[str, str], price: Price | None, address: str) -> Usage:
    tokens = int(used.input_tokens or 0), int(used.output_tokens or 0)
    usual = None if price else prices.listed(model, used, address)
    if price:
        usage = prices.priced(model, *tokens, price)
    else:
        usd = prices.listed(model, used, address, tier)
        usage = prices.guessed(model, used) if usd is None else Usage(*tokens, usd)
    factor = max((_DEARER.get(pair, 1.0) for pair in tier.items()), default=1.0)
    if factor > 1 and (usual is None or usage.usd == usual):
        return replace(usage, usd=(usage.usd or 0.0) * factor, estimated=True)
    return usage


def _charged(counts: Json) -> float:
    """The cost that OpenRouter states. With a key of the user's own, the vendor's bill comes on top."""
    costs = [counts.get("cost")]
    if counts.get("is_byok"):
        costs.append(at(counts, "cost_details", "upstream_inference_cost"))
    return float(sum(cost for cost in costs if isinstance(cost, int | float) and 0 < cost < 1e6))
