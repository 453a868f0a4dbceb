"""What an agent is told in its brief, and what it may say in its report."""

from typing import Any, Literal, TypedDict

from msgspec import Struct

from fusion_contracts.artifacts.contract import Criterion
from fusion_contracts.settings.agents import View
from fusion_contracts.usage import Usage

EntryStatus = Literal["produced", "empty", "failed", "declined", "error"]
"""How an agent's job ended. `error` is not the agent's doing: a spent quota, a refused key, a broken worker."""


class Disposition(Struct, frozen=True):
    graft: str
    status: Literal["preserved", "modified", "rejected"]
    reason: str = ""


class Report(Struct, frozen=True):
    """What an agent may write to the file `FUSION_REPORT`."""

    dispositions: list[Disposition] = []
    declined: str | None = None
    usage: Usage | None = None


class CandidateBrief(Struct, frozen=True):
    """A candidate's orders, in the file `FUSION_BRIEF`."""

    contract: str  # the text of dod.lock.md
    title: str
    criteria: list[Criterion]
    checks: dict[str, str]  # each check's command, by name
    rules: list[str]
    format: int = 1


class BriefGraft(Struct, frozen=True):
    id: str
    path: str
    line: int | None
    text: str
    side: Literal["old", "new"] = "new"
    judges: int = 1  # how many cited it
    source: str = ""  # in the `full` view: the cited part of its entry's diff


Row = dict[str, Any]
"""An item of evidence. A list that was too long ends with a row that has only `cut`."""


class EntryRecord(TypedDict, total=False):
    """One round's evidence on one entry."""

    gate: Row
    unmet_criteria: list[Row]
    findings: list[Row]
    probes: list[Row]


class Repair(TypedDict, total=False):
    """Why the tree that an integrator starts from did not survive."""

    why: list[str]
    from_starting_entry: bool
    pass2: EntryRecord
    qa: EntryRecord
    starting_entry_qa: EntryRecord


class Rebase(TypedDict):
    conflicts: list[str]


class ContextPayload(TypedDict, total=False):
    """What an integrator may read of the tournament. A key that does not apply is absent."""

    contract: str
    repair: Repair
    rebase: Rebase
    findings: list[Row]
    probes: list[Row]
    # In the `citations` view
    starting_entry_gate: Row
    unmet_criteria: list[Row]
    # In the `full` view, where entries have letters
    starting_entry: str
    graft_sources: dict[str, str]
    recommendations: list[Row]
    marks: list[Row]
    cross_examination: list[Row]
    entries: list[Row]
    cuts: list[str]


class Brief(Struct, frozen=True):
    """An integrator's orders, in the file `FUSION_BRIEF`."""

    owner: str
    scope: str
    action: str
    context_payload: ContextPayload
    verify: str
    done: str
    termination_condition: str
    evidence: str
    write_boundary: str
    conflict_boundary: str
    source_restriction: str
    grafts: list[BriefGraft]
    view: View
    format: int = 1
