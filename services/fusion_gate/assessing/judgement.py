"""Judges what the checks did against what they did on the base."""

import re
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_contracts.names import Isolation
from fusion_contracts.settings.gate import Check
from fusion_gate.assessing import exits
from fusion_gate.assessing.excuses import Excuses
from fusion_gate.patterns import some
from fusion_gate.reports import junit, symptoms
from fusion_gate.reports.cases import (
    UNLOADED,
    Cases,
    Written,
    alike,
    having,
    lost,
    moved_failures,
    newcomers,
    owner,
    pair,
    stands_in,
)
from fusion_gate.running.checks import Observation, with_problems

_PORT_TAKEN = re.compile(r"address already in use|EADDRINUSE", re.IGNORECASE)


class Finding(Struct, frozen=True):
    """One run of a check, set beside the base's. Cases are named as in this run, but for those that it lost."""

    seen: Observation
    failed: list[str] = []
    skipped: list[str] = []
    gone: list[str] = []
    regressed: list[str] = []  # the failures that the base did not have
    known: list[str] = []  # those that `known_failures` excuses
    shared: dict[str, int] = {}  # those that may be excused, with the base's numbers
    fixed: list[int] = []
    doubt: str | None = None  # why the exit status is a fault of its own
    changed: list[str] = []  # red on the base, but in another way
    unmet: list[str] = []  # those of `must_pass` that did not run
    as_before: bool = False  # a check of `known_failures` that adds no complaint to the base's

    def result(self, excusing: Container[int] = ()) -> CheckResult:
        """The verdict, if these of the base's failures are excused."""
        result = self.seen.result
        if self.as_before:
            return replace(with_problems(result, []), excused=[f"{result.name} (the base's complaints)"])
        excused = [*self.known, *(case for case, number in self.shared.items() if number in excusing)]
        failed, problems = self.counting(excusing), result.problems
        if excused and not failed and problems:
            problems = [f"{problems[0]}, and {self.doubt}"] if self.doubt else []
        problems = problems + junit.sentences(failed, self.skipped, self.gone)
        if self.changed:
            problems.append(f"not excused, since the base fails in another way: {some(self.changed)}")
        if self.unmet:
            problems.append(f"named by `must_pass`, but skipped, expected to fail or gone: {some(self.unmet)}")
        return replace(with_problems(result, problems), excused=list(dict.fromkeys(map(owner, excused))))

    def counting(self, excusing: Container[int]) -> list[str]:
        """The failures that count."""
        known = set(self.known)
        return [case for case in self.failed if case not in known and self.shared.get(case, -1) not in excusing]

    @property
    def is_news(self) -> bool:
        """Whether it may have failed in a way that the base did not. Without a report, any failure may be new."""
        if self.as_before:
            return False
        unexplained = bool(self.seen.result.problems) and not (self.failed and not self.doubt)
        return bool(unexplained or self.regressed or self.skipped or self.gone)


