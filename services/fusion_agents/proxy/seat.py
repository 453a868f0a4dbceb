"""Which models a seat may ask for: its own, cheaper ones, and those that its settings name."""

import re
from fnmatch import fnmatchcase

from fusion_agents import prices
from fusion_agents.proxy.asking import Asked, Refused
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.text import clip
from fusion_contracts.usage import Price

# By these names a program chooses a model for itself.
_CHOICES = {"claude-code": r"default|best|opusplan|fable", "gemini": r"auto.*|pro|flash|flash-lite"}
_VARIANT = re.compile(r"(-\d{4}-?\d\d-?\d\d|-latest)?(\[\w+\])?$")


class Seat:
    def __init__(self, settings: AgentSettings, address: str) -> None:
        self._settings, self._address, self._own = settings, address, settings.model or ""
        if settings.kind in _CHOICES and re.fullmatch(_CHOICES[settings.kind], _plain(self._own)):
            self._own = ""
        words = [*(settings.command or []), *settings.args, *settings.vars.values()]
        self._named = {_plain(word.rpartition("=")[2]) for word in words}

    def check(self, asked: Asked) -> None:
        """Raises `Refused` for a model that is not the seat's, or a search that it may not make."""
        if asked.browses and self._settings.network == "model":
            raise Refused("this agent may reach only its model, and not the web through it")
        for model in filter(None, [asked.model, *asked.others]):
            if not self._allows(model):
                own = self._own or "a seat with no `model`"
                raise Refused(
                    f"the model {clip(model, 100)} is not known to cost as little as {own}."
                    " To allow it, add it to this agent's `models`"
                )

    def model_for(self, asked: Asked) -> str:
        return asked.model or self._own

    def price_of(self, model: str) -> Price | None:
        """The seat's `price`, if it is for this model."""
        return self._settings.price if not self._own or self._is_own(model) else None

    def _is_own(self, model: str) -> bool:
        if _plain(self._own) in ("haiku", "sonnet", "opus"):
            return prices.family(model) == prices.family(self._own)
        return _plain(model) == _plain(self._own) and not self._is_listed_dearer(model)

    def _is_listed_dearer(self, model: str) -> bool:
        """Whether the list has it above the seat's model, as it has some dated versions of one name."""
        rate, own = (prices.listed_rate(name, self._address) for name in (model, self._own))
        return bool(rate and own and (rate.input > own.input or rate.output > own.output))

    def _allows(self, model: str) -> bool:
        if self._is_own(model) or _plain(model) in self._named:
            return True
        for pattern in self._settings.models:
            if fnmatchcase(model, pattern) or fnmatchcase(model, pattern.partition("/")[2]):
                return True
        rate = prices.listed_rate(model, self._address)
        if self._own and not rate and not prices.family(model):
            return False
        rate, most = rate or prices.guess(model), self._ceiling()
        return rate.input <= most.input and rate.output <= most.output

    def _ceiling(self) -> Price:
        """The list comes before `price`, so that a discount does not bar the vendor's smaller models."""
        if not self._own:
            return prices.HIGH
        own = _VARIANT.sub("", self._own, count=1)
        listed = prices.listed_rate(self._own, self._address) or prices.listed_rate(own, self._address)
        return listed or self._settings.price or prices.guess(own)


def _plain(model: str) -> str:
    """The name without its provider, its date or its size of context."""
    return _VARIANT.sub("", model.rpartition("/")[2].lower(), count=1)
