"""Gemini CLI, headless."""

import json
import re

from fusion_agents.program.preset import ApiError, CannotStart, Launch, Preset, Reading, Session
from fusion_agents.program.providers import NO_KEY
from fusion_agents.program.untrusted import at, count, events, last_event, priced, summed, text_at
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.usage import Usage
from fusion_runtime.system.files import read_or_empty
from fusion_runtime.worker.sandbox import Outcome

_STATUS = re.compile(rb"^ *(?:status|code): ([45]\d\d)\b", re.MULTILINE)
_NEWER = re.compile(r"gemini-(?![123]([.-]|$))")  # also an alias, such as gemini-pro-latest
_LIKE_GEMINI_3 = {"tier": "pro", "family": "gemini-3", "features": {"thinking": True, "multimodalToolUse": True}}
_SETTINGS: dict[str, object] = {
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "advanced": {"ignoreLocalEnv": True},
    "skills": {"enabled": False},
}
# A repository's .gemini/.env fills in only the variables that are not set.
_TAKEN = (
    "GEMINI_MODEL GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL GOOGLE_GENAI_USE_VERTEXAI GOOGLE_GENAI_USE_GCA"
    " GEMINI_CLI_CUSTOM_HEADERS"
)


def launch(session: Session) -> Launch:
    settings, access = session.settings, session.access
    env = {"GEMINI_CLI_HOME": str(session.folder), "GEMINI_TELEMETRY_ENABLED": "false"}
    env |= {name: "" for name in _TAKEN.split() if name not in access.passed}
    shown = {"enabled": True, "allowed": [*access.passed, *settings.vars]}  # its shell sees no key but these
    security: dict[str, object] = {"environmentVariableRedaction": shown}
    if access.key or settings.base_url:
        env["GEMINI_API_KEY"] = access.key.value if access.key else NO_KEY
        security["auth"] = {"selectedType": "gemini-api-key"}
    if settings.base_url:
        env["GOOGLE_GEMINI_BASE_URL"] = settings.base_url
    if access.headers:
        env["GEMINI_CLI_CUSTOM_HEADERS"] = ",".join(map(":".join, access.headers.items()))
    config = {**_SETTINGS, "security": security, "modelConfigs": _thinking(settings)}
    if settings.model and _NEWER.match(settings.model):
        # It takes a Gemini that it does not know for the first one, and unescapes `\n` in the files that it writes.
        config["experimental"] = {"dynamicModelConfiguration": True}
        config["modelConfigs"] = {**_thinking(settings), "modelDefinitions": {settings.model: _LIKE_GEMINI_3}}
    session.write(".gemini/settings.json", json.dumps(config))
    args = [
        "--approval-mode=yolo",
        "--skip-trust",  # unlike its variable, this takes effect after the repository's settings were passed over
        "--output-format=stream-json",
        f"--include-directories={session.folder}",
        *([f"--model={settings.model}"] if settings.model else []),
    ]
    # In a plain prompt, it searches the disk for each `@word` and pastes in what it finds. After a command, not.
    session.write(".gemini/commands/fusion-orders.toml", 'prompt = "Your orders follow."\n')
    return Launch(args, env, preamble="/fusion-orders\n")


def _thinking(settings: AgentSettings) -> dict[str, object]:
    if not settings.effort:
        return {}
    if not settings.model or settings.model.startswith("gemini-2"):
        raise CannotStart("gemini takes `effort` only with a `model` of Gemini 3 or later: set one, or remove `effort`")
    config = {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": settings.effort.upper()}}}
    names = (settings.model, "chat-base-3")  # it swaps some models for their successors, which all extend the second
    return {"customOverrides": [{"match": {"model": name}, "modelConfig": config} for name in names]}


def read(session: Session, outcome: Outcome) -> Reading:
    message, result = "", {}
    for event in events(outcome.stdout):
        if event.get("type") == "result":
            result = event
        elif event.get("type") == "tool_use":
            message = ""
        elif event.get("role") == "assistant":
            message += text_at(event, "content")
    usage = _stated(at(result, "stats")) if result else _recorded(session)
    failure = text_at(result, "error", "message")
    statuses = _STATUS.findall(outcome.stderr)  # which the message leaves out
    error = ApiError(failure, int(statuses[-1]) if statuses else None)
    return Reading(message, usage, error if "API Error" in failure else None)


def _stated(stats: object) -> Usage:
    prompt = count(stats, "input_tokens")
    # The total includes the model's thoughts, which are billed as output.
    return priced(prompt, max(count(stats, "output_tokens"), count(stats, "total_tokens") - prompt))


def _recorded(session: Session) -> Usage:
    """The usage in its chat files, for a run that was cut short and so states none."""
    chats = session.folder.glob(".gemini/tmp/*/chats/*.jsonl")
    said = (reply for chat in chats for reply in events(read_or_empty(chat)))
    replies = {text_at(reply, "id"): reply.get("tokens") for reply in said}.values()
    return summed(replies, ["input"], ["output", "thoughts"])


PRESET = Preset(
    program="gemini",
    install="npm install -g @google/gemini-cli",
    keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    launch=launch,
    read=read,
    efforts=("low", "medium", "high"),
    finished=lambda output: last_event(output).get("type") == "result",
)
