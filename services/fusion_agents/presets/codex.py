"""Codex, through `codex exec`. Its subscription log-in is lent to a run, without the means to renew it.

A refresh token works once. A run that used its copy would leave the user, and every parallel run, with a dead one.
So a run gets the access token alone, and the user's file is only ever read.
"""

import json
import time
from base64 import urlsafe_b64decode
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from fusion_agents.program.preset import (
    ApiError,
    CannotStart,
    Key,
    Launch,
    ModelAccess,
    NoKey,
    Preset,
    Reading,
    Session,
)
from fusion_agents.program.untrusted import at, events, json_object, last_event, summed, text_at
from fusion_contracts.settings.agents import AgentSettings
from fusion_runtime.system.files import read_or_empty
from fusion_runtime.worker.sandbox import Outcome
from fusion_workspace.project.secrets import secrets_of

_LOGIN = "Codex's log-in"
_KEY = "CODEX_API_KEY"
_CONFIG = """\
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
allow_login_shell = false # a login shell resets PATH, and loses the project's own programs
project_doc_max_bytes = 0 # the repository's rules are in the prompt
skills.include_instructions = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
features.shell_snapshot = false
features.unbounded_connection_retries = false
"""


def auth_file(environ: Mapping[str, str]) -> Path | None:
    if environ.get("CODEX_HOME"):
        return Path(environ["CODEX_HOME"], "auth.json")
    return Path(environ["HOME"], ".codex", "auth.json") if environ.get("HOME") else None


def lend(settings: AgentSettings, environ: Mapping[str, str], access: ModelAccess) -> ModelAccess:
    """The access, with the log-in if it is wanted: there is no key or other server, or `env` names `CODEX_HOME`."""
    chosen = "CODEX_HOME" in settings.env
    if not chosen and (access.key or settings.key or settings.base_url):
        return access
    path = auth_file(environ)
    try:
        stored = json_object(path.read_bytes()) if path else {}
    except OSError:
        stored = {}
    token = text_at(stored, "tokens", "access_token")
    if token:
        expires = _expiry(token)
        if expires is not None and expires <= time.time():
            raise NoKey(f"{_LOGIN} has expired: start `codex` once to renew it, or run `codex login`")
        tokens = {**stored["tokens"], "refresh_token": ""}
        lent = {"tokens": tokens, "last_refresh": stored.get("last_refresh"), "auth_mode": "chatgpt"}
        secrets = dict.fromkeys(filter(None, [token, text_at(tokens, "id_token")]), _LOGIN)
        login = json.dumps(lent).encode()
        return replace(access, key=None, login=login, secrets={**access.secrets, **secrets}, expires=expires)
    if key := text_at(stored, "OPENAI_API_KEY"):  # from `codex login --with-api-key`
        secrets = dict.fromkeys(secrets_of("KEY", key), _LOGIN)
        return replace(access, key=Key(_LOGIN, key), secrets={**access.secrets, **secrets})
    if chosen or not (access.passed or settings.vars):
        raise CannotStart(
            "it has no key and no log-in: set CODEX_API_KEY or OPENAI_API_KEY where the agent runs, or run"
            ' `codex login` there with `cli_auth_credentials_store = "file"`'
        )
    return access


def _expiry(token: str) -> float | None:
    try:
        expiry = at(json_object(urlsafe_b64decode(token.split(".")[1] + "==")), "exp")
    except (IndexError, ValueError):
        return None
    return expiry if isinstance(expiry, int | float) else None


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def launch(session: Session) -> Launch:
    settings, access = session.settings, session.access
    env = {"CODEX_HOME": str(session.folder / "codex"), **({_KEY: access.key.value} if access.key else {})}
    config = [_CONFIG, f"shell_environment_policy.exclude = {_toml([_KEY])}"]
    # Codex would trust the checkout, and then obey its .codex folder.
    config.append(f'projects.{_toml(str(session.checkout.resolve()))}.trust_level = "untrusted"')
    if settings.network == "model":
        config.append('web_search = "disabled"')
    if settings.effort:
        config.append(f"model_reasoning_effort = {_toml(settings.effort)}")
    if settings.base_url or access.headers:
        provider = {
            "name": "fusion",
            "wire_api": "responses",
            "base_url": settings.base_url,
            "env_key": _KEY if access.key else None,
            "requires_openai_auth": bool(access.login),
        }
        config += ['model_provider = "fusion"', "[model_providers.fusion]"]
        config += [f"{name} = {_toml(value)}" for name, value in provider.items() if value]
        config += [f"http_headers.{_toml(name)} = {_toml(value)}" for name, value in access.headers.items()]
    session.write("codex/config.toml", "\n".join(config) + "\n")
    if access.login:
        session.write("codex/auth.json", access.login)
    args = [
        "exec",
        "--json",
        "--dangerously-bypass-approvals-and-sandbox",  # it runs in Fusion's, where its own cannot always start
        *([f"--model={settings.model}"] if settings.model else []),
    ]
    return Launch(args, env)


def finished(output: bytes) -> bool:
    return last_event(output).get("type") in ("turn.completed", "turn.failed")


def read(session: Session, outcome: Outcome) -> Reading:
    said = list(events(outcome.stdout))
    turns = [event.get("usage") for event in said if event.get("type") == "turn.completed"]
    totals = (summed(counts, ["input_tokens"], ["output_tokens"]) for counts in (turns, _thread_totals(session)))
    usage = max(totals, key=lambda usage: usage.tokens)
    messages = [text_at(event, "item", "text") for event in said if at(event, "item", "type") == "agent_message"]
    last = said[-1] if said else {}
    failure = text_at(last, "error", "message") or (last.get("type") == "error" and text_at(last, "message"))
    return Reading(messages[-1] if messages else "", usage, ApiError(failure) if failure else None)


def _thread_totals(session: Session) -> list[object]:
    """Each thread's usage, from its session file. The output has none for a turn that fails or is cut short."""
    totals: list[object] = []
    for path in session.folder.glob("codex/sessions/*/*/*/*.jsonl"):
        counts = (at(event, "payload", "info", "total_token_usage") for event in events(read_or_empty(path)))
        totals += [*filter(None, counts)][-1:]
    return totals


PRESET = Preset(
    program="codex",
    install="npm install -g @openai/codex",
    keys=(_KEY, "OPENAI_API_KEY"),
    launch=launch,
    read=read,
    finished=finished,
    login=lend,
)
