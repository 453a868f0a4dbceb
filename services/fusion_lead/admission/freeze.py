"""Freezes a request as a contract and a run's first event, before anything is spent."""

import time
from collections.abc import Iterable, Mapping
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.api.requests import Options, RunRequest, uploads_of
from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.trees import Provenance
from fusion_contracts.errors import BadInput
from fusion_contracts.log.events import RULES, RunSpec
from fusion_contracts.names import digest_of
from fusion_contracts.settings.config import Config, Tournament
from fusion_contracts.settings.gate import GateSettings
from fusion_lead.rules.within import budget
from fusion_runtime.store import Store
from fusion_runtime.system.shape import check_patterns, did_you_mean

T = TypeVar("T")
_GATE_PASSES = 4  # with the base's tests, the entry's own and the hidden ones, and on the base to see whose fault it is


def freeze(run: str, request: RunRequest, config: Config, store: Store) -> RunSpec:
    tournament = seating(request, config)
    seats = len(tournament.candidates) + len(request.given)
    if not seats:
        raise BadInput(
            "there is no candidate; list agents in `candidates` under [tournament], or pass --patch or --ref"
        )
    if seats > limits.CANDIDATES:
        raise BadInput(f"{seats} candidates are more than the limit of {limits.CANDIDATES}")
    spec = spec_of(run, request, tournament, contract_of(request, config), config, store)
    return replace(spec, escalates=escalates(request, tournament))


def escalates(request: RunRequest, tournament: Tournament) -> bool:
    """Whether the run starts with its first agent alone. A patch that a person brings is always judged."""
    if request.given:
        return False
    asked = (request.task.escalate, tournament.escalate, request.task.tier in ("low", "medium"))
    return next(answer for answer in asked if answer is not None)


def seating(request: RunRequest, config: Config) -> Tournament:
    tournament = config.tournament_for(request.tournament)
    if not tournament.jury:
        raise BadInput('there is no jury; add `jury = ["NAME"]` under [tournament], with a judge from [judges]')
    return replace(tournament, candidates=request.candidates or tournament.candidates)


def contract_of(request: RunRequest, config: Config) -> Contract:
    check_patterns(request.task)
    check_patterns(request.gate, "gate")
    return Contract.freeze(request.task, config.gate_for(request.gate), request.base.commit, request.hidden)


def spec_of(
    run: str, request: RunRequest, tournament: Tournament, contract: Contract, config: Config, store: Store
) -> RunSpec:
    agents = _chosen("agent", [*tournament.candidates, *(seat.agent for seat in tournament.integrators)], config.agents)
    if request.backtest:
        agents = {name: agent.confined() for name, agent in agents.items()}
    judges = _chosen("judge", [*tournament.jury, tournament.qa or tournament.jury[0]], config.judges)
    for field, (bucket, digest) in uploads_of(request).items():
        if not store.has(bucket, digest):
            raise BadInput(f"{digest}, which `{field}` names, must be uploaded before the run is submitted")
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
        origin=replace(request.origin, issue=request.task.issue or request.origin.issue),
        request=_request_digest(request),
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
            advice = did_you_mean(name, known) or f"The lead has: {', '.join(known) or 'none'}."
            raise BadInput(f'the run names the {kind} "{name}", which is not defined. {advice}')
        chosen[name] = known[name]
    return chosen


def _gate_seconds(gate: GateSettings) -> float:
    starting = sum(service.timeout for service in gate.services.values())
    checks = sum(starting + check.timeout for check in gate.named_checks().values())
    tries = 1 + max(1, gate.most_retries())  # a check that a rival disturbed runs again even with no retries
    return _GATE_PASSES * tries * (tries * gate.setup_timeout + checks) + gate.cross_timeout
