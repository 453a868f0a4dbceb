"""Runs `setup` and the checks in fresh checkouts, as often as it takes to tell a flake from a failure."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_contracts.artifacts.trees import Snapshot
from fusion_gate.assessing import diagnosis
from fusion_gate.assessing.judgement import Finding, Judgement
from fusion_gate.base_tests.split import Restoration
from fusion_gate.files import File
from fusion_gate.reports import symptoms
from fusion_gate.reports.cases import Written, having, pair
from fusion_gate.running.checkout import Checkout, Checkouts, Obstructed
from fusion_gate.running.checks import OBSTRUCTED, SETUP, Checks, Observation, Whose, observed
from fusion_runtime import telemetry


class Layout(Struct, frozen=True):
    """What a checkout holds."""

    entry: Snapshot | None
    tests: Whose = "base"
    restoration: Restoration | None = None
    overlay: Mapping[str, File] = {}
    watched: Iterable[str] = ()  # files of which to note whether anything read them


class Attempts:
    def __init__(self, checkouts: Checkouts, checks: Checks) -> None:
        self._checkouts, self._contract, self._checks = checkouts, checkouts.contract, checks
        self.flaky_setup = False
        self.unread: set[str] = set()  # of the watched files

    def of_entry(self, layout: Layout, judgement: Judgement, excusing: Container[int]) -> list[Finding]:
        """Every check, and again those that fail in a new way or may have been disturbed by a rival."""
        found = judgement.findings(self.once(layout))
        flaky: set[str] = set()
        isolation = self._checkouts.context.sandbox.isolation
        for attempt in range(1, self._contract.gate.most_retries() + 2):
            again = {
                result.name: finding
                for finding in found
                if not (result := finding.result(excusing)).passed and (check := self._checks.by_name.get(result.name))
                if (finding.is_news and attempt <= check.retries)
                or (attempt == 1 and judgement.disturbed(finding, isolation))
            }
            if not again:
                break
            with telemetry.attempt("checks", attempt):
                latest = {seen.result.name: seen for seen in self.once(layout, again) if seen.result.name in again}
            found = judgement.findings([latest.get(one.seen.result.name, one.seen) for one in found])
            for finding in found:
                first = again.get(name := finding.seen.result.name)
                if first and not finding.is_news and (first.is_news or len(finding.failed) < len(first.failed)):
                    flaky.add(name)
        found = self._beside_base_again(found, judgement)
        return [replace(one, seen=_marked(one.seen)) if one.seen.result.name in flaky else one for one in found]

    def _beside_base_again(self, found: list[Finding], judgement: Judgement) -> list[Finding]:
        """A red test may have two ways to fail, as in a race with a timeout. So the base runs again, to show both."""
        for _ in range(2 * self._contract.gate.most_retries()):
            # An entry with another fault fails whatever the base does.
            doubtful = [one for one in found if one.changed and one.changed == one.regressed]
            doubted = {one.seen.result.name: one.changed for one in doubtful}
            if not doubted:
                break
            for seen in self.once(Layout(None), doubted):
                judgement = judgement.having_seen(seen.result, doubted.get(seen.result.name, []))
            found = judgement.findings([one.seen for one in found])
        return found

    def of_base(self, written: Written) -> list[Observation]:
        """Every check, up to one that cannot run. A case counts as red only if it is so twice."""
        layout = Layout(None)
        first = self.once(layout, until=lambda result: bool(diagnosis.broken_check(self._contract, result)))
        checks = self._checks.by_name
        again = [
            seen.result.name
            for seen in first
            if seen.result.judged_by == "junit" and checks[seen.result.name].retries
            if seen.result.problems or having(seen.result.cases, "failed")
        ]
        if not again or diagnosis.broken_check(self._contract, first[-1].result):
            return first
        with telemetry.attempt("checks", 1):
            second = {seen.result.name: seen for seen in self.once(layout, again) if seen.result.name in again}
        return [_better(seen, second.get(seen.result.name), written) for seen in first]

    def once(
        self, layout: Layout, only: Collection[str] = (), until: Callable[[CheckResult], bool] | None = None
    ) -> list[Observation]:
        """One run of the checks. With `only`, those run alone, after the earlier ones, whose output they may need."""
        names = list(self._checks.by_name)
        if not names and not self._contract.gate.setup:
            return []
        prepared = self.prepare(layout)
        if isinstance(prepared, CheckResult):
            return [Observation(prepared)]
        (workdir, unread), observations = prepared, []
        for name in names[: max(map(names.index, only)) + 1] if only else names:
            observations.append(self._checks.observe(workdir, name, layout.tests, alone=name in only))
            result = observations[-1].result
            if OBSTRUCTED in result.problems or (until and until(result)):
                break
        self.unread = self.unread - (set(layout.watched) - unread()) if only else self.unread | unread()
        if layout == Layout(None) and not only and not self._checkouts.cold:
            workdir.reuse.keep_build_caches()
        return observations

    def prepare(self, layout: Layout) -> tuple[Checkout, Callable[[], set[str]]] | CheckResult:
        """A checkout that nothing but `setup` has run in, and its watch. Or how `setup` failed, every time."""
        for attempt in range(1 + self._contract.gate.most_retries()):
            workdir = self._checkouts.fresh(layout.entry)
            unread = workdir.watch(layout.watched)
            if layout.restoration:
                workdir.reverse(layout.restoration)
            with telemetry.attempt("setup", attempt):
                failure = workdir.set_up()
            if not failure:
                self.flaky_setup |= attempt > 0
                break
        if failure:
            return observed(workdir, SETUP, layout.tests, failure)
        try:
            workdir.lay(layout.overlay)  # only now: `setup` has the network
        except Obstructed:
            return CheckResult(SETUP, layout.tests, False, None, problems=[OBSTRUCTED])
        return workdir, unread


def _marked(seen: Observation) -> Observation:
    return replace(seen, result=replace(seen.result, flaky=True))


def _better(first: Observation, second: Observation | None, written: Written) -> Observation:
    """The better of two runs on the base, in which a case that passed in either has passed."""
    if not second:
        return first

    def merit(seen: Observation) -> tuple[int, bool]:
        return len(having(seen.result.cases, "passed")), seen.result.passed

    best, other = sorted((first, second), key=merit, reverse=True)
    cases, others = dict(best.result.cases), other.result.cases
    how = dict(best.result.symptoms)
    for name, same in pair(cases, others, written).items():
        if (cases[name], others[same]) == ("failed", "passed"):
            cases[name] = "passed"
        elif name in how and same in other.result.symptoms:
            how[name] = symptoms.steady(how[name], other.result.symptoms[same])
    merged = replace(best, result=replace(best.result, cases=cases, symptoms=how))
    return _marked(merged) if merit(merged) > merit(first) else merged