class Judgement(Struct, frozen=True):
    """The rules for one run of the checks: with the base's tests, the entry's own, or the hidden ones."""

    checks: Mapping[str, Check]
    base: Mapping[str, CheckResult]
    excuses: Excuses
    written: Written
    exempt: Callable[[str], bool]  # the base's cases that may go
    rewritten: Callable[[str], bool]  # those that are no longer the base's, and so are never excused
    first: Mapping[str, Cases] | None = None  # in a later run, the entry's cases with the base's tests
    renaming: bool = False  # whether tests may be renamed or moved, so long as no fewer run

    def findings(self, observations: Sequence[Observation]) -> list[Finding]:
        found = [self._finding(seen) if seen.reports else self._without_report(seen) for seen in observations]
        passed = {case for seen in observations for case in having(seen.result.cases, "passed")}
        found = [replace(one, unmet=[case for case in one.unmet if case not in passed]) for one in found]
        if not self.renaming:
            return found
        gone, new = [], []
        for finding in (one for one in found if one.seen.reports):
            before, now = self._before(finding.seen.result.name), finding.seen.result.cases
            gone += finding.gone
            new += having(newcomers(pair(before, now, self.written), now), "passed", "failed")
        # A file that exits as it loads may be reported as one passing case, which replaces no test.
        replacing = sum(not stands_in(case) for case in new) + min(sum(map(stands_in, each)) for each in (gone, new))
        return found if replacing < len(gone) else [replace(finding, gone=[]) for finding in found]

    def having_seen(self, again: CheckResult, cases: Sequence[str]) -> "Judgement":
        """The same rules, with the way in which these cases have failed in another run on the base."""
        if (base := self.base.get(again.name)) is None:
            return self
        latest = {case: again.symptoms[case] for case in cases if case in again.symptoms}
        return replace(self, base={**self.base, again.name: replace(base, symptoms=base.symptoms | latest)})

    def disturbed(self, finding: Finding, isolation: Isolation) -> bool:
        """Whether the failure may be the doing of something else that uses this machine's port numbers."""
        result, check = finding.seen.result, self.checks.get(finding.seen.result.name)
        shares_ports = result.network == "host" or (result.network == "loopback" and isolation == "landlock")
        if not check or not shares_ports:
            return False
        return bool(_PORT_TAKEN.search(result.log)) or (finding.seen.crowded and check.network != "host")

    def _without_report(self, seen: Observation) -> Finding:
        now, base = seen.result, self.base.get(seen.result.name)
        if not base or not now.complaints or not self.excuses.known_check(now.name):
            return Finding(seen)
        if not exits.is_one_command(self.checks[now.name]):
            fault = "`known_failures` cannot excuse a line of several commands, so give each a check of its own"
        elif now.exit_code != base.exit_code or Counter(now.complaints) - Counter(base.complaints):
            fault = "it has complaints that the base does not have"
        else:
            return Finding(seen, as_before=True)
        return Finding(replace(seen, result=with_problems(now, [*now.problems, fault])))

    def _fails_alike(self, now: CheckResult, case: str, earlier: str) -> bool:
        """Whether a case fails as the base's did. A test in `known_failures` may fail in any way."""
        base = self.base.get(now.name)
        if not base or (self.excuses.known(earlier) and not earlier.endswith(UNLOADED)):
            return True
        renamed = case.rpartition("::")[2] != earlier.rpartition("::")[2]
        same = symptoms.is_same(base.symptoms.get(earlier, []), now.symptoms.get(case, []), renamed=renamed)
        return same and base.cases.get(earlier) == "failed"

    def _unmet(self, before: Cases, now: Cases, pairs: Mapping[str, str]) -> list[str]:
        """The cases of `must_pass` that are skipped or gone. One that moved to another file is still there."""
        titles = {case.rpartition("::")[2] for case in having(newcomers(pairs, now), "passed", "failed")}
        gone = [case for case in before if case not in pairs and case.rpartition("::")[2] not in titles]
        absent = [*having(now, "skipped"), *(case for case in gone if not stands_in(case))]
        return list(filter(self.excuses.must_pass, absent))

    def _before(self, name: str) -> Cases:
        runs = [
            self.base[name].cases if name in self.base else {},
            (self.first or {}).get(name, {}) if self.renaming else {},
        ]
        return max(runs, key=lambda cases: len(having(cases, "passed", "failed")))

    def _finding(self, seen: Observation) -> Finding:
        name, now = seen.result.name, seen.result.cases
        base, before, numbers = self.base.get(name), self._before(name), self.excuses.numbers
        pairs = pair(base.cases if base else {}, now, self.written)
        failed = having(now, "failed")
        moved = moved_failures(base.cases, now, pairs) if self.renaming and base else {}
        # Other parameters may take a red case's place, but not its excuse.
        was = moved | {
            case: earlier
            for earlier, case in pairs.items()
            if now[case] != "failed" or (name, earlier) not in numbers or alike(earlier, case, self.written)
        }
        # The base has not run a check of QA's, or a file that did not load there.
        bases = now if self.first is None else self.first.get(name, {})
        old = {case: was.get(case, case) for case in failed if case in was or (case in bases and case not in pairs)}
        excusable = [
            case
            for case in (old if "passed" in now.values() else ())
            if (name, old[case]) in numbers or self.excuses.known(old[case])
            if not self.excuses.barred(old[case]) and not self.rewritten(old[case])
        ]
        changed = dict.fromkeys(case for case in excusable if not self._fails_alike(seen.result, case, old[case]))
        excusable = [case for case in excusable if case not in changed]
        known = dict.fromkeys(case for case in excusable if self.excuses.known(old[case]))
        return Finding(
            seen,
            failed,
            *lost(before, now, pair(before, now, self.written), self.exempt),
            regressed=[
                case
                for case in failed
                if case in changed or ((name, was.get(case)) not in numbers and case not in known)
            ],
            changed=list(changed),
            unmet=self._unmet(base.cases if base else {}, now, pairs),
            known=list(known),
            shared={case: numbers[name, old[case]] for case in excusable if case not in known},
            fixed=[
                numbers[name, red] for red, case in pairs.items() if (name, red) in numbers and now[case] == "passed"
            ],
            doubt=exits.doubt(self.checks[name], seen, base) if failed and seen.result.exit_code else None,
        )
