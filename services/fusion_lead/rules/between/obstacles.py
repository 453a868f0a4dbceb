"""What stood in a run's way and was no entry's fault. An ending that selects nothing names it, and the way on."""

import json
from collections.abc import Iterator

from fusion_contracts.text import clip, counted
from fusion_lead.rules.counting.criteria import EXCUSED
from fusion_lead.rules.state import Round, Run

_NAMED = 8  # files in one sentence


def faults(run: Run, round_: Round) -> list[str]:
    """Why entries of this round were never made, gated or judged, where that was Fusion's doing or a vendor's."""
    made = [one for one in round_.submissions.values() if not (one.cut_off and run.overrun)]
    gates = round_.gates.items()
    return [
        *(one.reason for one in made if one.status == "error"),
        *(problem for _, gate in gates if gate.status == "error" for problem in gate.problems or ["the gate broke"]),
        *(why for entry, why in round_.blinding.set_aside.items() if round_.gates[entry].status == "passed"),
    ]


def beyond_repair(round_: Round) -> bool:
    """Whether another try is no use to any integrator: each met our fault, or a test that only a person can unlock."""

    def stuck(status: str, entry: str) -> bool:
        gate = round_.gates.get(entry)
        return status == "error" or bool(gate and (gate.status == "error" or gate.unlock))

    return all(stuck(one.status, one.entry) for one in round_.submissions.values())


def advice(run: Run) -> Iterator[str]:
    """What a person could change in the task or the settings."""
    gates = {entry: gate for round_ in run.rounds for entry, gate in round_.gates.items() if gate.status == "failed"}
    if outdated := [gate.unlock for gate in gates.values() if gate.unlock]:
        files = json.dumps(sorted({path for paths in outdated for path in paths})[:_NAMED], ensure_ascii=False)
        yield (
            f"{counted(len(outdated), 'entry', 'entries')} failed only old tests which the same entry updated. If that "
            f"behaviour is meant to change, add `unlock: {files}` to the task's front matter"
        )
    if (base := gates.get(run.foundation or "")) and base.broken_tests:
        yield (
            f"The best entry breaks old tests that it left alone, in {_some(base.broken_tests)}. If they assert "
            "what the task changes, `unlock` them and ask for them to be updated"
        )
    gated = [gate for gate in run.first_jury.gates.values() if gate.status in ("passed", "failed")]
    opaque = set(run.base_gate.opaque_failures if run.base_gate and gated else ())
    if everywhere := opaque.intersection(*(gate.opaque_failures for gate in gated)):
        remedy = "If not, fix it, split it into single commands or leave it out."
        if excusable := everywhere.intersection(run.base_gate.excusable if run.base_gate else ()):
            names = json.dumps(sorted(excusable), ensure_ascii=False)
            remedy = (
                f"If not, add `known_failures = {names}` under [gate], beside any names that it has: an entry then "
                "passes if it adds no complaint."
            )
        yield (
            f"The check {_some(sorted(everywhere))} fails on the base and on every candidate, and writes no JUnit "
            f"report. If the task is to make it pass, no entry did. {remedy} "
            "If it runs tests, have it write a report, as `pytest --junitxml=unit.xml` does, and set "
            '`junit = "unit.xml"` on the check'
        )
    if _is_asked_for(run):
        yield "A judge found that the task asks for a test that stayed red. Name it in the task's `must_pass`"


def _is_asked_for(run: Run) -> bool:
    asked = [round_ for round_ in run.rounds if EXCUSED in round_.deciding]
    return any(EXCUSED not in met for round_ in asked for vote in round_.votes.values() for met in vote.met.values())


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(f"`{clip(name, 200)}`" for name in names[:_NAMED]) + more
