"""What a cross-examination tells besides pass or fail: which cases, and at which assertion."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.evidence import CrossCases, CrossFailure, CrossTest
from fusion_gate.reports.cases import Cases

_LINES, _WIDTH = 6, 200
_CASES = 10  # of one file whose assertions are told, for each rival
_MARKED = re.compile(r"(>|E) {2,}")  # pytest's, which also prints the assertions that held
_TELLING = re.compile(r"(?i:\bassert|\b(expected|received|actual|want|got|panic(ked)?)\b)|\w(Error|Exception)\b|Error:")
_ROLL_CALL = re.compile(r"(?i)(\bok|\bpassed|\[OK\])$")
_ATTACHED = ("@", "#", "//", "/*", "*", "[")  # decorators and comments belong to the case below them


class Trial(Struct, frozen=True):
    """One run of one file."""

    passed: bool
    assertion: str = ""
    cases: Cases = {}
    messages: Mapping[str, str] = {}  # of the cases that failed

    def result(self, case: str) -> bool | None:
        """None if it was skipped. A case that the report lacks fared as the file did."""
        status = self.cases.get(case)
        return self.passed if status is None else None if status == "skipped" else status == "passed"


def assertion(output: str) -> str:
    """The few lines of a runner's output that say what went wrong, or else its last."""
    lines = list(dict.fromkeys(line.strip() for line in output.split("\n") if line.strip()))
    marked = [line for line in lines if _MARKED.match(line)]
    telling = [line for line in lines if _TELLING.search(line[:1000]) and not _ROLL_CALL.search(line[-10:])]
    return "\n".join(map(_short, (marked or telling)[:_LINES] or lines[-_LINES:]))


def detailed(test: CrossTest, trials: Mapping[str | None, Trial], own: str, source: str) -> CrossTest:
    """The test with its cases and failures. `trials` are by commit, and None is the base."""
    if not test.informative:
        return test
    tried = {commit: trials.get(commit, Trial(passed)) for commit, passed in test.passes.items()}
    names = [name for name, status in tried[own].cases.items() if status == "passed"]
    spans, base = _spans(names, source), trials.get(None, Trial(False))
    alike: dict[tuple[bool, tuple[tuple[str, bool], ...]], list[str]] = defaultdict(list)
    for name in names:
        passes = tuple((commit, result) for commit, one in tried.items() if (result := one.result(name)) is not None)
        if not (base.result(name) and all(result for _, result in passes)):
            alike[bool(base.result(name)), passes].append(name)
    cases = [
        CrossCases({name: spans.get(name, (0, 0)) for name in group}, dict(passes), on_base)
        for (on_base, passes), group in alike.items()
    ]
    # If the cases do not account for a failure, only the file's result is the truth.
    failing = {commit for group in cases for commit, passed in group.passes.items() if not passed}
    if failing != {commit for commit, passed in test.passes.items() if not passed}:
        cases = []
    said: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for commit, one in tried.items():
        by_case: list[tuple[str | None, str]] = [
            (name, one.messages[name]) for name in names if cases and one.messages.get(name)
        ]
        for key in by_case[:_CASES] or ([(None, one.assertion)] if one.assertion else []):
            said[key].append(commit)
    failures = [CrossFailure(commits, text, case) for (case, text), commits in said.items()]
    return replace(test, cases=cases, failures=failures)


def within(tests: list[CrossTest], room: int) -> list[CrossTest]:
    """The tests, with details that take at most that many bytes. Assertions go before cases do."""
    kept = []
    for at, test in enumerate(tests):
        left = share = room // (len(tests) - at)
        cases = test.cases if _size(test.cases) <= left else []
        left -= _size(cases)
        failures = []
        for failure in test.failures:
            if _size(failure) <= left:
                failures.append(failure)
                left -= _size(failure)
        room -= share - left
        kept.append(replace(test, cases=cases, failures=failures))
    return kept


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _short(line: str) -> str:
    """No word is cut in two, since blinding would not know half of a name."""
    return line if len(line) <= _WIDTH else re.sub(r"\w*$", "", line[:_WIDTH], count=1) + "…"


def _spans(names: Iterable[str], source: str) -> dict[str, tuple[int, int]]:
    """Each case's lines: from where its name first stands outside a comment, to where the next case starts."""
    lines, starts = source.split("\n"), {}
    code = "\n".join("" if line.lstrip().startswith(_ATTACHED) else line for line in lines)
    for name in names:
        *group, title = re.sub(r"\[.*\]$|\(\)$| #\d+$", "", name).split("::")
        owner = _find(group[-1].rpartition(".")[2], code, 0) if group else None
        found = _find(title, code, owner or 0)
        if (found := _find(title.partition("/")[0], code, 0) if found is None else found) is not None:
            start = code.count("\n", 0, found)
            while start and lines[start - 1].lstrip().startswith(_ATTACHED):
                start -= 1
            starts[name] = start + 1
    ordered = sorted({*starts.values()})
    ends = dict(zip(ordered, [*(start - 1 for start in ordered[1:]), len(lines)], strict=False))
    return {name: (start, ends[start]) for name, start in starts.items()}


def _find(word: str, code: str, start: int) -> int | None:
    found = word and re.compile(rf"(?<!\w){re.escape(word)}(?!\w)").search(code, start)
    return found.start() if found else None
