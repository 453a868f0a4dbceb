"""What an operator lets one project ask for. A refusal names the limit."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct, structs
from msgspec.structs import replace

from fusion_contracts.errors import Forbidden
from fusion_contracts.log.events import RunSpec
from fusion_contracts.settings.config import Config
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.settings.server import ServerSettings

S = TypeVar("S", bound=Struct)
# Where the operator sets none.
_USUAL = {"memory_mb": 65536, "disk_mb": 100_000, "processes": 16384, "timeout": 6 * 3600}


def refusal(settings: ServerSettings, project: str, limit: str, what: str, fix: str) -> Forbidden:
    return Forbidden(f"{what}. {fix}, or ask the operator to raise {settings.ceiling_key(project, limit)}.")


def config_for(project: str, config: Config) -> Config:
    """The operator's config, with its own `[gate]` lowered to the project's ceilings."""
    return replace(config, gate=_Limits(project, config, refusing=False).gate(config.gate))


def gate_within(gate: GateSettings, project: str, config: Config) -> GateSettings:
    """A submitter's gate. A default that is over a ceiling is lowered, and any other such value is refused."""
    return gate if gate == GateSettings() else _Limits(project, config, refusing=True).gate(gate)


def check_names(spec: RunSpec, settings: ServerSettings) -> None:
    pools = [spec.gate_pool, *(each.pool for each in spec.agents.values()), *(it.pool for it in spec.judges.values())]
    for limit, names in (("agents", spec.agents), ("judges", spec.judges), ("pools", pools)):
        check_allowed(settings, spec.project, limit, names)


def check_allowed(settings: ServerSettings, project: str, limit: str, names: Iterable[str]) -> None:
    allowed: list[str] | None = getattr(settings.ceiling(project), limit)
    for name in names:
        if allowed is not None and name not in allowed:
            raise Forbidden(
                f'the project "{project}" may not use the {limit[:-1]} "{name}", only: {", ".join(allowed) or "none"}. '
                f"Name another, or ask the operator to add it to {settings.ceiling_key(project, limit)}."
            )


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
