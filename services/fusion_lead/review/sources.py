"""All that a run's page shows, read from the archive."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.api.views import EntryView, GateView, RunView
from fusion_contracts.artifacts.evidence import CheckResult, Evidence
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.errors import CorruptArtifact, MissingArtifact
from fusion_lead.fitting import hunks
from fusion_lead.review.listing import AROUND
from fusion_lead.review.notes import Note
from fusion_lead.rules.state import Run
from fusion_lead.storage.archive import Archive
from fusion_lead.views import reading
from fusion_lead.views.words import wording
from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff
from fusion_workspace.git.comparing.moves import with_moves
from fusion_workspace.git.workspace import Workspace

_FREED = "This diff is no longer stored: fusion gc frees the losing entries of a closed run."

_ENTRIES = 24  # past this many, an entry's diff and logs are on its own page alone
_LOG_LINES = 20
_LOG_CHARS = 2000
_DIFF_BYTES = 16 << 20


class GateRun(Struct, frozen=True):
    key: str
    round: str
    entry: EntryView | None  # None is the base
    gate: GateView
    evidence: Evidence | None  # None while sealed, since a raw log can name its author


class Failure(Struct, frozen=True):
    """The check that stopped an entry."""

    key: str  # of its gate run
    entry: str
    check: CheckResult
    tests: list[str]
    log: str  # its end


def failure(view: RunView, gates: list[GateRun]) -> Failure | None:
    """Why the gate failed the recommended entry, or any entry if none is recommended. QA tells its own failures."""
    if view.selected or any(attempt.failed_checks for attempt in view.qa):
        return None
    for run in gates:
        if not (run.entry and run.evidence and run.gate.status == "failed"):
            continue
        if view.recommendation and view.recommendation.entry != run.entry.id:
            continue
        for check in (each for each in run.evidence.checks if not each.passed):
            if check.tests == "hidden":
                return Failure(run.key, run.entry.id, check, [], "")
            tests = [name for name, result in check.cases.items() if result == "failed"]
            log = "\n".join(check.log.rstrip().splitlines()[-_LOG_LINES:])[-_LOG_CHARS:]
            return Failure(run.key, run.entry.id, check, [it for it in tests if it not in run.gate.excused], log)
    return None


def revision(run: Run, view: RunView) -> tuple[str, str] | None:
    """The selected or recommended entry of a child, and the one that a person reviewed before it, if they differ."""
    chosen = view.selected or view.recommendation
    if not (chosen and view.unsealed and run.spec.parent):
        return None
    by_tree = {entry.tree: entry.id for entry in view.entries}
    reviewed = [by_tree[each.tree] for each in run.spec.parent.objections if each.tree in by_tree]
    return (chosen.entry, reviewed[-1]) if reviewed and reviewed[-1] != chosen.entry else None


def featured(view: RunView) -> list[EntryView]:
    """The entries whose diffs the run's page shows, the most important first."""
    donors = {graft.entry for graft in view.grafts}
    eligible = {entry: rank for jury in view.juries for rank, entry in enumerate(jury.eligible)}

    def importance(entry: EntryView) -> tuple[bool, bool, int]:
        return not wording.honours(view, entry), entry.id not in donors, eligible.get(entry.id, len(view.entries))

    return sorted((entry for entry in view.entries if entry.status == "produced"), key=importance)[:_ENTRIES]


def comparison(view: RunView) -> tuple[str, str] | None:
    """The final to set against the foundation: the selected one, or else the recommended one."""
    final, start = wording.focus(view), view.foundation
    return (final.id, start) if view.unsealed and start and final and final.role == "final" else None


def gate_runs(view: RunView, archive: Archive, entries: list[EntryView], *, base: bool) -> list[GateRun]:
    """Each time that the gate ran on these entries, the latest first."""
    on_base = view.base_gate if base else None
    runs = [GateRun("base", "Base", None, on_base, _evidence(view, on_base, archive))] if on_base else []
    for number, name, entry, gate in sorted(_gates(view, entries), key=lambda found: found[0]):
        runs.append(GateRun(f"{number}-{entry.id}", name, entry, gate, _evidence(view, gate, archive)))
    return runs[::-1]


def _gates(view: RunView, entries: list[EntryView]) -> Iterator[tuple[int, str, EntryView, GateView]]:
    for entry in reversed(entries):
        if entry.gate:
            yield entry.round, view.rounds[entry.round].name, entry, entry.gate
        for jury in view.juries:
            if jury.round != entry.round and entry.id in jury.gates:
                yield jury.round, jury.name, entry, jury.gates[entry.id]


def _evidence(view: RunView, gate: GateView, archive: Archive) -> Evidence | None:
    with suppress(MissingArtifact, CorruptArtifact):
        return archive.evidence(gate.evidence) if gate.evidence and view.unsealed else None
    return None


def read_diff(
    run: Run, entry: str, archive: Archive, notes: list[Note], against: str | None = None
) -> list[FileDiff] | str:
    """The diff's files, blinded while the run is sealed, or else why they cannot be shown."""
    stored = run.entries[entry].first.diff if run.unsealed and not against else None
    try:
        data = archive.get("records", stored) if stored else reading.diff(run, entry, against, archive)
    except MissingArtifact:
        return _FREED if run.unsealed and entry != run.selected else "This diff is missing from the store."
    if len(data) > _DIFF_BYTES:
        return f"At {len(data) >> 20} MiB, this diff is too large for a page. Read it with fusion diff."
    files = _parsed(with_moves(data))
    return _with_cited_lines(files, notes, archive, run.spec.base) if stored else files


def _parsed(data: bytes) -> list[FileDiff]:
    """The diff's files. Those whose lines are not their bytes as UTF-8 are marked."""
    text, plain = diffs.decode(data), data.decode(errors="replace")
    files = diffs.parse(text)
    if text == plain:
        return files
    return [
        replace(file, spelled_out=file.lines != raw.lines) for file, raw in zip(files, diffs.parse(plain), strict=True)
    ]


def _with_cited_lines(files: list[FileDiff], notes: list[Note], archive: Archive, base: Base) -> list[FileDiff]:
    """The files, with cited lines that they lack taken from the base. A judge sees more than a diff has."""
    paths = {note.path for note in notes}
    lacking = [file for file in files if file.path in paths and file.status == "M" and _lacks(file, notes)]
    if not lacking:
        return files
    try:
        with archive.workspace(base) as workspace:
            return [_widened(file, workspace, notes) if file in lacking else file for file in files]
    except MissingArtifact:
        return files


def _lacks(file: FileDiff, notes: list[Note]) -> bool:
    numbers = {("old", line.old) for line in file.lines} | {("new", line.new) for line in file.lines}
    return bool(file.hunks) and any(n.path == file.path and n.line and (n.side, n.line) not in numbers for n in notes)


def _widened(file: FileDiff, workspace: Workspace, notes: list[Note]) -> FileDiff:
    if (base := workspace.copy_of(file.source or file.path)) is None:
        return file
    cited = [(note.side, note.line) for note in notes if note.path == file.path and note.line]
    near = {(side, line + step) for side, line in cited for step in range(-AROUND, AROUND + 1)}
    near -= {("new", line.new) for line in file.lines}
    with base.open("rb") as rows:
        return hunks.extended(file, rows, (at if side == "old" else hunks.old_number(file, at) for side, at in near))
