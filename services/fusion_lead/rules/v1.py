"""What release 0.1.0 decided and did not write in its logs. Its receipts depend on every word here: change nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from fusion_contracts.artifacts.judging import PacketCriterion
from fusion_contracts.log import events as ev
from fusion_contracts.names import Purpose, Stage

_PASS2 = {
    "baseline": "Behaviour that the base has, and that the contract does not ask to change, is preserved.",
    "scope": "The change stays within the task's scope: it holds nothing that is unrelated to the task.",
    "findings": "",
    "risk": "The change adds no risk or complexity that the task does not call for.",
}
_COST_LINES = {"pass1": ("candidates", "jury"), "pass2": ("integrators", "jury"), "qa": ("integrators", "qa")}
JURY_NOTES = {
    "position": "every judge preferred its own entry {letter}, a different one for each: a sign of position bias",
    "failed first": "{judge} ranked first an entry that it had failed, above one that it had passed",
    "ships another": "{judge} ranked first an entry that it had passed, and recommended shipping another",
    "salvage": "{judge} recommended salvage although it had passed an entry on every criterion",
}


def decides(criterion: str) -> bool:
    return criterion not in ("findings", "risk") and not criterion.startswith("G")


def round_opened(event: ev.RoundOpened, spec: ev.RunSpec, grafts: list[str], before: Sequence[Stage]) -> ev.RoundOpened:
    finals: Purpose = "repair" if "pass2" in before else "integration"
    asked = [*spec.criteria, *_PASS2, *grafts] if event.stage == "pass2" else spec.criteria
    return replace(
        event,
        purpose="candidates" if event.stage == "pass1" else "qa" if event.stage == "qa" else finals,
        criteria=[PacketCriterion(name, _PASS2.get(name, ""), decides(name)) for name in asked],
        cost_lines=dict(zip(("produce", "judge"), _COST_LINES[event.stage], strict=True)),
    )


def integration_decided(event: ev.IntegrationDecided, spec: ev.RunSpec) -> ev.IntegrationDecided:
    seats = spec.tournament.integrators if event.runs else []
    notes = ["a lone integrator had no rival but the control"] if len(seats) == 1 else []
    if len({seat.view for seat in seats}) > 1:
        notes.append("the integrators had different views, and so different input")
    return replace(event, notes=notes)
