"""What `fusion doctor` advises for a project whose checks fail before any entry."""

import glob
import json

from fusion_contracts.artifacts.evidence import CheckResult, Evidence
from fusion_contracts.settings.gate import GateSettings
from fusion_gate.assessing.exits import is_comparable
from fusion_gate.reports.cases import UNLOADED, having

KEEP_COLLECTING = (
    "pytest runs nothing if one file does not load. Add `--continue-on-collection-errors` to its command, "
    "and run `fusion doctor` again."
)


def outlook(check: CheckResult, gate: GateSettings) -> str:
    """What a check that fails on the base means for the entries."""
    if _unloaded(check):
        return "Every entry has to make its files load, but for those in `known_failures`."
    if {"passed", "failed"} <= set(check.cases.values()):
        return (
            "A red test is excused if every candidate fails it as the base does, and the judges find that the task "
            "does not ask for it. Name the tests that your task must mend in its `must_pass`."
        )
    if is_comparable(check, gate):
        return "Every entry has to make it pass, unless it is in `known_failures`."
    return "Every entry has to make it pass. If that is not your task, fix it, split it or leave it out."


def known_failures(evidence: Evidence, gate: GateSettings) -> str | None:
    """The one line that excuses all that nothing else would, with what the setting holds already."""
    names = [check.name for check in evidence.checks if is_comparable(check, gate)]
    names += [glob.escape(case.removesuffix(UNLOADED)) for check in evidence.checks for case in _unloaded(check)]
    if set(names) <= set(gate.known_failures):
        return None
    listed = json.dumps(list(dict.fromkeys([*gate.known_failures, *names])), ensure_ascii=False)
    return f"unless your task is to mend these, set this line under [gate]:\nknown_failures = {listed}"


def _unloaded(check: CheckResult) -> list[str]:
    if "passed" not in check.cases.values():
        return []
    return [case for case in having(check.cases, "failed") if case.endswith(UNLOADED) and case not in check.excused]
