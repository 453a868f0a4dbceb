"""One packet for each judge: the contract, each entry's diff and evidence, and nothing else."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property, partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.judging import Packet, PacketCross, PacketEntry
from fusion_contracts.log.events import Blinding, SeatPacket
from fusion_contracts.text import counted
from fusion_lead.blinding.entries import BlindEntry, BlindReader, blind_reader
from fusion_lead.blinding.scan import MASK, Scan
from fusion_lead.fitting import shares
from fusion_lead.fitting.fits import FITS, Fit
from fusion_lead.jury.inquiries import probes
from fusion_lead.jury.packing import cross_rows, house_rules, questions, same_change
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within.inquiries import rounds_left
from fusion_lead.storage.archive import Archive
from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff

_BASE = "base"  # its evidence takes a share as an entry does
_LABEL_BYTES = len("Entry AA: ")


class Fitted(Struct, frozen=True):
    """An entry as one fit shows it, but for its letter."""

    entry: PacketEntry
    cuts: list[str]  # what is left out, in words
    size: int  # the most bytes that both take, once they have the letter


def build_packets(run: Run, round_: Round, archive: Archive) -> tuple[list[SeatPacket], Blinding]:
    with blind_reader(run, archive) as reader:
        budgets = [run.spec.judges[judge].packet_bytes for judge in round_.judges]
        drafter = _RoundPackets(run, round_, reader, archive, budgets)
        # Judges all read the same entries: those that a quorum has room for.
        room = sorted(budgets)[(len(budgets) - 1) // 2]
        set_aside = drafter.set_aside(room) if run.policy.sets_aside_large_entries else {}
        packets = []
        for seat, (judge, labels, budget) in enumerate(zip(round_.judges, round_.labels, budgets, strict=True)):
            judged = {at: entry for at, entry in labels.items() if entry not in set_aside}
            if packet := drafter.packet(judged, budget, prompted=run.spec.judges[judge].kind != "command"):
                packet = replace(packet, inquiries=rounds_left(run, round_, seat))
                packets.append(SeatPacket(archive.store.put("packets", msgspec.json.encode(packet))))
            else:
                packets.append(SeatPacket(None, _too_large(judge, budget), "too_large"))
        return packets, replace(reader.record, set_aside=set_aside)


def blinded_diff(run: Run, entry: str, archive: Archive) -> str:
    """An entry's whole diff, as anyone may read it before the run is unsealed."""
    with blind_reader(run, archive) as reader:
        files = sorted(reader.files(entry), key=lambda file: file.path)
        return reader.blinder.scan.text(diffs.render(files), is_diff=True)


def fitted(blind: BlindEntry, fit: Fit, scan: Scan) -> Fitted:
    entry = scan.sweep(PacketEntry("", fit.diff(blind.files), fit.gate(blind.gate)))
    if hidden := entry.diff.count(MASK):
        # Otherwise a name would be a way to keep a line from the jury.
        note = f"Blinding masked {counted(hidden, 'added line')} of this entry, which no judge can read."
        entry = replace(entry, gate=replace(entry.gate, notes=[*entry.gate.notes, note]))
    cuts = [scan.text(cut) for cut in fit.cuts(blind.files, blind.gate)]
    return Fitted(entry, cuts, len(msgspec.json.encode([entry, cuts])) + _LABEL_BYTES * len(cuts))


