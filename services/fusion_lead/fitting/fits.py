"""What is cut of an entry so that it fits a packet or a brief. Every entry goes down the same steps."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.judging import PacketGate
from fusion_contracts.text import clip, counted
from fusion_lead.fitting import hunks
from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff, Hunk

_LOCK_FILES = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "packages.lock.json", "go.sum")
# By name alone: a mark inside the file would let an entry choose which of its code goes unread.
_GENERATED = (".lock", ".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", "_pb2.pyi", ".snap", ".svg")
# A file of a kind that is not listed may be code, such as a migration or a template, and is shown whole.
_DATA = re.compile(
    r"\.(te?xt|log(\.\d+)?|out(put)?|err|std(out|err)|[ct]sv|dat|dump|(geo|nd)?json[cl5]?|xml|ya?ml|har|ipynb|pot?|info"
    r"|golden|expected|diff|patch|orig|rej|bak|tmp|prof|trace)$|(^|/)[^./]*$",
    re.IGNORECASE,
)
_LISTS = ("problems", "notes", "changed_tests", "excused")
_LINES = 5  # of problems, notes or changed tests, when they have to be cut
_DATA_FILES = 50  # that are still named when none is shown
_WIDTH = 500  # of an unchanged line, once data is cut


class Fit(Struct, frozen=True):
    context: int = 20  # unchanged lines on each side of a change
    passed_log: int = 16_000  # characters, from the end
    failed_log: int = 64_000
    generated: bool = True
    deleted: bool = True  # the text of a file that is deleted whole
    lists: bool = True
    data: int | None = None  # characters of each file that is not code, from the start

    @property
    def functions(self) -> bool:
        """Whether a change comes with the whole function that it is in."""
        return self.context >= FITS[0].context

    def diff(self, files: Iterable[FileDiff]) -> str:
        return diffs.render(map(self._file, self._named(list(files))))

    def gate(self, gate: PacketGate) -> PacketGate:
        checks = []
        for check in gate.checks:
            log = _tail(check.log, self._log_size(check.status))
            checks.append(replace(check, log=log, problems=self._list(check.problems)))
        return replace(gate, checks=checks, **{name: self._list(getattr(gate, name)) for name in _LISTS})

    def cuts(self, files: list[FileDiff], gate: PacketGate) -> Iterator[str]:
        """What this fit leaves out of these files and this evidence, in words."""
        for status in ("passed", "failed"):
            size = self._log_size(status)
            if any(check.status == status and len(check.log) > size for check in gate.checks):
                how = f"cut to their last {size} characters" if size else "left out"
                yield f"The logs of checks that {status} are {how}."
        if any(file.binary for file in files):
            yield "Binary files are named, and their content is left out."
        if not self.generated and any(_is_generated(file.path) for file in files):
            yield "Generated files, such as lock files, are named, and their content is left out."
        if not self.deleted and any(file.status == "D" for file in files):
            yield "Deleted files are named, and their content is left out."
        if self.context < FITS[0].context:
            yield f"Each change has {self.context} unchanged lines around it, in place of {FITS[0].context}."
        lists = [each.problems for each in gate.checks] + [getattr(gate, name) for name in _LISTS]
        if any(self._list(items) != items for items in lists):
            yield f"Lists of the gate's problems, notes and tests are cut to their first {_LINES}."
        if self.data is None:
            return
        if long := [file.path for file in files if not self.omits(file) and self._is_long(file)]:
            how = f"cut to about their first {self.data} characters" if self.data else "left out"
            names = ", ".join(self._list(long))
            yield f"The changes to {counted(len(long), 'file')} other than code are {how}: {names}."
        if unnamed := len(files) - len(self._named(files)):
            yield f"Of the files other than code, {unnamed} are not even named."
        if any(line.kind == " " and len(line.text) > _WIDTH for file in files for line in file.lines):
            yield f"Unchanged lines are cut to {_WIDTH} characters."

    def omits(self, file: FileDiff) -> bool:
        return (not self.generated and _is_generated(file.path)) or (not self.deleted and file.status == "D")

    def room_for(self, file: FileDiff) -> int | None:
        """How many characters of the file's hunks are shown, if not all."""
        return 0 if self.omits(file) else self.data if _is_data(file) else None

    def _file(self, file: FileDiff) -> FileDiff:
        room = self.room_for(file)
        parts = [] if room == 0 else hunks.narrowed(file, self.context, whole_functions=self.functions).hunks
        if self.data is not None:
            parts = list(map(_with_short_context, parts))
        return replace(file, hunks=list(_first(parts, room)) if room else parts)

    def _is_long(self, file: FileDiff) -> bool:
        room = self.room_for(file)
        return room is not None and sum(len(line.text) + 2 for line in hunks.narrowed(file, self.context).lines) > room

    def _named(self, files: list[FileDiff]) -> list[FileDiff]:
        unnamed = {file.path for file in [*filter(_is_data, files)][_DATA_FILES:]} if self.data == 0 else ()
        return [file for file in files if file.path not in unnamed]

    def _log_size(self, status: str) -> int:
        return self.passed_log if status == "passed" else self.failed_log

    def _list(self, items: list[str]) -> list[str]:
        return items if self.lists else [item[:500] for item in items[:_LINES]]


FITS = (
    Fit(),
    Fit(passed_log=0, failed_log=8_000),
    Fit(passed_log=0, failed_log=8_000, generated=False),
    Fit(passed_log=0, failed_log=2_000, generated=False, context=10),
    Fit(passed_log=0, failed_log=2_000, generated=False, context=hunks.PLAIN),
    Fit(passed_log=0, failed_log=0, generated=False, context=hunks.PLAIN, deleted=False, lists=False),
)
"""The fits, from the most generous to the least. None cuts a line that an entry adds to its own code."""
DEEPER_FITS = tuple(replace(FITS[-1], failed_log=data // 8, data=data) for data in (16_000, 1_000, 0))
"""The steps after those, which cut what an entry adds besides code: output, data and documents."""


def _is_data(file: FileDiff) -> bool:
    runnable = any(mode.endswith(("100755", "120000")) for mode in file.modes)
    if file.status == "D" or _is_generated(file.path):
        return True
    if runnable or diffs.is_source(file.path):
        return False
    return diffs.is_document(file.path) or bool(_DATA.search(file.path))


def _with_short_context(hunk: Hunk) -> Hunk:
    return replace(hunk, lines=[it._replace(text=clip(it.text, _WIDTH)) if it.kind == " " else it for it in hunk.lines])


def _first(parts: list[Hunk], room: int) -> Iterator[Hunk]:
    for hunk in parts:
        lines = []
        for line in hunk.lines:
            if room <= 0:
                break
            lines.append(line._replace(text=clip(line.text, room)))
            room -= len(line.text) + 2
        if lines:
            yield replace(hunk, lines=lines)


def _is_generated(path: str) -> bool:
    return path.endswith(_GENERATED) or path.rpartition("/")[2] in _LOCK_FILES


def _tail(log: str, size: int) -> str:
    return log if len(log) <= size else "…" + log[-size:] if size else ""
