"""Which criteria a new round's jury answers, and which of them decide. An open round has its own on record."""

from fusion_contracts.artifacts.judging import PacketCriterion
from fusion_contracts.names import Stage
from fusion_contracts.text import one_line
from fusion_lead.rules.state import Run

PASS2_DECIDING: tuple[str, ...] = ("baseline", "scope")
PASS2_INFORMING: tuple[str, ...] = ("findings", "risk")
EXCUSED = "excused"
_NAMED = 50  # cases in that criterion
WORDING = {
    "baseline": "Behaviour that the base has, and that the contract does not ask to change, is preserved.",
    "scope": "The change stays within the task's scope: it holds nothing that is unrelated to the task.",
    "risk": "The change adds no risk or complexity that the task does not call for.",
}


def deciding(run: Run, stage: Stage) -> list[str]:
    """The criteria that an entry must meet to be eligible."""
    binding = [name for name in run.spec.criteria if name not in run.waived]
    return [*binding, *(PASS2_DECIDING if stage == "pass2" else ())]


def asked(run: Run, stage: Stage) -> list[str]:
    if stage != "pass2":
        return [*run.spec.criteria]
    return [*run.spec.criteria, *PASS2_DECIDING, *PASS2_INFORMING, *(graft.id for graft in run.asked_grafts)]


def for_stage(run: Run, stage: Stage) -> list[PacketCriterion]:
    usual = [PacketCriterion(name, WORDING.get(name, ""), name in deciding(run, stage)) for name in asked(run, stage)]
    return usual if run.required is None or stage == "pass1" else usual + on_excuses(run, run.required)


def on_excuses(run: Run, required: list[int]) -> list[PacketCriterion]:
    """The criterion that names the excused cases, if there are any. The gate cannot tell what a task is about."""
    red = run.base_gate.red if run.base_gate else {}
    cases = list(dict.fromkeys(red[number] for number in sorted(red.keys() - set(required))))
    if not cases:
        return []
    opening = (
        "The task does not ask for any of these tests to pass, by name or by what it describes, unless this entry "
        "makes it pass. They fail on the base, and the gate excuses them, so its `passed` says nothing about them:"
    )
    rows = [f"- {one_line(case)}" for case in cases[:_NAMED]]
    if len(cases) > _NAMED:
        rows.append(f"({len(cases) - _NAMED} more are left out for their length.)")
    return [PacketCriterion(EXCUSED, "\n".join([opening, *rows]))]
