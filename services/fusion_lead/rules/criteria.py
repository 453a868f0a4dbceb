"""Which criteria a new round's jury answers, and which of them decide. An open round has its own on record."""

from fusion_contracts.judging import PacketCriterion
from fusion_contracts.names import Stage
from fusion_lead.rules.state import Run

PASS2_DECIDING: tuple[str, ...] = ("baseline", "scope")
PASS2_INFORMING: tuple[str, ...] = ("findings", "risk")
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
    return [PacketCriterion(name, WORDING.get(name, ""), name in deciding(run, stage)) for name in asked(run, stage)]
