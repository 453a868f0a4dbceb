"""An entry's diff, objects and transcript, as far as the seal allows."""

from contextlib import suppress

from msgspec.structs import replace

from fusion_contracts.api.http import EntryTrees
from fusion_contracts.errors import BadInput, Conflict, MissingArtifact, NotFound
from fusion_contracts.text import clip
from fusion_lead.jury.packing import packets
from fusion_lead.rules.state import Entry, Round, Run
from fusion_lead.storage.archive import Archive


def is_public(run: Run, round_: Round) -> bool:
    """Whether the round's entries may be named. Everyone knows who has the first seat, so its rounds stay sealed."""
    return run.unsealed or (round_.seated is not None and not run.is_opening(round_))


def visible(run: Run) -> list[Entry]:
    """The entries that may be shown. While sealed, a round's appear at once, or their order would name seats."""
    shown = (entry for entry in run.entries.values() if is_public(run, run.rounds[entry.round]))
    return sorted(shown, key=lambda entry: (entry.round, entry.id))


def find(run: Run, name: str | None) -> Entry:
    """An entry by a prefix of its id or commit, or by its author once unsealed. None is the selected one."""
    entries = visible(run)
    listed = ", ".join(entry.id for entry in entries) or "none so far"
    if name is None:
        if not run.selected:
            raise Conflict(f"run {run.spec.run} is {run.state} and has selected nothing; name an entry: {listed}")
        return run.entries[run.selected]
    authored = [entry for entry in entries if run.unsealed and name in run.authors(entry.id)]
    made = [
        entry for entry in authored if entry.first.snapshot and run.inherited_entries
    ]  # an author is often in both runs
    found = (
        [entry for entry in entries if entry.id == name]
        or [entry for entry in made if not run.inherited(entry.id)]
        or made
        or authored
        or [entry for entry in entries if name and entry.id.startswith(name)]
        or [entry for entry in entries if name and entry.first.snapshot and entry.snapshot.commit.startswith(name)]
    )
    if not found:
        raise NotFound(f'run {run.spec.run} has no entry "{clip(name, 80)}"; its entries: {listed}')
    if len(found) > 1:
        raise BadInput(f'"{name}" fits more than one entry; name one of {", ".join(entry.id for entry in found)}')
    return found[0]


def _with_commit(run: Run, name: str | None) -> Entry:
    entry = find(run, name)
    if not entry.first.snapshot:
        raise Conflict(f"entry {entry.id} is {entry.first.status}, so it has no diff")
    return entry


def diff(run: Run, name: str | None, against: str | None, archive: Archive) -> bytes:
    entry = _with_commit(run, name)
    if not run.unsealed:
        if against:
            raise Conflict(f"run {run.spec.run} is still sealed; until it ends, diffs are against the base alone")
        return packets.blinded_diff(run, entry.id, archive).encode()
    old = _with_commit(run, against).snapshot if against else None
    try:
        with archive.workspace(run.spec.base) as workspace:
            return workspace.diff(entry.snapshot, old, binary=True)
    except MissingArtifact as error:
        if old or entry.id != run.selected:
            raise MissingArtifact(f"the losing trees of run {run.spec.run} were freed by `fusion gc`") from error
        if (kept := archive.store.read_note("records", _kept_diff(run))) is None:
            raise
        return kept


def keep_selected_diff(run: Run, archive: Archive) -> None:
    """Store the one part of an export that takes the base to make."""
    if run.selected and archive.store.read_note("records", _kept_diff(run)) is None:
        with suppress(MissingArtifact):  # then there is nothing left to lose
            archive.store.write_note("records", _kept_diff(run), diff(run, None, None, archive))


def _kept_diff(run: Run) -> str:
    return f"kept/v1/{run.spec.run}/selected.diff"


def transcript(run: Run, name: str, archive: Archive) -> str:
    if not run.unsealed:
        raise Conflict(f"run {run.spec.run} is still sealed, and an agent's output would name its entry's author")
    entry = find(run, name)
    round_ = run.rounds[entry.round]
    parts = []
    for seat in sorted(entry.seats):
        digest = round_.submissions[seat].transcript
        if digest and not archive.store.has("transcripts", digest):
            raise MissingArtifact(f"the transcripts of run {run.spec.run} were freed by `fusion gc`, or have expired")
        printed = archive.get("transcripts", digest).decode(errors="replace") if digest else ""
        parts.append(f"== {round_.seats[seat].author} ==\n{printed.rstrip() or '(no output)'}\n")
    return "\n".join(parts)


def selected_pack(run: Run, archive: Archive) -> bytes:
    return archive.store.get("trees", find(run, None).snapshot.pack)


def trees(run: Run, name: str | None) -> EntryTrees:
    if not run.unsealed:
        raise Conflict(f"run {run.spec.run} is still sealed, and an entry's own files could name its author")
    entry = _with_commit(run, name)
    return EntryTrees(entry.id, replace(run.spec.base, private=None), entry.snapshot)


def pack(run: Run, digest: str, archive: Archive) -> bytes:
    """A pack of the run's base or of one of its entries."""
    entries = [entry.first.snapshot.pack for entry in run.entries.values() if entry.first.snapshot]
    if not run.unsealed or digest not in (*run.spec.base.artifacts().values(), *entries):
        raise NotFound(f"run {run.spec.run} has no pack {clip(digest, 80)} to give")
    if not archive.store.has("trees", digest):
        what = "losing trees" if digest in entries else "base's files"
        raise MissingArtifact(f"the {what} of run {run.spec.run} were freed by `fusion gc`")
    return archive.store.get("trees", digest)
