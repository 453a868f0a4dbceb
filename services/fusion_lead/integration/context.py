"""What an integrator may read of pass 1, and of its own last attempt."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property

import msgspec
from msgspec.structs import replace

from fusion_contracts.artifacts.briefs import BriefGraft, ContextPayload, EntryRecord, Repair, Row
from fusion_contracts.settings.agents import View
from fusion_lead.blinding.entries import BlindEntry, BlindReader
from fusion_lead.fitting import shares
from fusion_lead.fitting.fits import FITS, Fit
from fusion_lead.integration import excerpts
from fusion_lead.integration.findings import Findings
from fusion_lead.jury import ballots, mentions
from fusion_lead.jury.inquiries.probes import ProbeResults
from fusion_lead.jury.packing import packets
from fusion_lead.rules.counting import draws, likeness
from fusion_lead.rules.state import Round, Run
from fusion_lead.storage.archive import Archive

_Namer = Callable[[str], str]  # a judge's words with their mentions put into words

BRIEF_BYTES = 400_000
"""The most that a brief holds besides the contract."""

_TOLD_BYTES = 60  # to say that an entry is left out
_LIST_BYTES = 40_000  # for each list of the jury's words
_GRAFT_BYTES = 4_000
_OWN_EVIDENCE = FITS[1]
_STARTING = "the starting entry"
_FINAL = "your final"
_FAILED_QA = "QA has failed the solution in your checkout."
_NO_FAULT = "Your final was not selected, and no fault of its own is recorded."
_ONLY_CITED = "Only the files that grafts cite are shown."
_LEFT_OUT = "The diff is too large for a brief, and is left out."
_NO_FINAL = {
    "empty": "Your last attempt left no new tree, so there was nothing to judge.",
    "failed": "Your last attempt gave no final: it crashed, ran out of time, or left a tree that cannot be an entry.",
    "declined": "Your last attempt declined the contract.",
    "error": "Your last attempt could not run, through no fault of yours.",
}


class BriefContext:
    def __init__(self, run: Run, archive: Archive, reader: BlindReader) -> None:
        assert run.foundation, "integrators run only on a winner or a salvage base"
        self._run, self._archive, self._reader = run, archive, reader
        self._first, self._foundation = run.first_jury, run.foundation
        self.contract = reader.contract_text
        # The brief has letters of its own, which are no judge's. The entry to build on is A.
        others = sorted(set(self._first.seated or ()) - {self._foundation})
        self._letter = {entry: draws.letter(at) for at, entry in enumerate([self._foundation, *others])}

    def grafts(self, view: View) -> list[BriefGraft]:
        words = self._words(view)
        listed = []
        for graft in self._run.asked_grafts:
            said = list(dict.fromkeys(words(quote.text) for quote in graft.quotes))
            text = "\n".join(mentions.clip(each, _GRAFT_BYTES // len(said)) for each in said)
            source = ""
            if view == "full":
                source = excerpts.source_of(graft, self._exhibits[graft.entry].files)
                source = self._reader.blinder.scan.text(source, is_diff=True)
            listed.append(BriefGraft(graft.id, graft.shown, graft.line, text, graft.side, len(graft.quotes), source))
        return listed

    def payload(self, view: View, room: int) -> ContextPayload:
        """The payload that this view allows, with its entries cut so that it takes at most that many bytes."""
        return self._full(room) if view == "full" else self._citations()

    def repair(self, round_: Round, seat: int) -> Repair:
        """Why the tree that this seat starts from did not survive. It holds nothing of any other final."""
        start = round_.seats[seat].start or self._foundation
        attempts = [past for past in self._run.finals if past.number < round_.number]
        record: Repair = self._last_attempt(attempts, round_, seat) if attempts else {"why": [_FAILED_QA]}
        if start == self._foundation:
            record["from_starting_entry"] = True
        for past in self._run.rounds[: round_.number]:
            if past.stage != "qa" or past.carried not in (start, self._foundation):
                continue
            if past.carried == self._foundation:
                record["starting_entry_qa"] = self._at_qa(past, _STARTING, "qa-start")
            else:
                record["qa"] = self._at_qa(past, _FINAL, "qa")
        return record

    def _last_attempt(self, attempts: list[Round], round_: Round, seat: int) -> Repair:
        made = next((past for past in reversed(attempts) if _final_of(past, seat)), None)
        why = []
        if made is not attempts[-1]:
            # Its own reason is the agent's prose or its runner's, and may name it.
            last = attempts[-1].submissions.get(seat)
            why.append(_NO_FINAL[last.status if last else "error"])
            if self._run.conflicts and last and last.status == "failed":
                why.append("An attempt that leaves any conflict marker fails.")
        record: Repair = {"why": why}
        if made and (final := _final_of(made, seat)):
            refuted, barred = made.refuted.get(seat, ""), self._run.barred.get(self._run.entries[final].snapshot.tree)
            reasons = [reason for reason in (refuted, barred if barred and barred not in refuted else "") if reason]
            why += [f"Your final fell: {reason}." for reason in reasons] or [_NO_FAULT]
            if final in made.gates:
                record["pass2"] = self._about(made, final, _FINAL)
            if final != round_.seats[seat].start:
                why.append("Your checkout holds the tree that you started that attempt from.")
        return record

    def _at_qa(self, round_: Round, called: str, prefix: str) -> EntryRecord:
        """What QA found in its entry. Where a probe spared it the verdict, what it found by that probe in another."""
        assert round_.carried
        if not round_.repeats:
            return self._about(round_, round_.carried, called, prefix)
        judged, probe = self._run.rounds[round_.repeats.round], round_.repeats.probe
        assert judged.carried
        same = [said for said in self._said(judged) if any(finding.probe == probe for _, finding in said)]
        return self._findings(judged, same, {judged.carried: called}, self._apart(judged.carried, called), prefix)

    def _citations(self) -> ContextPayload:
        if self._run.lone:
            payload: ContextPayload = {"contract": self.contract, "rebase": {"conflicts": self._run.conflicts}}
            if self._foundation in self._first.gates:
                payload["starting_entry_gate"] = self._about(self._first, self._foundation, _STARTING)["gate"]
            return payload
        own = self._about(self._first, self._foundation, _STARTING)
        return {
            "contract": self.contract,
            "starting_entry_gate": own["gate"],
            "unmet_criteria": own["unmet_criteria"],
            "findings": own["findings"],
            "probes": own["probes"],
        }

    def _about(self, round_: Round, entry: str, called: str, prefix: str = "") -> EntryRecord:
        """One round's evidence on one entry."""
        blinder = self._reader.blinder
        words = self._apart(entry, called)
        shown = {real: path for path, real in round_.blinding.paths.get(entry, {}).items()}
        gate = _OWN_EVIDENCE.gate(self._reader.gate(round_.gates[entry], blinder.stripper(), shown))
        gate = blinder.scan.sweep(gate)
        if len(msgspec.json.encode(gate)) > _LIST_BYTES:
            gate = FITS[-1].gate(gate)
        return {
            "gate": msgspec.to_builtins(gate),
            "unmet_criteria": _bounded(
                {"criterion": criterion, "reason": words(reason)}
                for (about, criterion), reasons in ballots.reasons(round_, self._archive).items()
                if about == entry
                for reason in reasons
            ),
            **self._findings(round_, self._said(round_), {entry: called}, words, prefix),
        }

    def _said(self, round_: Round) -> list[likeness.Said]:
        """A round's findings that are to be mended. One that all its judges call `low` is left alone."""
        every = likeness.findings(round_.votes, merge=self._run.policy.joins_like_citations)
        return [said for said in every if any(finding.severity != "low" for _, finding in said)]

    def _findings(
        self,
        round_: Round,
        said: list[likeness.Said],
        called: Mapping[str, str],
        words: _Namer,
        prefix: str = "",
        *,
        lettered: bool = False,
    ) -> EntryRecord:
        """Those findings that are on the entries in `called`, and their probes. The first entry's come first."""
        found = Findings([each for each in said if each[0][1].entry in called], next(iter(called)))
        results = ProbeResults(round_, self._reader.blinder, self._archive)
        cited = found.take_probes(results, prefix or round_.stage, called)
        return {"findings": _bounded(found.rows(words, called if lettered else None)), "probes": cited}

    def _full(self, room: int) -> ContextPayload:
        first, letter, words = self._first, self._letter, self._words("full")
        found = self._findings(first, self._said(first), letter, words, lettered=True)
        payload: ContextPayload = {
            "contract": self.contract,
            "starting_entry": letter[self._foundation],
            "graft_sources": {graft.id: letter[graft.entry] for graft in self._run.asked_grafts},
            "recommendations": _bounded(
                {"action": vote.action, "entry": letter[vote.recommended], "reason": words(vote.reason)}
                | {"ranking": [letter[entry] for entry in vote.ranking]}
                for _, vote in sorted(first.votes.items())
            ),
            "marks": _bounded(self._unmet(words)),
            "findings": found["findings"],
            "probes": found["probes"],
            "cross_examination": _bounded(
                map(msgspec.to_builtins, packets.crossed(self._run, first, self._exhibits, letter))
            ),
        }
        entries, cuts = self._entries(room - len(msgspec.json.encode(payload)))
        return payload | {"entries": entries, "cuts": cuts}

    def _unmet(self, words: _Namer) -> Iterator[Row]:
        """Each criterion that an entry missed. Of a losing entry one reason is enough: its findings say more."""
        reasons = ballots.reasons(self._first, self._archive)
        for entry, label in self._letter.items():
            for criterion, said in ((name, said) for (about, name), said in reasons.items() if about == entry):
                for reason in said if entry == self._foundation else said[:1]:
                    row = {"entry": label, "criterion": criterion, "satisfied": False}
                    yield row | {"judges": len(said), "reason": words(reason)}

    def _entries(self, room: int) -> tuple[list[Row], list[str]]:
        """The entries as a packet would fit them. One that is too large keeps the files that grafts cite."""
        exhibits = {
            entry: excerpts.abridged(exhibit, own=entry == self._foundation)
            for entry, exhibit in self._exhibits.items()
        }
        scan = self._reader.blinder.scan
        cited = {(graft.entry, graft.shown) for graft in self._run.asked_grafts}
        donors = {entry for entry, _ in cited}

        def allot() -> dict[str, Fit]:
            size = cache(lambda entry, fit: packets.fitted(exhibits[entry], fit, scan).size)
            fits = {entry: exhibit.fits for entry, exhibit in exhibits.items()}
            return shares.allot(fits, size, room - _TOLD_BYTES * (2 + len(fits)), last=fits.keys() - donors)

        fits = allot()
        if reduced := donors - fits.keys():
            for entry in reduced:
                files = [file for file in exhibits[entry].files if (entry, file.path) in cited]
                exhibits[entry] = replace(exhibits[entry], files=files)
            fits = allot()
        entries, cuts = [], {}
        for entry, exhibit in exhibits.items():
            label, told = self._letter[entry], [_LEFT_OUT]
            if entry in fits:
                shown = packets.fitted(exhibit, fits[entry], scan)
                entries.append(replace(shown.entry, label=label))
                told = [*shown.cuts, _ONLY_CITED] if entry in reduced else shown.cuts
            cuts[f"Solution {label}"] = told
        return msgspec.to_builtins(entries), shares.cuts_told(cuts)

    @cached_property
    def _exhibits(self) -> dict[str, BlindEntry]:
        room = max(self._run.spec.judges[judge].packet_bytes for judge in self._first.judges)
        return {entry: self._reader.entry(entry, self._first.gates[entry], room) for entry in self._letter}

    def _words(self, view: View) -> _Namer:
        if view == "citations":
            return self._apart(self._foundation, _STARTING)
        return lambda text: self._reader.blinder.words(mentions.render(text, self._letter.__getitem__))

    def _apart(self, own: str, called: str) -> _Namer:
        """For a reader who is shown one entry, to whom letters would mean nothing."""
        return lambda text: self._reader.blinder.words(
            mentions.describe(text, lambda entry: called if entry == own else "another entry")
        )


def _final_of(round_: Round, seat: int) -> str | None:
    submission = round_.submissions.get(seat)
    return submission.entry if submission and submission.snapshot else None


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
