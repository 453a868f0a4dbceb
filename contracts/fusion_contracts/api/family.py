"""Follow-ups. A run that has ended is never reopened: to go on is to start a child run that names it."""

from typing import Literal

from msgspec import Struct

from fusion_contracts.artifacts.contract import Waiver
from fusion_contracts.artifacts.defects import Defect
from fusion_contracts.names import Digest

FollowUpKind = Literal["retry", "revise", "pick", "rebase"]


class Objection(Struct, frozen=True, kw_only=True):
    """A person's no to one tree, in an earlier run of the family."""

    kind: Literal["rejected", "revised"]
    run: str
    tree: str
    by: str
    reason: str = ""  # of a rejection


class Lineage(Struct, frozen=True, kw_only=True):
    """How a child run came of its parent."""

    run: str  # the parent
    kind: FollowUpKind
    by: str
    receipt: Digest  # of the parent's receipt.json, as it stood when the child began
    entry: str | None = None  # the parent's entry that was revised, picked or rebased
    overruled: bool = False  # a pick that went against the parent's judges
    waived: list[Waiver] = []  # those of earlier runs too
    conflicts: list[str] = []  # the paths that a rebase could not merge
    notes: list[str] = []  # what else changed on the way, for the person to know
    accepted: bool = False  # a pick that takes the entry with its defects, and asks no judge
    defects: list[Defect] = []  # those that were known in a picked or rebased entry. No judge is told them
    defects_by_tree: dict[str, list[Defect]] = {}  # the same, for the trees that a retry or revision may select again
    objections: list[Objection] = []  # those of earlier runs too
    landing: list[str] = []  # in a rebase for `fusion land`: who had approved the parent for that
