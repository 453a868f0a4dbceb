"""The run with the hidden tests. Only pass or fail comes out, and whether they were seen to run."""

from collections.abc import Callable, Container, Mapping

from msgspec import Struct

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_gate.assessing.judgement import Finding
from fusion_gate.files import File
from fusion_gate.reports.cases import UNLOADED, Cases, Written, having, newcomers, pair, stands_in
from fusion_gate.reports.origins import Origins, holds_tests, surely_holds_tests, unseen
from fusion_gate.running.checks import Observation
from fusion_runtime.store import Store

_NOT_KNOWN = "so it is not known whether they pass"
_NO_REPORT = f"Nothing failed with the hidden tests in place, but no JUnit report shows them running, {_NOT_KNOWN}."
_NOT_RUN = f"The JUnit reports do not show all of the hidden tests running, {_NOT_KNOWN}."
UNCOLLECTED = "No check runs the hidden tests, or some of their files. Give them paths that a check collects."
ADVICE = "Give them paths that a check collects, and set `junit` on that check."


class HiddenRun(Struct, frozen=True):
    findings: list[Finding]
    evaded: bool = False  # the entry kept hidden tests from running
    doubt: str | None = None  # why a run without a failure is no pass
    uncollected: bool = False  # the reports lack a file of them, on the base either

    def results(self, excusing: Container[int], store: Store) -> list[CheckResult]:
        return [self._veiled(finding.result(excusing), store) for finding in self.findings]

    def _veiled(self, result: CheckResult, store: Store) -> CheckResult:
        evaded = self.evaded and result.judged_by == "junit"
        passed = result.passed and not evaded
        log = "\n".join([result.log, *result.problems])
        if evaded:
            log += "\nhidden tests were skipped, or not collected"
        stored = store.put("hidden", log.encode())
        how = result.judged_by, result.network
        return CheckResult(result.name, "hidden", passed, int(not passed), *how, hidden_log=stored, flaky=result.flaky)


class HiddenTests:
    def __init__(self, overlay: Mapping[str, File], base: Container[str], written: Written) -> None:
        self._overlay, self._written = overlay, written
        self._origins = Origins(overlay, self.text)
        self._replacing = Origins([path for path in overlay if path in base], self.text)

    def text(self, path: str) -> str:
        return self._overlay[path].data.decode(errors="replace")

    def assess(
        self,
        findings: list[Finding],
        visible: Mapping[str, Cases],
        base: Mapping[str, Cases],
        on_base: Callable[[], list[Observation]],
    ) -> HiddenRun:
        """Whether they ran. If some did not, running them on the base shows whether that is the entry's doing."""
        if not any(finding.seen.reports for finding in findings):
            return HiddenRun(findings, doubt=_NO_REPORT)
        own = self._own([finding.seen for finding in findings], visible)
        ran, skipped = having(own, "passed", "failed"), having(own, "skipped")
        ran = [case for case in ran if not stands_in(case) or not self._defines_cases(case)]
        files = [path for path in self._overlay if holds_tests(path, self.text(path))]
        complete = bool(ran) and not unseen(files, self._origins, ran, ran)
        if "failed" in own.values() or (complete and not skipped):
            return HiddenRun(findings)
        if skipped and not ran:
            return HiddenRun(findings, evaded=True)
        there = self._own(on_base(), base)
        pairs = pair(there, own, self._written)
        missed = [
            case for case in having(there, "passed", "failed") if own.get(pairs.get(case, ""), "skipped") == "skipped"
        ]
        if any(not stands_in(case) or not ran for case in missed):
            return HiddenRun(findings, evaded=True)
        if self._lacks_a_file(own | there):
            return HiddenRun(findings, doubt=_NOT_RUN, uncollected=True)
        as_written = complete and all(there.get(case) == "skipped" for case in skipped)
        return HiddenRun(findings, doubt=None if as_written else _NOT_RUN)

    def are_uncollected(self, observations: list[Observation], without: Mapping[str, Cases]) -> bool:
        """Whether the base's runners got through their tests, and left out a file of these."""
        reported = [seen.result.cases for seen in observations if seen.result.judged_by == "junit"]
        whole = all("passed" in cases.values() and not any(UNLOADED in case for case in cases) for cases in reported)
        return bool(reported) and whole and self._lacks_a_file(self._own(observations, without))

    def _lacks_a_file(self, reported: Cases) -> bool:
        if not reported:
            return any(holds_tests(path, self.text(path)) for path in self._overlay)
        files = [path for path in self._overlay if surely_holds_tests(path, self.text(path))]
        return bool(unseen(files, self._origins, reported, reported))

    def _own(self, observations: list[Observation], without: Mapping[str, Cases]) -> Cases:
        """The hidden tests' cases: those that a run without them lacks, and those of the files that they replace."""
        own: Cases = {}
        for result in (seen.result for seen in observations):
            new = newcomers(pair(without.get(result.name, {}), result.cases, self._written), result.cases)
            for case, status in result.cases.items():
                if (case in new or self._replacing.of(case)) and own.get(case, "skipped") == "skipped":
                    own[case] = status
        return own

    def _defines_cases(self, stand_in: str) -> bool:
        """Whether a file that is reported as a whole should have reported tests: it exited as it loaded."""
        return any("node:test" in self.text(path) for path in self._origins.of(stand_in))
