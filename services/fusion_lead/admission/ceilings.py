"""What an operator lets one project ask for. A refusal names the limit."""

import posixpath
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import PurePosixPath
from typing import TypeVar

from msgspec import Struct, structs
from msgspec.structs import replace

from fusion_contracts.api.requests import RunRequest
from fusion_contracts.artifacts.trees import Private
from fusion_contracts.errors import Forbidden
from fusion_contracts.log.events import RunSpec
from fusion_contracts.settings.config import Budget, Config
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.settings.server import Ceiling, ServerSettings
from fusion_workspace.git.capturing.stamps import discarding

S = TypeVar("S", bound=Struct)
# Where the operator sets none.
_USUAL = {"memory_mb": 65536, "disk_mb": 100_000, "processes": 16384, "timeout": 6 * 3600}


def refusal(settings: ServerSettings, project: str, limit: str, what: str, fix: str) -> Forbidden:
    return Forbidden(f"{what}. {fix}, or ask the operator to raise {settings.ceiling_key(project, limit)}.")


def config_for(project: str, config: Config) -> Config:
    """The operator's config, with its own `[gate]` lowered to the project's ceilings."""
    gate = _Limits(project, config, refusing=False).gate(config.gate)
    return replace(config, gate=replace(gate, history=0))  # a clone sends only the history that its own file asks for


def check_names(spec: RunSpec, settings: ServerSettings) -> None:
    # A child also records agents that it does not seat.
    agents = [*spec.tournament.candidates, *(seat.agent for seat in spec.tournament.integrators)]
    pools = [spec.gate_pool, *(spec.agents[name].pool for name in agents), *(it.pool for it in spec.judges.values())]
    for limit, names in (("agents", agents), ("judges", spec.judges), ("pools", pools)):
        check_allowed(settings, spec.project, limit, names)


def check_allowed(settings: ServerSettings, project: str, limit: str, names: Iterable[str]) -> None:
    allowed: list[str] | None = getattr(settings.ceiling(project), limit)
    for name in names:
        if allowed is not None and name not in allowed:
            raise Forbidden(
                f'the project "{project}" may not use the {limit[:-1]} "{name}", only: {", ".join(allowed) or "none"}. '
                f"Name another, or ask the operator to add it to {settings.ceiling_key(project, limit)}."
            )


def admit(request: RunRequest, config: Config) -> RunRequest:
    """The request as it will run. Raises `Forbidden` if it asks for more than the operator allows."""
    server, own = config.server, config.gate
    variables = [*server.gate_env, *own.env]
    for name in request.gate.env:
        if name not in variables:
            raise _unlisted("env", name, variables)
    variables += [*server.gate_check_env, *own.check_env()]
    for check, settings in request.gate.named_checks().items():
        for name in settings.env:
            if name not in variables:
                raise _unlisted(f"checks.{check}.env", name, variables, "check_env")
    for name, service in request.gate.services.items():
        if service != own.services.get(name) and {name, "*"}.isdisjoint(server.gate_services):
            raise _unlisted("services", name, server.gate_services)
    _admit_private(request, config)
    _admit_network(request.gate, config)
    roots = [*config.server.gate_read, *config.gate.read]
    gate = replace(request.gate, read=[_inside(path, roots) for path in request.gate.read])
    # A default that is over a ceiling is lowered, and any other such value is refused.
    lowered = _Limits(request.project, config, refusing=True).gate(gate)
    # With no checks, the limits that it leaves out are the operator's, which `config_for` lowers.
    gate = lowered if gate.checks else replace(gate, services=lowered.services)
    return replace(request, gate=gate, budget=_capped(request.budget, server.ceiling(request.project), config.budget))


def _admit_private(request: RunRequest, config: Config) -> None:
    private = request.base.private or Private("")
    included = [*config.server.gate_include, *(config.gate.include or ())]
    home = [*config.server.gate_home, *config.gate.home_paths()]
    for key, paths, allowed in (("include", private.included, included), ("home", private.home, home)):
        if refused := next(filterfalse(discarding(allowed), paths), None):
            by_default = key == "include" and request.gate.include is None
            raise _unlisted(key, refused, allowed, fix="Remove it from .worktreeinclude" if by_default else "Remove it")


