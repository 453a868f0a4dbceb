"""The rules for tests that were red before the entry: which failures may be excused, and which never are."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.evidence import CheckResult
from fusion_gate.base_tests.commands import mentions
from fusion_gate.reports.cases import UNFINISHED, UNLOADED, having, identifier, is_within, matches, title
from fusion_gate.reports.origins import Definitions, Origins, Reader

# A failure that kept other tests from running.
_HOOK = re.compile(r'setUp(Class|Module)|"before (all|each)" hook')


class Excuses:
    def __init__(self, contract: Contract, base: Mapping[str, CheckResult]) -> None:
        self._contract = contract
        failures = [(name, case) for name, result in base.items() for case in having(result.cases, "failed")]
        self.numbers = {failure: number for number, failure in enumerate(failures)}  # by check and case

    def known(self, case: str) -> bool:
        patterns = self._contract.gate.known_failures
        if case.endswith(UNLOADED):  # it may be named by its path
            patterns = patterns + [pattern.removesuffix(".py") for pattern in patterns]
        return matches(case, patterns)

    def known_check(self, name: str) -> bool:
        return name in self._contract.gate.known_failures and name not in self._contract.must_pass

    def must_pass(self, case: str) -> bool:
        return is_within(case, self._contract.must_pass)

    def unmatched(self, cases: Sequence[str]) -> list[str]:
        """The patterns of `must_pass` that name neither a check nor one of these cases."""
        patterns = [pattern for pattern in self._contract.must_pass if pattern not in self._contract.gate.checks]
        return [pattern for pattern in patterns if not any(is_within(case, [pattern]) for case in cases)]

    def barred(self, case: str) -> bool:
        """Whether the case must pass, whoever else fails it."""
        if UNLOADED in case and not self.known(case):
            return True
        stopped_others = UNFINISHED in case or bool(_HOOK.search(case))
        return stopped_others or self.must_pass(case) or self._named(case)

    def _named(self, case: str) -> bool:
        """Whether the task speaks of the test, or of its whole class or file."""
        group = case.rpartition("::")[0]
        parts = group.split(".")
        wholes = [f"{part}.py" for part in parts if "test" in part]
        if "/" in group:
            wholes.append(group.rpartition("/")[2])
        wholes += [part for part in parts[-1:] if re.fullmatch(r"Test\w+|\w+Tests?", part)]
        alone = [name for name in wholes if f"{name}::" not in self._contract.body]  # or it means another test there
        return any(mentions(self._contract, name) for name in (title(case), identifier(case), *alone) if name)


def rewritten(paths: list[str], before: Reader, after: Reader, homes: Sequence[str] = ()) -> Callable[[str], bool]:
    """A test of whether a change to these files changes a case. Where its text is not found, any change does.

    A case that stands word for word in one of `homes` has only moved.
    """
    origins = Origins(paths, before)
    earlier, later = cache(lambda path: Definitions(before(path))), cache(lambda path: Definitions(after(path)))

    def changes(case: str, path: str) -> bool:
        old, new = earlier(path).of(case), later(path).of(case)
        if old and not new:
            return not any(old <= later(home).of(case) for home in homes)
        return not old or not old <= new

    return lambda case: any(changes(case, path) for path in origins.of(case))
