"""What an integrator may read of pass 1, and of its own last attempt. docs/blinding.md lists the keys."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec
from msgspec import structs

from fusion_contracts.agents import BriefGraft, View
from fusion_contracts.ballots import Citation
from fusion_contracts.judging import Verdict
from fusion_contracts.verdicts import read_verdict
from fusion_lead import ballots, letters, packets, questions
from fusion_lead.archive import Archive
from fusion_lead.blinding.blinder import Exhibit, Exhibitor
from fusion_lead.blinding.fitting import FITS
from fusion_lead.rules import draws
from fusion_lead.rules.state import Round, Run

Row = dict[str, Any]
_Namer = Callable[[str], str]  # a judge's words with their mentions put into words

_LIST_BYTES = 40_000  # for each list of the jury's words
_GRAFT_BYTES = 4_000
_OWN_EVIDENCE = FITS[1]


class Dossier:
    def __init__(self, run: Run, archive: Archive, reader: Exhibitor) -> None:
        assert run.foundation, "integrators run only on a winner or a salvage base"
        self._run, self._archive, self._reader = run, archive, reader
        self._first, self._foundation = run.rounds[0], run.foundation
        self.contract = reader.contract.render().decode()
        # The brief has letters of its own, which are no judge's. The entry to build on is A.
        others = sorted(set(self._first.seated or ()) - {self._foundation})
        self._letter = {entry: draws.letter(at) for at, entry in enumerate([self._foundation, *others])}

    def grafts(self, view: View) -> list[BriefGraft]:
        words = self._words(view)
        listed = []
        for graft in self._run.grafts:
            said = list(dict.fromkeys(words(quote.text) for quote in graft.quotes))
            text = "\n".join(letters.clip(each, _GRAFT_BYTES // len(said)) for each in said)
            listed.append(BriefGraft(graft.id, graft.shown, graft.line, text, graft.side))
        return listed

    def payloads(self, view: View) -> Iterator[Row]:
        """From the fullest to the smallest."""
        return self._full() if view == "full" else iter([self._citations()])

    def repair(self, turn: Round, seat: int) -> Row:
        """Why this seat's last final did not survive. It holds nothing of any other final."""
        attempts = [past for past in self._run.rounds[: turn.number] if past.stage == "pass2"]
        last, start = attempts[-1].submissions.get(seat), turn.seats[seat].start
        why = []
        if last is None or last.snapshot is None:
            # Its reason is the agent's own prose or its runner's, and may name it.
            why.append(_NO_FINAL[last.status if last else "error"])
        made = next((past for past in reversed(attempts) if _entry_of(past, seat) == start), None)
        if made is None or start is None:
            return {"refuted": [*why, "You start again from the entry that the first jury chose."]}
        reasons = [made.refuted.get(seat), self._run.barred.get(self._run.entries[start].snapshot.tree)]
        if reasons[0] and reasons[1] and reasons[1] in reasons[0]:
            reasons.pop()
        why += [reason for reason in reasons if reason] or ["It was not selected, and no fault of its own is recorded."]
        record: Row = {"refuted": why}
        for past in self._run.rounds[made.number : turn.number]:
            if start in past.gates:
                record["qa" if past.stage == "qa" else "pass2"] = self._about(past, start, "your final")
        return record

    def _citations(self) -> Row:
        own = self._about(self._first, self._foundation, "the entry in your checkout")
        return {"contract": self.contract, "gate": own["gate"], "unmet": own["unmet"], "findings": own["findings"]}

    def _about(self, turn: Round, entry: str, called: str) -> Row:
        """One round's evidence on one entry."""
        blinder = self._reader.blinder
        words = self._apart(entry, called)
        shown = {real: path for path, real in turn.blinding.paths.get(entry, {}).items()}
        gate = _OWN_EVIDENCE.gate(self._reader.gate(turn.gates[entry], blinder.stripper(), shown))
        gate = blinder.scan.sweep(gate)
        if len(msgspec.json.encode(gate)) > _LIST_BYTES:
            gate = structs.replace(FITS[-1].gate(gate), changed_tests=[])
        found = (each for _, vote in sorted(turn.votes.items()) for each in vote.findings if each.entry == entry)
        return {
            "gate": msgspec.to_builtins(gate),
            "unmet": _bounded(
                {"criterion": criterion, "reason": words(reason)}
                for about, criterion, satisfied, reason in self._marks(turn)
                if about == entry and not satisfied
            ),
            "findings": _bounded(_finding(each, words) for each in found),
        }

    def _full(self) -> Iterator[Row]:
        first, letter, words = self._first, self._letter, self._words("full")
        exhibits = self._exhibits
        marks = sorted(self._marks(first), key=lambda mark: (mark[2], mark[0] != self._foundation))
        jury: Row = {
            "starting_entry": letter[self._foundation],
            "graft_sources": {graft.id: letter[graft.entry] for graft in self._run.grafts},
            "recommendations": _bounded(
                {"action": vote.action, "entry": letter[vote.recommended], "reason": words(vote.reason)}
                | {"ranking": [letter[entry] for entry in vote.ranking]}
                for _, vote in sorted(first.votes.items())
            ),
            "marks": _bounded(
                {"entry": letter[entry], "criterion": criterion, "satisfied": satisfied, "reason": words(reason)}
                for entry, criterion, satisfied, reason in marks
            ),
            "findings": _bounded(
                {"entry": letter[each.entry], **_finding(each, words)}
                for each in questions.findings_first_on(self._run, self._foundation)
            ),
            "cross_examination": _bounded(
                map(msgspec.to_builtins, packets.crossed(self._run, first, exhibits, letter))
            ),
        }
        for entries, cuts in self._entries():
            yield {"contract": self.contract, **jury, "entries": entries, "cuts": cuts}

    def _entries(self) -> Iterator[tuple[list[Row], list[str]]]:
        """The entries as a packet would fit them. An integrator cannot abstain, so two more cuts follow."""
        cited = {(graft.entry, graft.shown) for graft in self._run.grafts}
        donors = {
            entry: Exhibit([file for file in exhibit.files if (entry, file.path) in cited], exhibit.gate, exhibit.shown)
            for entry, exhibit in self._exhibits.items()
            if any(donor == entry for donor, _ in cited)
        }
        steps = [(self._exhibits, fit, []) for fit in FITS] + [(donors, FITS[-1], [_ONLY_CITED])]
        for exhibits, fit, more in steps:
            entries = [
                structs.replace(packets.fitted(exhibit, fit, self._reader.blinder.scan), label=self._letter[entry])
                for entry, exhibit in exhibits.items()
            ]
            files = [file for exhibit in exhibits.values() for file in exhibit.files]
            yield msgspec.to_builtins(entries), [*fit.cuts(files, [each.gate for each in exhibits.values()]), *more]
        yield [], ["The entries' diffs are too large for a brief, and are left out."]

    @cached_property
    def _exhibits(self) -> dict[str, Exhibit]:
        return self._reader.exhibits({entry: self._first.gates[entry] for entry in self._letter})

    def _marks(self, turn: Round) -> Iterator[tuple[str, str, bool, str]]:
        """Entry, criterion, whether it is satisfied, and why. Only the filed verdicts hold the reasons."""
        for seat in sorted(turn.votes):
            labels = turn.labels[seat]
            for assessment in self._verdict(turn, seat).assessments:
                for mark in assessment.criteria:
                    yield labels[assessment.label], mark.id, mark.satisfied, ballots.quoted(mark.reason, labels)

    def _verdict(self, turn: Round, seat: int) -> Verdict:
        ballot = turn.ballots[seat]
        assert ballot.packet, "a vote is cast on a packet"
        return read_verdict(self._archive.get("verdicts", ballot.replies[-1]), self._archive.packet(ballot.packet))

    def _words(self, view: View) -> _Namer:
        if view == "citations":
            return self._apart(self._foundation, "the entry in your checkout")
        return lambda text: self._reader.blinder.words(letters.render(text, self._letter.__getitem__))

    def _apart(self, own: str, called: str) -> _Namer:
        """For a reader who is shown one entry, to whom letters would mean nothing."""
        return lambda text: self._reader.blinder.words(
            letters.describe(text, lambda entry: called if entry == own else "another entry")
        )


_ONLY_CITED = "Only the files that grafts cite are shown."
_NO_FINAL = {
    "empty": "Your last attempt left no new tree, so there was nothing to judge.",
    "failed": "Your last attempt gave no final: it crashed, ran out of time, or left a tree that cannot be an entry.",
    "declined": "Your last attempt declined the contract.",
    "error": "Your last attempt could not run, through no fault of yours.",
}


def _entry_of(turn: Round, seat: int) -> str | None:
    return turn.submissions[seat].entry if seat in turn.submissions else None


def _finding(finding: Citation, words: _Namer) -> Row:
    return {"path": finding.shown, "line": finding.line, "side": finding.side, "text": words(finding.text)}


def _bounded(rows: Iterable[Row]) -> list[Row]:
    """The first different rows that fit, and a last one that says if there were more."""
    kept: dict[bytes, Row] = {}
    room = _LIST_BYTES
    for row in rows:
        data = msgspec.json.encode(row)
        room -= 0 if data in kept else len(data)
        if room < 0:
            return [*kept.values(), {"cut": "The rest is left out for its length."}]
        kept[data] = row
    return list(kept.values())
