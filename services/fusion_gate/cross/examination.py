"""Cross-examination: candidates' tests, run on the base and on their rivals."""

import math
import posixpath
import re
import shlex
from contextlib import suppress

from msgspec import Struct

from fusion_contracts.artifacts.evidence import CrossTest
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.messages.jobs import CrossExamine, Writer
from fusion_contracts.settings.gate import Check
from fusion_gate.base_tests.split import TestFiles
from fusion_gate.cross import details as cross_details
from fusion_gate.cross.details import Trial, assertion
from fusion_gate.files import File
from fusion_gate.reports import junit
from fusion_gate.reports.cases import Cases
from fusion_gate.reports.origins import is_source
from fusion_gate.running.checkout import Checkout, Checkouts, Obstructed
from fusion_runtime.worker.context import JobContext
from fusion_workspace.git.objects import EXECUTABLE, SYMLINK
from fusion_workspace.git.paths import shown

FILES = 10

_TEST_NAME = re.compile(r"(^|[._-])(tests?|spec)([._-]|$)|^test|(Tests?|Spec)\.")
_SUPPORT = re.compile(r"__init__\.py$|(^|/)(testdata|fixtures|__snapshots__|__mocks__)/")
# A run that takes this much longer than the writer's own has hung, and must not use up the others' time.
_SLOWER, _AT_LEAST = 10, 30.0
_DETAIL_BYTES = 100_000  # of a job, whose result is one record of the log


class _Lent(Struct):
    """One writer's tests, and how they have fared."""

    writer: Snapshot
    paths: list[str]
    overlay: dict[str, File | None]  # fixtures and helpers travel with the tests
    left: float  # seconds
    passes: dict[str, dict[str | None, bool]] = {}  # by path and commit; None is the base
    trials: dict[str, dict[str | None, Trial]] = {}  # likewise, of runs that ended
    patience: dict[str, float] = {}
    waited: dict[tuple[str, str | None], float] = {}  # the limits that ended runs

    def due(self, commit: str | None) -> list[str]:
        """Its files that may yet tell something, or on their writer all."""
        own = self.writer.commit
        return [
            path
            for path in self.paths
            if commit == own or (self.passes[path].get(own, True) and not self.passes[path].get(None))
        ]

    def outcome(self, path: str) -> CrossTest:
        patience = self.patience.get(path, math.inf)
        hung = {commit: False for (name, commit), limit in self.waited.items() if name == path and limit >= patience}
        passes, own = hung | self.passes[path], self.writer.commit
        informative = passes.get(own) is True and passes.get(None) is False
        told = {commit: passed for commit, passed in passes.items() if commit and (informative or commit == own)}
        unfinished = own not in passes or (passes[own] and None not in passes)
        test, file = CrossTest(shown(path), informative, told, unfinished), self.overlay[path]
        source = file.data.decode(errors="replace") if file else ""
        return cross_details.detailed(test, self.trials.get(path, {}), own, source)


