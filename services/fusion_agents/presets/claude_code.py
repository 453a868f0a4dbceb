"""Claude Code, in print mode."""

import json

from fusion_agents.program.preset import ApiError, Launch, Preset, Reading, Session
from fusion_agents.program.providers import NO_KEY
from fusion_agents.program.untrusted import Json, at, count, events, last_event, objects_at, summed, text_at
from fusion_runtime.worker.sandbox import Outcome

KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")

_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_ENABLE_TELEMETRY": "0",
}
_UNSIGNED = {"attribution": {"commit": "", "pr": ""}, "includeCoAuthoredBy": False}


def launch(session: Session) -> Launch:
    settings, key = session.settings, session.access.key
    fixed = _QUIET | ({"ANTHROPIC_BASE_URL": settings.base_url} if settings.base_url else {})
    # These outrank the repository's, should a seat's `args` bring those back.
    ours = session.write("settings.json", json.dumps({**_UNSIGNED, "env": fixed}))
    env = {
        **fixed,
        "IS_SANDBOX": "1",  # without it, root may not skip permissions
        "CLAUDE_CONFIG_DIR": str(session.folder / "claude"),
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that its first result is its last
        # Its shell reads this first, so a careless `env` shows no key.
        "CLAUDE_ENV_FILE": session.write("shell.sh", f"unset {' '.join(KEYS)} ANTHROPIC_CUSTOM_HEADERS\n"),
    }
    if key:
        env[key.variable if key.variable in KEYS else KEYS[0]] = key.value
    elif settings.base_url:
        env[KEYS[0]] = NO_KEY
    if session.access.headers:
        env["ANTHROPIC_CUSTOM_HEADERS"] = "\n".join(map(": ".join, session.access.headers.items()))
    barred = "EnterWorktree,ScheduleWakeup,CronCreate"  # work done elsewhere or later would be lost
    if settings.network == "model":
        barred += ",WebSearch,WebFetch"
    args = [
        "--print",
        "--output-format=stream-json",  # so that a run which is cut short has still told its usage
        "--verbose",
        "--no-session-persistence",
        "--permission-mode=bypassPermissions",  # Fusion's sandbox is the boundary
        "--setting-sources=user",  # not the repository's: its `ask` and `deny` rules hold in every mode
        "--strict-mcp-config",
        f"--disallowedTools={barred}",
        f"--add-dir={session.folder}",
        f"--settings={ours}",
        *([f"--model={settings.model}"] if settings.model else []),
        *([f"--effort={settings.effort}"] if settings.effort else []),
    ]
    return Launch(args, env)


def finished(output: bytes) -> bool:
    event = last_event(output)
    refused = event.get("error_status") == 401 and count(event, "attempt") > 1  # it would retry for minutes
    return event.get("type") == "result" or refused


def read(session: Session, outcome: Outcome) -> Reading:
    said = list(events(outcome.stdout))
    result = next((event for event in reversed(said) if event.get("type") == "result"), None)
    if result is None:
        messages = {text_at(event, "message", "id"): at(event, "message", "usage") for event in said}
        inputs = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
        usage = summed(messages.values(), inputs, ["output_tokens"])
        return Reading(usage=usage, error=_retried(said[-1]) if said else None)
    models = objects_at(result, "modelUsage")  # unlike `usage`, it counts subagents
    cost = None if any(model.get("costBasis") == "unknown" for model in models) else result.get("total_cost_usd")
    usage = summed(models, ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"], ["outputTokens"], cost)
    message = text_at(result, "result")
    refused = [_call(denial) for denial in objects_at(result, "permission_denials")]
    if result.get("is_error") and message:
        return Reading(usage=usage, error=ApiError(message, count(result, "api_error_status") or None), refused=refused)
    return Reading(message, usage, refused=refused)


def _call(denial: Json) -> str:
    about = text_at(denial, "tool_input", "command") or text_at(denial, "tool_input", "file_path").rpartition("/")[2]
    return f"{text_at(denial, 'tool_name')} {about}".strip()


def _retried(event: Json) -> ApiError | None:
    if event.get("subtype") != "api_retry":
        return None
    status = count(event, "error_status")
    return ApiError(f"HTTP {status}: {text_at(event, 'error')}" if status else "no connection", status or None)


PRESET = Preset(
    program="claude",
    install="npm install -g @anthropic-ai/claude-code",
    keys=KEYS,
    launch=launch,
    read=read,
    finished=finished,
)
