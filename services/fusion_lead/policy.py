"""What the operator lets a submitter ask for."""

import posixpath
from pathlib import PurePosixPath
from typing import TypeVar

from msgspec import structs

from fusion_contracts.config import Budget, Config
from fusion_contracts.errors import Forbidden
from fusion_contracts.requests import RunRequest
from fusion_contracts.server import Ceiling

Amount = TypeVar("Amount", int, float)


def admit(request: RunRequest, config: Config) -> RunRequest:
    """The request as it will run. Raises `Forbidden` if it asks for more of the workers than is allowed."""
    variables = [*config.server.gate_env, *config.gate.env]
    for name in request.gate.env:
        if name not in variables:
            raise _refusal("env", name, variables)
    roots = [*config.server.gate_read, *config.gate.read]
    gate = structs.replace(request.gate, read=[_inside(path, roots) for path in request.gate.read])
    ceiling = config.server.ceilings.get(request.project, Ceiling())
    return structs.replace(request, gate=gate, budget=_capped(request.budget, ceiling, config.budget))


def _inside(path: str, roots: list[str]) -> str:
    """The normalised path, which is also what the gate gets: `link/..` must not mean something else there."""
    normal = posixpath.normpath(path)
    parts = PurePosixPath(normal)
    if "\0" in path or ".." in parts.parts or not any(parts.is_relative_to(posixpath.normpath(root)) for root in roots):
        raise _refusal("read", path, roots)
    return normal


def _refusal(key: str, asked: str, allowed: list[str]) -> Forbidden:
    return Forbidden(
        f"fusion.toml: gate.{key} asks for {asked!r}, and this server allows {', '.join(allowed) or 'none'}. "
        f"Remove it, or ask the operator to add it to server.gate_{key}."
    )


def _capped(asked: Budget, ceiling: Ceiling, general: Budget) -> Budget:
    return Budget(
        usd=_least(asked.usd, ceiling.usd or general.usd),
        tokens=_least(asked.tokens, ceiling.tokens or general.tokens),
        minutes=_least(asked.minutes, ceiling.minutes or general.minutes),
    )


def _least(asked: Amount | None, most: Amount | None) -> Amount | None:
    return min((amount for amount in (asked, most) if amount is not None), default=None)
