"""A judge's cost, where its server or its program left some of it unsaid."""

from msgspec.structs import replace

from fusion_agents import prices
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.usage import Usage


def estimate(judge: JudgeSettings, sent: int, received: int, stated: Usage) -> Usage:
    """The cost by the bytes, and no less than what was stated."""
    model = judge.provider_and_model()[1] if judge.kind == "model" else judge.model or ""
    read = max(prices.tokens_in(sent), stated.input_tokens)
    written = max(prices.tokens_in(received), stated.output_tokens)
    return replace(prices.priced(model, read, written, judge.price), estimated=True)


def of_assistant(judge: JudgeSettings, stated: Usage) -> Usage:
    """The cost of the tokens that an assistant reported. Its dollars for a model that nobody knows are a guess."""
    model = judge.model or ""
    unknown = bool(model) and not prices.family(model) and not prices.listed_rate(model)
    if stated.usd and not judge.price and not unknown:
        return stated
    return prices.priced(model, stated.input_tokens, stated.output_tokens, judge.price)
