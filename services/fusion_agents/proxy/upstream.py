"""Which server an agent's proxy forwards to, or why that agent has to hold its own key."""

import re

from fusion_agents.presets import PRESETS
from fusion_agents.program.preset import CannotStart, ModelAccess
from fusion_agents.program.providers import BY_KEY, PROVIDERS, provider_of
from fusion_contracts.settings.agents import AgentSettings

# Each in the form that its program takes as a base address.
_OWN = {
    "claude-code": "https://api.anthropic.com",
    "codex": "https://api.openai.com/v1",
    "gemini": "https://generativelanguage.googleapis.com",
}
_LOG_INS = {"codex": ("https://chatgpt.com", "https://auth.openai.com")}
_ENDPOINT = re.compile(r"_(BASE_URL|API_BASE|ENDPOINT)$")
# By these a program is pointed at a server behind Fusion's back. Its key must then not go to the vendor's.
_ADDRESS_VARIABLE = re.compile(
    r"(ANTHROPIC|OPENAI|GEMINI|GOOGLE|AZURE|OPENROUTER|DEEPSEEK|MISTRAL|GROQ|XAI|AIDER|LITELLM)\w*_(BASE_URL|API_BASE)"
    r"|\w*_USE_(BEDROCK|VERTEX|VERTEXAI|FOUNDRY)|OPENCODE_CONFIG\w*"
)
_ADDRESS_ARGUMENT = re.compile(
    r"[\w.-]*(api[-_]base|base[-_]?url|model_provider|_USE_(BEDROCK|VERTEX|FOUNDRY))\w*|^--oss$", re.IGNORECASE
)
_KEY_ARGUMENT = re.compile(r"--[\w-]*api-key\b")
# The proxy connects as the worker does. It cannot take a way of the agent's own.
_WAY = re.compile(r"(?i:https?_proxy|all_proxy)|CODEX_HOME")
_CLIENT_CERTIFICATE = "CLAUDE_CODE_CLIENT_CERT"


def obstacle(settings: AgentSettings, access: ModelAccess) -> str | None:
    """Why the agent gets no proxy, if it gets none. Raises `CannotStart` if its settings demand one."""
    why = _obstacle(settings, access)
    if why and settings.proxy:
        raise CannotStart(f"it has `proxy = true`, but {why}")
    return why


def held_key(settings: AgentSettings, access: ModelAccess) -> str:
    """Why the agent holds a real credential, or nothing if it holds none. Raises as `obstacle` does."""
    why = obstacle(settings, access)
    return why if why and (access.key or access.login or access.secrets) else ""


def address(settings: AgentSettings, access: ModelAccess) -> str:
    return settings.base_url or _usual_address(settings, access)


def _usual_address(settings: AgentSettings, access: ModelAccess) -> str:
    """The vendor's, or nothing if its provider is not known."""
    if settings.kind in _OWN:
        return _OWN[settings.kind]
    name = provider_of(settings.model) if settings.model else access.key and BY_KEY.get(access.key.variable)
    return PROVIDERS[name].address if name in PROVIDERS else ""


def own_servers(settings: AgentSettings, access: ModelAccess) -> list[str]:
    """Texts with the addresses at which an agent that has no proxy finds its model."""
    variables = {**access.passed, **settings.vars}
    told = [value for name, value in variables.items() if _ADDRESS_VARIABLE.fullmatch(name) or _ENDPOINT.search(name)]
    arguments = " ".join(settings.args)
    if _ADDRESS_ARGUMENT.search(arguments):
        told.append(arguments)
    if settings.base_url or settings.kind == "command":
        return [*told, settings.base_url or "", *(one.address for one in PROVIDERS.values() if one.key in variables)]
    return [*told, _usual_address(settings, access), *(_LOG_INS.get(settings.kind, ()) if access.login else ())]


def _obstacle(settings: AgentSettings, access: ModelAccess) -> str | None:
    if settings.proxy is False:
        return "its settings have `proxy = false`"
    if settings.kind == "command":
        return (
            None if settings.proxy and settings.base_url else "a `command` needs `base_url` and `proxy = true` for one"
        )
    if access.login:
        return "the proxy cannot stand in for a subscription's log-in"
    variables, words = {**access.passed, **settings.vars}, [*(settings.command or [])[1:], *settings.args]
    own = [*filter(_ADDRESS_VARIABLE.fullmatch, variables)]
    if own := [*own, *(found[0] for found in map(_ADDRESS_ARGUMENT.search, words) if found)]:
        return f"{own[0]} points it at a server; name that in `base_url` for the proxy to serve it"
    if own := [
        name for name in variables if name == _CLIENT_CERTIFICATE or (name in settings.vars and _WAY.fullmatch(name))
    ]:
        return f"{own[0]} gives it a way of its own to its server"
    # Its program would send such a key in place of the token, and be refused.
    kept = ("", access.key.value if access.key else "")
    own = [
        name
        for name in PRESETS[settings.kind].keys
        if name in settings.vars or access.passed.get(name, "").strip() not in kept
    ]
    if own := [*own, *(found[0] for found in map(_KEY_ARGUMENT.match, words) if found)]:
        return f"{own[0]} hands it a key; give it one only, by `key`, for the proxy to keep"
    if not (access.key or settings.base_url):
        return "it has neither a key nor a `base_url`, and finds its model by itself"
    if not _usual_address(settings, access):
        return "the proxy does not know its provider's routes"
    return None
