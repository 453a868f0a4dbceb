"""Which file a JUnit case comes from. Reports name Python's modules, but often only titles for the rest."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import takewhile

from fusion_contracts.settings.gate import RUNNER_FILES
from fusion_gate.patterns import matcher
from fusion_gate.reports.cases import UNLOADED, identifier, title

Reader = Callable[[str], str]

_SOURCE = re.compile(
    r"\.(py|[cm]?[jt]sx?|go|rs|rb|php|java|kts?|scala|groovy|cs|fs|vb|swift|mm?|exs|erl|l?hs|ml|clj[sc]?|lua|pl|t|[rR]|jl"
    r"|dart|zig|nim|d|cr|elm|gleam|rkt|sol|f90|(ba|z)?sh|bats|ps1|c|cc|cpp|cxx|cu)$"
)
_TEST_NAME = re.compile(r"(^|[._-])(tests?|spec)([._-]|$)|(Tests?|Spec)\.")
_SUPPORT = re.compile(r"(^|/)(testdata|fixtures|__snapshots__|__mocks__)/|(helper|util|setup)s?\.(?!py$)\w+$")
_DEFINES_TEST = re.compile(
    r"^\s*((async )?def test|func Test|#\[(\w+::)?test|@[Tt]est\b|(test|it)(\.\w+)?\()", re.MULTILINE
)
_QUOTED = re.compile(r"""(['"`])(.+?)\1""")
_DEFINED = re.compile(r"\b(?:def|func|fn|fun|void|function|sub|Task)\s+(\w+)|^(\w+)\s*\(\)\s*\{", re.MULTILINE)
_READ = 500  # files, each at the cost of a process


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def holds_tests(path: str, text: str) -> bool:
    """Whether a file is meant to be run as tests, as opposed to a helper, a fixture or a runner's settings."""
    if not is_source(path) or _SUPPORT.search(path) or matcher(RUNNER_FILES)(path):
        return False
    named = bool(_TEST_NAME.search(posixpath.basename(path))) and (not path.endswith(".py") or "assert" in text)
    return named or bool(_DEFINES_TEST.search(text))


def surely_holds_tests(path: str, text: str) -> bool:
    """Whether both its name and its text say so. A mixin or a file of assertions has only one of the two."""
    defines = _DEFINES_TEST.search(text.replace("func TestMain(", ""))
    return holds_tests(path, text) and bool(defines and _TEST_NAME.search(posixpath.basename(path)))


class Origins:
    """An index of some files, by all that a report may call them or their tests."""

    def __init__(self, paths: Iterable[str], read: Reader) -> None:
        self._paths, self._read = list(filter(is_source, paths)), read

    def of(self, case: str) -> set[str]:
        """The files that the case may come from."""
        group = case.removesuffix(UNLOADED).partition("::")[0]
        for place in (group, title(case)):
            parts = place.split("/")
            for key in ("/".join(parts[start:]) for start in range(len(parts))):
                if is_source(key) and key in self._by_place:
                    return self._by_place[key]
        parts = group.partition("$")[0].split(".")
        for key in (".".join(parts[:size]) for size in range(len(parts), 0, -1)):
            if key in self._by_place:
                return self._by_place[key]
        return next((self._by_title[key] for key in _titles(case) if key in self._by_title), set())

    @cached_property
    def _by_place(self) -> dict[str, set[str]]:
        index = defaultdict(set)
        for path in self._paths:
            parts, module = path.split("/"), posixpath.splitext(path)[0].split("/")
            for start in range(len(parts)):
                index["/".join(parts[start:])].add(path)
                if path.endswith((".py", ".java", ".kt", ".scala", ".rb")):
                    index[".".join(module[start:])].add(path)
        return index

    @cached_property
    def _by_title(self) -> dict[str, set[str]]:
        index = defaultdict(set)
        for path in [path for path in self._paths if not path.endswith(".py")][:_READ]:
            for key in _labels(self._read(path)):
                index[key].add(path)
        return index


class Definitions:
    """The text of each test in a file: the line that names it, what is indented below, and its decorators."""

    def __init__(self, text: str) -> None:
        self._lines = [line.rstrip() for line in text.splitlines() if line.strip()]
        self._starts = defaultdict(list)
        for number, line in enumerate(self._lines):
            for key in _labels(line):
                self._starts[key].append(number)

    def of(self, case: str) -> set[str]:
        starts = next((self._starts[key] for key in _titles(case) if key in self._starts), [])
        return set(map(self._block, starts))

    def _block(self, start: int) -> str:
        lines, depth = self._lines, _depth(self._lines[start])
        above = takewhile(lambda at: lines[at].lstrip().startswith(("@", "#[")), range(start - 1, -1, -1))
        below = takewhile(
            lambda at: _depth(lines[at]) > depth or lines[at].lstrip().startswith((")", "{")),
            range(start + 1, len(lines)),
        )
        return "\n".join(lines[at] for at in sorted([*above, start, *below]))


def unseen(files: Iterable[str], origins: Origins, ran: Iterable[str], new: Iterable[str]) -> list[str]:
    """Those files from which no case ran. A `new` case of no known origin may be from any but Python's."""
    seen = {path for case in ran for path in origins.of(case)}
    unplaced = [case for case in new if not origins.of(case)]
    vague = {False: bool(unplaced), True: any("::" not in case for case in unplaced)}
    return [path for path in files if path not in seen and not vague[path.endswith(".py")]]


def _labels(text: str) -> set[str]:
    return {words for _, words in _QUOTED.findall(text)} | {"".join(names) for names in _DEFINED.findall(text)}


def _titles(case: str) -> list[str]:
    """What a file may call a case, longest first: runners put the names of its suites in front."""
    words = title(case).split(" ")
    titles = [" ".join(words[start:]) for start in range(len(words))]
    titles.insert(1, titles[0].lstrip(":"))  # the name of its suite may end in a colon
    if number := re.search(r" #\d+$", case):  # our mark of a repeat, or its own, as in "issue #24"
        titles = [form for each in titles for form in (each + number[0], each)]
    return [*titles, identifier(case)]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
