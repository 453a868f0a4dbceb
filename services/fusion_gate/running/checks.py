"""Runs the checks in one checkout, and records what each did."""

from collections.abc import Container, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_contracts.settings.gate import Check
from fusion_gate.reports import junit, node_failures, symptoms
from fusion_gate.reports.cases import Cases, having
from fusion_gate.running.checkout import Checkout, Obstructed
from fusion_gate.running.logs import ending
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
        if check.junit and workdir.dir:
            check = replace(check, junit=junit.within(workdir.dir, check.junit))
        try:
            workdir.mend()
            kept = junit.clear(workdir.checkout, check.junit, workdir.is_test_path) if check.junit else {}
        except (Obstructed, PermissionError, RecursionError):
            return Observation(CheckResult(name, tests, False, None, network=check.network, problems=[OBSTRUCTED]))
        with telemetry.span(f"check {name}", attributes={"fusion.check": name, "fusion.tests": tests}):
            line = node_failures.with_tap(check.run, workdir.checkout) if check.junit else check.run
            ran = workdir.run(replace(check, run=line, exclusive=check.exclusive or alone))
        problems = [] if ran.exit_code == 0 else [ending(ran)]
        cases: Cases = {}
        messages: dict[str, str] = {}
        ended = not (ran.exceeded or ran.unstarted)
        reports = junit.written(workdir.checkout, check.junit, kept) if check.junit and ended else []
        if check.junit and ended:
            try:
                cases = junit.read(workdir.checkout, check.junit, workdir.logs.neutral, reports, messages)
            except junit.BadReport as error:
                problems, reports = [*problems, str(error)], []
        result = _result(workdir, name, tests, ran, problems)
        if not check.junit:
            if problems and ended and name in self.known:
                output = workdir.logs.neutral(ran.stdout.decode(errors="replace"))
                result = replace(result, complaints=symptoms.complaints(output))
            return Observation(result, crowded=workdir.crowded)
        failed = having(cases, "failed")
        how = {case: symptoms.of_failure(workdir.logs.neutral(messages.get(case, ""))) for case in failed}
        result = replace(result, judged_by="junit", cases=cases, symptoms=how)
        unreported = node_failures.doubt(workdir.checkout, reports, len(failed))
        return Observation(result, len(reports), workdir.crowded, unreported)


def with_problems(result: CheckResult, problems: list[str]) -> CheckResult:
    return replace(result, passed=not problems, problems=problems)


def failed_setup(workdir: Checkout, tests: Whose, outcome: Outcome) -> CheckResult:
    return _result(workdir, SETUP, tests, outcome, [ending(outcome)])


def _result(workdir: Checkout, name: str, tests: Whose, ran: Outcome, problems: list[str]) -> CheckResult:
    return CheckResult(
        name=name,
        tests=tests,
        passed=not problems,
        exit_code=ran.exit_code,
        network=ran.network,
        problems=problems,
        log=workdir.logs.of(ran),
        seconds=round(ran.seconds, 3),
    )
