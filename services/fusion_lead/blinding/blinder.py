"""Everything that an entry brings before a jury or an integrator, blinded once."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from fusion_contracts.contract import Contract
from fusion_contracts.events import Blinding, GateOutcome
from fusion_contracts.gate import CheckResult
from fusion_contracts.judging import PacketCheck, PacketGate
from fusion_lead import diffs, hunks
from fusion_lead.archive import Archive
from fusion_lead.blinding.base import BaseReader
from fusion_lead.blinding.names import Name, names_of
from fusion_lead.blinding.scan import Scan
from fusion_lead.blinding.stripper import STAND_IN, Stripper, Vocabulary
from fusion_lead.blinding.traces import Traces, without_timings
from fusion_lead.diffs import FileDiff, Hunk
from fusion_lead.rules.state import Run

_DOCUMENTS = (".md", ".rst", ".txt", ".adoc")
_MOST_FILES_WIDENED = 200  # each is read from the base


@dataclass(frozen=True)
class Exhibit:
    """One entry, blinded, before anything is cut to fit."""

    files: list[FileDiff]
    gate: PacketGate
    shown: dict[str, str]  # from a real path to the one shown, where they differ


class Blinder:
    """For one round's packets, or its briefs. `in_base` says which of some names the base uses."""

    def __init__(self, run: Run, contract: Contract, in_base: Callable[[Collection[Name]], set[Name]]) -> None:
        task = contract.render().decode()
        own_words = "\n".join([contract.title, contract.body, *(criterion.text for criterion in contract.criteria)])
        self._vocabulary = Vocabulary(names_of(run.spec, own_words), task, in_base)
        self._traces = Traces.of(run)
        self.counts: Counter[str] = Counter()
        self.scan = Scan(self._vocabulary.names, self._traces.prefixes, self._vocabulary.familiar)

    def stripper(self) -> Stripper:
        return Stripper(self._vocabulary, self._traces, self.counts)

    def words(self, text: str) -> str:
        """A judge's words, fit to pass on."""
        return self.scan.text(self.stripper().strip(text, prose=True))

    def files(self, files: list[FileDiff], stripper: Stripper, taken: Callable[[str], bool]) -> list[FileDiff]:
        """The same files and lines, in the same order. `taken` says whether the base has a path."""
        stripped = [replace(file, hunks=_without_names(file, stripper)) for file in files]
        shown: dict[str, str] = {}
        used = {file.path for file in files}
        copies: Counter[str] = Counter()
        for file in files:
            plain = stripper.strip(file.path) if file.status == "A" else file.path
            plain = STAND_IN if self.scan.leaks(plain) else plain
            path = plain
            while plain != file.path and (path in used or taken(path)):
                copies[plain] += 1
                path = _numbered(plain, copies[plain] + 1)
            used.add(shown.setdefault(file.path, path))
        return [replace(file, path=shown[file.path]) for file in stripped]


class Exhibitor:
    """Reads entries and their evidence from the archive, and blinds them."""

    def __init__(self, run: Run, archive: Archive, base: BaseReader) -> None:
        self.contract = archive.contract(run.spec.contract)
        self.blinder = Blinder(run, self.contract, base.uses)
        self._run = run
        self._archive = archive
        self._base = base
        self._paths: dict[str, dict[str, str]] = {}

    @property
    def record(self) -> Blinding:
        return Blinding(dict(+self.blinder.counts), len(self.blinder.scan.masked), self._paths)

    def exhibits(self, outcomes: Mapping[str, GateOutcome]) -> dict[str, Exhibit]:
        """These entries, each with its changed files whole, unless together they change too many."""
        changes = {entry: self._changes(entry) for entry in outcomes}
        partial = {file.path for files in changes.values() for file in files if not hunks.is_whole(file)}
        if len(partial) <= _MOST_FILES_WIDENED:
            changes = {entry: [self._whole(file) for file in files] for entry, files in changes.items()}
        return {entry: self._exhibit(entry, changes[entry], outcome) for entry, outcome in outcomes.items()}

    def files(self, entry: str) -> list[FileDiff]:
        return self.blinder.files(self._changes(entry), self.blinder.stripper(), self._in_base)

    def gate(self, outcome: GateOutcome, stripper: Stripper, shown: Mapping[str, str]) -> PacketGate:
        """Of hidden tests it tells only whether they passed."""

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
        )

    def _exhibit(self, entry: str, changes: list[FileDiff], outcome: GateOutcome) -> Exhibit:
        stripper = self.blinder.stripper()
        files = self.blinder.files(changes, stripper, self._in_base)
        shown = {real.path: file.path for real, file in zip(changes, files, strict=True) if real.path != file.path}
        if shown:
            self._paths[entry] = {path: real for real, path in shown.items()}
        # Git sorted by the real names, which would hint at them.
        return Exhibit(sorted(files, key=lambda file: file.path), self.gate(outcome, stripper, shown), shown)

    def _changes(self, entry: str) -> list[FileDiff]:
        digest = self._run.entries[entry].first.diff
        return diffs.parse(diffs.decode(self._archive.get("records", digest))) if digest else []

    def _whole(self, file: FileDiff) -> FileDiff:
        text = None if hunks.is_whole(file) else self._base.text(file.path)
        return file if text is None else hunks.whole(file, text)

    def _in_base(self, path: str) -> bool:
        return path in self._base.paths


@contextmanager
def exhibitor(run: Run, archive: Archive) -> Iterator[Exhibitor]:
    with ExitStack() as stack:
        yield Exhibitor(run, archive, BaseReader(archive, run.spec.base, stack))


def _without_names(file: FileDiff, stripper: Stripper) -> list[Hunk]:
    """Only added lines are the entry's. The others are the base's, and say nothing of an author."""
    added = "\n".join(line.text for line in file.lines if line.kind == "+")
    stripped = stripper.strip(added, prose=file.path.lower().endswith(_DOCUMENTS))
    if stripped == added:
        return file.hunks
    texts = iter(stripped.split("\n"))
    return [
        replace(hunk, lines=[line._replace(text=next(texts)) if line.kind == "+" else line for line in hunk.lines])
        for hunk in file.hunks
    ]


def _numbered(path: str, number: int) -> str:
    folder, slash, name = path.rpartition("/")
    stem, dot, suffix = name[1:].partition(".")
    return f"{folder}{slash}{name[:1]}{stem}~{number}{dot}{suffix}"
