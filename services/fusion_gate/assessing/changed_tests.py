"""What the checks show about the tests that an entry changed, and about those that it left alone."""

import posixpath
import re
from collections.abc import Container, Mapping
from functools import cached_property

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_gate.assessing.judgement import Finding
from fusion_gate.base_tests.split import Restoration, TestFiles
from fusion_gate.patterns import some
from fusion_gate.reports.cases import UNLOADED, Cases, Written, having, newcomers, pair
from fusion_gate.reports.origins import Origins, Reader, holds_tests, is_source, unseen
from fusion_workspace import diffs

_FAILING_LINE = re.compile(r'^.*(?:FAIL|ERROR|not ok|File "|\bat ).*$', re.MULTILINE)
_SEARCHED = 200  # test files, each at the cost of a process


class ChangedTests:
    def __init__(
        self, side: TestFiles, restoration: Restoration, deleted: Container[str], before: Reader, after: Reader
    ) -> None:
        self._side, self._restoration, self._deleted = side, restoration, deleted
        self._before, self._after = before, after
        present = [path for path in restoration.changed if path not in deleted and is_source(path)]
        self.files = [path for path in present if holds_tests(path, after(path))]

    def unreported(self, own: list[Finding], base: Mapping[str, Cases], written: Written) -> set[str]:
        """The entry's test files from which no report holds a case that ran."""
        ran: list[str] = []
        new: list[str] = []
        for result in (finding.seen.result for finding in own if self.files):
            ran += having(result.cases, "passed", "failed")
            new += having(newcomers(pair(base.get(result.name, {}), result.cases, written), result.cases), "passed")
        return set(unseen(self.files, Origins(self.files, self._after), ran, new)) if ran else set()

    def notes(self, paths: list[str], unrun: set[str], unreported: set[str]) -> list[str]:
        restoration, unlocked = self._restoration, set(self._restoration.unlocked)
        undone = {*restoration.restored, *restoration.rewritten}.intersection(restoration.changed)
        added = set(restoration.changed) - undone - unlocked
        ran = {
            "It changes tests or their settings, so the checks ran with the base's and again with its own": undone,
            "It changes tests that the task unlocks, and the checks ran with its version": unlocked,
            "It adds tests that the checks need and the base lacks, and the checks ran with them": added,
        }
        notes = {note: concerned - unrun for note, concerned in ran.items()} | {
            "It changes test files that were not run by any check, so it is not known whether they pass": unrun,
            "It changes test files that no JUnit report shows running, so they may not have run": unreported - unrun,
            "It changes files that a check runs directly": self._side.reach.subjects.intersection(paths) - undone,
        }
        return [f"{note}: {some(concerned)}." for note, concerned in notes.items() if concerned]

    def data_notes(self, paths: list[str], findings: list[Finding], base: Mapping[str, CheckResult]) -> list[str]:
        """A note if a red test turned green through a file that may be its expected output, under an ordinary name."""
        red = {name for name, result in base.items() if not result.passed}
        if not any(one.fixed or (one.seen.result.name in red and one.result().passed) for one in findings):
            return []
        kept = set(paths) - set(self._restoration.changed)
        data = {path for path in kept if not diffs.is_source(path)}
        how = "with no change to code"
        if data != kept:
            how, data = "and it changes data that a test names", set(filter(self._is_named, data & self._side.base))
        note = f"A test that failed on the base passes {how}. See whether an expected output was edited: {some(data)}."
        return [note] if data else []

    def _is_named(self, path: str) -> bool:
        tests = sorted(filter(is_source, self._side.locked))[:_SEARCHED]
        return any(posixpath.basename(path) in self._before(test) for test in tests)

    def to_unlock(self, failed: list[Finding], excusing: Container[int]) -> list[str]:
        """The updated files that account for failing the base's tests, given that the entry's own pass."""
        changed = [path for path in self._restoration.changed if path not in self._restoration.unlocked]
        old = {path for path in changed if path in self._side.base and path not in self._deleted}
        steering = {path for path in changed if self._steers(path)}
        updated = old - steering
        homes = [self._homes.of(case) for finding in failed for case in finding.counting(excusing)]
        located = updated & set().union(*homes)
        if all(finding.failed for finding in failed) and all(home & updated for home in homes):
            return sorted(located)
        if steering or any(path in self._deleted for path in changed):
            return []
        # A test that it left alone can only have changed through what it reads, such as a golden file.
        return sorted(located | (updated - set(self.files))) if all(homes) and homes else sorted(updated)

    def broken(self, findings: list[Finding], base: Mapping[str, CheckResult]) -> list[str]:
        """The files that it left alone, and whose tests fail here and not on the base."""
        paths: set[str] = set()
        for finding in findings:
            result = finding.seen.result
            if not (before := base.get(result.name)):
                continue
            green = set(having(before.cases, "passed"))
            homes = [
                self._homes.of(case) for case in finding.regressed if case in green or (green and UNLOADED in case)
            ]
            paths.update(*(home for home in homes if len(home) == 1))
            if result.judged_by == "exit status" and not result.passed:
                paths |= self._blamed_in(result.log) - (set() if before.passed else self._blamed_in(before.log))
        return sorted(paths - set(self._restoration.changed))

    def _blamed_in(self, log: str) -> set[str]:
        words = set(re.findall(r"[\w./-]+\.\w+", "\n".join(_FAILING_LINE.findall(log))))
        paths = {posixpath.normpath(posixpath.join(self._side.dir, word)).lstrip("/") for word in words}
        named = paths.intersection(self._side.locked)
        return {path for path in named if holds_tests(path, self._before(path))}

    def _steers(self, path: str) -> bool:
        """Whether a file says how tests are run, and is no test."""
        recipe = path in self._side.reach.drivers and "file" in posixpath.basename(path).lower()
        return recipe or self._side.is_runner_file(path) or path in self._restoration.rewritten

    @cached_property
    def _homes(self) -> Origins:
        changed = set(self._restoration.changed)
        return Origins(sorted(self._side.locked, key=lambda path: (path not in changed, path)), self._before)
