"""JUnit cases by name: which case of one run is which of another, when names may hold a seed, a time or an id."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal

Status = Literal["passed", "failed", "skipped"]
Cases = dict[str, Status]
Written = Callable[[frozenset[str]], set[str]]
"""Those of some words that the base's files hold. Any other word of a title was computed as the test ran."""

UNLOADED = " (did not load)"
UNFINISHED = "(a test that never finished)"
SCRIPT = r"[^\s]+\.[cm]?[jt]sx?"  # Node reports a file that defines no test as one case, named like the file

_FURTHER = re.compile(r" \(failure \d+\)$")  # one test can fail several times, as in its subtests
_REPEAT = re.compile(r" #\d+$")
_TEMPORARY = re.compile(r"(<(tmp|job|home)>|/(tmp|var/folders|dev/shm)/)\S*", re.IGNORECASE)
_ID_OR_DATE = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{7,}"
    r"|mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|am|pm"
)
_VARYING = re.compile(
    rf"{_TEMPORARY.pattern}|\b(?:{_ID_OR_DATE})\b|-?\b(\d\w*|[a-f]+\d[0-9a-f]*\b)|\d{{3,}}", re.IGNORECASE
)
_WORD = re.compile(r"[\w-]+")
_AMOUNT = r"0x[0-9a-f]+|\d+(?:[a-z]\d+[a-z]?|[a-z]{1,3})"
# A value that is joined to a word, as in `gzip-10MB`. A longer unit is left to be looked up, since it may be an id.
_VALUE = re.compile(rf"-?(?<![^\W_])(?:(?:{_ID_OR_DATE}|{_AMOUNT})(?![^\W_])|\d+)-?", re.IGNORECASE)
_VALUE_OR_HYPHEN = re.compile(f"{_VALUE.pattern}|-", re.IGNORECASE)  # pytest joins parameters with one
_MASKS = re.compile(r"\*[\W_]*\*")
_LOOKED_UP = 500  # words; each costs a search of the base


def further(case: str, count: int) -> str:
    """The name of a test's second or later failure, which is excused or not on its own."""
    return f"{case} (failure {count})"


def owner(case: str) -> str:
    """The case that a further failure belongs to. Any other is its own."""
    return _FURTHER.sub("", case)


def title(case: str) -> str:
    """A case's name without its group, its parameters and our own marks."""
    plain = _without_parameters(owner(case).removesuffix(UNLOADED))
    return plain.partition("::")[2] or plain


def identifier(case: str) -> str:
    """What the function behind a case would be called."""
    return re.split(r"[/(]", title(case).rpartition("::")[2])[0].strip()


def stands_in(case: str) -> bool:
    """Whether a case stands for a whole file or a further failure, and not for one test."""
    return case.endswith(UNLOADED) or case != owner(case) or bool(re.fullmatch(SCRIPT, title(case)))


def matches(case: str, patterns: list[str]) -> bool:
    """Whether a shell pattern matches the whole name, or the title. `a/b.py::c` is read as `a.b::c`."""

    def dotted(name: str) -> str:
        return re.sub(r"(\.py)?::|/", ".", name)

    forms = (owner(case), _without_parameters(owner(case)), title(case))
    return any(form == one or fnmatchcase(dotted(form), dotted(one)) for one in patterns for form in forms)


def is_within(case: str, patterns: list[str]) -> bool:
    """Whether a pattern matches the case, or its file or class."""
    return matches(case, [*patterns, *(f"{pattern}::*" for pattern in patterns)])


def having(cases: Mapping[str, Status], *statuses: Status) -> list[str]:
    return [name for name, status in cases.items() if status in statuses]


