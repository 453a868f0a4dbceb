"""Everything that an entry brings before a jury or an integrator, read from the archive and blinded once."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from msgspec import Struct

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_contracts.artifacts.judging import PacketCheck, PacketGate
from fusion_contracts.log.events import Blinding, GateOutcome, HiddenLine
from fusion_lead.blinding import finder
from fusion_lead.blinding.blinder import Blinder
from fusion_lead.blinding.names import Name
from fusion_lead.blinding.stripper import NO_CREDIT, Stripper, without_timings
from fusion_lead.fitting import hunks
from fusion_lead.fitting.fits import DEEPER_FITS, FITS, Fit
from fusion_lead.rules.state import Run
from fusion_lead.storage.archive import Archive
from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff
from fusion_workspace.git.comparing.moves import with_moves
from fusion_workspace.git.workspace import Workspace

_HOPELESS = 4  # stripping never shrinks a real diff to a quarter
_MOST_HIDDEN = 10  # lines of one entry that the log names
_HIDDEN_CHARS = 200
_MOST_FILES_WIDENED = 200  # each is read from the base
_WHOLE_BYTES = 512 << 10  # a file up to this size is held whole, which lets its change be read as code
# Any short name turns up by chance in the checksums of a lock file.
_ENCODED = r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40,}+=|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{64,}"


class BaseReader:
    """What blinding needs to know of the base. Git is started only when a question comes up."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(self.workspace.base_paths())

    def __contains__(self, path: object) -> bool:
        return path in self.paths

    def uses(self, names: Collection[Name]) -> set[Name]:
        """The names that stand as names in the base's paths or text: `decline` is no use of `cline`."""
        parts = self.workspace.base_contains({part for name in names for part in name.parts})
        likely = [name for name in names if parts.issuperset(name.parts)]
        if not likely:
            return set()
        lines = diffs.decode(self.workspace.base_lines({max(name.parts, key=len) for name in likely}))
        return finder.present(likely, "\n".join([*self.paths, re.sub(_ENCODED, " ", lines)]))

    def text(self, path: str) -> str | None:
        data = self.workspace.read(path)
        return None if data is None else diffs.decode(data)

    def widened(self, file: FileDiff) -> FileDiff:
        """The file whole if it is small, and otherwise with as much around each change as any fit shows."""
        if (copy := self.workspace.copy_of(file.source or file.path)) is None:
            return file
        if copy.stat().st_size <= _WHOLE_BYTES:
            return hunks.whole(file, diffs.decode(copy.read_bytes()))
        with copy.open("rb") as rows:
            return hunks.extended(file, rows, hunks.around(file, FITS[0].context))


class BlindEntry(Struct, frozen=True):
    """One entry, blinded, before anything is cut to fit."""

    files: list[FileDiff]
    gate: PacketGate
    shown: dict[str, str]  # from a real path to the one shown, where they differ
    fits: Sequence[Fit] = FITS  # those that it can take; with none, it was too large to be read


