"""Which of the user's variables `fusion up` passes to which service."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from fusion_agents.program.credentials import key_variables, named_in
from fusion_agents.program.preset import CannotStart
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.config import Config
from fusion_contracts.settings.judges import JudgeSettings
from fusion_judge.request import started_as
from fusion_runtime.cluster.permissions import Service
from fusion_workspace.sandbox.machine.host import MACHINE_VARIABLES

_PROCESS = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")
_SETTINGS = (
    "FUSION_LOG_LEVEL",
    "FUSION_SANDBOX",
    "FUSION_UNIX_SOCKETS",
    "FUSION_CACHE_MB",
    "FUSION_MEMORY_MB",
    "FUSION_RETENTION_DAYS",
)


def variables_for(service: Service, config: Config, environ: Mapping[str, str]) -> dict[str, str]:
    wanted = {*_PROCESS, *_SETTINGS, *MACHINE_VARIABLES, *_secrets(service, config)}
    passed = {name: value for name, value in environ.items() if name in wanted or name.startswith("OTEL_")}
    passed.pop("OTEL_SERVICE_NAME", None)  # one name would not do for five services
    return passed


def _secrets(service: Service, config: Config) -> Iterable[str]:
    setup = [*config.gate.env, *config.server.gate_env]
    if service == "lead":
        tokens = [token.env for token in config.server.tokens.values() if token.env]
        webhooks = [
            name for each in config.server.webhooks.values() for name in (each.secret_env, each.url_env) if name
        ]
        login = config.server.oidc.login if config.server.oidc else None
        client = [login.client_secret_env] if login and login.client_secret_env else []
        return [*tokens, *webhooks, *client, "FUSION_SEAL_KEYS_EARLIER", "FUSION_SEAL_KEYS_EARLIER_FILE"]
    if service == "gate":
        return [*setup, *config.gate.check_env(), *config.server.gate_check_env]
    if service == "judge":
        return [name for judge in config.judges.values() for name in _named_by(judge)]
    return [*setup, *(name for agent in config.agents.values() for name in _named_by(agent))]


def _named_by(settings: AgentSettings | JudgeSettings) -> Iterator[str]:
    with suppress(CannotStart):  # its jobs will say why
        yield from key_variables(*started_as(settings))
        yield from settings.env
        yield from named_in(started_as(settings)[1])
        if settings.kind == "codex":
            yield "CODEX_HOME"
