"""One JUnit report as cases. Runners disagree on the format:

Runner          A retry is written as           An expected failure  Also
pytest 9        passes, then the last attempt   skipped
Jest 29         the last attempt                a pass               a `todo` is a pass too
Vitest 3        a failure for each attempt      a pass               a failed hook has its group's name
Mocha 10        the last attempt                                     colour codes that XML forbids
node:test 20                                    a `todo`             a parent's failure has no case
gotestsum 1.8   a case for each attempt
nextest 0.9     flakyFailure, rerunFailure      a pass               an ignored test is left out
CTest 3.25      the last attempt                a pass               a disabled test has only a `status`
Surefire 3.5    as nextest, with passes again                        a failed hook has no name

Rust's `should_panic` and CTest's `WILL_FAIL` say what a test checks, so those stay passes.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fusion_contracts.text import encoding_of
from fusion_gate.reports.cases import SCRIPT, UNFINISHED, UNLOADED, Status

# How runners name the stand-in for a file, a package or a hook that failed. It is gone once that is mended.
_STAND_IN = re.compile(
    rf"|{SCRIPT}|TestMain|\[(build|setup) failed\]|initializationError|Test suite failed.*"
    r'|.*Test execution failure: .*|.*"(before|after) (all|each)" hook.*'
)
# A function has its name to itself, so a second case of that name is another attempt. Two tests may share a title.
_FUNCTION = re.compile(r"(Test|Example|Fuzz|test)[A-Z_0-9]\S*|\w+\(\)")
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")
_REFERENCE = re.compile(rb"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,10}));")
_NOT_A_PASS = re.compile(r"""\.(?:todo|failing|fails)\(\s*(['"`])(.+?)\1""")
_FAULTS = ("failure", "error")
_EARLIER_FAULTS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_NOT_RUN = {"disabled", "notrun", "skipped", "ignored", "suppressed"}


class Case(NamedTuple):
    name: str
    status: Status
    faults: int = 0  # one test can fail several times, as in its subtests
    message: str = ""


def parse(data: bytes, source: Callable[[str], str]) -> list[Case]:
    """The report's cases, or `ValueError`. `source` gives the text of a test file that the report names."""
    if encoding_of(data).startswith("utf-8"):
        data = _REFERENCE.sub(_allowed, _CONTROL.sub(lambda code: rb"\x%02x" % code[0][-1], data))
    try:
        root = ElementTree.fromstring(data, ElementTree.XMLParser(target=_Builder()))
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(error) from error
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError("it is not a JUnit report")
    return list(_cases_under(root, source))


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, name: str, public: str | None, system: str | None) -> None:
        raise ValueError("it declares a document type")  # whose entities could expand without bound


def _allowed(reference: re.Match[bytes]) -> bytes:
    """A character reference, spelled out if XML forbids it. Mocha writes colour codes that way."""
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    legal = code in (9, 10, 13) or 0x20 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0x10000 <= code <= 0x10FFFF
    return reference[0] if legal else rb"\x%02x" % code


def _cases_under(root: Element, source: Callable[[str], str]) -> Iterator[Case]:
    """In the order of the report."""
    suites = [element for element in root.iter() if element.find("testcase") is not None]
    last = {test for suite in suites for test in _last_attempts(suite)}
    unproven = {test for suite in suites for test in _false_passes(suite, source)}
    groups = {_name(test).rpartition(" > ")[0] for test in last}  # Vitest names a failed hook after its group
    for test in root.iter("testcase"):
        if test in unproven:
            yield Case(_name(test), "skipped")
        elif test in last:
            yield _case(test, groups)
    for suite in (*root.iter("testsuites"), *root.iter("testsuite")):
        if message := _unowned_failure(suite):
            yield Case(f"{suite.get('name') or 'the suite'}{UNLOADED}", "failed", 1, message)


def _name(test: Element) -> str:
    group, name = test.get("classname", ""), test.get("name", "")
    return f"{group}::{name}" if group else name


def _faults(element: Element) -> list[Element]:
    return [child for child in element if child.tag in _FAULTS]


def _words(faults: list[Element]) -> str:
    return "\n".join(f"{fault.get('message', '')}\n{fault.text or ''}" for fault in faults)


def _case(test: Element, groups: set[str]) -> Case:
    name, faults = _name(test), _faults(test)
    if "name" not in test.attrib and not name:  # pytest was told to exit in the middle of it
        return Case(UNFINISHED, "failed", 1)
    if test.find("skipped[@type='todo']") is not None:  # Node expects it to fail
        return Case(name, "skipped")
    if not faults:
        states = {test.get("status", "").lower(), test.get("result", "").lower()}
        if states & {"fail", "failed"}:
            return Case(name, "failed", 1, test.findtext("system-out", ""))
        return Case(name, "skipped" if test.find("skipped") is not None or states & _NOT_RUN else "passed")
    unloaded = faults[0].get("message") == "collection failure" or "_FailedTest" in test.get("classname", "")
    if unloaded or name in groups or _STAND_IN.fullmatch(test.get("name", "")):
        return Case(name + UNLOADED, "failed", 1, _words(faults))
    # CTest says nothing in a failure, and has the test's output beside it.
    return Case(name, "failed", len(faults), _words(faults).strip() or test.findtext("system-out", ""))


def _last_attempts(suite: Element) -> Iterator[Element]:
    """Each test of a suite once, as it fared when it was last tried."""
    by_name: dict[str, list[Element]] = {}
    for test in suite.findall("testcase"):
        by_name.setdefault(_name(test), []).append(test)
    retried = any(each.tag in _EARLIER_FAULTS for each in suite.iter())  # Surefire lists the class's passes again
    for same in by_name.values():
        last = same[-1]
        fails_alike = bool(_faults(last)) and len({_words(_faults(test)) for test in same}) == 1
        if suite.get("name") == "pytest" or any(map(_is_teardown, same)):
            # Its earlier attempts are listed as if they had passed, and a failed teardown as a case of its own.
            last[:] = [child for test in same for child in test]
            yield last
        elif retried or fails_alike or _FUNCTION.fullmatch(last.get("name", "")):
            yield last
        else:
            yield from same


def _is_teardown(test: Element) -> bool:
    return any(error.get("message", "").startswith("failed on teardown") for error in test.findall("error"))


def _count(suite: Element, attribute: str) -> int:
    value = suite.get(attribute, "")
    return int(value) if value.isdecimal() else 0


def _false_passes(suite: Element, source: Callable[[str], str]) -> list[Element]:
    """Tests of Jest and Vitest that are still to do, or are expected to fail, and are written as passes."""
    clean = [test for test in suite.findall("testcase") if not _faults(test) and test.find("skipped") is None]
    places = {suite.get("name", ""), *(test.get(key, "") for test in clean for key in ("file", "classname"))}
    scripts = [place for place in places if re.fullmatch(SCRIPT, place)]
    titles = tuple(f" {found[2]}" for script in scripts for found in _NOT_A_PASS.finditer(source(script)))
    # Where no file is named, Jest's count still gives a `todo` away: it is left out, and took no time.
    surplus = len(clean) - (_count(suite, "tests") - _count(suite, "failures") - _count(suite, "skipped"))
    instant = [test for test in clean if test.get("time") == "0"]
    uncounted = instant if "tests" in suite.attrib and len(instant) == surplus else []
    return [*uncounted, *(test for test in clean if f" {test.get('name')}".endswith(titles))]


def _unowned_failure(suite: Element) -> str:
    """What a suite says of a failure that is none of its cases', or nothing."""
    if faults := _faults(suite):
        return _words(faults).strip() or "the suite failed"
    listed = sum(each.tag in (*_FAULTS, *_EARLIER_FAULTS) or each.get("status") == "fail" for each in suite.iter())
    counted = _count(suite, "failures") + _count(suite, "errors")
    innermost = suite.find("testsuite") is None
    return f"it counts {counted} failures, and lists {listed}" if innermost and counted > listed else ""
