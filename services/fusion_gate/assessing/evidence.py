"""Gates one commit: the base, or an entry."""

import shlex
from collections.abc import Container
from functools import cache, partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.evidence import CheckResult, Evidence
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.messages.jobs import GateEntry
from fusion_contracts.settings.gate import Check
from fusion_contracts.text import counted, one_line
from fusion_gate.assessing import diagnosis, exits
from fusion_gate.assessing.attempts import Attempts, Layout
from fusion_gate.assessing.changed_tests import ChangedTests
from fusion_gate.assessing.excuses import Excuses, rewritten
from fusion_gate.assessing.hidden_tests import ADVICE, UNCOLLECTED, HiddenRun, HiddenTests
from fusion_gate.assessing.judgement import Finding, Judgement
from fusion_gate.base_tests.flags import flags
from fusion_gate.base_tests.split import TestFiles
from fusion_gate.files import unpack
from fusion_gate.patterns import matcher, some
from fusion_gate.reports.cases import Cases
from fusion_gate.reports.origins import Origins
from fusion_gate.running.checkout import Checkouts
from fusion_gate.running.checks import SETUP, Checks
from fusion_runtime.worker.context import JobContext
from fusion_workspace.git.checkouts import filters
from fusion_workspace.git.paths import shown

_WITH = {"base": "", "own": " with the entry's own tests"}


class _Runs(Struct, frozen=True):
    """All that was seen of an entry. Its evidence depends on which failures are excused."""

    blank: Evidence  # with what holds in any case
    tests: ChangedTests
    base: list[Finding]
    own: list[Finding]
    hidden: HiddenRun | None
    faults: dict[str, str]  # by check, a cause that is not the entry's doing


