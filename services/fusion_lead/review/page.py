"""A run's page and an entry's page, served or as one file."""

from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache

from msgspec import Struct

from fusion_contracts.api.views import EntryView, JuryView, RunView
from fusion_contracts.artifacts.judging import Side
from fusion_contracts.text import counted
from fusion_lead.review import choices, markup, notes, sources
from fusion_lead.review.diagram import GUTTER, ROW, bracket
from fusion_lead.review.listing import Listing, overview, window
from fusion_lead.review.notes import anchor, grid
from fusion_lead.review.sources import GateRun
from fusion_lead.rules.state import Run
from fusion_lead.storage.archive import Archive
from fusion_lead.views.words import wording

_VERSUS = "versus"  # the key of a diff between two entries; every other is keyed by its entry
_REVIEWED = "reviewed"  # but for a revision's diff from the entry that was reviewed


class Room(Struct, frozen=True):
    """How many lines of diff a page shows."""

    selected: int
    versus: int
    others: int  # between them


_SERVED = Room(selected=800, versus=300, others=900)
_FILE = Room(selected=10_000, versus=2_000, others=6_000)  # it has no other page to send a reader to
_ENTRY_PAGE = 2_500


class Reader(Struct, frozen=True):
    """Who a served page is for."""

    name: str
    may_decide: bool
    proof: str
    root: str = ""  # the path that the lead is served under
    hosted: bool = True
    version: str = ""  # set while the page can still change
    may_submit: bool = False
    barred: str | None = None  # why they may not approve this run, although they have the role


class Links(Struct, frozen=True):
    """Where an entry or a cited line is: on this page if it can be, or else on the entry's own."""

    run: str | None  # the address of the run's page; None in a file
    entries: set[str]
    anchors: set[str]

    def page(self, entry: str) -> str | None:
        return self.run and f"{self.run}/entries/{entry}"

    def entry(self, entry: str) -> str | None:
        return f"#entry-{entry}" if entry in self.entries else self.page(entry)

    def line(self, entry: str, path: str, line: int | None, side: Side) -> str | None:
        name, page = anchor(entry, path, line, side), self.page(entry)
        return f"#{name}" if name in self.anchors else page and f"{page}#{name}"


def run_page(run: Run, view: RunView, archive: Archive, reader: Reader | None) -> str:
    """With no reader, it is one file that loads nothing."""
    room, cited, featured = _SERVED if reader else _FILE, notes.notes_by_entry(view), sources.featured(view)
    selected, comparison = run.selected or "", sources.comparison(view)

    def listing(key: str, entry: str, lines: int, against: str | None = None) -> Listing | str:
        own = cited.get(key, [])
        slot = [] if run.closed else _slot(view.run, key, run.unsealed, entry, against, lines, *own)
        if not slot:
            files = sources.read_diff(run, entry, archive, own, against)
            if isinstance(files, str):
                return files
            slot.append(overview(key, files, own, lines))
        return slot[0]

    share = room.others // max(2, len(featured) - 1)
    listings = {e.id: listing(e.id, e.id, room.selected if e.id == selected else share) for e in featured}
    if comparison:
        listings[_VERSUS] = listing(_VERSUS, comparison[0], room.versus, against=comparison[1])
    revision = sources.revision(run, view)
    if revision:
        listings[_REVIEWED] = listing(_REVIEWED, revision[0], room.versus, against=revision[1])
    gates = sources.gate_runs(view, archive, featured, base=True)
    return markup.render(
        "run.html",
        **_common(view, reader, {entry.id for entry in view.entries}, listings),
        selected=next((entry for entry in view.entries if entry.id == selected), None),
        cautions=cautions(view, gates, listings.get(selected, "")),
        bracket=bracket(view),
        row_height=ROW,
        gutter=GUTTER,
        grids=[grid(view, jury) for jury in view.juries],
        comparison=comparison,
        revision=revision,
        failure=sources.failure(view, gates),
        gates=gates,
        task=archive.contract(view.contract).body,
    )


