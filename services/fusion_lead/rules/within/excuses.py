"""Which of the base's failing tests count. One is excused for the whole run unless a candidate passes it."""

import re

from fusion_contracts.artifacts.evidence import Evidence
from fusion_contracts.log.events import FailuresExcused, Inheritance
from fusion_contracts.text import clip
from fusion_lead.rules.counting import criteria
from fusion_lead.rules.state import Run


def decide(run: Run) -> FailuresExcused:
    """The ruling, once every candidate is gated."""
    gated = {entry: gate for entry, gate in sorted(run.first_jury.gates.items()) if gate.status in ("passed", "failed")}
    required = {case for gate in gated.values() for case in gate.fixed}
    if run.base_gate:
        required.update(run.base_gate.owed)
    excused = [entry for entry, gate in gated.items() if gate.if_excused and required.isdisjoint(gate.shared)]
    return FailuresExcused(sorted(required), excused, criteria.on_excuses(run, sorted(required)))


def red(base: Evidence) -> dict[int, str]:
    """The base's failing cases by number, but for those that `known_failures` excuses."""
    known = {(check.name, case) for check in base.checks for case in check.excused}
    return {
        number: clip(case, 200)
        for number, (check, case) in enumerate(_failing(base))
        if (check, re.sub(r" \(failure \d+\)$", "", case)) not in known
    }


def standard(parent: Run) -> tuple[str | None, list[int]]:
    """What a child is held to: the family's latest evidence of a base, and its failing cases that were not excused."""
    base, before = parent.base_gate, parent.spec.inheritance
    if base and base.evidence and not base.broken:
        return base.evidence, decide(parent).required
    return (before.baseline, before.required) if before else (None, [])


def owed(base: Evidence, earlier: Evidence, inheritance: Inheritance) -> list[int]:
    """The failing cases of a child's base that its entries cannot have excused by all failing them.

    A child has fewer entries than its parent, and may lack the one that showed that a case can pass. And a case that
    is new on a moved base says what the code must now do.
    """
    required = set(inheritance.required)
    shown = {case for number, case in enumerate(_failing(earlier)) if number in required}
    known = {check.name: check.cases for check in earlier.checks if check.cases and base.commit != earlier.commit}
    return [
        number
        for number, (check, case) in enumerate(_failing(base))
        if (check, case) in shown or (check in known and case not in known[check])
    ]


def _failing(base: Evidence) -> list[tuple[str, str]]:
    return [(check.name, case) for check in base.checks for case, status in check.cases.items() if status == "failed"]