class Gating:
    def __init__(self, job: GateEntry, context: JobContext) -> None:
        self._job, self._context = job, context
        self._checkouts = Checkouts(job, context, cold=job.stage == "qa")
        self._contract, self._workspace = self._checkouts.contract, self._checkouts.workspace
        if self._contract.base != job.base.commit:
            raise CorruptArtifact(f"the contract is about the base {self._contract.base}, not {job.base.commit}")
        self._side = TestFiles(self._contract, self._workspace)
        checks = self._contract.gate.named_checks()
        due = {name: check for name, check in checks.items() if check.stage == "all" or job.stage == "qa"}
        self._base = self._baseline()
        self._base_cases = {name: result.cases for name, result in self._base.items()}
        self._checks = Checks(due, self._contract.gate.known_failures)
        # Whether every check that could run a hidden test is due, and would report it.
        self._sees_all = all((check.junit and name in due) or exits.only_lints(check) for name, check in checks.items())
        self._attempts = Attempts(self._checkouts, self._checks)
        self._excuses = Excuses(self._contract, self._base)
        # In pass 1 nothing is settled yet.
        self._settled = set() if job.required is None else set(self._excuses.numbers.values()) - set(job.required)
        self._written, self._text = cache(self._workspace.base_contains), cache(self._workspace.text)
        self._rules = Judgement(due, self._base, self._excuses, self._written, lambda _: False, lambda _: False)
        commit = (job.entry or job.base).commit
        self._blank = Evidence(job.ticket.job, job.ticket.contract, commit, "passed", context.sandbox.isolation)

    def evidence(self) -> Evidence:
        evidence = self._of_entry(self._job.entry) if self._job.entry else self._of_base()
        self._checkouts.close()
        return evidence

    def _of_base(self) -> Evidence:
        results = [finding.result() for finding in self._rules.findings(self._attempts.of_base(self._written))]
        broken = diagnosis.broken_check(self._contract, results[-1]) if results else None
        if results and results[0].name not in self._checks.by_name:
            broken = diagnosis.broken_setup(results[0])
        if not broken and self._hidden_tests_are_uncollected(results):
            broken = UNCOLLECTED
        warnings = [] if broken else diagnosis.warnings(self._contract, self._side, results)
        gate = self._contract.gate
        excusable = [one.name for one in results if exits.is_comparable(one, gate) and not one.complaints]
        evidence = self._judged(self._blank, results)
        return replace(evidence, broken=broken, warnings=warnings, excusable=excusable)

    def _hidden_tests_are_uncollected(self, results: list[CheckResult]) -> bool:
        if not self._contract.hidden or not self._sees_all:
            return False
        overlay = unpack(self._context.store.get("hidden", self._contract.hidden))
        seen = self._attempts.once(Layout(None, "hidden", overlay=overlay))
        without = {result.name: result.cases for result in results}
        return HiddenTests(overlay, self._side.base, self._written).are_uncollected(seen, without)

    def _of_entry(self, entry: Snapshot) -> Evidence:
        paths = [change.path for change in self._workspace.changes(entry)]
        if touched := list(filter(matcher(self._contract.gate.protected), paths)):
            problem = f"It changes protected paths: {some(touched)}"
            return replace(self._blank, status="tampered", problems=[problem])
        runs = self._run(entry, paths)
        shared = sorted({number for finding in runs.base + runs.own for number in finding.shared.values()})
        # A red test that passes in one of the entry's runs and fails as before in the other is flaky, and not mended.
        fixed = sorted({number for finding in runs.base for number in finding.fixed} - set(shared))
        evidence = replace(self._read(runs, self._settled), fixed=fixed)
        if not shared or self._job.required is not None:
            return evidence
        lenient = replace(self._read(runs, set(shared)), fixed=fixed)
        stored = self._context.store.put("evidence", msgspec.json.encode(lenient))
        return replace(evidence, shared=shared, if_excused=stored)

    def _run(self, entry: Snapshot, paths: list[str]) -> _Runs:
        restoration, text = self._side.restoration(entry), cache(partial(self._workspace.text, snapshot=entry))
        deleted = {path for path, status in self._workspace.changes(entry) if status == "D"}
        tests = ChangedTests(self._side, restoration, deleted, self._text, text)
        unlocked = Origins([path for path in restoration.unlocked if path in self._side.base], self._text)
        testing = {*restoration.changed, *(path for path in paths if path.endswith(".rs"))} & self._side.base
        changes = rewritten(sorted(testing), self._text, text, tests.files)
        rules = replace(self._rules, exempt=lambda case: bool(unlocked.of(case)), rewritten=changes)

        layout = Layout(entry, "base", restoration)
        watched = layout if restoration.differs else replace(layout, watched=tests.files)
        base, own = self._attempts.of_entry(watched, rules, self._settled), []
        if restoration.differs:
            renaming = replace(rules, first=_cases(base), renaming=True)
            own = self._attempts.of_entry(Layout(entry, "own", watched=tests.files), renaming, self._settled)
        faults = self._faults(base + own)
        set_up = all(finding.seen.result.name in self._checks.by_name for finding in base)
        hidden = self._run_hidden(layout, rules, base) if self._contract.hidden and set_up and not faults else None

        unreported = tests.unreported(own or base, self._base_cases, self._written)
        reporting = all(check.junit for check in self._checks.by_name.values())
        unrun = self._attempts.unread | (unreported if reporting else set()) if self._checks.by_name else {*tests.files}
        if unrun.issuperset(restoration.changed) and not any(finding.is_news for finding in own):
            own = []  # it only repeated the first run, and must not read as a pass of the entry's tests
        strays = [path for path in paths if self._contract.scope and not matcher(self._contract.scope)(path)]
        flagged = flags(self._workspace, entry, self._side, restoration)
        blank = replace(
            self._blank,
            problems=[f"It changes paths outside the task's scope: {some(strays)}"] if strays else [],
            notes=tests.notes(paths, unrun, unreported) + tests.data_notes(paths, base, self._base) + flagged,
            warnings=flagged + filters.warnings(self._workspace.filtered(entry)),
            changed_tests=sorted(map(shown, restoration.changed)),
            broken_tests=list(map(shown, tests.broken(base, self._base))),
        )
        return _Runs(blank, tests, base, own, hidden, faults)

    def _run_hidden(self, layout: Layout, rules: Judgement, visible: list[Finding]) -> HiddenRun:
        """Run the hidden tests: last, so that no later command of the entry's finds what they left."""
        assert self._contract.hidden
        overlay = unpack(self._context.store.get("hidden", self._contract.hidden))
        hidden = HiddenTests(overlay, self._side.base, self._written)
        paths = [path for path in overlay if path in self._side.base]
        replaced, changes = Origins(paths, self._text), rewritten(paths, self._text, hidden.text)
        veiled = replace(
            rules,
            first=_cases(visible),
            exempt=lambda case: rules.exempt(case) or bool(replaced.of(case)),
            rewritten=lambda case: rules.rewritten(case) or changes(case),
        )
        findings = self._attempts.of_entry(replace(layout, tests="hidden", overlay=overlay), veiled, self._settled)
        bare = Layout(None, "hidden", overlay=overlay)
        # The base has no results of QA's checks, so the entry's stand in.
        without = {**_cases(visible), **self._base_cases}
        return hidden.assess(findings, _cases(visible), without, lambda: self._attempts.once(bare))

    def _faults(self, findings: list[Finding]) -> dict[str, str]:
        def on_base(name: str) -> CheckResult | None:
            if name in self._checks.by_name:
                return self._attempts.once(Layout(None), [name])[-1].result
            prepared = self._attempts.prepare(Layout(None))
            return prepared if isinstance(prepared, CheckResult) else None

        def lacks(program: str) -> bool:
            prepared = self._attempts.prepare(Layout(None))
            probe = Check(f"command -v {shlex.quote(program)}")
            return not isinstance(prepared, CheckResult) and prepared[0].run(probe).exit_code != 0

        failed = {finding.seen.result.name: finding.seen.result for finding in findings if finding.seen.result.problems}
        causes = {
            name: diagnosis.our_fault(self._contract, result, partial(on_base, name), lacks)
            for name, result in failed.items()
        }
        return {name: cause for name, cause in causes.items() if cause}

    def _read(self, runs: _Runs, excusing: Container[int]) -> Evidence:
        """The evidence, if these of the base's failures are excused."""
        results = [finding.result(excusing) for finding in runs.base + runs.own]
        hidden = runs.hidden.results(excusing, self._context.store) if runs.hidden else []
        evidence = self._judged(runs.blank, results + hidden)
        if runs.faults and not runs.blank.problems and all(one.passed or one.name in runs.faults for one in results):
            return replace(evidence, status="error", problems=list(runs.faults.values()), broken_tests=[])
        if unlock := self._to_unlock(runs, excusing):
            fault = f"It fails only the base's version of tests that it updated, and its own pass: {some(unlock)}"
            evidence = replace(evidence, problems=[fault, *evidence.problems], unlock=list(map(shown, unlock)))
        if evidence.status == "passed" and (absent := self._unmatched(runs)):
            fault = f"No test ran that `must_pass` names with: {some(absent)}"
            evidence = replace(evidence, status="failed", problems=[fault])
        if not self._contract.hidden or runs.faults:
            return evidence
        passed = bool(runs.hidden) and all(result.passed for result in hidden)
        if evidence.status == "passed" and runs.hidden and runs.hidden.uncollected and self._sees_all:
            return replace(evidence, status="error", problems=[UNCOLLECTED], checks=results)
        if passed and runs.hidden and (doubt := runs.hidden.doubt):
            warnings = [*evidence.warnings, f"{doubt} {ADVICE}"]
            return replace(evidence, notes=[*evidence.notes, doubt], warnings=warnings, checks=results)
        return replace(evidence, hidden_passed=passed)

    def _unmatched(self, runs: _Runs) -> list[str]:
        """The patterns of `must_pass` that no report has, where any test that ran would be in one."""
        findings = runs.base + runs.own + (runs.hidden.findings if runs.hidden else [])
        cases = [case for finding in findings for case in finding.seen.result.cases]
        return self._excuses.unmatched(cases) if self._sees_all else []

    def _to_unlock(self, runs: _Runs, excusing: Container[int]) -> list[str]:
        failed = [finding for finding in runs.base if not finding.result(excusing).passed]
        if (
            not failed
            or not runs.own
            or runs.blank.problems
            or not all(one.result(excusing).passed for one in runs.own)
        ):
            return []
        # The hidden run has the base's tests too, and may fail for those alone.
        outdated = {case for finding in failed for case in finding.counting(excusing)}
        for finding in runs.hidden.findings if runs.hidden else ():
            counting = finding.counting(excusing)
            if not finding.result(excusing).passed and not (counting and outdated.issuperset(counting)):
                return []
        return [] if runs.hidden and runs.hidden.evaded else runs.tests.to_unlock(failed, excusing)

    def _judged(self, blank: Evidence, results: list[CheckResult]) -> Evidence:
        failed = [result for result in results if not result.passed]
        problems = blank.problems + [
            f"`{one_line(result.name)}` failed{_WITH[result.tests]}: {'; '.join(result.problems)}"
            for result in failed
            if result.tests != "hidden"
        ]
        if any(result.tests == "hidden" for result in failed):
            problems.append("The hidden tests failed.")
        asked = self._checks.by_name
        wider = {ran.name for ran in results if ran.name in asked and ran.network != asked[ran.name].network}
        excused = sorted({case for result in results for case in result.excused})
        flaky = sorted(
            {result.name for result in results if result.flaky} | ({SETUP} if self._attempts.flaky_setup else set())
        )
        notes = {
            "This sandbox gave more network than was asked for to": sorted(wider),
            f"{counted(len(excused), 'failing test')} excused, as red on the base or a known failure": excused,
            "Flaky, since a failure went away on running again": flaky,
        }
        return replace(
            blank,
            refused_hosts=sorted(self._context.refused),
            status="failed" if problems else "passed",
            problems=problems,
            notes=blank.notes + [f"{note}: {some(names)}." for note, names in notes.items() if names],
            checks=results,
            excused=excused,
            flaky=flaky,
        )

    def _baseline(self) -> dict[str, CheckResult]:
        if not self._job.baseline:
            return {}
        base = msgspec.json.decode(self._context.store.get("evidence", self._job.baseline), type=Evidence)
        if (base.contract, base.commit) != (self._job.ticket.contract, self._job.base.commit):
            raise CorruptArtifact(f"the evidence {self._job.baseline} is not about this contract's base")
        return {result.name: result for result in base.checks}


def _cases(findings: list[Finding]) -> dict[str, Cases]:
    return {finding.seen.result.name: finding.seen.result.cases for finding in findings}
