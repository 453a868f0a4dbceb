"""An excuse covers the failure that the base has, and no other."""

import random
import tomllib
from types import SimpleNamespace

import pytest

from fusion_cli.doctor import red_base
from fusion_contracts.artifacts.contract import Contract, Task
from fusion_contracts.settings.gate import Check, GateSettings
from fusion_gate.assessing.excuses import Excuses
from fusion_gate.assessing.judgement import Judgement
from fusion_gate.running.checks import Checks
from fusion_runtime.worker.sandbox import Outcome
from support.gating import CALC, FIXED, JUNIT, QUICK, QUICK_CALC, Gate

RIGHT = {"calc.py": FIXED}
FAULTS = ["assert 5 == 6", "assert 0 == 6", "KeyError: 'a'", "KeyError: 'b'"]


def test_no_generated_report_passes_with_a_new_or_another_failure(tmp_path):
    dice, check, passes = random.Random(7), Check("pytest", junit="r.xml"), 0

    def observed(outcomes):
        def run(_):
            noise = f"at 0x{dice.getrandbits(40):010x} after {dice.random():.3f}s in a.py:{dice.randrange(99)}"
            inner = {"pass": "", "skip": "<skipped/>"} | {one: f'<failure message="{one} {noise}"/>' for one in FAULTS}
            cases = [f'<testcase name="{name}">{inner[outcome]}</testcase>' for name, outcome in outcomes.items()]
            (tmp_path / "r.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
            status = int(any(outcome in FAULTS for outcome in outcomes.values()))
            return Outcome(status, b"", b"", seconds=0, network="none")

        logs = SimpleNamespace(neutral=str, of=lambda _: "")
        site = SimpleNamespace(
            dir="", checkout=tmp_path, mend=list, is_test_path=lambda _: False, run=run, logs=logs, crowded=False
        )
        return Checks({"unit": check}).observe(site, "unit", "base")

    for _ in range(400):
        before = {name: dice.choice(["pass"] * 4 + FAULTS) for name in ("one", "two", "three", "four")}
        now = {name: dice.choice([was] * 18 + ["pass", "skip", *FAULTS]) for name, was in before.items()}
        must_pass = dice.sample(sorted(before), dice.randrange(2))
        contract = Contract.freeze(Task("T", "", ["C"], must_pass=must_pass), GateSettings(), "0" * 40)
        base = {"unit": observed(before).result}
        excuses = Excuses(contract, base)
        excusing = {number for number in excuses.numbers.values() if dice.random() < 0.8}
        rules = Judgement({"unit": check}, base, excuses, set, lambda _: False, lambda _: False)
        red = [name for name, outcome in now.items() if outcome != "pass"]
        right = len(red) < len(now) and all(
            now[name] == before[name] and name not in must_pass and excuses.numbers["unit", name] in excusing
            for name in red
        )
        assert rules.findings([observed(now)])[0].result(excusing).passed == right, (before, now)
        passes += right
    assert 40 < passes < 360


def test_the_line_that_doctor_gives_lets_a_right_entry_pass_and_no_other(tmp_path):
    files = QUICK_CALC | {"old.py": "# XXX\n", "tests/test_old.py": "import missing\n"}
    checks = {"unit": QUICK | {"retries": 0}, "lint": {"run": "! grep -n XXX *.py", "retries": 0}}
    first = Gate(tmp_path / "first", files, checks=checks)
    assert first.check(RIGHT, required=[]).status == "failed"
    line = red_base.known_failures(first.on_base(), first.contract.gate).splitlines()[-1]
    gate = Gate(tmp_path / "second", files, checks=checks, **tomllib.loads(line))
    assert red_base.known_failures(gate.on_base(), gate.contract.gate) is None
    assert gate.check(RIGHT | {"old.py": "\n\n# XXX\n"}).problems == []
    assert gate.check(RIGHT | {"old.py": "# XXX\n# XXX\n"}).status == "failed"


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("", "passed"),
        ("test('parent', async t => { await t.test('child', () => {}); m.check() })", "failed"),
        ("describe('suite', () => { after(m.check); test('inner', () => {}) })", "failed"),
    ],
)
def test_a_failure_that_node_pins_on_no_case_is_not_excused(tmp_path, fault, status):
    tests = (
        "const { test, describe, after } = require('node:test'), m = require('../m.js')\ntest('green', () => {})\n"
        "test('old', async t => { await t.test('red', () => { throw new Error('old') }) })\n"
    )
    check = {"run": "node --test --test-reporter=junit > unit.xml", "junit": "unit.xml", "retries": 0}
    gate = Gate(tmp_path, {"m.js": "exports.check = () => {}", "test/a.test.js": tests + fault}, checks={"unit": check})
    assert gate.check({"m.js": "exports.check = () => { throw 1 }"}, required=[]).status == status