def _admit_network(gate: GateSettings, config: Config) -> None:
    server, own = config.server, config.gate
    if server.gate_network == "host":
        return
    own_checks = {check.network for check in own.named_checks().values()}
    for name, check in gate.named_checks().items():
        if check.network == "host" and "host" not in own_checks:
            raise _closed(f"checks.{name}.network")
    if gate.network == "host" and own.network != "host":
        raise _closed("network")
    allowed = [*server.gate_hosts, *own.hosts]
    for host in gate.hosts:
        if not any(_covers(pattern.lower(), host.lower()) for pattern in allowed):
            raise _unlisted("hosts", host, allowed)


def _covers(pattern: str, host: str) -> bool:
    """Whether all that `host` stands for is within the pattern. A port is part of both, so it must be the same."""
    return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern


def _closed(key: str) -> Forbidden:
    return Forbidden(
        f'fusion.toml: gate.{key} is "host", and this server keeps the network closed. '
        'Remove it, or ask the operator to set server.gate_network = "host".'
    )


def _inside(path: str, roots: list[str]) -> str:
    """The normalised path, which is also what the gate gets: `link/..` must not mean something else there."""
    normal = posixpath.normpath(path)
    parts = PurePosixPath(normal)
    if "\0" in path or ".." in parts.parts or not any(parts.is_relative_to(posixpath.normpath(root)) for root in roots):
        raise _unlisted("read", path, roots)
    return normal


def _unlisted(key: str, asked: str, allowed: list[str], policy: str = "", fix: str = "Remove it") -> Forbidden:
    return Forbidden(
        f"fusion.toml: gate.{key} asks for {asked!r}, and this server allows {', '.join(allowed) or 'none'}. "
        f"{fix}, or ask the operator to add it to server.gate_{policy or key}."
    )


def _capped(asked: Budget, ceiling: Ceiling, general: Budget) -> Budget:
    for unit in Budget.__struct_fields__:
        most = getattr(ceiling, unit) or getattr(general, unit)
        asked = replace(asked, **{unit: min(filter(None, [getattr(asked, unit), most]), default=None)})
    return asked


class _Limits:
    def __init__(self, project: str, config: Config, *, refusing: bool) -> None:
        self._project, self._server, self._refusing, own = project, config.server, refusing, config.gate
        waits = [each.timeout for each in own.named_checks().values()] + [it.timeout for it in own.services.values()]
        # What the operator's own gate has is not out of the ordinary.
        theirs = {"memory_mb": own.memory_mb, "disk_mb": own.disk_mb, "processes": own.processes}
        longest = max(own.setup_timeout, own.cross_timeout, *waits)
        self._most: dict[str, float] = {
            limit: getattr(config.server.ceiling(project), limit) or max(usual, theirs.get(limit, longest))
            for limit, usual in _USUAL.items()
        }

    def gate(self, gate: GateSettings) -> GateSettings:
        checks = {}
        for name, check in gate.named_checks().items():
            lowered = self._lower(check, f"checks.{name}.", "timeout")
            checks[name] = gate.checks[name] if lowered == check else lowered
        services = {name: self._lower(each, f"services.{name}.", "timeout") for name, each in gate.services.items()}
        gate = self._lower(gate, "", "memory_mb", "disk_mb", "processes", "setup_timeout", "cross_timeout")
        return replace(gate, checks=checks, services=services)

    def _lower(self, table: S, path: str, *keys: str) -> S:
        defaults = {field.name: field.default for field in structs.fields(table)}
        for key in keys:
            limit = key if key in self._most else "timeout"
            if (asked := getattr(table, key)) <= (most := self._most[limit]):
                continue
            if self._refusing and asked != defaults[key]:
                what = f'fusion.toml: gate.{path}{key} is {asked:.15g}, and the project "{self._project}" may have'
                raise refusal(self._server, self._project, limit, f"{what} {most:.15g}", "Lower it")
            table = replace(table, **{key: most})
        return table
