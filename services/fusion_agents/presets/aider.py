"""aider, with one message. Its model has no shell: it answers with edits."""

import json
import re

from fusion_agents.program import providers
from fusion_agents.program.preset import ApiError, Launch, Preset, Reading, Session
from fusion_agents.program.untrusted import at, events, summed
from fusion_runtime.system.files import read_or_empty
from fusion_runtime.worker.sandbox import Outcome

# Flags outrank the repository's .aider.conf.yml.
_OFF = (
    "auto-commits dirty-commits attribute-author attribute-committer attribute-co-authored-by gitignore analytics"
    " check-update show-release-notes show-model-warnings detect-urls suggest-shell-commands pretty stream fancy-input"
)
# Likewise, so these undo what it may say of models, keys, servers and rules. A list needs an item to be replaced.
_UNSET = (
    "--openai-api-base=",
    "--openai-api-key=",
    "--anthropic-api-key=",
    "--reasoning-effort=",
    "--alias=none:none",
    "--api-key=none=none",
    "--set-env=BROWSER=true",
)
# The model for each key. Left unsaid, it would be the repository's choice, or aider's, which may be retired.
_USUAL = {
    "ANTHROPIC_API_KEY": f"anthropic/{providers.USUAL_MODELS['anthropic']}",
    "DEEPSEEK_API_KEY": "deepseek",
    "OPENAI_API_KEY": f"openai/{providers.USUAL_MODELS['openai']}",
    "GEMINI_API_KEY": f"gemini/{providers.USUAL_MODELS['google']}",
    "OPENROUTER_API_KEY": "openrouter/anthropic/claude-opus-5.5",
}
_API_ERROR = re.compile(r"^litellm\.\w*(?:Error|Timeout)\b.*", re.MULTILINE | re.DOTALL)
_ANSWER = re.compile(r"^ASSISTANT ?(.*)", re.MULTILINE)


def launch(session: Session) -> Launch:
    settings, folder = session.settings, session.folder
    env = {**providers.key_env(session), **providers.LITELLM_ENV, "BROWSER": "true"}  # it opens links in error messages
    env["PYTHON_DOTENV_DISABLED"] = "1"  # the repository's .env would outrank all of that
    model = settings.model or _USUAL.get(session.access.key.variable if session.access.key else "", "")
    (folder / "nothing").mkdir(parents=True, exist_ok=True)
    args = [
        f"--message-file={session.write('prompt.md', session.prompt)}",
        "--yes-always",
        "--max-chat-history-tokens=100000000",  # or it pays, and does not count, for a summary that nobody reads
        *(f"--no-{flag}" for flag in _OFF.split()),
        f"--analytics-log={folder / 'events.jsonl'}",
        f"--llm-history-file={folder / 'exchange.log'}",
        f"--chat-history-file={folder / 'chat.md'}",
        f"--input-history-file={folder / 'input.log'}",
        f"--model={model}",
        f"--editor-model={model}",
        f"--read={folder / 'nothing'}",
        *_UNSET,
    ]
    if providers.is_recent(model):
        args.append("--edit-format=diff")  # it has a model that it does not know write out whole files
    # These outrank the repository's .aider.model.settings.yml. Only aider knows what its short names stand for.
    arguments: dict[str, object] = {"api_base": None, **({"model": model} if "/" in model else {})}
    arguments |= providers.litellm_arguments(session, model)
    overrides = json.dumps([{"name": "aider/extra_params", "extra_params": arguments}])
    args.append(f"--model-settings-file={session.write('models.yml', overrides)}")
    return Launch(args, env, prompt_on_stdin=False)


def read(session: Session, outcome: Outcome) -> Reading:
    log = events(read_or_empty(session.folder / "events.jsonl"))
    sent = [event.get("properties") for event in log if event.get("event") == "message_send"]
    usage = summed(sent, ["prompt_tokens"], ["completion_tokens"], at(sent[-1], "total_cost") if sent else None)
    # It exits with 0 after an API error. One that it got past is followed by a count of tokens.
    unanswered = outcome.stdout.decode(errors="replace").rpartition("\nTokens: ")[2]
    failure = _API_ERROR.search(unanswered)
    exchange = read_or_empty(session.folder / "exchange.log").decode(errors="replace")
    answers = [part.partition("\nTO LLM ")[0] for part in exchange.split("\nLLM RESPONSE ")[1:]]
    message = "\n".join(line for answer in answers for line in _ANSWER.findall(answer))
    return Reading(message, usage, ApiError(failure[0]) if failure else None)


PRESET = Preset(
    program="aider",
    install="uv tool install --python 3.12 aider-chat",
    keys=providers.KEYS,
    keys_for=providers.keys_for,
    launch=launch,
    read=read,
    efforts=providers.LITELLM_EFFORTS,
    shell=False,
    litter=("/.aider.tags.cache.v*/",),
)
