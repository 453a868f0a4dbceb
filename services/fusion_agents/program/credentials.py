"""Takes from the service's environment what one agent may have, and nothing else."""

import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from fusion_agents.program.preset import CannotStart, Key, ModelAccess, NoKey, Preset
from fusion_contracts.settings.agents import AgentSettings
from fusion_workspace.project.secrets import named_secrets, secrets_of

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


def key_variables(preset: Preset, settings: AgentSettings) -> tuple[str, ...]:
    """Where the agent's key is looked for, in order."""
    if settings.key:
        return (settings.key,)
    own = preset.keys_for(settings) if preset.keys_for else preset.keys
    return tuple(name for name in own if name in settings.env) or own


def grant(preset: Preset, settings: AgentSettings, environ: Mapping[str, str], setup: float = 0) -> ModelAccess:
    """The agent's one key or log-in, its headers and its `env`. Raises `CannotStart` if it can have none.

    A log-in must outlast the agent's `timeout`, and the `setup` seconds that may pass before it starts.
    """
    if settings.effort and settings.effort not in preset.efforts:
        raise CannotStart(
            f'{settings.kind} cannot take `effort = "{settings.effort}"`: use one of {", ".join(preset.efforts)}'
        )
    if settings.base_url and not _is_address(settings.base_url):
        raise CannotStart("its `base_url` is no address: it must start with http:// or https://, a host and any port")
    variables = key_variables(preset, settings)
    key = next((Key(name, environ[name].strip()) for name in variables if environ.get(name, "").strip()), None)
    passed = {name: environ[name] for name in settings.env if name in environ}
    headers, secrets = _headers(settings, environ)
    secrets |= named_secrets([*passed.items(), *settings.vars.items()])
    if key:
        secrets |= dict.fromkeys(secrets_of("KEY", key.value), key.variable)
    access = ModelAccess(key, headers, passed, secrets=secrets)
    if preset.login:
        access = preset.login(settings, environ, access)
    if access.expires and (left := access.expires - time.time()) < setup + settings.timeout:
        raise CannotStart(
            f"its log-in expires in {left // 60:.0f} min, and the job may take {(setup + settings.timeout) / 60:.0f}"
            f" min: run `{preset.program} login` again, or lower `timeout`"
        )
    # A local server needs no key, and a cloud's credentials come through `env`.
    may_do_without = not settings.key and (settings.base_url or passed or settings.vars or not variables)
    if not (access.key or access.login or may_do_without):
        raise NoKey(f"it has no key: set {' or '.join(variables)} where the agent runs")
    return access


def credential(preset: Preset, settings: AgentSettings, access: ModelAccess) -> str:
    """What to look at when a server turns an agent or a judge away."""
    if access.login:
        return f"the log-in of `{preset.program}`"
    if access.key:
        return access.key.variable
    return f"none was given; set {' or '.join(key_variables(preset, settings)) or '`key`'}"


def _is_address(url: str) -> bool:
    import httpx2  # it is slow to load, and few agents have a `base_url`

    try:
        httpx2.URL(url)  # the proxy's client is stricter about a host, such as 10.0.0.256
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except (ValueError, httpx2.InvalidURL):
        return False


def named_in(settings: AgentSettings) -> list[str]:
    """The variables that its headers refer to."""
    return _REFERENCE.findall(" ".join(settings.headers.values()))


def _headers(settings: AgentSettings, environ: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    headers: dict[str, str] = {}
    secrets: dict[str, str] = {}
    for header, template in settings.headers.items():
        variables = _REFERENCE.findall(template)
        for name in variables:
            if not environ.get(name):
                raise CannotStart(f"its header {header} needs {name}: set that variable where the agent runs")
            value = environ[name].strip()
            secrets |= dict.fromkeys([*secrets_of(name, value), *secrets_of(header, value)], name)
        headers[header] = _REFERENCE.sub(lambda match: environ[match[1]].strip(), template)
        if not re.fullmatch(r"[\w-]+", header, re.ASCII) or not headers[header].isprintable():
            raise CannotStart(f"its header {header!r} cannot be sent: use a plain name, and a value of one line")
        if not variables:
            secrets |= dict.fromkeys(secrets_of(header, template), f"the header {header}")
    return headers, secrets


def find_program(preset: Preset, settings: AgentSettings, environ: Mapping[str, str]) -> list[str]:
    """The start of the command line. The service's PATH goes first, so that a checkout cannot shadow the agent."""
    program, *rest = settings.command or [preset.program]
    if not program:
        raise CannotStart('it has no program: set `command = ["PROGRAM"]`')
    if "/" in program and not program.startswith("/"):
        return [program, *rest]  # the repository's own
    if found := shutil.which(program, path=environ.get("PATH")):
        return [str(Path(found).absolute()), *rest]
    if settings.command and "/" not in program:
        return [program, *rest]  # `setup` may install it
    raise CannotStart(not_installed(preset, program))


def not_installed(preset: Preset, program: str) -> str:
    fix = f"run `{preset.install}`" if preset.install else "install it, or correct `command`"
    return f"the program {program} was not found where the agent runs: {fix}"
