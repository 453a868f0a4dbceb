"""Which approvals count, in a family whose rebases have carried some over."""

from collections.abc import Sequence

from fusion_contracts.api.views import Approval, RunSummary
from fusion_lead.rules.state import Run


def standing(line: Sequence[Run | RunSummary]) -> list[Approval]:
    """The approvals of a run, given with its ancestors. A carried one falls with the one that it came from."""
    if not line or line[0].rejections:
        return []
    earlier = approvers(line[1:])
    return [each for each in line[0].approvals if not each.carried_from or each.by in earlier]


def approvers(line: Sequence[Run | RunSummary]) -> list[str]:
    """Whose approval of that run stands, and is for landing."""
    return [each.by for each in standing(line) if each.landing]


def sources(line: Sequence[Run]) -> list[Run]:
    """The ancestors whose change a run has, by rebases alone."""
    lineage = line[0].spec.parent
    return [line[1], *sources(line[1:])] if lineage and lineage.kind == "rebase" and line[1:] else []
