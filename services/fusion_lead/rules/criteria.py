"""Which criteria a jury answers, and which of them decide."""

from fusion_contracts.names import Stage
from fusion_lead.rules.state import Run

PASS2_DECIDING = ("baseline", "scope")
PASS2_INFORMING = ("findings", "risk")


def deciding(run: Run, stage: Stage) -> list[str]:
    """The criteria that an entry must meet to be eligible."""
    return [*run.spec.criteria, *(PASS2_DECIDING if stage == "pass2" else ())]


def asked(run: Run, stage: Stage) -> list[str]:
    informing = [*PASS2_INFORMING, *(graft.id for graft in run.grafts)] if stage == "pass2" else []
    return deciding(run, stage) + informing
