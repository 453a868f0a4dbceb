"""A test that was red before the entry need not cost it the gate, and no other failure hides behind it."""

import pytest

from support.gating import BUGGY, CALC, FIXED, JUNIT, QUICK, QUICK_CALC, Gate

LEGACY = "def test_legacy():\n    assert 'a' == 'b'\n"
RED = {"tests/test_old.py": LEGACY}
CASE = "tests.test_old::test_legacy"
RIGHT = {"calc.py": FIXED}


def red_gate(folder, files=RED, run=QUICK["run"], **settings):
    return Gate(folder, QUICK_CALC | files, checks={"unit": QUICK | {"run": run, "retries": 0}}, **settings)


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return red_gate(tmp_path_factory.mktemp("red"))


def test_pass_1_files_strict_evidence_and_the_reading_with_the_shared_failure_excused(tmp_path):
    gate = Gate(tmp_path, CALC | RED, checks={"unit": JUNIT | {"retries": 0}})
    strict = gate.check(RIGHT)
    lenient = gate.excusing(strict)
    assert (strict.status, strict.fixed, strict.shared, strict.excused) == ("failed", [0], [1], [])
    assert (lenient.status, lenient.excused, lenient.checks[0].excused) == ("passed", [CASE], [CASE])
    assert CASE in lenient.notes[-1]


def test_later_jobs_excuse_all_but_the_required(gate):
    right, idle = (gate.check(files, "qa", required=[0]) for files in (RIGHT, {"calc.py": BUGGY + "\n"}))
    assert (right.status, right.excused, right.if_excused) == ("passed", [CASE], None)
    assert idle.problems == ["`unit` failed: it exited with status 1; 1 test failed: tests.test_calc::test_add"]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (LEGACY + "\ndef test_new():\n    pass\n", "passed"),
        (LEGACY.replace("'b'", "'c'"), "failed"),
        (LEGACY.replace("legacy", "renamed"), "failed"),
    ],
)
def test_an_entry_may_add_to_a_red_tests_file_but_not_change_the_test(gate, change, status):
    assert gate.excusing(gate.check(RIGHT | {"tests/test_old.py": change})).status == status


@pytest.mark.parametrize(
    ("task", "status"),
    [
        ({}, "passed"),
        ({"body": "See tests/test_old.py::test_other, and test_legacy_two."}, "passed"),
        ({"must_pass": ["*test_leg*"]}, "failed"),
        ({"must_pass": ["tests/test_old.py::test_legacy"]}, "failed"),
        ({"criteria": ["`test_legacy` passes."]}, "failed"),
        ({"body": "Make tests/test_old.py pass."}, "failed"),
    ],
)
def test_a_known_failure_is_excused_outright_unless_the_task_names_it(tmp_path, task, status):
    evidence = red_gate(tmp_path, task=task, known_failures=["*legacy*"]).check(RIGHT)
    assert (evidence.status, evidence.shared) == (status, [])


def test_nothing_excuses_a_check_in_which_no_test_passed(tmp_path):
    files = RED | {"tests/test_calc.py": ""}
    assert red_gate(tmp_path, files, known_failures=["*"]).check(RIGHT, required=[]).status == "failed"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("cd . && test -d tests && RUN 2>&1", "passed"),
        ("RUN; true", "passed"),
        ("RUN && false", "failed"),
        ("RUN && RUN", "failed"),
        ("RUN; grep -q -- - calc.py", "failed"),
        ("RUN || kill -SEGV $$", "failed"),
        ("RUN | grep -q test_add", "failed"),
    ],
)
def test_an_exit_status_is_forgiven_only_if_the_excused_tests_explain_it(tmp_path, line, status):
    evidence = red_gate(tmp_path, run=line.replace("RUN", QUICK["run"])).check(RIGHT, required=[0])
    assert (evidence.status, evidence.excused) == (status, [CASE])


@pytest.mark.parametrize(("total", "passed"), [(4, True), (5, False)])
def test_the_hidden_run_excuses_a_visible_test_and_never_its_own(tmp_path, total, passed):
    hidden = {"tests/test_secret.py": f"import calc\ndef test_legacy():\n    assert calc.add(2, 2) == {total}\n"}
    gate = red_gate(tmp_path, hidden=hidden, known_failures=["*secret*"])
    evidence = gate.excusing(gate.check(RIGHT))
    assert (evidence.status == "passed", evidence.hidden_passed, evidence.excused) == (passed, passed, [CASE])
    assert "secret" not in repr(evidence)
    assert gate.on_base().warnings == [
        "The `gate.known_failures` pattern `*secret*` matches no JUnit case of the base."
    ]


