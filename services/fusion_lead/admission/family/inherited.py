"""The trees that a child run takes from its parent."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from fusion_contracts.api.requests import FollowUp
from fusion_contracts.artifacts.trees import Base, Snapshot
from fusion_contracts.errors import Conflict, CorruptArtifact, MissingArtifact
from fusion_contracts.log.events import InheritedEntry, RunSpec
from fusion_contracts.text import clip
from fusion_contracts.usage import FREE
from fusion_lead.rules.state import Entry, Run
from fusion_lead.storage.archive import Archive, has_markers
from fusion_lead.views import reading
from fusion_lead.views.run import view_of
from fusion_workspace.git.writing import WritingWorkspace


def chosen(parent: Run, asked: FollowUp, archive: Archive) -> Entry | None:
    """The one entry that the child is about. A retry has none."""
    if asked.kind == "retry":
        return None
    name = asked.entry or parent.selected
    if not name and asked.kind == "revise":
        advice = view_of(parent, archive).recommendation
        whole = _whole(parent)
        name = advice.entry if advice else whole[0].id if len(whole) == 1 else parent.lone
    if not name:
        wanted = "selected nothing to rebase" if asked.kind == "rebase" else "no best entry; name one with --from"
        raise Conflict(f"run {parent.spec.run} has {wanted}. `fusion show {parent.spec.run}` names the way on")
    entry = reading.find(parent, name)
    if entry not in _whole(parent):
        what = "has unresolved conflicts" if entry.first.snapshot else f"is {entry.first.status}"
        raise Conflict(f"entry {entry.id} {what}, so there is nothing to {asked.kind}")
    if not _stored(entry, archive):
        raise MissingArtifact(f"entry {entry.id} of run {parent.spec.run} was freed by `fusion gc`")
    if asked.accept and not parent.has_verdict(entry.id):
        raise Conflict(
            f"no judge of run {parent.spec.run} has given a verdict on entry {entry.id}, so its defects are not known. "
            "Pick it without --accept, and QA will look at it"
        )
    return entry


def all_of(parent: Run, archive: Archive) -> tuple[list[InheritedEntry], int]:
    """Every entry that is still stored, and how many are not."""
    entries = [entry for entry in _whole(parent) if _stored(entry, archive)]
    if not entries:
        raise Conflict(f"run {parent.spec.run} has no entry to judge again. Start a new one with `fusion run`")
    found = {(one.author, entry.snapshot.tree): one for entry in entries for one in of_entry(parent, entry)}
    return list(found.values()), len(_whole(parent)) - len(entries)


def of_entry(parent: Run, entry: Entry) -> list[InheritedEntry]:
    """One for each of its authors. It was paid for once, and its claims were about the parent's grafts."""
    round_ = parent.rounds[entry.round]
    made = {round_.seats[seat].author: round_.submissions[seat] for seat in sorted(entry.seats)}
    unpaid = {"entry": "", "usage": FREE, "metered": None, "dispositions": []}
    return [InheritedEntry(by, replace(one, **unpaid)) for by, one in made.items()]


def recommitted(entries: list[InheritedEntry], child: RunSpec, archive: Archive) -> list[InheritedEntry]:
    """The same trees as commits of the child, so that no commit tells an inherited entry from a new one."""
    made: dict[Snapshot | None, Snapshot] = {}
    with archive.workspace(child.base) as workspace:
        for snapshot in filter(None, {one.submission.snapshot for one in entries}):
            made[snapshot] = snapshot
            with suppress(CorruptArtifact):  # the gate says so, and it costs that entry alone
                workspace.add(snapshot)
                made[snapshot] = workspace.commit(snapshot.tree, child.title, child.provenance)
    return [
        InheritedEntry(one.author, replace(one.submission, snapshot=made[one.submission.snapshot])) for one in entries
    ]


def rebased(
    parent: Run, entry: Entry, child: RunSpec, archive: Archive, ancestors: Sequence[Run]
) -> tuple[list[InheritedEntry], list[str]]:
    """The entry merged onto the child's base, and the paths that conflict."""
    old, base = parent.spec.base, child.base
    if base.commit == old.commit:
        raise Conflict(f"run {parent.spec.run} is on {base.commit[:12]} already, so there is nothing to rebase")
    if len(base.commit) != len(old.commit):
        raise Conflict(f"{base.commit[:12]} is of another repository than run {parent.spec.run}")
    with archive.workspace(old) as earlier, archive.workspace(base) as workspace:
        chosen = [run.entries[run.selected] for run in ancestors if run.selected and run.spec.base.commit == old.commit]
        since = _landed([each.snapshot for each in chosen if _stored(each, archive)], earlier, workspace, base)
        tree, conflicts = workspace.rebased(earlier, entry.snapshot, since)
        if tree == base.tree:
            why = (
                f"conflicts in {', '.join(conflicts)} leave nothing of it" if conflicts else "it has the change already"
            )
            way = f". `fusion reject {parent.spec.run}` closes the run" if parent.state == "ready" else ""
            raise Conflict(f"entry {entry.id} cannot be rebased onto {base.commit[:12]}: {why}{way}")
        snapshot = workspace.commit(tree, child.title, child.provenance)
    diff, changed_lines = archive.put_diff(base, snapshot)
    entries = [
        InheritedEntry(one.author, replace(one.submission, snapshot=snapshot, diff=diff, changed_lines=changed_lines))
        for one in of_entry(parent, entry)
    ]
    return entries, conflicts


def _landed(
    changes: list[Snapshot], earlier: WritingWorkspace, workspace: WritingWorkspace, base: Base
) -> Snapshot | None:
    """The first of the ancestors' changes that the new base holds. Only what came after it is left to merge."""
    return next((change for change in changes if workspace.rebased(earlier, change) == (base.tree, [])), None)


def notes_on(conflicts: list[str], diff: str, archive: Archive) -> Iterator[str]:
    """What became of the conflicts that can hold no markers, as in a binary file or over a deleted one."""
    files = archive.changes(diff)
    if taken := [
        file.path for file in files if file.path in conflicts and file.status == "M" and not has_markers(file)
    ]:
        yield f"git could not merge {clip(', '.join(taken))}, so the change's version replaces the new base's"
    if lost := sorted(set(conflicts) - {file.path for file in files}):
        yield f"git could not merge the change to {clip(', '.join(lost))}, and left it out of the rebase"


def _whole(run: Run) -> list[Entry]:
    unmerged = run.lone if run.conflicts else None
    return [entry for entry in run.entries.values() if entry.first.snapshot and entry.id != unmerged]


def _stored(entry: Entry, archive: Archive) -> bool:
    return archive.store.has("trees", entry.snapshot.pack) and archive.store.has("records", entry.first.diff or "")