def crossed(
    run: Run,
    round_: Round,
    blinded: Mapping[str, BlindEntry],
    letter: Mapping[str, str],
    blind: Callable[[str], str] | None = None,
) -> list[PacketCross]:
    """The informative tests of this round and how each entry fared. With `blind`, by case and with assertions."""
    commits = {letter[entry]: run.commit(entry) for entry in sorted(letter, key=lambda entry: _in_order(letter[entry]))}
    rows = []
    for writer, test in ((writer, test) for writer, tests in round_.cross.items() for test in tests):
        if not (test.informative or test.unfinished):
            continue
        told = partial(cross_rows.rows, test, run.commit(writer), commits, blind)
        if round_.stage == "pass1" and writer in letter:
            path = blinded[writer].shown.get(test.path, test.path)
            rows += [replace(row, path=path, label=letter[writer]) for row in told(None)]
        for graft in run.grafts if round_.stage == "pass2" else ():
            if (graft.entry, graft.path) == (writer, test.path):
                rows += [replace(row, path=graft.shown, graft=graft.id) for row in told(graft)]
    return sorted(rows, key=lambda row: (_in_order(row.label or row.graft or ""), row.path))


class _RoundPackets:
    """What all of a round's judges are shown. Their packets differ only in letters, order and fit."""

    def __init__(self, run: Run, round_: Round, reader: BlindReader, archive: Archive, budgets: list[int]) -> None:
        self._run, self._round_, room = run, round_, max(budgets)
        self._probed, self._probes_room = probes.ProbeResults(round_, reader.blinder, archive), min(budgets) // 8
        self._blind, self._cross_room = cache(reader.output), min(budgets) // 8
        self._scan = reader.blinder.scan
        self._contract = reader.contract_text
        self._blinded = {entry: reader.entry(entry, round_.gates[entry], room) for entry in round_.seated or ()}
        # Of an entry that was not read whole, it is not known what change it makes.
        known = {entry: blind for entry, blind in self._blinded.items() if FITS[-1] in blind.fits}
        self._agreement = same_change.agreeing(
            {entry: blind.files for entry, blind in known.items()},
            {entry: set(blind.gate.changed_tests) for entry, blind in known.items()},
        )
        changed = [file.source or file.path for blind in self._blinded.values() for file in blind.files]
        offered = all(rounds_left(run, round_, seat) for seat in range(len(round_.judges)))
        paths = [f"{reader.contract.gate.dir}/", *changed]
        self._house_rules = house_rules.read(reader, paths, min(budgets) // 8, offered=offered)
        self._reader, self._room = reader, room
        # Later, a count would set the control apart.
        self._seats = {entry: len(run.entries[entry].seats) for entry in self._blinded if round_.stage == "pass1"}
        self._criteria = questions.worded(run, round_, reader.contract, reader.blinder.words, archive)
        if (base := run.base_gate) and base.evidence:
            self._blinded[_BASE] = BlindEntry([], reader.gate(base, reader.blinder.stripper(), {}), {})
        self._fitted = cache(lambda entry, fit: fitted(self._blinded[entry], fit, self._scan))
        self._settled: tuple[int, dict[str, Fit]] = 0, {}  # the budget that settled who is judged, and their fits

    def set_aside(self, budget: int) -> dict[str, str]:
        """The entries that there is no room for in that many bytes, each with the reason."""
        labels = self._round_.labels[0]
        fits = self._allot(labels, budget)
        self._settled = budget, fits
        reason = (
            f"its code does not fit its share of a packet of {budget} bytes, even with its logs and other files cut; "
            "raise the judges' `packet_bytes`, or split the task"
        )
        return {
            entry: reason for entry in sorted(labels.values()) if entry not in fits and entry != self._round_.control
        }

    def packet(self, labels: Mapping[str, str], budget: int, *, prompted: bool) -> Packet | None:
        """The packet of these entries, if there is room for them all. Only a prompt has a use for starting trees."""
        needed = {*labels.values(), *self._blinded.keys() & {_BASE}}
        fits = self._allot(labels, budget)
        # Larger shares can leave less for an entry that is over its own.
        if not fits.keys() >= needed and budget >= self._settled[0]:
            fits = self._settled[1]
        if not fits.keys() >= needed:
            fits = self._allot(labels, budget, shareless=needed)
        if not labels or not fits.keys() >= needed:
            return None
        shown = {label: self._fitted(labels[label], fits[labels[label]]) for label in sorted(labels, key=_in_order)}
        packet = replace(
            self._frame(labels),
            entries=[replace(one.entry, label=label) for label, one in shown.items()],
            cuts=shares.cuts_told({f"Entry {label}": one.cuts for label, one in shown.items()}),
        )
        if _BASE in fits:
            base = self._fitted(_BASE, fits[_BASE])
            cuts = [*packet.cuts, *(f"The base: {cut}" for cut in base.cuts)]
            packet = replace(packet, base_gate=base.entry.gate, cuts=cuts)
        # Diffs that are cut differently cannot be compared.
        fit, *other_fits = {fits[entry] for entry in labels.values()}
        if not prompted or other_fits or fit not in FITS or len(labels) < 2:
            return packet
        fuller = replace(packet, starts=self._starts(fit))
        return fuller if len(msgspec.json.encode(fuller)) <= budget else packet

    def _starts(self, fit: Fit) -> list[str]:
        """The diffs of the trees that the finals grew from, in an order that says nothing of their seats."""
        shown = (self._scan.text(fit.diff(files), is_diff=True) for files, fits in self._start_files if fit in fits)
        return sorted(set(shown))

    @cached_property
    def _start_files(self) -> list[tuple[list[FileDiff], Sequence[Fit]]]:
        # Two repairs may have more in common with the first start than with each other's.
        rounds = [round_ for round_ in self._run.finals if round_.number <= self._round_.number]
        seats = [*rounds[0].seats, *self._round_.seats] if self._round_.stage == "pass2" and rounds else []
        starts = sorted({seat.start for seat in seats if seat.start})
        return [self._reader.changes(entry, self._room) for entry in starts]

    def _allot(self, labels: Mapping[str, str], budget: int, shareless: Collection[str] = (_BASE,)) -> dict[str, Fit]:
        present = {*labels.values(), _BASE}
        return shares.allot(
            {entry: blind.fits for entry, blind in self._blinded.items() if entry in present},
            lambda entry, fit: self._fitted(entry, fit).size,
            budget - len(msgspec.json.encode(self._frame(labels))),
            kept=[_BASE, self._round_.control or _BASE],
            last=[entry for entry, outcome in self._round_.gates.items() if outcome.status != "passed"],
            shareless=shareless,
        )

    def _crossed(self, letter: Mapping[str, str]) -> list[PacketCross]:
        """With assertions if there is room, and failing that by case, and failing that by file."""
        rows = crossed(self._run, self._round_, self._blinded, letter, self._blind)
        if len(msgspec.json.encode(rows)) > self._cross_room:
            rows = [replace(row, failures=[]) for row in rows]
        if len(msgspec.json.encode(rows)) > self._cross_room:
            rows = crossed(self._run, self._round_, self._blinded, letter)
        return [self._scan.sweep(row) for row in rows]

    def _frame(self, labels: Mapping[str, str]) -> Packet:
        """The packet without what can be cut."""
        letter = {labels[label]: label for label in sorted(labels, key=_in_order)}
        groups = [[label for entry, label in letter.items() if entry in group] for group in self._agreement]
        return Packet(
            stage=self._round_.stage,
            contract=self._contract,
            criteria=self._criteria,
            entries=[],
            cross=self._crossed(letter),
            house_rules=self._house_rules,
            agreement=sorted((group for group in groups if len(group) > 1), key=lambda group: _in_order(group[0])),
            copies={label: self._seats[entry] for entry, label in letter.items() if self._seats.get(entry, 1) > 1},
            probes=probes.fitted(self._probed.cited(letter), self._probes_room),
        )


def _in_order(label: str) -> tuple[int, str]:
    """Z comes before AA, and G9 before G10."""
    return len(label), label


def _too_large(judge: str, budget: int) -> str:
    return (
        "the code does not fit: with logs and generated files cut, the packet is still over this judge's "
        f"byte budget of {budget}; raise `packet_bytes` under [judges.{judge}], or split the task"
    )
