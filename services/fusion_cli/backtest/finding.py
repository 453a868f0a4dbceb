"""Whether a commit makes a task, and whether a tree solves it. Both are decided by running the commit's tests."""

from msgspec import Struct

from fusion_cli.backtest.commits import Commit, Commits
from fusion_cli.backtest.testing import Results, SetupFailed, Tester
from fusion_gate.reports.cases import Cases, having, pair
from fusion_gate.reports.origins import Origins

Tests = dict[str, list[str]]
"""The names of cases, by check."""


class Finding(Struct, frozen=True):
    skipped: str = ""  # why the commit makes no task
    required: Tests = {}  # what passes after the commit, every time. An entry has to pass it all
    turned: list[str] = []  # those of them that never pass before it
    outdated: list[str] = []  # the old test files that a right entry may have to change, as the commit did
    lasting: bool = True  # False if this machine may be the cause, so that it is tried again next time


def examine(commit: Commit, commits: Commits, tester: Tester) -> Finding:
    if commit.parent is None:
        return Finding("it has no parent in this clone", lasting=False)
    is_test = [commits.is_test(path) for path in commits.edits(commit.parent, commit.id)]
    if not any(is_test):
        return Finding("it changes no test")
    if all(is_test):
        return Finding("it changes only tests")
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
    return Finding(required=required, turned=sorted(turned), outdated=_outdated(commit, after, commits, tester))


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
        try:
            owed = _unpassed(owed, tester.run(commit, tree))
        except SetupFailed:
            tester.run(commit, commit.id)  # this raises if the fault is not the tree's
        if not any(owed.values()):
            return True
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
