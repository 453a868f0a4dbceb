"""What a `model` judge's requests cost. Where a server does not say, the bytes do."""

from contextlib import suppress

from msgspec import Struct
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart

from fusion_agents.prices import priced
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.usage import Usage
from fusion_judge.costs import estimate


class Exchange(Struct):
    """One request, and as much of its response as came."""

    sent: int = 0  # bytes of the prompt and the schema
    response: ModelResponse | None = None

    @property
    def received(self) -> int:
        parts = self.response.parts if self.response else []
        texts = [part.content for part in parts if isinstance(part, TextPart | ThinkingPart)]
        calls = [str(part.args or "") for part in parts if isinstance(part, ToolCallPart)]
        return len("".join(texts + calls).encode(errors="replace"))

    def cost(self, judge: JudgeSettings) -> Usage:
        """Of a request that was answered in full."""
        response, stated = self.response, self._stated()
        if not response or not stated.input_tokens or (self.received and not stated.output_tokens):
            return self.estimated_cost(judge)
        if not judge.price:
            with suppress(LookupError, ValueError):  # a model that the price list does not know
                if usd := float(response.cost().total_price):
                    return Usage(stated.input_tokens, stated.output_tokens, usd)
        return priced(judge.provider_and_model()[1], stated.input_tokens, stated.output_tokens, judge.price)

    def estimated_cost(self, judge: JudgeSettings, whole_reply: int = 0) -> Usage:
        """A model writes on after its reply is lost, so at least the bytes of a `whole_reply` count."""
        return estimate(judge, self.sent, max(self.received, whole_reply), self._stated())

    def _stated(self) -> Usage:
        if not self.response:
            return Usage()
        return Usage(max(self.response.usage.input_tokens, 0), max(self.response.usage.output_tokens, 0))
