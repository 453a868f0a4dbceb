"""What the judges said about particular lines."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fusion_contracts.judging import Side
from fusion_contracts.views import GraftView, JuryView, RunView
from fusion_lead.review import wording


@dataclass(frozen=True)
class Note:
    kind: Literal["finding", "strength", "graft"]
    entry: str
    path: str
    line: int | None
    side: Side
    text: str
    source: str  # who said it, and when
    graft: str = ""

    @property
    def anchor(self) -> str:
        return anchor(self.entry, self.path, self.line, self.side)


def anchor(listing: str, path: str, line: int | None = None, side: Side = "new") -> str:
    """The id of a file or a line. It holds none of the path's own characters."""
    file = hashlib.sha256(path.encode(errors="backslashreplace")).hexdigest()[:10]
    return f"d-{listing}-{file}" + ("" if line is None else f"-{side[0]}{line}")


def graft_note(graft: GraftView) -> Note:
    source = ", ".join(dict.fromkeys(graft.judges))
    return Note("graft", graft.entry, graft.path, graft.line, graft.side, graft.text, source, graft.id)


def ballot_notes(jury: JuryView, seat: int) -> Iterator[Note]:
    """Nothing while the judge's letters are sealed."""
    verdict = jury.ballots[seat].translated
    if verdict is None:
        return
    source = f"{wording.judge_name(jury, seat)}, {wording.round_name(jury.stage, jury.round)}"
    for assessment in verdict.assessments:
        for found in assessment.findings:
            yield Note("finding", assessment.label, found.path, found.line, found.side, found.text, source)
    for good in verdict.grafts:
        yield Note("strength", good.label, good.path, good.line, good.side, good.text, source)


def notes_by_entry(view: RunView) -> dict[str, list[Note]]:
    """A strength that became a graft appears once, as the graft."""
    notes = [graft_note(graft) for graft in view.grafts]
    grafted = {note.anchor: note.text for note in notes}
    for jury in view.juries:
        for seat in range(len(jury.ballots)):
            cited = ballot_notes(jury, seat)
            notes += [note for note in cited if note.kind == "finding" or note.text not in grafted.get(note.anchor, "")]
    by_entry: dict[str, list[Note]] = {}
    for note in notes:
        by_entry.setdefault(note.entry, []).append(note)
    return by_entry
