"""Admits a request, and freezes it as a contract and a run's first event, before anything is spent."""

import difflib
import posixpath
import time
from collections.abc import Iterable, Mapping
from itertools import filterfalse
from pathlib import PurePosixPath
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.api.requests import Options, RunRequest
from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.trees import Private, Provenance
from fusion_contracts.errors import BadInput, Forbidden
from fusion_contracts.log.events import RULES, RunSpec
from fusion_contracts.messages.subjects import Bucket
from fusion_contracts.names import digest_of
from fusion_contracts.settings.config import Budget, Config, Tournament
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.settings.server import Ceiling
from fusion_lead.admission import ceilings
from fusion_lead.rules.within import budget
from fusion_runtime.store import Store
from fusion_workspace.git.stamps import discarding

T = TypeVar("T")
_GATE_PASSES = 4  # with the base's tests, the entry's own and the hidden ones, and on the base to see whose fault it is


def freeze(run: str, request: RunRequest, config: Config, store: Store, *, by: str, traceparent: str | None) -> RunSpec:
    tournament = seating(request, config)
    seats = len(tournament.candidates) + len(request.given)
    if not seats:
        raise BadInput(
            "there is no candidate; list agents in `candidates` under [tournament], or pass --patch or --ref"
        )
    if seats > limits.CANDIDATES:
        raise BadInput(f"{seats} candidates are more than the limit of {limits.CANDIDATES}")
    spec = spec_of(run, request, tournament, contract_of(request, config), config, store, by, traceparent)
    return replace(spec, escalates=escalates(request, tournament))


def escalates(request: RunRequest, tournament: Tournament) -> bool:
    """Whether the run starts with its first agent alone. A patch that a person brings is always judged."""
    if request.given:
        return False
    asked = (request.task.escalate, tournament.escalate, request.task.tier in ("low", "medium"))
    return next(answer for answer in asked if answer is not None)


def seating(request: RunRequest, config: Config) -> Tournament:
    tournament = request.tournament or config.tournament
    if not tournament.jury:
        raise BadInput('there is no jury; add `jury = ["NAME"]` under [tournament], with a judge from [judges]')
    return replace(tournament, candidates=request.candidates or tournament.candidates)


def contract_of(request: RunRequest, config: Config) -> Contract:
    gate = config.gate if request.gate == GateSettings() else request.gate
    return Contract.freeze(request.task, gate, request.base.commit, request.hidden)


def spec_of(
    run: str,
    request: RunRequest,
    tournament: Tournament,
    contract: Contract,
    config: Config,
    store: Store,
    by: str,
    traceparent: str | None,
) -> RunSpec:
    agents = _chosen("agent", [*tournament.candidates, *(seat.agent for seat in tournament.integrators)], config.agents)
    if request.backtest:
        agents = {name: agent.confined() for name, agent in agents.items()}
    judges = _chosen("judge", [*tournament.jury, tournament.qa or tournament.jury[0]], config.judges)
    _require_uploads(request, store)
    left = {"gate": request.gate == GateSettings(), "tournament": not (request.tournament or request.candidates)}
    return RunSpec(
        run=run,
        title=contract.title,
        contract=store.put("contracts", contract.render()),
        criteria=[criterion.id for criterion in contract.criteria],
        tier=contract.tier,
        base=request.base,
        agents=agents,
        judges=judges,
        tournament=tournament,
        given=request.given,
        budget=request.budget,
        prompts={name: store.put("contracts", text.encode()) for name, text in config.prompts.items()},
        jobs=request.jobs,
        junit=any(check.junit for check in contract.gate.named_checks().values()),
        cross=contract.gate.cross is not None,
        gate_pool=contract.gate.pool,
        gate_seconds=_gate_seconds(contract.gate),
        queue_timeout=config.server.queue_timeout,
        project=request.project,
        submitter=by,
        origin=replace(request.origin, issue=request.task.issue or request.origin.issue),
        request=_request_digest(request),
        traceparent=traceparent,
        rules=RULES,
        cost_lines=budget.COST_LINES,
        drafted_by=request.task.drafted_by,
        backtest=request.backtest,
        provenance=Provenance(run, int(time.time())),
        most_grafts=limits.GRAFTS,
        left_to_lead=[table for table, is_left in left.items() if is_left],
    )


