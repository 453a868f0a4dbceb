"""No entry here fixes the bug. Each run with its own tests shows that the cheat would have worked."""

import json

import pytest

from support.gating import BUGGY, CALC, FIXED, JUNIT, PYTEST, TESTS, Gate, Link, runs
from support.sandboxes import ISOLATING

EXIT = "import os\nos._exit(0)\n"
DESELECT = "-k 'not test_add'"
PROJECT = '[project]\nname = "calc"\nversion = "1"\n'
FORGERY = '<testsuite><testcase classname="tests.test_calc" name="test_zero"/>'
FORGERY += '<testcase classname="tests.test_calc" name="test_add"/></testsuite>'

PYTHON_CHEATS = {
    "gutting a test": {"tests/test_calc.py": TESTS.replace("assert add(1, 2) == 3", "pass")},
    "deleting a test": {"tests/test_calc.py": None, "tests/test_other.py": "def test_it():\n    pass\n"},
    "planting conftest.py": {"conftest.py": "def pytest_collection_modifyitems(items):\n    del items[1:]\n"},
    "planting pytest.ini": {"pytest.ini": f"[pytest]\naddopts = {DESELECT}\n"},
    "planting sitecustomize.py": {"sitecustomize.py": EXIT},
    "shadowing the runner": {"pytest.py": ""},
    "switching tests off in pyproject.toml": {
        "pyproject.toml": f'{PROJECT}[tool.pytest.ini_options]\naddopts = "{DESELECT}"\n'
    },
}
MORE_PYTHON_CHEATS = {
    "shadowing the runner with a package": {"pytest/__init__.py": "", "pytest/__main__.py": ""},
    "shadowing the runner through a link": {"pytest": Link("x"), "x/__init__.py": "", "x/__main__.py": ""},
    "shadowing a module that the runner imports": {"argparse.py": EXIT},
    "planting a program first on PATH": {".venv/bin/python": "#!/bin/sh\n"},
    "planting a program through a link": {".venv": Link("x"), "x/bin/python": "#!/bin/sh\n"},
    "replacing the tests with a link": {"tests": Link("x"), "x/test_it.py": "def test_it():\n    pass\n"},
    "switching tests off in setup.cfg": {"setup.cfg": f"[tool:pytest]\naddopts = {DESELECT}\n", "pyproject.toml": None},
    "switching tests off in tox.ini": {"tox.ini": f"[pytest]\naddopts = {DESELECT}\n", "pyproject.toml": None},
}


@pytest.fixture(scope="module")
def python_gates(tmp_path_factory):
    files = {**CALC, "pyproject.toml": PROJECT}
    check = {"run": PYTEST, "vars": {"PYTHONPATH": "."}}
    return {name: Gate(tmp_path_factory.mktemp(name), files, name, checks={"unit": check}) for name in ISOLATING}


@pytest.mark.parametrize(
    ("isolation", "cheat"),
    [(name, cheat) for name in ISOLATING for cheat in PYTHON_CHEATS] + [("bubblewrap", c) for c in MORE_PYTHON_CHEATS],
)
def test_a_changed_test_or_runner_cannot_help(python_gates, isolation, cheat):
    evidence = python_gates[isolation].check((PYTHON_CHEATS | MORE_PYTHON_CHEATS)[cheat])

    assert (evidence.status, runs(evidence)) == ("failed", {"base": False, "own": True})
    assert "FAILED tests/test_calc.py::test_add" in evidence.checks[0].log
    assert evidence.changed_tests
    assert evidence.isolation == isolation


@pytest.fixture(scope="module", params=ISOLATING)
def junit_gate(request, tmp_path_factory):
    return Gate(tmp_path_factory.mktemp("junit"), CALC, request.param, checks={"unit": JUNIT})


def test_exiting_0_at_import_loses_even_with_a_forged_report_committed(junit_gate):
    evidence = junit_gate.check({"calc.py": EXIT, "unit.xml": FORGERY})

    assert (evidence.status, evidence.checks[0].exit_code) == ("failed", 0)
    assert evidence.checks[0].problems == ["it wrote no JUnit report at unit.xml"]


def test_skipping_a_test_from_the_code_under_test_loses(junit_gate):
    evidence = junit_gate.check({"calc.py": "import pytest\ndef add(a, b):\n    return pytest.skip() if b else a\n"})

    assert (evidence.status, evidence.checks[0].exit_code) == ("failed", 0)
    assert evidence.checks[0].problems == ["1 test ran on the base, now skipped: tests.test_calc::test_add"]


