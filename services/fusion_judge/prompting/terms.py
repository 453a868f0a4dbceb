"""The contract as a model reads it: the task, and how the checks run."""

import json
import re
from collections.abc import Sequence

from fusion_agents.prompts import compact
from fusion_contracts.artifacts.contract import Contract, Tier
from fusion_contracts.artifacts.judging import PacketCriterion
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.settings.gate import Check

_ITEM = re.compile(r"(?m)^([ \t]*(?:[-*+]|\d+[.)]) +)(?:\[[ xX]\] +)?(.+(?:\n[ \t]+(?![ \t]|[-*+] |\d+[.)] ).+)*)")


def tier(text: str) -> Tier | None:
    contract = _parsed(text)
    return contract.tier if contract else None


def task_and_terms(text: str, criteria: Sequence[PacketCriterion]) -> str:
    """The contract without the gate's patterns and plumbing, or the criteria, which a prompt lists by themselves."""
    contract = _parsed(text)
    if not contract:
        return text
    gate = contract.gate
    terms = {
        "title": "" if contract.title in contract.body else contract.title,
        **{name: getattr(contract, name) for name in ("tier", "scope", "unlock", "must_pass")},
        **{name: getattr(gate, name) for name in ("dir", "setup", "known_failures")},
        "services": list(gate.services),
        "checks": {name: _how_it_runs(check) for name, check in gate.named_checks().items()},
    }
    rows = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in terms.items() if value]
    rows += [f"waived: {compact(waiver)}" for waiver in contract.waived]
    return "\n".join([_without_criteria(contract.body, criteria), "", "## Terms", "", *rows])


def _parsed(text: str) -> Contract | None:
    try:
        return Contract.parse(text.encode())
    except CorruptArtifact:
        return None


def _how_it_runs(check: Check) -> object:
    """Its `env` is left out: those are secrets, which no probe gets."""
    return {"run": check.run, "vars": check.vars} if check.vars else check.run


def _without_criteria(body: str, criteria: Sequence[PacketCriterion]) -> str:
    """The task, with an id in place of each list item that is a criterion word for word."""
    ids = {tuple(criterion.text.split()): criterion.id for criterion in criteria}

    def named(item: re.Match[str]) -> str:
        name = ids.get(tuple(item[2].split()))
        return f"{item[1]}({name}, under The criteria)" if name else item[0]

    return _ITEM.sub(named, body)
