"""What people have said against a tree. It follows the tree through the family."""

from fusion_contracts.api.family import FollowUpKind, Objection
from fusion_contracts.text import clip, one_line
from fusion_lead.rules.state import Run

_MOST = 50  # a child's first log record holds them


def handed_down(parent: Run, kind: FollowUpKind, entry: str | None, by: str) -> list[Objection]:
    """Those that the parent knew, its own rejections, and the request for changes that starts a revision."""
    name = parent.spec.run
    found = list(parent.spec.parent.objections) if parent.spec.parent else []
    if parent.selected:
        tree = parent.entries[parent.selected].snapshot.tree
        for each in parent.rejections:
            reason = clip(one_line(each.reason), 600)
            found.append(Objection(kind="rejected", run=name, tree=tree, by=each.by, reason=reason))
    if kind == "revise" and entry:
        found.append(Objection(kind="revised", run=name, tree=parent.entries[entry].snapshot.tree, by=by))
    return found[-_MOST:]
