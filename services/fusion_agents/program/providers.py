"""Providers and their keys, for the tools that speak to many vendors and name a model `PROVIDER/MODEL`."""

import re
from typing import NamedTuple

from fusion_agents.program.preset import CannotStart, Session
from fusion_contracts.settings.agents import AgentSettings, Effort

NO_KEY = "none"  # tools insist on a key, which a local server does not need


class Provider(NamedTuple):
    key: str  # the variable that holds it
    address: str


PROVIDERS = {
    "anthropic": Provider("ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
    "openai": Provider("OPENAI_API_KEY", "https://api.openai.com/v1"),
    "gemini": Provider("GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta"),
    "google": Provider("GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta"),
    "openrouter": Provider("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    "deepseek": Provider("DEEPSEEK_API_KEY", "https://api.deepseek.com"),
    "mistral": Provider("MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
    "groq": Provider("GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    "xai": Provider("XAI_API_KEY", "https://api.x.ai/v1"),
}
BY_KEY = {provider.key: name for name, provider in PROVIDERS.items()}
KEYS = tuple(BY_KEY)

# On a narrow terminal these tools would fold a long key across lines, where it could not be recognised.
LITELLM_ENV = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "COLUMNS": "1000"}
LITELLM_EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")

# What `fusion init` writes, and what aider is given when its seat names no model.
USUAL_MODELS = {"anthropic": "claude-opus-5-5", "openai": "gpt-6.1-sol", "google": "gemini-4-hydrogen"}

RECENT_GPT = re.compile(r"(openai/)?gpt-(5\.[4-9]|[6-9])")  # takes tools with reasoning only in the Responses API
_RECENT_CLAUDE = re.compile(r"(anthropic/)?claude-[a-z]+-(4-[6-9]|[5-9])")
_RECENT_GEMINI = re.compile(r"(gemini/)?gemini-[3-9]")
_OWN_TEMPERATURE = re.compile(r"claude|gpt-[5-9]|gemini-[3-9]")  # these refuse another, or do worse with it
_CLAUDE_REPLY_TOKENS = 64_000  # litellm gives 4,096 to a model that it does not know, thoughts included

_FAMILIES = {
    "anthropic": ("claude", "sonnet", "opus", "haiku"),
    "openai": ("gpt", "o1", "o3", "o4"),
    "gemini": ("gemini",),
}


def provider_of(model: str) -> str | None:
    if "/" in model:
        return model.partition("/")[0]
    return next((provider for provider, starts in _FAMILIES.items() if model.startswith(starts)), None)


def keys_for(settings: AgentSettings) -> tuple[str, ...]:
    if not settings.model:
        return KEYS
    provider = PROVIDERS.get(provider_of(settings.model) or "")
    return (provider.key,) if provider else ()


def model_of(settings: AgentSettings) -> str:
    if not settings.model or not provider_of(settings.model):
        raise CannotStart('it needs its model and provider: set `model`, such as "anthropic/claude-opus-5-5"')
    return settings.model


def key_env(session: Session) -> dict[str, str]:
    """The key, under the name by which the tool looks for it."""
    key, settings = session.access.key, session.settings
    own = keys_for(settings) if settings.model else ()
    if key:
        return {own[0] if own else key.variable: key.value}
    return dict.fromkeys(own, NO_KEY) if settings.base_url else {}


def litellm_arguments(session: Session, model: str) -> dict[str, object]:
    """The arguments for litellm, which aider and mini-swe-agent both call."""
    settings = session.settings
    given = {"api_base": settings.base_url, "extra_headers": dict(session.access.headers)}
    arguments: dict[str, object] = {name: value for name, value in given.items() if value}
    if settings.effort or _OWN_TEMPERATURE.search(model):
        arguments["temperature"] = None
    if _RECENT_CLAUDE.match(model):
        arguments["max_tokens"] = _CLAUDE_REPLY_TOKENS
    if settings.effort:
        arguments |= _litellm_effort(model, settings.effort)
    return arguments


def is_recent(model: str) -> bool:
    """Whether it is one of the three vendors' newer models, which aider and litellm may not know."""
    return any(family.match(model) for family in (_RECENT_CLAUDE, RECENT_GPT, _RECENT_GEMINI))


def _litellm_effort(model: str, effort: Effort) -> dict[str, object]:
    """The vendor's own option. For a model that litellm does not know, it would drop or mistranslate its own."""
    if _RECENT_CLAUDE.match(model):
        thinking = {"thinking": {"type": "adaptive"}, "allowed_openai_params": ["thinking"]}
        return {**thinking, "output_config": {"effort": effort}}
    if _RECENT_GEMINI.match(model):
        return {"thinkingConfig": {"thinkingLevel": effort}}
    if provider_of(model) == "openai":
        return {"reasoning_effort": effort, "allowed_openai_params": ["reasoning_effort"]}
    if provider_of(model) == "openrouter":
        return {"extra_body": {"reasoning": {"effort": effort}}}
    return {"reasoning_effort": effort}