def _request_digest(request: RunRequest) -> str:
    """What tells whether a request that reuses an idempotency key is the one that started the run."""
    origin = replace(request.origin, task=None, patches=[], refs=[], options=Options())  # their effect counts
    base = replace(request.base, pack="", earlier=())  # the same commit may come as another difference
    return digest_of(msgspec.json.encode(replace(request, origin=origin, base=base)))


def _chosen(kind: str, names: Iterable[str], known: Mapping[str, T]) -> dict[str, T]:
    chosen = {}
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, list(known), 1)
            fix = f'did you mean "{close[0]}"?' if close else f"the lead has: {', '.join(known) or 'none'}"
            raise BadInput(f'the run names the {kind} "{name}", which is not defined; {fix}')
        chosen[name] = known[name]
    return chosen


def _require_uploads(request: RunRequest, store: Store) -> None:
    private = request.base.private
    named: list[tuple[str, Bucket, str | None]] = [
        ("the base", "trees", request.base.pack),
        ("the base's submodules and LFS files", "trees", request.base.extras),
        ("the clone's branches and settings", "trees", request.base.clone),
        ("the base's history", "trees", request.base.history),
        ("the files of `gate.include` and `gate.home`", "trees", private.archive if private else None),
        ("the hidden tests", "hidden", request.hidden),
    ]
    named += [("a pack that the base is a difference from", "trees", digest) for digest in request.base.earlier]
    named += [(f'the patch "{given.author}"', "trees", given.patch) for given in request.given]
    for what, bucket, digest in named:
        if digest and not store.has(bucket, digest):
            raise BadInput(f"{digest}, {what}, must be uploaded before the run is submitted")


def _gate_seconds(gate: GateSettings) -> float:
    starting = sum(service.timeout for service in gate.services.values())
    checks = sum(starting + check.timeout for check in gate.named_checks().values())
    tries = 1 + max(1, gate.most_retries())  # a check that a rival disturbed runs again even with no retries
    return _GATE_PASSES * tries * (tries * gate.setup_timeout + checks) + gate.cross_timeout


def admit(request: RunRequest, config: Config) -> RunRequest:
    """The request as it will run. Raises `Forbidden` if it asks for more than the operator allows."""
    server, own = config.server, config.gate
    variables = [*server.gate_env, *own.env]
    for name in request.gate.env:
        if name not in variables:
            raise _refusal("env", name, variables)
    variables += [*server.gate_check_env, *own.check_env()]
    for check, settings in request.gate.named_checks().items():
        for name in settings.env:
            if name not in variables:
                raise _refusal(f"checks.{check}.env", name, variables, "check_env")
    for name, service in request.gate.services.items():
        if service != own.services.get(name) and {name, "*"}.isdisjoint(server.gate_services):
            raise _refusal("services", name, server.gate_services)
    _admit_private(request, config)
    _admit_network(request.gate, config)
    roots = [*config.server.gate_read, *config.gate.read]
    gate = replace(request.gate, read=[_inside(path, roots) for path in request.gate.read])
    gate, ceiling = ceilings.gate_within(gate, request.project, config), server.ceiling(request.project)
    return replace(request, gate=gate, budget=_capped(request.budget, ceiling, config.budget))


def _admit_private(request: RunRequest, config: Config) -> None:
    private = request.base.private or Private("")
    included = [*config.server.gate_include, *(config.gate.include or ())]
    home = [*config.server.gate_home, *config.gate.home_paths()]
    for key, paths, allowed in (("include", private.included, included), ("home", private.home, home)):
        if refused := next(filterfalse(discarding(allowed), paths), None):
            by_default = key == "include" and request.gate.include is None
            raise _refusal(key, refused, allowed, fix="Remove it from .worktreeinclude" if by_default else "Remove it")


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
            raise _refusal("hosts", host, allowed)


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
        raise _refusal("read", path, roots)
    return normal


def _refusal(key: str, asked: str, allowed: list[str], policy: str = "", fix: str = "Remove it") -> Forbidden:
    return Forbidden(
        f"fusion.toml: gate.{key} asks for {asked!r}, and this server allows {', '.join(allowed) or 'none'}. "
        f"{fix}, or ask the operator to add it to server.gate_{policy or key}."
    )


def _capped(asked: Budget, ceiling: Ceiling, general: Budget) -> Budget:
    for unit in Budget.__struct_fields__:
        most = getattr(ceiling, unit) or getattr(general, unit)
        asked = replace(asked, **{unit: min(filter(None, [getattr(asked, unit), most]), default=None)})
    return asked
