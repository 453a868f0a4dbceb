"""mini-swe-agent, through `mini`."""

from fusion_agents.program import providers
from fusion_agents.program.preset import ApiError, Launch, Preset, Reading, Session
from fusion_agents.program.untrusted import at, json_object, objects_at, summed, text_at
from fusion_runtime.system.files import read_or_empty
from fusion_runtime.worker.sandbox import Outcome

_COMMAND_SECONDS = 600  # its own 30 are too few for a test suite


def launch(session: Session) -> Launch:
    import yaml  # JSON is not quite YAML: they spell characters beyond U+FFFF differently

    key_env, model = providers.key_env(session), providers.model_of(session.settings)
    config = {
        "run": {"task": session.prompt},  # `--task` would put it on the command line, which has a limit
        "model": {**_client(session, model), "cost_tracking": "ignore_errors"},
        "environment": {"timeout": _COMMAND_SECONDS, "env": {**dict.fromkeys(key_env, ""), "COLUMNS": "120"}},
    }
    args = [
        f"--model={model}",
        "--yolo",
        "--exit-immediately",
        "--cost-limit=0",  # at its limit it asks for a new one, and no one is there
        "--config=mini.yaml",
        f"--config={session.write('task.yaml', yaml.safe_dump(config))}",
        f"--output={session.folder / 'trajectory.json'}",
    ]
    env = {
        **key_env,
        **providers.LITELLM_ENV,
        "MSWEA_CONFIGURED": "true",
        "MSWEA_SILENT_STARTUP": "1",
        "MSWEA_GLOBAL_CONFIG_DIR": str(session.folder),
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "6",
    }
    return Launch(args, env, prompt_on_stdin=False)


def _client(session: Session, model: str) -> dict[str, object]:
    """Which of its clients calls the model, and with what."""
    arguments = providers.litellm_arguments(session, model)
    if not providers.RECENT_GPT.match(model):
        return {"model_kwargs": arguments}
    if effort := arguments.pop("reasoning_effort", None):
        del arguments["allowed_openai_params"]
        arguments["reasoning"] = {"effort": effort}
    return {"model_class": "litellm_response", "model_kwargs": arguments}


def read(session: Session, outcome: Outcome) -> Reading:
    trajectory = json_object(read_or_empty(session.folder / "trajectory.json"))
    messages = objects_at(trajectory, "messages")
    used = [at(message, "extra", "response", "usage") or at(message, "usage") for message in messages]
    cost = at(trajectory, "info", "model_stats", "instance_cost")
    usage = summed(used, ["prompt_tokens", "input_tokens"], ["completion_tokens", "output_tokens"], cost)
    failure = text_at(messages[-1], "extra", "exception_str") if messages else ""
    return Reading(usage=usage, error=ApiError(failure) if failure.startswith("litellm.") else None)


PRESET = Preset(
    program="mini",
    install="uv tool install mini-swe-agent --with litellm==1.81.10",
    keys=providers.KEYS,
    keys_for=providers.keys_for,
    launch=launch,
    read=read,
    efforts=providers.LITELLM_EFFORTS,
)
