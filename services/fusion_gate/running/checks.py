"""Runs the checks in one checkout, and records what each did."""

from collections.abc import Container, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_contracts.settings.gate import Check
from fusion_gate.reports import junit, node_failures, symptoms
from fusion_gate.reports.cases import having
from fusion_gate.running.checkout import Checkout, Obstructed
from fusion_runtime import telemetry
from fusion_runtime.worker.sandbox import Outcome

Whose = Literal["base", "own", "hidden"]

SETUP = "setup"
OBSTRUCTED = "the checkout's permissions were changed, so that the tests could not be put in place"


class Observation(Struct, frozen=True):
    """One run of a check, before its cases are judged. So far only a bad ending or report is among its problems."""

    result: CheckResult
    reports: int = 0  # how many were read
    crowded: bool = False  # another job's command ran beside it
    unreported: str | None = None  # why there may be a failure that no case carries


class Checks(Struct, frozen=True):
    by_name: Mapping[str, Check]
    known: Container[str] = ()  # the checks whose complaints on the base are excused

    def observe(self, workdir: Checkout, name: str, tests: Whose, *, alone: bool = False) -> Observation:
        check = self.by_name[name]
        reports = junit.Reports(workdir.checkout, check.junit, workdir.dir) if check.junit else None
        try:
            workdir.mend()
            if reports:
                reports.clear(spare=workdir.is_test_path)
        except (Obstructed, PermissionError, RecursionError):
            return Observation(CheckResult(name, tests, False, None, network=check.network, problems=[OBSTRUCTED]))
        with telemetry.span(f"check {name}", attributes={"fusion.check": name, "fusion.tests": tests}):
            line = node_failures.with_tap(check.run, workdir.checkout) if check.junit else check.run
            ran = workdir.run(replace(check, run=line, exclusive=check.exclusive or alone))
        result, ended = observed(workdir, name, tests, ran), not (ran.exceeded or ran.unstarted)
        if not reports:
            if result.problems and ended and name in self.known:
                output = workdir.logs.neutral(ran.stdout.decode(errors="replace"))
                result = replace(result, complaints=symptoms.complaints(output))
            return Observation(result, crowded=workdir.crowded)
        try:
            cases = reports.read(workdir.logs.neutral) if ended else {}
        except junit.BadReport as error:
            result, cases = with_problems(result, [*result.problems, str(error)]), {}
        failed = having(cases, "failed")
        how = {case: symptoms.of_failure(workdir.logs.neutral(reports.messages.get(case, ""))) for case in failed}
        result = replace(result, judged_by="junit", cases=cases, symptoms=how)
        unreported = node_failures.doubt(workdir.checkout, reports.paths, len(failed))
        return Observation(result, len(reports.paths), workdir.crowded, unreported)


def with_problems(result: CheckResult, problems: list[str]) -> CheckResult:
    return replace(result, passed=not problems, problems=problems)


def observed(workdir: Checkout, name: str, tests: Whose, ran: Outcome) -> CheckResult:
    """A command's result, by how it ended."""
    return CheckResult(
        name=name,
        tests=tests,
        passed=ran.exit_code == 0,
        exit_code=ran.exit_code,
        network=ran.network,
        problems=[] if ran.exit_code == 0 else [ran.ending],
        log=workdir.logs.of(ran),
        seconds=round(ran.seconds, 3),
    )
