"""Checks that a child run took from its parent what its kind takes, and changed nothing else."""

from fusion_contracts.artifacts.contract import Contract
from fusion_lead.jury import defects, objections
from fusion_lead.receipt.recount import require
from fusion_lead.rules.state import Run
from fusion_lead.rules.within import excuses
from fusion_workspace import diffs


def check_lineage(child: Run, ours: Contract, parent: Run, earlier: Contract) -> None:
    lineage, inheritance = child.spec.parent, child.spec.inheritance
    assert lineage
    kind = lineage.kind
    require(parent.spec.run == lineage.run, f"its parent's export is of run {parent.spec.run}, and not {lineage.run}")
    require(kind == "rebase" or ours.base == earlier.base, "it is on another base than its parent")
    require(kind != "rebase" or lineage.entry == parent.selected, "it rebased an entry that its parent did not select")
    require((kind == "retry") == (lineage.entry is None), f"it names the wrong entries for a {kind}")

    theirs = [entry for entry in parent.entries.values() if entry.first.snapshot and lineage.entry in (None, entry.id)]
    for taken in child.inherited_entries:
        # A rebase's tree is new, and only the two bases could show that it was merged faithfully.
        tree = taken.submission.snapshot and taken.submission.snapshot.tree
        same = [entry for entry in theirs if kind == "rebase" or entry.snapshot.tree == tree]
        authors = {author for entry in same for author in parent.authors(entry.id)}
        require(taken.author in authors, "it inherited an entry that its parent did not have")
    held_to = inheritance and (inheritance.baseline, inheritance.required)
    require(held_to == excuses.standard(parent), "it is not held to the tests that its parent was")

    kept = ours.criteria[:-1] if kind == "revise" else ours.criteria
    require(kept == earlier.criteria, "its criteria are not those of its parent")
    for term in ("hidden", "scope", "must_pass", "tier"):
        require(getattr(ours, term) == getattr(earlier, term), f"its `{term}` is not that of its parent")
    added = [waiver for waiver in ours.waived if waiver not in earlier.waived]
    require(all(kind == "pick" and each.by == lineage.by for each in added), "it has a waiver that no one picked")


def check_carried(child: Run, diff: bytes, parent: Run, earlier: bytes) -> None:
    """A carried approval was given in the parent, for landing, and for the same change."""
    lineage = child.spec.parent
    assert lineage
    given = {(each.by, each.via) for each in parent.approvals if each.landing and each.by in lineage.landing}
    for carried in (each for each in child.approvals if each.carried_from):
        held = lineage.kind == "rebase" and carried.carried_from == lineage.run and (carried.by, carried.via) in given
        require(held, f"it carries an approval that {carried.by} did not give for landing run {lineage.run}")
        require(bool(diff) and not diffs.differing(diff, earlier), "it carries an approval to another change")


def check_defects(child: Run, parent: Run, replies: defects.Replies) -> None:
    """A picked or rebased entry brings all that the parent's judges named, and an accepted one had a judge."""
    lineage = child.spec.parent
    assert lineage
    if lineage.accepted:
        require(child.policy.records_defects, "it accepted an entry under rules that record no defects")
        judged = lineage.kind == "pick" and parent.has_verdict(lineage.entry or "")
        require(judged, "it accepted an entry on which its parent had no verdict")
    known = defects.handed_down(parent, lineage.kind, lineage.entry, replies) if child.policy.records_defects else []
    require(lineage.defects == known, "its known defects are not those that its parent's judges named")
    if child.policy.records_defects:
        by_tree = defects.by_tree(parent, lineage.kind, lineage.entry, replies)
        require(lineage.defects_by_tree == by_tree, "it does not keep the defects that its parent's judges named")
        said = objections.handed_down(parent, lineage.kind, lineage.entry, lineage.by)
        require(lineage.objections == said, "it does not keep what people decided in its parent")
