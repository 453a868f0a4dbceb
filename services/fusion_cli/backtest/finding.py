"""Whether a commit makes a task, and whether a tree solves it. Both are decided by running the commit's tests."""

import re
from contextlib import suppress

from msgspec import Struct

from fusion_cli.backtest.commits import Commit, Commits, is_setting
from fusion_cli.backtest.testing import Results, SetupFailed, Tester
from fusion_cli.backtest.trees import edited
from fusion_contracts.errors import FusionError
from fusion_gate.patterns import some
from fusion_gate.reports.cases import Cases, having, pair
from fusion_gate.reports.origins import Origins

Tests = dict[str, list[str]]
"""The names of cases, by check."""
_POINTS = re.compile(r"(Subproject commit |oid sha256:)[0-9a-f]{40,64}")  # in a diff, to content that is elsewhere


class Finding(Struct, frozen=True):
    skipped: str = ""  # why the commit makes no task
    required: Tests = {}  # what passes after the commit, every time. An entry has to pass it all
    turned: list[str] = []  # those of them that never pass before it
    outdated: list[str] = []  # the old test files that a right entry may have to change, as the commit did
    unpassable: list[str] = []  # the checks that the commit itself fails outright, and that its run goes without
    lasting: bool = True  # False if this machine may be the cause, so that it is tried again next time


def examine(commit: Commit, commits: Commits, tester: Tester) -> Finding:
    if commit.parent is None:
        return Finding("it has no parent in this clone", lasting=False)
    if not commits.has_dir(commit.parent):
        return Finding("the folder that `gate.dir` names is not there before it")
    paths = commits.edits(commit.parent, commit.id)
    tests = [path for path in paths if commits.is_test(commit, path)]
    if all(map(is_setting, tests)):
        return Finding("it changes no test")
    if len(tests) == len(paths):
        return Finding("it changes only tests")
    pointers = [file.path for file in commits.change(commit).fix if any(_POINTS.match(one.text) for one in file.lines)]
    if pointers:
        return Finding(f"it changes a submodule or an LFS file: {some(pointers)}")
    try:
        return _by_running(commit, commit.parent, commits, tester)
    except SetupFailed as error:
        return Finding(f"it cannot be set up ({error})", lasting=False)


def _by_running(commit: Commit, parent: str, commits: Commits, tester: Tester) -> Finding:
    before = tester.run(commit, parent)
    if not before.complaint and not any("failed" in cases.values() for cases in before.cases.values()):
        return Finding("its tests pass before it")
    after = tester.run(commit, commit.id)
    required = _passing(after)
    if not any(required.values()):
        return Finding(f"no test passes after it ({after.complaint or 'none ran'})", lasting=False)
    required = _without_its_own(required, before, commit, commits)
    if not _turned(required, before):
        return Finding(f"what fails before it also fails after it ({after.complaint})", lasting=False)
    # Each side runs again, and a test that changes its mind counts for nothing.
    required = _passed(required, tester.run(commit, commit.id))
    turned = set(_turned(required, before)).intersection(_turned(required, tester.run(commit, parent)))
    if not turned:
        return Finding("its tests are flaky")
    if barred := commits.barred(commit):
        tree = edited(commits.git, commit.id, barred)
        if any(_failing(tester.run(commit, tree, tests_of=source)) - _failing(after) for source in (commit.id, tree)):
            return Finding(f"it needs a change that no entry may make: {some(barred)}")
    outdated = _outdated(commit, after, commits, tester) + commits.recipes(commit)
    return Finding(required=required, turned=sorted(turned), outdated=outdated, unpassable=after.unpassable)


def _outdated(commit: Commit, after: Results, commits: Commits, tester: Tester) -> list[str]:
    """A file that only grew may have gained a test or a line of what is expected. Running the old tests tells which."""
    old = [file for file in commits.change(commit).tests if file.status != "A"]
    rewritten = [file for file in old if any(line.kind == "-" for line in file.lines)]
    if rewritten != old and _failing(tester.run(commit, commit.id, tests_of=commit.parent)) - _failing(after):
        rewritten = old
    return [file.path for file in rewritten]


def solves(tree: str, commit: Commit, finding: Finding, tester: Tester) -> bool:
    """Whether the tree passes all that the commit does. A test gets two tries."""
    owed = finding.required
    for _ in range(2):
        with suppress(SetupFailed):
            owed = _unpassed(owed, tester.run(commit, tree))
        if not any(owed.values()):
            return True
    real = tester.run(commit, commit.id)
    if not any(_passed(owed, real).values()):  # as when a service is down, which is not the tree's fault
        raise FusionError(f"the commit itself now fails its tests ({real.complaint})")
    return False


def _passing(results: Results) -> Tests:
    return {check: having(cases, "passed") for check, cases in results.cases.items()}


def _failing(results: Results) -> set[tuple[str, str]]:
    return {(check, name) for check, cases in results.cases.items() for name in having(cases, "failed")}


def _passed(tests: Tests, results: Results) -> Tests:
    """Those of the tests that passed in this run, where a name may hold another seed or time."""
    passed = {}
    for check, names in tests.items():
        wanted: Cases = dict.fromkeys(names, "passed")
        cases = results.cases.get(check, {})
        pairs = pair(wanted, cases)
        passed[check] = [name for name in names if name in pairs and cases[pairs[name]] == "passed"]
    return passed


def _unpassed(tests: Tests, results: Results) -> Tests:
    passed = _passed(tests, results)
    return {check: sorted(set(names).difference(passed[check])) for check, names in tests.items()}


def _turned(required: Tests, before: Results) -> list[str]:
    """What did not pass before. Where a check failed, a test that is missing counts too: its file did not load."""
    unpassed = _unpassed(required, before)
    return [name for check, cases in before.cases.items() if "failed" in cases.values() for name in unpassed[check]]


def _without_its_own(required: Tests, before: Results, commit: Commit, commits: Commits) -> Tests:
    """Leaves out new cases that the fix's own files define, such as doctests. No entry could be given those."""
    change = commits.change(commit)
    texts = {file.path: "\n".join(line.text for line in file.lines) for file in (*change.fix, *change.tests)}
    fix, tests = (Origins([file.path for file in files], texts.__getitem__) for files in (change.fix, change.tests))
    return {
        check: [name for name in names if name in before.cases.get(check, {}) or tests.of(name) or not fix.of(name)]
        for check, names in required.items()
    }
