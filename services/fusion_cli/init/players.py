"""The agents and judges that this machine can seat, from the programs and keys that it has."""

import shutil
from collections.abc import Mapping
from typing import Literal, NamedTuple

from fusion_agents.presets import PRESETS
from fusion_agents.program.credentials import find_program, grant
from fusion_agents.program.preset import CannotStart
from fusion_agents.program.providers import USUAL_MODELS
from fusion_contracts.settings.agents import AgentKind, AgentSettings, Effort
from fusion_contracts.settings.judges import PROVIDER_KEYS, JudgeSettings
from fusion_judge.request import access_of, for_a_judge, started_as


class _Vendor(NamedTuple):
    judge: str
    provider: str
    agent: AgentKind
    address: str  # the variable by which its own tools are pointed at a gateway
    assistant: Literal["claude-code", "codex"] | None = None  # judges without a key

    @property
    def model(self) -> str:
        return USUAL_MODELS[self.provider]


_VENDORS = (
    _Vendor("claude", "anthropic", "claude-code", "ANTHROPIC_BASE_URL", "claude-code"),
    _Vendor("gpt", "openai", "codex", "OPENAI_BASE_URL", "codex"),
    _Vendor("gemini", "google", "gemini", "GOOGLE_GEMINI_BASE_URL"),
)
_EFFORT: dict[str, Effort] = {"codex": "high"}  # left to itself, it takes `low`
# A vendor's own program adds the API's version to an address. These do not.
_VERSION_IN_ADDRESS = {
    ("opencode", "anthropic"): "/v1",
    ("opencode", "google"): "/v1beta",
    ("aider", "google"): "/v1beta",
    ("mini-swe-agent", "google"): "/v1beta",
}
_SUBSCRIPTION = ". With a subscription, `claude setup-token` prints the value for CLAUDE_CODE_OAUTH_TOKEN"


def lacking(agent: AgentSettings | JudgeSettings, environ: Mapping[str, str]) -> str | None:
    """What keeps an agent or a judge from starting, and the fix."""
    try:
        if agent.kind != "model":
            find_program(*started_as(agent), environ)
        if isinstance(agent, JudgeSettings):
            access_of(agent, environ)
        else:
            grant(*started_as(agent), environ)
    except CannotStart as error:
        problem = str(error) + (_SUBSCRIPTION if "CLAUDE_CODE_OAUTH_TOKEN" in str(error) else "")
        return for_a_judge(problem) if isinstance(agent, JudgeSettings) else problem
    return None


def find_agents(environ: Mapping[str, str]) -> dict[str, AgentSettings]:
    """The agents that are ready. With none, those that lack the least, so that there is one thing to fix."""
    keyed = [vendor for vendor in _VENDORS if _has_key(vendor, environ)]
    every = {preset.program: _agent(kind, keyed, environ) for kind, preset in PRESETS.items() if preset.program}
    installed = {name: agent for name, agent in every.items() if shutil.which(name, path=environ.get("PATH"))}
    ready = {name: agent for name, agent in installed.items() if not lacking(agent, environ)}
    suited = PRESETS[(keyed or _VENDORS)[0].agent].program
    return ready or installed or {suited: every[suited]}


def find_judges(agents: Mapping[str, AgentSettings], environ: Mapping[str, str]) -> dict[str, JudgeSettings]:
    """A judge for each vendor that can be reached, since models of one family tend to share their mistakes."""
    kinds = {agent.kind for agent in agents.values()}
    judges = {}
    for vendor in _VENDORS:
        url = environ.get(vendor.address) or None
        if _has_key(vendor, environ):
            judges[vendor.judge] = JudgeSettings("model", f"{vendor.provider}:{vendor.model}", base_url=url)
        elif vendor.assistant and vendor.assistant in kinds:
            judges[vendor.judge] = JudgeSettings(vendor.assistant, base_url=url, effort=_EFFORT.get(vendor.assistant))
    usual = next((vendor for vendor in _VENDORS if vendor.agent in kinds), _VENDORS[0])
    return judges or {usual.judge: JudgeSettings("model", f"{usual.provider}:{usual.model}")}


def _has_key(vendor: _Vendor, environ: Mapping[str, str]) -> bool:
    return any(environ.get(name, "").strip() for name in PROVIDER_KEYS[vendor.provider])


def _agent(kind: AgentKind, keyed: list[_Vendor], environ: Mapping[str, str]) -> AgentSettings:
    own = next((vendor for vendor in _VENDORS if vendor.agent == kind), None)
    vendor = own or (keyed or _VENDORS)[0]
    if own:
        model = None if own.assistant else own.model  # those two programs choose a good one themselves
    else:
        provider = "gemini" if vendor.provider == "google" and kind != "opencode" else vendor.provider
        model = f"{provider}/{vendor.model}"
    return AgentSettings(kind, model, base_url=_base_url(kind, vendor, environ), effort=_EFFORT.get(kind))


def _base_url(kind: AgentKind, vendor: _Vendor, environ: Mapping[str, str]) -> str | None:
    """The vendor's gateway, if one is set, in the form that this program takes."""
    url = environ.get(vendor.address)
    if not url:
        return None
    version = _VERSION_IN_ADDRESS.get((kind, vendor.provider))
    if not version:
        return url
    root, mark, query = url.partition("?")
    return root.rstrip("/").removesuffix(version) + version + mark + query