@lru_cache(maxsize=128)
def _slot(*key: Hashable) -> list[Listing]:
    """A place to keep a listing. An open run's page is redrawn at every step, and its diffs are most of the work."""
    return []


def entry_page(
    run: Run, view: RunView, archive: Archive, reader: Reader, entry: EntryView, *, against: str | None, start: int
) -> str:
    """All of one entry's diff, a page at a time, with its marks and its whole gate logs."""
    key = _VERSUS if against else entry.id
    own = notes.notes_by_entry(view).get(key, [])
    files = sources.read_diff(run, entry.id, archive, own, against) if entry.status == "produced" else []
    listings = {key: files if isinstance(files, str) else window(key, files, own, start, _ENTRY_PAGE)}
    return markup.render(
        "entry.html",
        **_common(view, reader, set(), listings),
        entry=entry,
        against=against,
        listing=listings[key],
        grids=[grid(view, jury, only=entry.id) for jury in view.juries if entry.id in jury.entries],
        gates=sources.gate_runs(view, archive, [entry], base=False),
    )


def _common(
    view: RunView, reader: Reader | None, entries: set[str], listings: Mapping[str, Listing | str]
) -> dict[str, object]:
    anchors = {name for listing in listings.values() if not isinstance(listing, str) for name in listing.anchors}
    return {
        "view": view,
        "reader": reader,
        "policy": None if reader else markup.policy(served=False),
        "links": Links(f"{reader.root}/runs/{view.run}" if reader else None, entries, anchors),
        "listings": listings,
        "notes": notes,
        "choices": choices,
        "going_on": bool(reader and reader.may_submit and view.state != "running"),
    }


class Caution(Struct, frozen=True):
    headline: str
    detail: str = ""
    anchor: str = ""


def cautions(view: RunView, gates: list[GateRun], change: Listing | str) -> list[Caution]:
    """What to weigh before approving: what speaks against the selected entry, besides its known defects."""
    found: list[Caution] = []
    selected = wording.entry_of(view, view.selected.entry if view.selected else None)
    for jury in reversed(view.juries):
        found += _doubts(view, jury, selected.id if selected else None)
    for claim in selected.dispositions if selected else []:
        if claim.status != "preserved":
            found.append(Caution(f"Graft {claim.graft} was {claim.status}", claim.reason, f"graft-{claim.graft}"))
    evidence = next((run.evidence for run in gates if run.entry is selected and run.evidence), None)
    if selected and evidence:
        found += _edited_tests(selected.id, evidence.changed_tests, change)
    return found


def _edited_tests(entry: str, changed: list[str], change: Listing | str) -> Iterator[Caution]:
    statuses = {file.diff.path: file.diff.status for file in change.files} if isinstance(change, Listing) else {}
    if edited := [path for path in changed if statuses.get(path) != "A"]:
        where = anchor(entry, edited[0]) if edited[0] in statuses else "change"
        yield Caution(f"It edits {counted(len(edited), 'test file')}", ", ".join(edited), where)


def _doubts(view: RunView, jury: JuryView, selected: str | None) -> Iterator[Caution]:
    stage = jury.name.lower().replace("qa", "QA")
    for dissent in wording.dissents(jury):
        choice = wording.named(view, dissent.preferred) if dissent.preferred else "another entry"
        headline = f"Dissent in {stage}: {dissent.judge} preferred {choice}"
        yield Caution(headline, dissent.reason if view.unsealed else "", f"reason-{jury.round}-{dissent.seat}")
    for seat, ballot in enumerate(jury.ballots):
        if ballot.abstention:
            headline = f"{wording.judge_name(jury, seat)} abstained in {stage}"
            yield Caution(headline, ballot.abstention, f"reason-{jury.round}-{seat}")
    valid, votes = wording.valid_ballots(jury), jury.votes.get(selected or "")
    if votes is not None:
        grafts = {graft.id for graft in view.grafts}
        doubted = [c.id for c in jury.criteria if c.id not in grafts and votes.get(c.id, 0) < valid]
        if doubted:
            headline = f"Not every judge in {stage} found that it meets {', '.join(doubted)}"
            yield Caution(headline, "", f"grid-{jury.round}")