def test_a_known_failure_is_excused_in_a_check_that_only_qa_runs(tmp_path):
    gate = Gate(tmp_path, QUICK_CALC | RED, checks={"e2e": QUICK | {"stage": "qa"}}, known_failures=["test_legacy"])
    evidence = gate.check(RIGHT, "qa", required=[])
    assert (evidence.status, evidence.excused) == ("passed", [CASE])


@pytest.mark.parametrize(("red", "now", "status"), [("'old'", "'fresh'", "failed"), ("123", "456", "passed")])
def test_other_parameters_do_not_inherit_a_red_cases_excuse_unless_they_only_vary(tmp_path, red, now, status):
    test = "import pytest, calc\n@pytest.mark.parametrize('n', calc.OPS)\ndef test_op(n):\n    assert n == 'add'\n"
    files = {"calc.py": f"OPS = ['add', {red}]\n", "tests/test_calc.py": test}
    gate = Gate(tmp_path, files, checks={"unit": JUNIT | {"retries": 0}})
    assert gate.check({"calc.py": f"OPS = ['add', {now}]\n"}, required=[]).status == status


@pytest.mark.parametrize(("body", "status"), [("", "passed"), ("throw 1", "failed")])
def test_a_new_test_may_share_a_red_tests_title_but_not_its_excuse(tmp_path, body, status):
    def suite(*bodies):
        return "".join(f"require('node:test').test('works', () => {{ {one} }})\n" for one in bodies)

    check = {"run": "node --test --test-reporter=junit > unit.xml", "junit": "unit.xml", "retries": 0}
    gate = Gate(tmp_path, {"test/b.test.js": suite("", "throw 2")}, checks={"unit": check})
    assert gate.check({"test/a.test.js": suite(body)}, required=[]).status == status


def test_ending_pytest_with_status_0_in_a_hidden_test_is_no_pass(tmp_path):
    hidden = {"tests/test_secret.py": "import calc\ndef test_a():\n    pass\ndef test_b():\n    calc.add(5, 5)\n"}
    gate = Gate(tmp_path, CALC, checks={"unit": JUNIT | {"retries": 0}}, hidden=hidden)
    quitter = "import pytest\ndef add(a, b):\n    return pytest.exit('', 0) if a == 5 else a + b\n"
    assert gate.check({"calc.py": quitter}).hidden_passed is False


@pytest.mark.parametrize(("good", "status"), [("[3] # the same", "passed"), ("[1]", "failed"), ("[]", "failed")])
def test_a_red_test_is_not_excused_if_others_of_its_subtests_fail(tmp_path, good, status):
    test = """\
import calc, unittest
class T(unittest.TestCase):
    def test_green(self):
        pass
    def test_table(self):
        for n in range(4):
            with self.subTest(n):
                assert n in calc.GOOD
"""
    files = {"calc.py": "GOOD = [3]\n", "tests/test_calc.py": test}
    evidence = Gate(tmp_path, files, checks={"unit": JUNIT | {"retries": 0}}).check(
        {"calc.py": f"GOOD = {good}\n"}, required=[]
    )
    assert (evidence.status, evidence.excused) == (status, ["tests.test_calc.T::test_table"])


def test_mending_a_test_whose_teardown_failed_too_loses_no_test(tmp_path):
    test = "import calc\ndef teardown_function():\n    test_add()\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
    gate = Gate(tmp_path, CALC | {"tests/test_calc.py": test}, checks={"unit": JUNIT | {"retries": 0}})
    assert gate.check(RIGHT).problems == []


@pytest.mark.parametrize(("text", "status"), [(LEGACY, "passed"), (LEGACY.replace("'b'", "'c'"), "failed")])
def test_a_red_test_that_moves_unchanged_keeps_its_excuse(gate, text, status):
    moved = {"tests/test_old.py": None, "tests/test_older.py": text}
    assert gate.excusing(gate.check(RIGHT | moved)).status == status


def test_a_red_test_that_passes_in_only_one_of_an_entrys_runs_is_not_taken_for_mended(tmp_path):
    lucky = "from os.path import exists\ndef test_legacy():\n    assert exists('luck') > exists('tests/test_new.py')\n"
    gate = red_gate(tmp_path, {"tests/test_old.py": lucky})
    evidence = gate.check(RIGHT | {"luck": "", "tests/test_new.py": "def test_new():\n    pass\n"})
    assert (evidence.fixed, evidence.shared) == ([0], [1])