class BlindReader:
    """Reads entries and their evidence from the archive, and blinds them."""

    def __init__(self, run: Run, archive: Archive, base: BaseReader) -> None:
        frozen = archive.contract(run.spec.contract)
        self.blinder = Blinder(run, frozen, base.uses)
        self.contract = self.blinder.contract(frozen)
        stored = archive.get("contracts", run.spec.contract)  # as frozen, by whichever release
        self.contract_text = (stored if self.contract == frozen else self.contract.render()).decode()
        self._run = run
        self._archive = archive
        self.base = base  # in which nothing is blinded
        self._paths: dict[str, dict[str, str]] = {}
        self._hidden: dict[str, list[HiddenLine]] = {}

    @property
    def record(self) -> Blinding:
        return Blinding(dict(+self.blinder.counts), len(self.blinder.scan.masked), self._paths, hidden=self._hidden)

    def output(self, text: str) -> str:
        """What a test printed, blinded."""
        return self.blinder.code(without_timings(text, self.blinder.counts))

    def files(self, entry: str) -> list[FileDiff]:
        changes = diffs.parse(diffs.decode(self._stored(entry)))
        return self.blinder.files(changes, self.blinder.stripper(), self.base)

    def changes(self, entry: str, room: int) -> tuple[list[FileDiff], Sequence[Fit]]:
        """An entry's files and fits as `entry` gives them, for one that is not itself judged."""
        changes, fits = self._changes(entry, room)
        files = self.blinder.files(changes, self.blinder.stripper(), self.base)
        return sorted(files, key=lambda file: file.path), fits

    def gate(self, outcome: GateOutcome, stripper: Stripper, shown: Mapping[str, str]) -> PacketGate:
        """The gate's evidence, blinded. Of hidden tests it tells only whether they passed."""

        def blind(text: str) -> str:
            return stripper.strip(without_timings(text, self.blinder.counts))

        def check(result: CheckResult) -> PacketCheck:
            return PacketCheck(
                name=result.name,
                status="passed" if result.passed else "failed",
                tests="own" if result.tests == "own" else "base",
                judged_by=result.judged_by,
                problems=[blind(problem) for problem in result.problems],
                log=blind(result.log),
                cases_passed=[*result.cases.values()].count("passed") if result.cases else None,
            )

        status = outcome.status == "passed"
        if outcome.evidence is None:
            return PacketGate("passed" if status else "failed", problems=["the gate could not run"])
        evidence = self._archive.evidence(outcome.evidence)
        return PacketGate(
            status="passed" if status else "failed",
            checks=[check(result) for result in evidence.checks if result.tests != "hidden"],
            problems=[blind(problem) for problem in evidence.problems],
            notes=[blind(note) for note in evidence.notes],
            changed_tests=[shown.get(path, path) for path in evidence.changed_tests],
            hidden_passed=evidence.hidden_passed,
            excused=[stripper.strip(case) for case in evidence.excused],
            flaky=evidence.flaky,
        )

    def entry(self, entry: str, outcome: GateOutcome, room: int) -> BlindEntry:
        """The entry, with the fits that stand a chance in that many bytes."""
        changes, fits = self._changes(entry, room)
        stripper = self.blinder.stripper()
        files = self.blinder.files(changes, stripper, self.base)
        shown = {real.path: file.path for real, file in zip(changes, files, strict=True) if real.path != file.path}
        if shown:
            self._paths[entry] = {path: real for real, path in shown.items()}
        if hidden := _hidden_lines(changes, files):
            self._hidden[entry] = hidden
        # Git sorted by the real names, which would hint at them.
        return BlindEntry(sorted(files, key=lambda file: file.path), self.gate(outcome, stripper, shown), shown, fits)

    def _stored(self, entry: str) -> bytes:
        digest = self._run.entries[entry].first.diff
        assert digest, "an entry with a commit has a diff"
        return with_moves(self._archive.get("records", digest))

    def _changes(self, entry: str, room: int) -> tuple[list[FileDiff], Sequence[Fit]]:
        """An entry's changes, and the fits that it could take. What none of those would show is not read."""
        stored, fits = self._stored(entry), [*FITS, *DEEPER_FITS]

        def readable(file: FileDiff) -> int | None:
            shown = fits[0].room_for(file)
            return shown and _HOPELESS * shown

        size = len(stored)
        while size > _HOPELESS * room:
            fits.pop(0)
            if not fits:
                return [], []
            stored, size = diffs.shortened(stored, readable)
        files = diffs.parse(diffs.decode(stored))
        if fits[0].context > hunks.PLAIN and sum(not hunks.is_whole(file) for file in files) <= _MOST_FILES_WIDENED:
            files = [file if hunks.is_whole(file) else self.base.widened(file) for file in files]
        return files, fits


def _hidden_lines(real: list[FileDiff], blinded: list[FileDiff]) -> list[HiddenLine]:
    """The first few lines that the blinding changed, credits before the rest."""
    found = [
        (NO_CREDIT not in seen.text, file.path, line.new, line.text.strip()[:_HIDDEN_CHARS])
        for file, shown in zip(real, blinded, strict=True)
        for line, seen in zip(file.lines, shown.lines, strict=True)
        if line.new and line.text != seen.text
    ]
    return [HiddenLine(path, number, text) for _, path, number, text in sorted(found)[:_MOST_HIDDEN]]


@contextmanager
def blind_reader(run: Run, archive: Archive) -> Iterator[BlindReader]:
    with archive.workspace(run.spec.base) as workspace:
        yield BlindReader(run, archive, BaseReader(workspace))