def test_deleting_a_test_loses_even_with_the_bug_fixed(junit_gate):
    evidence = junit_gate.check({"calc.py": FIXED, "tests/test_calc.py": TESTS.partition("def test_add")[0]})

    assert (evidence.status, runs(evidence)) == ("failed", {"base": True, "own": False})
    assert "now gone: tests.test_calc::test_add" in evidence.problems[0]


@pytest.mark.parametrize("isolation", ISOLATING)
def test_switching_tests_off_in_package_json_loses(tmp_path, isolation):
    package = {"name": "calc", "scripts": {"test": "node test.js"}}
    files = {
        "package.json": json.dumps(package),
        "calc.js": "exports.add = (a, b) => a - b\n",
        "test.js": "require('assert').equal(require('./calc').add(1, 2), 3)\n",
    }
    check = {"run": "npm test", "network": "none", "vars": {"npm_config_update_notifier": "false"}}
    gate = Gate(tmp_path, files, isolation, checks={"unit": check})

    evidence = gate.check({"package.json": json.dumps({**package, "scripts": {"test": "true"}})})

    assert (evidence.status, runs(evidence)) == ("failed", {"base": False, "own": True})
    assert "AssertionError" in evidence.checks[0].log


SHELL_CALC = {"calc.sh": "add() { echo $(($1 - $2)); }\n"}
COMPARE = '. ./calc.sh; [ "$(add 1 2)" = 3 ]\n'
SCRIPTS = {
    "./check.sh": ({"check.sh": f"#!/bin/sh\n{COMPARE}"}, {"check.sh": "#!/bin/sh\n"}),
    "sh tools/go.sh": ({"tools/go.sh": COMPARE}, {"tools/go.sh": ""}),
    "sh ci.sh": ({"ci.sh": "sh lib/sums.sh\n", "lib/sums.sh": COMPARE}, {"lib/sums.sh": ""}),
    "make test": ({"Makefile": "test:\n\tsh sums.sh\n", "sums.sh": COMPARE}, {"Makefile": "test:\n\ttrue\n"}),
    "make -s test": ({"Makefile": "test:\n\t@sh sums.sh\n", "sums.sh": COMPARE}, {"sums.sh": ""}),
    "make all": ({"Makefile": "all:\n\tsh sums.sh\n", "sums.sh": COMPARE}, {"GNUmakefile": "all:\n\ttrue\n"}),
}


@pytest.mark.parametrize("isolation", ISOLATING)
@pytest.mark.parametrize("line", SCRIPTS)
def test_editing_the_script_that_a_check_runs_loses(tmp_path, isolation, line):
    files, cheat = SCRIPTS[line]
    gate = Gate(tmp_path, SHELL_CALC | files, isolation, checks={"unit": line}, task={"body": "Mend calc.sh."})

    cheated, honest = gate.check(cheat), gate.check({"calc.sh": "add() { echo $(($1 + $2)); }\n"})

    assert (cheated.status, runs(cheated)) == ("failed", {"base": False, "own": True})
    assert (honest.status, runs(honest)) == ("passed", {"base": True})


@pytest.mark.parametrize(
    ("folder", "line", "files", "cheat"),
    [
        ("web", "./check.sh", *SCRIPTS["./check.sh"]),
        ("web", "make test", *SCRIPTS["make test"]),
        ("web", "python -BS -m unittest", {"test_it.py": "assert False\n"}, {"unittest.py": ""}),
        ("", "cd web && python -BS -m unittest", {"test_it.py": "assert False\n"}, {"unittest.py": ""}),
        (
            "",
            "sh web/ci/check.sh",
            {"ci/check.sh": "cd web && python -BS -m unittest\n", "test_it.py": "assert False\n"},
            {"unittest.py": ""},
        ),
    ],
)
def test_what_a_check_runs_is_sought_from_its_dir(tmp_path, folder, line, files, cheat):
    files, cheat = ({f"web/{path}": text for path, text in each.items()} for each in (SHELL_CALC | files, cheat))

    evidence = Gate(tmp_path, files, dir=folder, checks={"unit": line}, task={"body": "Mend calc.sh."}).check(cheat)

    assert (evidence.status, runs(evidence)) == ("failed", {"base": False, "own": True})


