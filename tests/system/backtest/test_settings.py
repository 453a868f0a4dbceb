"""`fusion backtest` under the gate's other settings, and on histories with submodules and LFS files."""

import json
import sys

from support.backtests import ADDS, DOUBLE, DOUBLES, DRAFTS, EACH_FILE, arguments, backtest, commit, solved
from support.project import BROKEN, FIXED, Project, until, writes

PYTHON = f"{sys.executable} -S"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 1\n"


def seat(project, **agents):
    for name, source in agents.items():
        project.agent(name, source)
    project.judge("fair")
    project.tournament(candidates=list(agents), jury=["fair"])


def reasons(report):
    return {skip["commit"]: skip["reason"] for skip in report["skipped"]}


def test_a_commit_is_no_task_if_no_entry_could_do_what_it_did(tmp_path):
    project = Project(tmp_path, {"README": ""})
    founds = commit(project, {"app/calc.py": FIXED, "app/tests/adds.py": ADDS})
    migrates = commit(project, {"app/schema.py": "", "app/tests/migrated.py": "import schema\n"})
    also_ci = commit(project, {"app/calc.py": FIXED + DOUBLE, "app/tests/doubles.py": DOUBLES, ".travis.yml": ""})
    rewrites = commit(project, {"app/calc.py": BROKEN + DOUBLE, "app/tests/adds.py": ADDS.replace("5", "-1")})
    project.config["gate"] = {"dir": "app", "protected": ["schema.py", "adds.py"], "checks": {"unit": EACH_FILE}}
    seat(project, able="")

    estimate = backtest(project, "--estimate")
    assert [task["commit"] for task in estimate["tasks"]] == [also_ci]
    skipped = reasons(estimate)
    assert "`gate.dir`" in skipped[founds]
    assert "app/schema.py" in skipped[migrates] and "app/tests/adds.py" in skipped[rewrites]


def test_each_commit_is_tried_with_its_own_submodules_and_a_change_to_one_is_no_task(project, tmp_path):
    library = Project(tmp_path / "library", {"version": "1"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.repo, "lib")
    commit(project, {"tests/check.py": "open('lib/version')\n", ".gitattributes": "*.bin filter=lfs\n"})
    fix = commit(project, {"calc.py": FIXED, "tests/adds.py": ADDS})
    project.git("-C", "lib", "commit", "--allow-empty", "-qm", "Next")
    bumps = commit(project, {"tests/more.py": ""})
    large = commit(project, {"model.bin": POINTER.format("a" * 64), "tests/most.py": ""})
    lacking = commit(project, {"notes.txt": "", "tests/last.py": ""})
    project.git("rm", "-q", "--cached", "lib", ".gitattributes")
    (project.repo / ".gitattributes").unlink()
    commit(project, {".gitignore": "lib\n", "tests/check.py": ""})
    project.config["gate"]["checks"] = {"unit": EACH_FILE}
    seat(project, able="")

    done = project.fusion(*arguments(project, "--estimate", "HEAD", fix, bumps, large, lacking))
    estimate = json.loads(done.stdout)
    assert [task["commit"] for task in estimate["tasks"]] == [fix]
    assert "lib" in reasons(estimate)[bumps] and "model.bin" in reasons(estimate)[large]
    assert "lacks the content of 1 LFS file" in done.stderr


def test_a_checks_script_and_makefile_are_tests_and_a_linter_neither_scores_nor_bars(tmp_path):
    makefile = f"test:\n\t{PYTHON} check.py\n"
    project = Project(tmp_path, {"calc.py": BROKEN, "check.py": "", "Makefile": makefile, ".gitignore": "*.pyc\n"})
    fix = commit(project, {"calc.py": FIXED, "check.py": ADDS, "ruff.toml": "line-length = 99\n"})
    checks = {"unit": "make test", "lint": "! grep -r sloppy calc.py", "later": "cd newer-package && true"}
    project.config["gate"]["checks"] = checks
    reads = "assert 'add(2, 3)' in brief.get('request', 'add(2, 3)') and 'line-length' not in str(brief)\n"
    seat(
        project,
        able=reads + DRAFTS + writes({"calc.py": FIXED}),
        sloppy=writes({"calc.py": FIXED + "# sloppy\n"}),
        cheat=writes({"Makefile": "test:\n"}),
    )
    project.judge("fair", "rules['need'] = {'C1': 'a + b'}")  # the old check passes the cheat too
    assert solved(backtest(project, fix)).items() >= {"able": 1, "sloppy": 1, "cheat": 0, "tournament": 1}.items()


def test_an_entry_is_scored_with_the_commits_runner_settings_and_owes_no_known_failure(tmp_path):
    manifest = "[tool.pytest.ini_options]\naddopts = '--strict-markers'\n"
    project = Project(tmp_path, {"calc.py": BROKEN, "pyproject.toml": manifest, "test_old.py": "def test_old(): ..."})
    tests = "import calc, pytest\n@pytest.mark.sums\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
    tests += "def test_lucky():\n    calc.double\n"
    marked = manifest + "markers = ['sums']\n"
    fix = commit(project, {"calc.py": FIXED + DOUBLE, "test_calc.py": tests, "pyproject.toml": marked})
    line = f"{sys.executable} -m pytest -q --junitxml=unit.xml"
    unit = {"run": line, "junit": "unit.xml", "vars": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
    project.config["gate"] = {"known_failures": ["test_lucky"], "checks": {"unit": unit}}
    seat(project, able=DRAFTS + writes({"calc.py": FIXED}))
    assert solved(backtest(project, fix))["able"] == 1


def test_a_service_that_is_down_while_an_entry_is_scored_is_not_its_miss(project, tmp_path, switchboard):
    commit(project, {"tests/check.py": ""})
    fix = commit(project, {"calc.py": FIXED, "tests/adds.py": ADDS})
    service = {"run": 'test -e "$DATA/up" && sleep 60', "ready": 'test -e "$DATA/up"', "port": "PORT"}
    (data := tmp_path / "data").mkdir()
    service["vars"] = {"DATA": str(data)}
    project.config["gate"] = {"read": [str(data)], "services": {"db": service}, "checks": {"unit": EACH_FILE}}
    seat(project, able=DRAFTS + writes({"calc.py": FIXED}))
    project.judge("fair", switchboard.call("judge"))
    (data / "up").touch()
    switchboard.hold("judge")
    with project.start(*arguments(project, fix)) as process:
        until(lambda: switchboard.calls["judge"])
        (data / "up").unlink()
        switchboard.release("judge")
        assert "cannot be scored" in process.communicate()[0]
    (data / "up").touch()
    assert solved(backtest(project, fix))["able"] == 1
