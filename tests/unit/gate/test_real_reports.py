"""Reports as real runners wrote them, for tests that are named after what they do. Stack frames were cut."""

from pathlib import Path

import pytest

from fusion_gate.reports import junit
from fusion_gate.reports.cases import having

REPORTS = Path(__file__).with_name("reports")
STAND_IN = " (did not load)"
# By report: the tests that passed, those that failed, and those that prove nothing.
MEANINGS = {
    "pytest": (
        "test_passes, test_flaky, test_unexpected_pass",
        "test_fails, test_fails_each_time",
        "test_skipped, test_expected_to_fail",
    ),
    "gotestsum": ("TestPasses, TestFlaky, TestParent/child", "TestFailsEachTime, TestParent", "TestSkipped"),
    "nextest": ("expected_to_fail, flaky, passes", "fails_each_time", ""),
    "surefire": ("passes, flaky", "failsEachTime", "assumed, disabled"),
    "surefire-hook": ("beforeTheHook", STAND_IN, ""),
    "ctest": ("passes, flaky, expected_to_fail", "fails, fixture", "disabled, skipped, no_program, needs_fixture"),
    "node": ("passes, twin #2, child", "fails, twin", "skipped, todo, expected to fail"),
    "mocha": (
        "passes, flaky, twin #2, before the hook",
        f'fails, twin, "after all" hook for "before the hook"{STAND_IN}',
        "skipped, todo",
    ),
    "mocha-junit-reporter": (
        "a passes, a flaky, a twin #2, hooked before the hook",
        f'a fails, a twin, hooked "after all" hook for "before the hook"{STAND_IN}',
        "",
    ),
    "vitest": (
        "passes, flaky, twin #2, hooked > before the hook",
        "fails, fails each time, fails each time (failure 2), fails each time (failure 3), twin, "
        f"hooked{STAND_IN}, c.test.js{STAND_IN}",
        "skipped, todo, expected to fail",
    ),
}
SOURCE = "test.todo('todo'); test.fails(\"expected to fail\", () => {}); test('instant', () => {})"


def read(folder, report):
    (folder / "a.test.js").write_text(SOURCE)
    (folder / "unit.xml").write_bytes(report)
    return junit.Reports(folder, "unit.xml").read(str)


def titles(cases, status):
    return ", ".join(name.partition("::")[2] for name in having(cases, status))


@pytest.mark.parametrize("runner", MEANINGS)
def test_each_test_counts_once_and_by_its_last_attempt(tmp_path, runner):
    cases = read(tmp_path, (REPORTS / f"{runner}.xml").read_bytes())
    assert tuple(titles(cases, status) for status in ("passed", "failed", "skipped")) == MEANINGS[runner]


def test_a_todo_of_jest_is_no_pass_where_the_report_names_its_file_or_no_other_test_was_instant(tmp_path):
    report = (REPORTS / "jest.xml").read_bytes()
    named = read(tmp_path, report.replace(b'name="undefined"', b'name="a.test.js"'))
    assert titles(named, "skipped") == " skipped,  todo,  expected to fail"
    assert named[" instant:: instant"] == "passed"
    timed = report.replace(b'time="0"', b'time="0.001"').replace(b'" todo" time="0.001"', b'" todo" time="0"')
    assert titles(read(tmp_path, timed), "skipped") == " skipped,  todo"
    assert [name.endswith(STAND_IN) for name in having(named, "failed")] == [False, False, True, True]


def test_a_report_names_its_test_files_from_the_checks_dir(tmp_path):
    (tmp_path / "web").mkdir()
    cases = read(tmp_path / "web", (REPORTS / "vitest.xml").read_bytes())
    assert "expected to fail" in titles(cases, "skipped")
    assert junit.Reports(tmp_path, "unit.xml", "web").read(str) == cases


@pytest.mark.parametrize("code", ["&#27;", "&#x1b;", "&#0;", "&#xFFFF;", "&#xD83D;", "&#99999999;", "\ufffe"])
def test_a_character_that_xml_forbids_does_not_spoil_the_report(tmp_path, code):
    report = f'<testsuite><testcase name="a&#233;"><system-out>{code}</system-out></testcase></testsuite>'
    assert read(tmp_path, report.encode()) == {"aé": "passed"}


@pytest.mark.parametrize("suite", ['name="s"><error message="teardown"/>', 'name="s" errors="1">'])
def test_a_failure_of_no_case_is_a_failure(tmp_path, suite):
    report = f'<testsuite {suite}<testcase name="a"/></testsuite>'
    assert read(tmp_path, report.encode()) == {"a": "passed", f"s{STAND_IN}": "failed"}


def test_one_name_in_two_suites_is_two_tests(tmp_path):
    red, green = '<testcase name="TestA"><failure/></testcase>', '<testcase name="TestA"/>'
    report = f"<testsuites><testsuite>{red}</testsuite><testsuite>{green}</testsuite></testsuites>"
    assert read(tmp_path, report.encode()) == {"TestA": "failed", "TestA #2": "passed"}