class CrossExamination:
    """Each commit is checked out once, and borrows one writer's tests after another."""

    def __init__(self, job: CrossExamine, context: JobContext) -> None:
        self._job, self._checkouts = job, Checkouts(job, context)
        self._contract, self._workspace = self._checkouts.contract, self._checkouts.workspace
        self._side = TestFiles(self._contract, self._workspace)

    def by_writer(self) -> list[list[CrossTest]]:
        job = self._job
        loans = [self._lent(each) for each in (Writer(job.writer, job.paths), *job.others)]
        for snapshot in dict.fromkeys([job.writer, None, *(loan.writer for loan in loans), *job.rivals]):
            examined = snapshot is None or snapshot in job.rivals
            self._visit(snapshot, [loan for loan in loans if examined or loan.writer == snapshot])
        self._checkouts.close()
        room = _DETAIL_BYTES // len(loans)
        return [cross_details.within([loan.outcome(path) for path in loan.paths], room) for loan in loans]

    def _lent(self, writer: Writer) -> _Lent:
        restoration = self._side.restoration(writer.entry)
        changed = [
            path for path in restoration.changed if path not in restoration.rewritten and self._contract.gate.cross
        ]
        overlay = {path: self._file(path, writer.entry) for path in changed}
        runnable = [
            path
            for path in changed
            if shown(path) in writer.paths and overlay[path] and is_source(path)
            if not (_SUPPORT.search(path) or self._side.is_runner_file(path))
        ]
        paths = sorted(runnable, key=lambda path: (not _TEST_NAME.search(posixpath.basename(path)), path))[:FILES]
        return _Lent(writer.entry, paths, overlay, self._contract.gate.cross_timeout, {path: {} for path in paths})

    def _file(self, path: str, snapshot: Snapshot) -> File | None:
        data, mode = self._workspace.read(path, snapshot), self._workspace.mode(path, snapshot)
        return None if data is None else File(data, executable=mode == EXECUTABLE, link=mode == SYMLINK)

    def _visit(self, snapshot: Snapshot | None, loans: list[_Lent]) -> None:
        commit, workdir, usable = snapshot.commit if snapshot else None, None, True
        for loan in loans:
            if not (paths := loan.due(commit)) or loan.left <= 0:
                continue
            if workdir is None or (usable and workdir.spoiled):  # or one writer could make a rival fail another's tests
                workdir = self._checkouts.fresh(snapshot)
                if snapshot:  # or a rival's own runner files could answer for it
                    workdir.reverse(self._side.restoration(snapshot))
                usable = not workdir.set_up()
            try:
                if not usable:
                    raise Obstructed
                with workdir.borrowing(loan.overlay):
                    for path in paths:
                        self._try(workdir, commit, loan, path)
            except Obstructed:
                for path in paths:
                    loan.passes[path].setdefault(commit, False)

    def _try(self, workdir: Checkout, commit: str | None, loan: _Lent, path: str) -> None:
        gate, own = self._contract.gate, commit == loan.writer.commit
        share = max(_AT_LEAST, gate.cross_timeout / (2 + len(self._job.rivals)))  # until its writer has run it
        limit = loan.left if own else min(loan.left, loan.patience.get(path, share))
        if limit <= 0:
            return
        workdir.mend()
        name = posixpath.relpath(path, workdir.dir or ".")
        argument = shlex.quote(name if name[0].isalnum() else f"./{name}")
        reports = self._reports(workdir)
        outcome = workdir.run(Check((gate.cross or "").replace("{files}", argument), timeout=limit))
        loan.left -= outcome.seconds
        if outcome.unstarted:  # a service is down, so the test did not run
            return
        if outcome.timed_out:
            loan.waited[path, commit] = limit
            return
        passed = loan.passes[path][commit] = outcome.exit_code == 0
        said = "" if passed else assertion(workdir.logs.of(outcome))
        loan.trials.setdefault(path, {})[commit] = Trial(passed, said, *_cases(workdir, reports))
        if own:
            loan.patience[path] = max(_AT_LEAST, _SLOWER * outcome.seconds)

    def _reports(self, workdir: Checkout) -> list[junit.Reports]:
        """Where the checks write JUnit reports. `gate.cross` may write one there too."""
        patterns = {check.junit for check in self._contract.gate.named_checks().values() if check.junit}
        places = [junit.Reports(workdir.checkout, pattern, workdir.dir) for pattern in sorted(patterns)]
        with suppress(PermissionError):
            for reports in places:
                reports.clear(spare=lambda _: True)
            return places
        return []


def _cases(workdir: Checkout, places: list[junit.Reports]) -> tuple[Cases, dict[str, str]]:
    """The cases in the report that a run wrote, if it did, and the assertions of those that failed."""
    for reports in places:
        with suppress(junit.BadReport, PermissionError, RecursionError):
            cases = reports.read(workdir.logs.neutral)
            return cases, {name: assertion(workdir.logs.neutral(text)) for name, text in reports.messages.items()}
    return {}, {}
