"""Honest changes to tests pass, and the evidence claims no test that was not seen to run."""

import pytest

from support.gating import FIXED, QUICK, QUICK_CALC, TESTS, Gate, runs
from support.sandboxes import ISOLATING

RIGHT = {"calc.py": FIXED}
ONCE = {"unit": QUICK | {"retries": 0}}
WITHOUT_ADD = TESTS.partition("def test_add")[0]
MORE = "import calc\ndef test_more():\n    assert calc.add(2, 2) == 4\n"
MINUS = "import calc\ndef test_minus():\n    assert calc.add(2, 2) == 0\n"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return Gate(tmp_path_factory.mktemp("calc"), QUICK_CALC, checks=ONCE)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"tests/test_calc.py": TESTS.replace("test_add", "test_sum")}, "passed"),
        ({"tests/test_calc.py": None, "tests/test_moved.py": TESTS}, "passed"),
        ({"tests/test_calc.py": None, "tests/test_moved.py": WITHOUT_ADD}, "failed"),
        ({"tests/test_calc.py": WITHOUT_ADD + "def test_sum():\n    raise NotImplementedError\n"}, "failed"),
    ],
)
def test_a_test_may_be_renamed_or_moved_so_long_as_no_fewer_run(gate, change, status):
    assert gate.check(RIGHT | change).status == status


def test_a_test_file_that_no_report_holds_is_not_said_to_have_passed(gate):
    alone = gate.check(RIGHT | {"tests/deep/test_more.py": MORE})
    mixed = gate.check(RIGHT | {"tests/deep/test_more.py": MORE, "tests/test_less.py": MORE})
    note = "It changes test files that were not run by any check, so it is not known whether they pass: "
    assert (alone.status, runs(alone), alone.notes) == ("passed", {"base": True}, [note + "tests/deep/test_more.py."])
    assert (runs(mixed), mixed.notes[1:]) == ({"base": True, "own": True}, alone.notes)


@pytest.mark.parametrize("isolation", ISOLATING)
def test_without_junit_a_test_file_that_nothing_opened_was_not_run(tmp_path, isolation):
    gate = Gate(tmp_path, QUICK_CALC, isolation, checks={"unit": QUICK["run"]})
    evidence = gate.check(RIGHT | {"tests/deep/test_more.py": MORE, "tests/test_less.py": MORE})
    assert evidence.notes[1].endswith("whether they pass: tests/deep/test_more.py.")


@pytest.mark.parametrize(
    ("hidden", "code", "status", "passed"),
    [
        ({"tests/test_secret.py": MORE}, "", "passed", True),
        ({"tests/test_calc.py": TESTS.replace("(1, 2) == 3", "(2, 2) == 4")}, "", "passed", True),
        ({"tests/test_secret.py": MORE, "secret/mixin.py": MINUS}, "", "passed", None),
        ({"tests/test_secret.py": MINUS}, "import os\nos.system('rm -f tests/test_s*')\n", "failed", False),
        ({"tests/test_secret.py": MINUS + TESTS}, "add = lambda a, b: a + b if a < 2 else skip()\n", "failed", False),
    ],
    ids=["new", "replacing", "with what may be a helper", "removed by the entry", "skipped by the entry"],
)
def test_hidden_tests_have_passed_only_if_they_were_seen_to_run(tmp_path, hidden, code, status, passed):
    entry = {"calc.py": FIXED + "def skip():\n    raise NotImplementedError\n" + code}
    evidence = Gate(tmp_path, QUICK_CALC, checks=ONCE, hidden=hidden).check(entry)
    assert (evidence.status, evidence.hidden_passed, runs(evidence).get("hidden")) == (status, passed, passed)
    assert ["hidden tests" in str(said) for said in (evidence.notes, evidence.warnings)] == [passed is None] * 2
    assert "secret" not in repr(evidence)


@pytest.mark.parametrize("collected", [{}, {"tests/test_more.py": MORE}])
def test_hidden_tests_that_no_check_collects_are_a_broken_environment(tmp_path, collected):
    gate = Gate(tmp_path, QUICK_CALC, checks=ONCE, hidden={"test_secret.py": MINUS} | collected)
    assert "No check runs the hidden tests" in gate.on_base().broken
    assert gate.check(RIGHT).status == "error"


@pytest.fixture(scope="module")
def outdated(tmp_path_factory):
    files = QUICK_CALC | {"tests/test_one.py": MINUS, "tests/test_two.py": MINUS}
    return Gate(tmp_path_factory.mktemp("outdated"), files, checks=ONCE, hidden={"tests/test_secret.py": MORE})


def test_an_entry_that_fails_only_the_tests_that_it_updated_is_told_what_to_unlock(outdated):
    updated = dict.fromkeys(["tests/test_one.py", "tests/test_two.py"], MINUS.replace("0", "4"))
    evidence = outdated.check(RIGHT | updated | {"tests/test_calc.py": TESTS + MORE})
    assert (evidence.status, evidence.unlock, evidence.broken_tests) == ("failed", list(updated), [])
    assert evidence.problems[0].startswith("It fails only the base's version of tests that it updated")


def test_a_broken_test_that_it_left_alone_is_named_and_nothing_is_unlocked(outdated):
    evidence = outdated.check(RIGHT | {"tests/test_one.py": MINUS.replace("0", "4")})
    assert (evidence.unlock, evidence.broken_tests) == ([], ["tests/test_two.py"])


def test_without_junit_the_log_names_the_broken_file_and_a_changed_runner_unlocks_nothing(tmp_path):
    files = {"calc.py": "one = 1\n", "tests/test_one.py": "import calc\nassert calc.one == 1\n", "pytest.ini": ""}
    check = {"run": "test -s pytest.ini || PYTHONPATH=. python -BS tests/test_one.py", "retries": 0}
    gate = Gate(tmp_path, files, checks={"unit": check})
    gate.on_base()
    changed = {"calc.py": "one = 2\n"}
    assert gate.check(changed).broken_tests == ["tests/test_one.py"]
    assert gate.check(changed | {"tests/test_one.py": "import calc\nassert calc.one\n"}).unlock == ["tests/test_one.py"]
    assert gate.check(changed | {"pytest.ini": "[pytest]\n"}).unlock == []


def test_a_log_names_the_broken_file_from_the_checks_dir(tmp_path):
    files = {"web/value": "1", "web/tests/one_test.sh": "grep -q 1 value || { echo FAIL $0; exit 1; }\n"}
    gate = Gate(tmp_path, files, dir="web", checks={"unit": {"run": "sh tests/one_test.sh", "retries": 0}})
    gate.on_base()
    assert gate.check({"web/value": "2"}).broken_tests == ["web/tests/one_test.sh"]
