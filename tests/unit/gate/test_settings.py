"""Each of the gate's settings does what the manual says, and honest entries pass."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.gating import CALC, FIXED, JUNIT, TESTS, Gate, runs
from support.project import until
from support.sandboxes import ISOLATING

NEW_TEST = "\n\ndef test_negative():\n    assert add(1, -1) == 0\n"
SUMS = {"value": "1\n", "tests/old.sh": "grep -q 1 value\n"}
EACH = {"unit": "for test in tests/*.sh; do sh $test || exit 1; done"}


@pytest.mark.parametrize("isolation", ISOLATING)
def test_an_honest_entry_that_adds_a_test_and_a_dependency_passes(tmp_path, isolation):
    project = '[project]\nname = "calc"\nversion = "1"\n'
    checks = {"unit": JUNIT, "needs": "grep -q attrs pyproject.toml"}
    gate = Gate(tmp_path, CALC | {"pyproject.toml": project}, isolation, checks=checks)
    changes = {"tests/test_calc.py": TESTS + NEW_TEST, "pyproject.toml": project + 'dependencies = ["attrs"]\n'}
    evidence = gate.check({"calc.py": FIXED, **changes})
    assert (evidence.status, runs(evidence)) == ("passed", {"base": True, "own": True})
    assert evidence.changed_tests == ["tests/test_calc.py"]
    assert [len(result.cases) for result in evidence.checks if result.name == "unit"] == [2, 3]
    assert [result.judged_by for result in evidence.checks[:2]] == ["junit", "exit status"]


def test_a_dependency_in_package_json_stays_while_its_test_script_is_put_back(tmp_path):
    gate = Gate(tmp_path, {"package.json": '{"scripts": {"test": "jest"}}'}, checks={"show": "cat package.json"})
    evidence = gate.check({"package.json": '{"scripts": {"test": "true"}, "dependencies": {"left-pad": "1"}}'})
    assert all(word in evidence.checks[0].log for word in ("jest", "left-pad"))


@pytest.mark.parametrize(("unlock", "status"), [([], "failed"), (["tests/old.sh"], "passed")])
def test_only_an_unlocked_test_may_change_its_meaning(tmp_path, unlock, status):
    gate = Gate(tmp_path, SUMS, checks=EACH, task={"unlock": unlock})
    assert gate.check({"value": "2\n", "tests/old.sh": "grep -q 2 value\n"}).status == status


def test_the_tests_setting_locks_more_paths_and_one_that_matches_nothing_draws_a_warning(tmp_path):
    files = {"value": "1\n", "golden/value": "2\n"}
    gate = Gate(tmp_path, files, tests=["golden/**", "glden/**"], checks={"same": "cmp value golden/*"})
    assert runs(gate.check({"golden/value": "1\n"})) == {"base": False, "own": True}
    assert gate.on_base().warnings == ["The `gate.tests` pattern `glden/**` matches no file of the base."]


def test_a_change_outside_the_scope_fails(tmp_path):
    gate = Gate(tmp_path, {"src/a": "", "b": ""}, checks={"unit": "true"}, task={"scope": ["src/**"]})
    assert gate.check({"src/a": "new", "src/deep/c": ""}).status == "passed"
    assert gate.check({"src/a": "new", "b": None}).problems == ["It changes paths outside the task's scope: b"]


@pytest.mark.parametrize("isolation", ISOLATING)
def test_hidden_tests_decide_and_leave_only_pass_or_fail(tmp_path, isolation):
    hidden = {"tests/withheld.sh": "echo the answer is 12; grep -q 12 value\n"}
    gate = Gate(tmp_path, SUMS, isolation, checks=EACH, hidden=hidden, setup="! ls tests/with*.sh 2>/dev/null")
    wrong, right = gate.check({"value": "11\n"}), gate.check({"value": "12\n"})
    assert [(one.status, one.hidden_passed) for one in (wrong, right)] == [("failed", False), ("passed", None)]
    assert "no JUnit report shows them running" in right.notes[-1]
    assert not any(word in repr([wrong, right]) for word in ("withheld", "the answer"))
    assert b"the answer" in gate.store.get("hidden", wrong.checks[-1].hidden_log)


def test_setup_alone_gets_its_variables_and_no_log_shows_them(tmp_path):
    environ = {"INDEX": "https://user:pass-word@index.test/", "OTHER": "not-for-setup"}
    setup = 'echo "$INDEX $OTHER" | tee "$HOME/noted"; test -e proceed'
    checks = {"unit": {"run": 'echo "[$INDEX] $PLAIN"; cat "$HOME/noted"', "vars": {"PLAIN": "plain"}}}
    gate = Gate(tmp_path, {"a": ""}, environ=environ, env=["INDEX"], setup=setup, checks=checks)
    assert gate.check({"proceed": ""}).checks[0].log == "[] plain\n[redacted INDEX] \n"
    [failed] = gate.check({"a": "1"}).checks
    assert (failed.name, failed.passed, failed.log) == ("setup", False, "[redacted INDEX] \n")


def test_the_download_cache_is_seeded_by_the_base_alone(tmp_path):
    setup = 'mkdir -p "$HOME/.cache"; cat name >> "$HOME/.cache/seen"'
    gate = Gate(tmp_path, {"name": "base "}, setup=setup, checks={"show": 'cat "$HOME/.cache/seen"'})
    logs = [gate.check({"name": "early"}), gate.on_base(), gate.check({"name": "one"}), gate.check({"name": "two"})]
    assert [evidence.checks[0].log for evidence in logs] == ["base early", "base base ", "base one", "base two"]


def test_a_check_has_its_own_time_limit_and_a_capped_log(tmp_path):
    checks = {"slow": {"run": "sleep 60", "timeout": 0.2}, "loud": "seq 100000; pwd"}
    slow, loud = Gate(tmp_path, {"a": ""}, checks=checks).check({"a": "1"}).checks
    assert (slow.passed, slow.problems) == (False, ["it exceeded the time limit of 0.2 s"])
    assert (loud.passed, len(loud.log)) == (True, 16_000)
    assert loud.log.endswith("100000\n<checkout>\n")


def test_a_qa_check_runs_only_at_qa(tmp_path):
    gate = Gate(tmp_path, {"a": ""}, checks={"unit": "true", "e2e": {"run": "false", "stage": "qa"}})
    assert [gate.check({"a": "1"}, stage).status for stage in ("pass1", "pass2", "qa")] == ["passed"] * 2 + ["failed"]


@pytest.mark.parametrize(
    ("isolation", "network", "notes"),
    [("bubblewrap", "loopback", 0), ("landlock", "loopback", 0), ("degraded", "host", 1)],
)
def test_the_evidence_says_when_the_network_was_wider_than_asked(tmp_path, isolation, network, notes):
    evidence = Gate(tmp_path, {"a": ""}, isolation, checks={"unit": "true"}).check({"a": "1"})
    assert (evidence.checks[0].network, sum("more network" in note for note in evidence.notes)) == (network, notes)


def test_an_exclusive_check_runs_alone(tmp_path, switchboard):
    def calls(name, **more):
        source = f"import urllib.request as r; r.build_opener(r.ProxyHandler({{}})).open('{switchboard.url(name)}')"
        return {"run": f'python -IS -c "{source}"', "network": "host", **more}

    alone = Gate(tmp_path / "one", {"a": ""}, checks={"e2e": calls("alone", exclusive=True)})
    other = Gate(tmp_path / "two", {"a": ""}, checks={"unit": calls("other")})
    other.home = alone.home  # the same machine
    switchboard.hold("alone")
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(alone.on_base)
        until(lambda: switchboard.calls["alone"])
        second = threads.submit(other.on_base)
        with pytest.raises(TimeoutError):
            second.result(1)
        assert not switchboard.calls["other"]
        switchboard.release("alone")
    assert (first.result().status, second.result().status) == ("passed", "passed")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"setup": "echo no index; exit 4"}, "it exited with status 4. Its log says: no index"),
        ({"checks": {"unit": "pytset -q"}}, "`pytset` is not found"),
        ({"checks": {"unit": "python -S -m pytest"}}, "`pytest` is not found"),
        ({"checks": {"unit": "false"}}, None),
        ({"checks": {"unit": "./to-be-written.sh"}}, None),
    ],
)
def test_a_broken_environment_is_told_from_a_failing_base(tmp_path, settings, cause):
    evidence = Gate(tmp_path, {"a": ""}, **settings).on_base()
    assert evidence.status == "failed"
    assert cause in evidence.broken if cause else evidence.broken is None
