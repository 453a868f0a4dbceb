"""The gate's results and the cross-examination, in as few words as a model needs."""

import json
import re
from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from fusion_contracts.artifacts.judging import Packet, PacketCheck, PacketCross, PacketGate
from fusion_contracts.text import clip, counted

_DIFFERING, _WIDTH = 12, 300  # lines of a passing log, on each side
_SUMMARY = 2  # the last lines of a log, where runners sum up
_SAME = 3  # a run of more lines than this is told as a count
_PROGRESS = re.compile(r"(\S+ )?[.sx]+ +\[ *\d+%\]")  # pytest's dots, which move with every new test


def base_results(packet: Packet) -> str | None:
    """The base's results. After pass 1 its failure is summed up, unless an entry's is told against it."""
    base = packet.base_gate
    if not base:
        return None
    failing = {check.name for entry in packet.entries for check in entry.gate.checks if check.status == "failed"}
    checks = [
        check if packet.stage == "pass1" or check.name in failing else replace(check, log=_ending(check.log))
        for check in base.checks
    ]
    return results(replace(base, checks=checks), None)


def results(gate: PacketGate, base: PacketGate | None) -> str:
    """One entry's results, told against the base's. A log's lines are marked, so that none can pass for a result."""
    rows = [f"gate: {gate.status}"]
    if gate.hidden_passed is not None:
        rows.append(f"hidden tests: {'passed' if gate.hidden_passed else 'failed'}")
    for name in ("problems", "notes", "changed_tests", "excused", "flaky"):
        items = [item for item in getattr(gate, name) if not (name == "notes" and base and item in base.notes)]
        if items:
            rows.append(f"{name}: {_json(items)}")
    on_base = {check.name: check for check in base.checks} if base else {}
    for check in gate.checks:
        rows += _check(check, on_base.get(check.name))
    return "\n".join(rows)


def crossed(tests: list[PacketCross]) -> str:
    rows = []
    for test in tests:
        rows.append(f"{_json(test.path)} of {f'graft {test.graft}' if test.graft else f'entry {test.label}'}")
        if test.cases:
            heading = "cases that pass on the base" if test.on_base else "cases"
            rows.append(f"  {heading}: {_json(test.cases)}")
        sides = {"passed": test.passed, "failed": test.failed, "untried": test.untried}
        rows.append("  " + "; ".join(f"{side}: {', '.join(labels)}" for side, labels in sides.items() if labels))
        for failure in test.failures:
            rows.append(f"  on {', '.join(failure.labels)}{f', {_json(failure.case)}' if failure.case else ''}:")
            rows += _quoted(_lines(failure.assertion))
    return "\n".join(rows)


def _check(check: PacketCheck, base: PacketCheck | None) -> Iterator[str]:
    lines, before = _lines(check.log), _lines(base.log) if base else []
    cases = "by exit status" if check.judged_by == "exit status" else "by JUnit"
    cases += "" if check.cases_passed is None else f", {counted(check.cases_passed, 'case')} passed"
    told = f"check {_json(check.name)} ({check.tests} tests, {cases}): {check.status}"
    if check.problems:
        told += f" {_json(check.problems)}"
    known, own = set(before), set(lines)
    if not lines:
        yield told
    elif check.status == "failed":
        yield told
        for same, run in groupby(lines, key=known.__contains__):
            part = list(run)
            yield from [f"  ({len(part)} lines as on the base)"] if same and len(part) > _SAME else _quoted(part)
    elif not before:
        yield f"{told}; {counted(len(lines), 'line')} of log, ending:"
        yield from _some(lines[-_SUMMARY:], "|")
    else:
        new = [line for line in lines if line not in known]
        # The base's failure is shown whole, so what has gone of it is no news.
        gone = [line for line in before if line not in own and base and base.status == "passed"]
        how = "unlike the base's in:" if new or gone else "as on the base"
        yield f"{told}; {counted(len(lines), 'line')} of log, {how}"
        yield from (*_some(gone, "-"), *_some(new, "+"))


def _some(lines: list[str], mark: str) -> list[str]:
    half = _DIFFERING // 2
    if len(lines) > _DIFFERING:
        return [*_some(lines[:half], mark), f"  ({len(lines) - _DIFFERING} more)", *_some(lines[-half:], mark)]
    return _quoted([clip(line, _WIDTH) for line in lines], mark)


def _quoted(lines: list[str], mark: str = "|") -> list[str]:
    return [f"  {mark} {line}" for line in lines]


def _lines(log: str) -> list[str]:
    lines = (line.rstrip() for line in log.splitlines())
    return [line for line in lines if line and not _PROGRESS.fullmatch(line)]


def _ending(log: str) -> str:
    lines = _lines(log)
    if len(lines) <= _DIFFERING:
        return log
    return "\n".join([f"({len(lines) - _DIFFERING} earlier lines)", *lines[-_DIFFERING:]])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
