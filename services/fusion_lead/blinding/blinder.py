"""A run's names, applied to diffs, paths and judges' words."""

from collections import Counter
from collections.abc import Callable, Collection, Container

from msgspec.structs import replace

from fusion_contracts.artifacts.contract import Contract, Criterion
from fusion_lead.blinding.names import Name, names_of
from fusion_lead.blinding.scan import Scan
from fusion_lead.blinding.stripper import STAND_IN, Stripper, Traces, Vocabulary
from fusion_lead.rules.state import Run
from fusion_workspace.diffs import FileDiff, Hunk

_DOCUMENTS = (".md", ".rst", ".txt", ".adoc")


class Blinder:
    """The blinding of one round's packets, or of its briefs. `in_base` says which of some names the base uses."""

    def __init__(self, run: Run, contract: Contract, in_base: Callable[[Collection[Name]], set[Name]]) -> None:
        # A reviewer knew the authors, so a name is not spared for standing in their feedback.
        self._feedback = run.spec.inheritance.feedback if run.spec.inheritance else []
        asked = [criterion.text for criterion in contract.criteria if criterion.id not in self._feedback]
        task = "\n".join([contract.title, contract.body, *asked])
        self._vocabulary = Vocabulary(names_of(run.spec, task), task, in_base)
        snapshots = [entry.first.snapshot for entry in run.entries.values() if entry.first.snapshot]
        self._traces = Traces([*run.entries, *(name for each in snapshots for name in (each.commit, each.tree))])
        self.counts: Counter[str] = Counter()
        self.scan = Scan(self._vocabulary.names, self._traces.prefixes, self._vocabulary.familiar)

    def stripper(self) -> Stripper:
        return Stripper(self._vocabulary, self._traces, self.counts)

    def words(self, text: str) -> str:
        """A judge's words, fit to pass on."""
        return self.scan.text(self.stripper().strip(text, prose=True))

    def code(self, text: str, path: str = "") -> str:
        """Part of a file, or a program's output, fit to pass on. Its lines stay where they are."""
        return self.scan.text(self.stripper().strip(text, prose=path.lower().endswith(_DOCUMENTS)))

    def contract(self, contract: Contract) -> Contract:
        """The contract with no name in a reviewer's feedback."""
        criteria = [
            Criterion(each.id, self.words(each.text)) if each.id in self._feedback else each
            for each in contract.criteria
        ]
        return replace(contract, criteria=criteria)

    def files(self, files: list[FileDiff], stripper: Stripper, taken: Container[str]) -> list[FileDiff]:
        """The files without names, line for line and in order. No path is changed into one that is `taken`."""
        stripped = [replace(file, hunks=_without_names(file, stripper)) for file in files]
        shown: dict[str, str] = {}
        used = {file.path for file in files}
        copies: Counter[str] = Counter()
        for file in files:
            plain = stripper.strip(file.path) if file.status == "A" or file.source else file.path
            plain = STAND_IN if self.scan.leaks(plain) else plain
            path = plain
            while plain != file.path and (path in used or path in taken):
                copies[plain] += 1
                path = _numbered(plain, copies[plain] + 1)
            used.add(shown.setdefault(file.path, path))
        return [replace(file, path=shown[file.path]) for file in stripped]


def _without_names(file: FileDiff, stripper: Stripper) -> list[Hunk]:
    """The file's hunks with the added lines stripped. The other lines are the base's, and point at no author."""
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
