"""What the judges said: notes on particular lines, and each jury's answers as criteria by entries."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import Struct

from fusion_contracts.api.views import EntryView, JuryView, RunView
from fusion_contracts.artifacts.contract import Criterion
from fusion_contracts.artifacts.judging import Basis, Severity, Side, gravity
from fusion_lead.views.words import findings, wording

_COLUMNS = 20
_ANSWERS = 4_000  # a hundred criteria and many judges leave room for fewer columns


@dataclass(frozen=True)
class Note:
    kind: Literal["finding", "strength", "graft"]
    entry: str
    path: str
    line: int | None
    side: Side
    text: str
    judges: tuple[str, ...]
    graft: str = ""
    severity: Severity | None = None
    basis: Basis = "read"
    trial: findings.Trial | None = field(default=None, hash=False)

    @property
    def anchor(self) -> str:
        return anchor(self.entry, self.path, self.line, self.side)


def anchor(listing: str, path: str, line: int | None = None, side: Side = "new") -> str:
    """The id of a file or a line. It holds none of the path's own characters."""
    file = hashlib.sha256(path.encode(errors="backslashreplace")).hexdigest()[:10]
    return f"d-{listing}-{file}" + ("" if line is None else f"-{side[0]}{line}")


def ballot_notes(jury: JuryView, seat: int, view: RunView) -> Iterator[Note]:
    """A judge's notes; none while they are sealed. A finding has the probe that it cites."""
    ballot = jury.ballots[seat]
    judges = (wording.judge_name(jury, seat) + (" (QA)" if jury.stage == "qa" else ""),)
    trials = findings.trials(view, jury, ballot)
    for assessment in ballot.assessments:
        for found in assessment.findings:
            note = Note("finding", assessment.label, found.path, found.line, found.side, found.text, judges)
            yield replace(note, severity=found.severity, basis=found.basis, trial=trials.get(found.probe or ""))
    for good in ballot.translated.grafts if ballot.translated else ():
        yield Note("strength", good.label, good.path, good.line, good.side, good.text, judges)


def weight(note: Note) -> tuple[int, bool]:
    """A key that sorts the worst findings first, and of those the ones that were run."""
    return gravity(note.severity), note.basis != "run"


def notes_by_entry(view: RunView) -> dict[str, list[Note]]:
    """Each entry's notes. Like remarks appear once, as does a strength that became a graft."""
    notes = [Note("graft", it.entry, it.path, it.line, it.side, it.text, tuple(it.judges), it.id) for it in view.grafts]
    grafted = {note.anchor: note.text for note in notes}
    for jury in view.juries:
        for seat in range(len(jury.ballots)):
            cited = ballot_notes(jury, seat, view)
            notes += [note for note in cited if note.kind == "finding" or note.text not in grafted.get(note.anchor, "")]
    alike: dict[tuple[str, str, str], list[Note]] = {}
    for note in notes:
        alike.setdefault((note.kind, note.anchor, note.text), []).append(note)
    by_entry: dict[str, list[Note]] = {}
    for same in alike.values():
        first, judges = min(same, key=weight), tuple(dict.fromkeys(judge for note in same for judge in note.judges))
        by_entry.setdefault(first.entry, []).append(replace(first, judges=judges))
    return by_entry


class Answer(Struct, frozen=True):
    judge: str
    satisfied: bool
    reason: str


class Cell(Struct, frozen=True):
    entry: EntryView
    yes: int
    valid: int
    answers: list[Answer]  # empty while the judges' letters are sealed
    met: bool

    @property
    def split(self) -> bool:
        return 0 < self.yes < self.valid


class Grid(Struct, frozen=True):
    jury: JuryView
    entries: list[EntryView]
    rows: list[tuple[Criterion, list[Cell]]]
    left_out: int


def grid(view: RunView, jury: JuryView, only: str | None = None) -> Grid:
    """A jury's grid, best entries first. One that does not fit has a column on its own page."""
    valid = wording.valid_ballots(jury)
    seated = [entry for entry in view.entries if entry.id in jury.entries and only in (None, entry.id)]
    room = max(2, min(_COLUMNS, _ANSWERS // max(1, valid * len(jury.criteria))))
    entries = wording.ranked(seated, jury)[:room]
    answers = _answers(jury)

    def cell(entry: EntryView, criterion: str) -> Cell:
        yes, met = jury.votes[entry.id][criterion], criterion not in jury.unmet[entry.id]
        return Cell(entry, yes, valid, answers.get((entry.id, criterion), []), met)

    rows = [(criterion, [cell(entry, criterion.id) for entry in entries]) for criterion in jury.criteria]
    return Grid(jury, entries, rows if valid else [], len(seated) - len(entries))


def _answers(jury: JuryView) -> dict[tuple[str, str], list[Answer]]:
    answers: dict[tuple[str, str], list[Answer]] = {}
    for seat, ballot in enumerate(jury.ballots):
        judge = wording.judge_name(jury, seat)
        for assessment in ballot.assessments:
            for mark in assessment.criteria:
                answers.setdefault((assessment.label, mark.id), []).append(Answer(judge, mark.satisfied, mark.reason))
    return answers
