"""opencode, through `opencode run`."""

import json

from fusion_agents.program import providers
from fusion_agents.program.preset import ApiError, Launch, Preset, Reading, Session
from fusion_agents.program.untrusted import at, count, events, last_event, priced, text_at
from fusion_contracts.settings.agents import Effort
from fusion_runtime.worker.sandbox import Outcome

_QUIET = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",  # opencode.json, .opencode and the rules, which are in the prompt
}


def launch(session: Session) -> Launch:
    settings, access = session.settings, session.access
    name, model = _provider_and_model(session)

    def kept_in(file: str, value: str) -> str:
        """A reference to a file that holds the secret, since its shell inherits the configuration."""
        return f"{{file:{session.write(file, value)}}}"

    key = access.key.value if access.key else settings.base_url and providers.NO_KEY
    options = {
        "baseURL": settings.base_url,
        "apiKey": key and kept_in("key", key),
        "headers": {header: kept_in(f"headers/{header}", value) for header, value in access.headers.items()},
    }
    provider = {
        "options": {option: value for option, value in options.items() if value},
        "models": {model: {}} if model and settings.base_url else {},
    }
    config = {
        "share": "disabled",
        "snapshot": False,
        "autoupdate": False,
        "provider": {name: provider},
        "enabled_providers": [name],  # or it may pick a free, hosted model, and send it the code
        "agent": {"build": {"options": _reasoning(name, settings.effort) if settings.effort else {}}},
    }
    args = ["run", "--format=json", "--auto", "--pure", "--title=task", *([f"--model={name}/{model}"] if model else [])]
    return Launch(args, {**_QUIET, "OPENCODE_CONFIG_CONTENT": json.dumps(config)})


def _reasoning(provider: str, effort: Effort) -> dict[str, object]:
    """The provider's own option. `--variant` would be ignored for a model that opencode does not know."""
    forms: dict[str, dict[str, object]] = {
        "anthropic": {"effort": effort},
        "google": {"thinkingConfig": {"thinkingLevel": effort}},
        "openrouter": {"reasoning": {"effort": effort}},
    }
    return forms.get(provider, {"reasoningEffort": effort})


def _provider_and_model(session: Session) -> tuple[str, str | None]:
    key = session.access.key
    if not session.settings.model and key and key.variable in providers.BY_KEY:
        return providers.BY_KEY[key.variable], None
    model = providers.model_of(session.settings)
    name = providers.provider_of(model) or ""
    return "google" if name == "gemini" else name, model.removeprefix(f"{name}/")


def read(session: Session, outcome: Outcome) -> Reading:
    said = list(events(outcome.stdout))
    steps = [event.get("part") for event in said if event.get("type") == "step_finish"]
    tokens = [at(step, "tokens") for step in steps]
    usage = priced(
        sum(count(used, "input") + count(at(used, "cache"), "read", "write") for used in tokens),
        sum(count(used, "output", "reasoning") for used in tokens),
        sum(cost for step in steps if isinstance(cost := at(step, "cost"), int | float)),
    )
    texts = [text_at(event, "part", "text") for event in said if event.get("type") == "text"]
    error = None
    if said and (failure := said[-1].get("error")):
        text = text_at(failure, "data", "message") or text_at(failure, "name")
        error = ApiError(text, count(at(failure, "data"), "statusCode") or None)
    return Reading(texts[-1] if texts else "", usage, error)


PRESET = Preset(
    program="opencode",
    install="npm install -g opencode-ai",
    keys=providers.KEYS,
    keys_for=providers.keys_for,
    launch=launch,
    read=read,
    finished=lambda output: at(last_event(output), "part", "reason") == "stop",
)