def pair(before: Mapping[str, Status], now: Mapping[str, Status], written: Written | None = None) -> dict[str, str]:
    """What each earlier case is called now. Names that differ only in parts that vary are paired in their order."""
    pairs = _same_titles(before, now)
    paired = set(pairs.values())
    pairs |= {name: name for name in before if name in now and name not in pairs and name not in paired}
    old, new = (
        [name for name in having(cases, "passed", "failed") if name not in done and not stands_in(name)]
        for cases, done in ((before, set(pairs)), (now, set(pairs.values())))
    )

    def pair_by(key: Callable[[str], str]) -> None:
        waiting: defaultdict[str, deque[str]] = defaultdict(deque)
        for name in new if old else ():
            waiting[key(name)].append(name)
        pairs.update({name: same.popleft() for name in old if (same := waiting[key(name)])})
        taken = set(pairs.values())
        old[:], new[:] = [name for name in old if name not in pairs], [name for name in new if name not in taken]

    pair_by(_without_parameters)
    pair_by(_shape)
    words = _words(map(_without_parameters, old + new))
    if written and old and new and len(words) <= _LOOKED_UP:
        known = written(words)
        pair_by(lambda name: _only(known, _without_parameters(name)))
    return pairs


def alike(one: str, other: str, written: Written) -> bool:
    """Whether two paired cases have the same parameters too, but for parts that vary."""
    names = [_REPEAT.sub("", case) for case in (one, other)]
    if _masked(names[0]) == _masked(names[1]):
        return True
    known = written(_words(names, _VALUE_OR_HYPHEN))
    return len({_only(known, name, _VALUE_OR_HYPHEN) for name in names}) == 1


def newcomers(pairs: Mapping[str, str], now: Mapping[str, Status]) -> Cases:
    """The cases that the earlier run did not have."""
    taken = set(pairs.values())
    return {name: status for name, status in now.items() if name not in taken}


def moved_failures(before: Mapping[str, Status], now: Mapping[str, Status], pairs: Mapping[str, str]) -> dict[str, str]:
    """What the failures that are now in another file or class were called before."""
    arrived = {case.rpartition("::")[2]: case for case in having(newcomers(pairs, now), "failed")}
    left = {red.rpartition("::")[2]: red for red in having(before, "failed") if red not in pairs}
    return {arrived[name]: red for name, red in left.items() if name in arrived}


def lost(
    before: Mapping[str, Status], now: Mapping[str, Status], pairs: Mapping[str, str], exempt: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """The earlier run's tests that are now skipped, and those that are gone. `exempt` says which may go."""
    ran = [name for name in having(before, "passed", "failed") if not name.endswith(UNLOADED) and name == owner(name)]
    skipped = [name for name in ran if now.get(pairs.get(name, name)) == "skipped" and not exempt(name)]
    return skipped, [name for name in ran if name not in pairs and not exempt(name)]


def _without_parameters(case: str) -> str:
    name = _REPEAT.sub("", case)
    start = name.find("[", name.find("::") + 1)
    return name[:start] if start > 0 and name.endswith("]") else name


def _shape(case: str) -> str:
    return _masked(_without_parameters(case))


def _masked(name: str) -> str:
    return _MASKS.sub("*", _VARYING.sub("*", name))


def _words(names: Iterable[str], between: re.Pattern[str] = _VALUE) -> frozenset[str]:
    """What to look for in the base: the parts of each word that does not vary by its looks alone."""
    words = (word for name in names for word in _WORD.findall(_TEMPORARY.sub("*", name)) if _masked(word) != "*")
    return frozenset(part for word in words for part in between.split(word) if part)


def _only(known: set[str], name: str, between: re.Pattern[str] = _VALUE) -> str:
    """The name with computed words masked. Each goes whole, since any base holds a short piece of an id by chance."""

    def kept(word: re.Match[str]) -> str:
        return word[0] if _words([word[0]], between) <= known else "*"

    return _masked(_WORD.sub(kept, _TEMPORARY.sub("*", name)))


def _same_titles(before: Mapping[str, Status], now: Mapping[str, Status]) -> dict[str, str]:
    """Pairs, by their status, the cases of a title that more tests now share. Their numbers may have shifted."""
    old, new = (Counter(_REPEAT.sub("", name) for name in cases) for cases in (before, now))
    waiting: defaultdict[tuple[str, Status], deque[str]] = defaultdict(deque)
    for name, status in now.items():
        if new[shared := _REPEAT.sub("", name)] > old[shared] > 0:
            waiting[shared, status].append(name)
    queues = {name: waiting[_REPEAT.sub("", name), status] for name, status in before.items()}
    return {name: same.popleft() for name, same in queues.items() if same}