@pytest.mark.parametrize(("entry", "status"), [(FIXED, "passed"), (FIXED + "MODE = 'its own'\n", "failed")])
def test_a_red_test_may_fail_in_a_way_that_the_base_shows_only_later(tmp_path, entry, status):
    (mode := tmp_path / "outside/mode").parent.mkdir()
    mode.write_text("timed out")
    racing = f"import calc, pathlib\nMODE = pathlib.Path({str(mode)!r}).read_text()\n"
    racing += "def test_race():\n    raise OSError(getattr(calc, 'MODE', MODE))\n"
    runner = QUICK_CALC["tests/junit.py"].replace('<failure message="{message}"/>', "<failure>{error}</failure>")
    files = QUICK_CALC | {"tests/test_race.py": racing, "tests/junit.py": runner}
    gate = Gate(tmp_path / "gate", files, checks={"unit": QUICK}, read=[str(mode.parent)])
    gate.on_base()
    mode.write_text("refused")
    evidence = gate.check({"calc.py": entry}, required=[])
    assert (evidence.status, "in another way" in str(evidence.problems)) == (status, status == "failed")


def test_a_must_pass_test_may_not_be_deleted_from_an_unlocked_file(tmp_path):
    task = {"unlock": ["tests/test_calc.py"], "must_pass": ["test_add"]}
    gate = Gate(tmp_path, QUICK_CALC, checks={"unit": QUICK}, task=task)
    assert "`must_pass`" in gate.check({"tests/test_calc.py": "def test_zero():\n    pass\n"}).problems[0]


def test_a_must_pass_test_that_the_base_lacks_has_to_be_added(tmp_path):
    task = {"must_pass": ["test_new", "tests/test_calc.py", "unit"]}
    gate = Gate(tmp_path, QUICK_CALC, checks={"unit": QUICK}, task=task)
    assert gate.check(RIGHT).problems == ["No test ran that `must_pass` names with: test_new"]
    assert gate.check(RIGHT | {"tests/test_more.py": "def test_new():\n    pass\n"}).status == "passed"


@pytest.mark.parametrize(("line", "right"), [("", "passed"), ("sh tests/run.sh", "failed")])
def test_a_node_hook_hides_neither_in_an_odd_folder_nor_behind_a_script(tmp_path, line, right):
    node = "node --test --test-reporter=junit > unit.xml"
    tests = (
        "const { test, describe, after } = require('node:test')\ntest('old', () => { throw new Error('old') })\n"
        "describe('suite', () => { after(require('../m.js').check); test('inner', () => {}) })"
    )
    files = {"m.js": "exports.check = () => {}", "test/a.test.js": tests, "tests/run.sh": node}
    gate = Gate(
        tmp_path / "it's $odd", files, checks={"unit": {"run": line or node, "junit": "unit.xml", "retries": 0}}
    )
    assert gate.check({"m.js": "exports.check = () => { throw 1 }"}, required=[]).status == "failed"
    assert gate.check({"m.js": "exports.check = () => 1"}, required=[]).status == right


def test_known_failures_is_advised_only_for_a_check_that_it_would_excuse(tmp_path):
    lint = "! grep -n XXX old.py"
    checks = {"lint": lint, "named": lint, "silent": "false", "chained": f"{lint} && ls"}
    gate = Gate(tmp_path, {"old.py": "# XXX\n"}, checks=checks, known_failures=["named"])
    base = gate.on_base()
    assert base.excusable == ["lint"]
    assert red_base.known_failures(base, gate.contract.gate).endswith('known_failures = ["named", "lint"]')


def test_the_flag_and_then_the_line_that_doctor_gives_get_pytest_past_a_file_that_does_not_load(tmp_path):
    files = CALC | {"tests/test_old.py": "import missing\n"}
    checks = {"unit": JUNIT | {"run": f"{JUNIT['run']} {red_base.KEEP_COLLECTING.split('`')[1]}", "retries": 0}}
    first = Gate(tmp_path / "first", files, checks=checks)
    line = red_base.known_failures(first.on_base(), first.contract.gate).splitlines()[-1]
    assert Gate(tmp_path / "second", files, checks=checks, **tomllib.loads(line)).check(RIGHT).problems == []


def test_cross_examination_runs_tests_in_any_known_language(tmp_path):
    names = ["a_test.dart", "ASpec.hs", "a_test.zig", "ASpec.groovy", "a_test.clj", "test-a.R"]
    tests = {f"tests/{name}": "grep -q + calc.py\n" for name in names}
    gate = Gate(tmp_path, CALC, checks={"unit": "true"}, cross="sh {files}")
    results = gate.cross(gate.entry(RIGHT | tests), list(tests), [gate.entry({"calc.py": "#\n"})])
    assert sorted(result.path for result in results) == sorted(tests)