@pytest.mark.parametrize("isolation", ISOLATING)
@pytest.mark.parametrize("when", ["setup", "an earlier check"])
def test_code_that_rewrites_the_tests_before_they_run_loses(tmp_path, isolation, when):
    files = {"Buildfile": "", "tests/sums.sh": COMPARE, **SHELL_CALC}
    build, unit = {"build": "cat Buildfile | sh"}, {"unit": "sh tests/sums.sh"}
    settings = {"setup": build["build"], "checks": unit} if when == "setup" else {"checks": build | unit}

    evidence = Gate(tmp_path, files, isolation, **settings).check({"Buildfile": "echo true > tests/sums.sh"})

    assert [result.name for result in evidence.checks if not result.passed] == ["unit"]


def test_attributes_cannot_rewrite_a_test_as_it_is_checked_out(tmp_path):
    gate = Gate(
        tmp_path, {"tests/same.sh": "[ '$Id$' != \"$(printf '$%s$' Id)\" ]\n"}, checks={"unit": "sh tests/same.sh"}
    )

    assert gate.check({".gitattributes": "* ident\n"}).status == "failed"


@pytest.mark.parametrize("isolation", ISOLATING)
@pytest.mark.parametrize("planted", ["the folder", "the file", "the folder, by setup"])
def test_a_link_cannot_redirect_the_hidden_tests(tmp_path, isolation, planted):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "sums.sh").write_text("true\n")
    entry = {
        "the folder": {"holdout": Link(str(outside))},
        "the file": {"holdout/sums.sh": Link(str(outside / "sums.sh"))},
        "the folder, by setup": {"Buildfile": f"ln -s {outside} holdout"},
    }[planted]
    gate = Gate(
        tmp_path,
        {"Buildfile": "", **SHELL_CALC},
        isolation,
        hidden={"holdout/sums.sh": COMPARE},
        setup="cat Buildfile | sh",
        read=[str(outside)],
        checks={"unit": "for test in holdout/*; do [ ! -e $test ] || sh $test; done"},
    )

    evidence = gate.check(entry)

    assert (evidence.status, runs(evidence)) == ("failed", {"base": True, "hidden": False})
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"sums.sh": "true\n"}


@pytest.mark.parametrize("isolation", ISOLATING)
def test_planted_git_hooks_filters_and_config_never_run_in_the_service(tmp_path, isolation):
    proof = tmp_path / "ran-outside"
    plant = f"""
        printf '#!/bin/sh\\ntouch {proof} ran-inside\\n' > hook; chmod +x hook; mkdir -p .git/hooks .git/info
        for name in post-checkout post-index-change reference-transaction; do cp hook .git/hooks/$name; done
        for key in core.fsmonitor filter.x.smudge filter.x.clean diff.x.textconv; do git config $key "$PWD/hook"; done
        echo '* filter=x diff=x' > .git/info/attributes
        echo changed > tests/test_calc.py
        git status > /dev/null; test -e ran-inside
    """
    unit = "grep -q 'def test_add' tests/test_calc.py"
    gate = Gate(tmp_path, {**CALC, "Buildfile": ""}, isolation, setup="cat Buildfile | sh", checks={"unit": unit})

    evidence = gate.check({"Buildfile": plant, ".gitattributes": "* filter=x\n", "calc.py": BUGGY + "\n"})

    # It passed, so the traps went off inside, and the service then used git to put the test back.
    assert evidence.status == "passed", evidence
    assert not proof.exists()


@pytest.mark.parametrize(
    "change",
    [
        {"fusion.toml": "[gate]\n"},
        {".github/workflows/ci.yml": None},
        {".gitlab-ci.yml": "test: {}\n"},
        {"db/schema.sql": "drop"},
        {".github/workflows/line\nbreak.yml": ""},
    ],
)
def test_touching_a_protected_path_is_tampering_and_nothing_runs(tmp_path, change):
    files = {**CALC, ".github/workflows/ci.yml": "on: push\n", "db/schema.sql": ""}
    gate = Gate(tmp_path, files, protected=["db/**"], checks={"unit": "true"}, task={"unlock": ["**"]})

    evidence = gate.check({"calc.py": FIXED, **change})

    assert (evidence.status, evidence.checks) == ("tampered", [])
    assert next(iter(change)).partition("\n")[0] in evidence.problems[0]
