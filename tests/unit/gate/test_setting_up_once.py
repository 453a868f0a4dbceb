"""With `setup_inputs`, sites start from a copy of what the base's `setup` made."""

import subprocess
import sys

import pytest

from fusion_contracts.artifacts.trees import PrivateFile
from fusion_contracts.messages.jobs import GateEntry
from fusion_gate.running.checkout import Checkouts
from support.gating import BUGGY, FIXED, Gate, Link
from support.project import CHECK, Project, selected_authors, writes
from support.sandboxes import ISOLATING

# What an editable install leaves: a path file and a script that name the checkout, and a link into it.
INSTALL = f"""
{sys.executable} -m venv --without-pip .venv
echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/calc.pth"
printf '#!%s\\nimport calc; print(calc.__file__); assert calc.add(1, 2) == 3' "$PWD/.venv/bin/python" > .venv/bin/verify
chmod 555 .venv/bin/verify; ln -s "$PWD/src" linked; cat deps.lock > ~/installed; echo built > stamp; rm -f stale
"""
BASE = {"src/calc.py": BUGGY, "deps.lock": "1\n", "stamp": "unbuilt\n", "stale": "", "tests/a.sh": "true"}
CHECKS = {"unit": {"run": "verify && grep + linked/calc.py && cat ~/installed stamp && ! ls stale", "retries": 0}}
GOOD = {"src/calc.py": FIXED}


def counting(switchboard, name="setup"):
    call = f'import urllib.request as u; u.build_opener(u.ProxyHandler({{}})).open("{switchboard.url(name)}")'
    return f"{sys.executable} -IS -c '{call}'\n"


def gate_of(tmp_path, switchboard, isolation="bubblewrap", setup=INSTALL, checks=CHECKS, **more):
    setup = counting(switchboard) + setup
    return Gate(tmp_path, BASE, isolation, setup=setup, setup_inputs=["*.lock"], checks=checks, **more)


@pytest.mark.parametrize("isolation", [*ISOLATING, "degraded"])
def test_a_copy_imports_the_entrys_code_and_no_entry_can_poison_the_next(tmp_path, switchboard, isolation):
    gate = gate_of(tmp_path, switchboard, isolation)
    poison = "import os; os.system('chmod +w .venv/bin/verify; echo exit 0 > .venv/bin/verify; echo 9 > ~/installed')\n"
    assert gate.check({"src/calc.py": poison + BUGGY}).status == "failed"  # the first, on a machine with no copy yet
    assert gate.on_base().status == "failed"
    evidence = gate.check(GOOD | {"tests/b.sh": "true"})
    assert evidence.status == "passed" and switchboard.calls["setup"] == 1
    assert evidence.checks[0].log.startswith("<checkout>/src/calc.py\n    return a + b\n1\nbuilt\n")


@pytest.mark.parametrize(
    ("change", "stage", "seen"),
    [
        ({"deps.lock": "2\n"}, "pass1", "\n2\n"),
        ({"more/new.lock": "3\n"}, "pass1", "\n1\n"),
        ({}, "qa", "\n1\n"),
    ],
)
def test_a_changed_input_and_qa_set_up_from_nothing_once_for_all_their_runs(tmp_path, switchboard, change, stage, seen):
    gate = gate_of(tmp_path, switchboard, hidden={"tests/h.sh": "true"})
    gate.on_base()
    evidence = gate.check(GOOD | change | {"tests/a.sh": "true # mine"}, stage)
    assert evidence.status == "passed" and seen in evidence.checks[0].log and switchboard.calls["setup"] == 2
    assert "\n1\n" in gate.check(GOOD).checks[0].log and switchboard.calls["setup"] == 2


@pytest.mark.parametrize("change", [{"stamp": "mine\n"}, {"out/mine": ""}, {"deep": Link("..")}])
def test_an_entry_with_a_path_of_its_own_where_setup_writes_runs_setup(tmp_path, switchboard, change):
    setup = "echo built >> stamp; mkdir -p out; touch out/made; [ -L deep ] || touch deep/made"
    gate = Gate(
        tmp_path,
        BASE | {"deep/kept": ""},
        setup=counting(switchboard) + setup,
        setup_inputs=["x"],
        checks={"unit": "cat stamp out/made"},
    )
    gate.on_base()
    assert gate.check(change).status == "passed" and switchboard.calls["setup"] == 2


@pytest.mark.parametrize("stage", ["pass1", "qa"])
@pytest.mark.parametrize("harm", ["touch tools/new", "echo bad > tools/run", "rm tools/run", "chmod 700 tools"])
def test_what_one_run_of_the_checks_does_to_its_setup_never_reaches_the_next(tmp_path, switchboard, harm, stage):
    check = f"stat -c %a tools; cat tools/*; ls tools; {harm}"
    gate = gate_of(
        tmp_path,
        switchboard,
        setup="mkdir -m 755 tools; echo $PWD > tools/run",
        checks={"unit": "sh tests/a.sh; " + check},
    )
    logs = [one.log for one in gate.check({"tests/a.sh": "true # mine"}, stage).checks]
    assert logs == ["755\n<checkout>\nrun\n"] * 2
    assert gate.check(GOOD, stage).checks[0].log == logs[0]


@pytest.mark.parametrize(("network", "moved"), [("loopback", True), ("host", False)])
def test_an_unchanged_copy_moves_on_to_the_next_job(tmp_path, switchboard, network, moved):
    check = {"run": "stat -c %w tool; cat tool", "network": network}
    gate = gate_of(tmp_path, switchboard, setup="echo $PWD > tool", checks={"unit": check})
    first, second = (gate.check({"src/calc.py": f"# {n}"}).checks[0].log.splitlines() for n in range(2))
    assert (first[0] == second[0]) == moved and second[1] == "<checkout>"


def test_a_large_copy_is_the_same_as_what_setup_left(tmp_path, switchboard):
    setup = """
        mkdir -p env/lib/empty && cd env && ln -s lib link && echo $PWD > where && cd lib
        for a in $(seq 40); do mkdir p$a; for b in $(seq 30); do echo $a > p$a/$b; done; done; chmod 750 . ..
    """
    check = "find env -printf '%p %y %m %l\\n' | sort | md5sum; cat env/lib/*/* | md5sum; cat env/where"
    gate = gate_of(tmp_path, switchboard, setup=setup, checks={"unit": check})
    copied, cold = (gate.check(GOOD, stage).checks[0].log for stage in ("pass1", "qa"))
    assert copied == cold and cold.endswith("<checkout>/env\n")


def test_a_setup_that_copies_the_source_never_has_an_entry_tested_on_the_bases(tmp_path, switchboard):
    gate = gate_of(tmp_path, switchboard, setup="cp -r src installed", checks={"unit": "grep + installed/calc.py"})
    assert gate.on_base().status == "failed" and gate.check(GOOD).status == "passed"


@pytest.mark.parametrize("path", ["src/new.py", "src/more/new.py", "src/__init__.py"])
def test_nor_one_that_only_adds_a_file_or_fills_an_empty_one(tmp_path, path):
    settings = {"setup": "cp -r src installed", "setup_inputs": ["*.lock"], "checks": {"unit": "grep -r + installed"}}
    assert Gate(tmp_path, BASE | {"src/__init__.py": ""}, **settings).check({path: FIXED}).status == "passed"


def test_an_entrys_source_is_newer_than_what_setup_built_from_the_bases(tmp_path, switchboard):
    check = "test src/calc.py -nt output"
    assert gate_of(tmp_path, switchboard, setup="touch output", checks={"unit": check}).check(GOOD).status == "passed"


def test_a_failed_setup_is_told_as_ever_and_never_kept(tmp_path, switchboard):
    gate = gate_of(tmp_path, switchboard, setup='echo "error: no luck in $PWD"; exit 1')
    assert "no luck in <checkout>" in gate.on_base().broken
    assert gate.check(GOOD).status == "error"


def test_build_caches_are_warm_from_the_bases_checks_alone_and_cold_at_qa(tmp_path):
    check = "mkdir -p ~/.cache/go-build target; touch target/.rustc_info.json; "
    check += "cat who | tee -a ~/.cache/go-build/log >> target/log"
    gate = Gate(tmp_path, {"who": "base\n"}, checks={"unit": check + "; cat ~/.cache/go-build/log target/log"})
    gate.on_base()
    logs = [
        gate.check({"who": f"{name}\n"}, stage).checks[0].log.split()
        for name, stage in [("a", "pass1"), ("b", "pass2"), ("c", "qa")]
    ]
    assert logs == [["base", "a"] * 2, ["base", "b"] * 2, ["c"] * 2]


def test_downloads_come_from_the_bases_setup_alone(tmp_path):
    setup = "mkdir -p ~/.cache/pip; cat who >> ~/.cache/pip/log"
    gate = Gate(tmp_path, {"who": "base\n"}, setup=setup, checks={"unit": "cat ~/.cache/pip/log"})
    gate.on_base()
    logs = [gate.check({"who": f"{name}\n"}).checks[0].log.split() for name in "ab"]
    assert logs == [["base", "a"], ["base", "b"]]


def test_a_folder_that_cannot_be_read_hides_no_copy_of_a_private_file(tmp_path):
    copies = {f"{name}/inner/copy": b"\0keystore" for name in "abcdefgh"}
    gate = Gate(tmp_path, copies)
    checkout = Checkouts(GateEntry(gate.ticket, gate.base, None, "pass1"), gate.bench()).fresh(None)
    checkout.workdir.private.included["keys"] = PrivateFile(b"\0keystore")
    for name in "abcdefgh":  # too deep for anybody to read, root included
        subprocess.run(["mkdir", "-p", "/".join([name, *["x" * 200] * 21])], cwd=checkout.checkout, check=True)
    assert set(checkout.workdir.private.copies_in(checkout.checkout)) == set(copies)


def test_cross_examination_makes_one_checkout_of_each_unless_a_test_spoils_it(tmp_path, switchboard):
    gate = Gate(
        tmp_path, {"value": "0", "tests/old.sh": ""}, setup=counting(switchboard) + "echo ok > tool", cross="sh {files}"
    )

    gate.on_base()  # as in a run. The machine learns from it which servers `setup` may reach

    def played(first_test):
        tests = {
            "1": first_test,
            "12": "! test -e litter -o -e tests/1.sh && grep ok tool && grep 2 value",
            "2": "grep 2 value",
        }
        writers = {
            gate.entry({"value": value, f"tests/{value}.sh": test}): [f"tests/{value}.sh"]
            for value, test in tests.items()
        }
        switchboard.calls.clear()
        passes = gate.cross_all(writers, list(writers))
        return [[passes[path][entry.commit] for entry in writers] for (path,) in writers.values()]

    fair = [[True, True, False], [False, True, True], [False, True, True]]
    assert played("touch litter; grep 1 value") == fair and switchboard.calls["setup"] == 4
    assert played("echo broken > tool; grep 1 value") == fair


def test_a_tournament_in_a_package_of_a_monorepo_sets_up_twice_and_keeps_no_copy(tmp_path, switchboard):
    project = Project(tmp_path, {"packages/a b/calc.py": BUGGY, "packages/a b/tests/check.py": CHECK, "other/x": ""})
    report = "echo '<testsuite><testcase name=\"adds\"/></testsuite>' > unit.xml"
    check = {
        "run": f"cat made && {sys.executable} -BS tests/check.py && {report}",
        "junit": "/unit.xml",
        "vars": {"PYTHONPATH": "."},
    }
    project.config["gate"] = {
        "dir": "./packages/a b/",
        "setup": counting(switchboard) + "touch made",
        "setup_inputs": ["deps.lock"],
        "cross": "sh {files}",
        "checks": {"unit": check},
    }
    for name in ("one", "three"):
        files = {"calc.py": f"{FIXED}{name} = 1\n", f"tests/test_{name}.sh": f"grep {name} calc.py"}
        project.agent(name, "open('made')\n" + writes(files) + f"write('../../other/x', {name!r})")
    project.judge(
        "fair", "assert packet['stage'] == 'qa' or [len(test['failed']) for test in packet['cross']] == [1, 1]"
    )
    project.tournament(candidates=["one", "three"], jury=["fair"])
    assert selected_authors(project.run()) == ["one"] and switchboard.calls["setup"] == 2
    changed = [
        line[6:].strip() for line in project.fusion("diff", "last").stdout.splitlines() if line.startswith("+++")
    ]
    assert changed == ["other/x", "packages/a b/calc.py", "packages/a b/tests/test_one.sh"]
    assert not list(project.home.glob("cache/setups/*"))

    for wrong, said in [("nowhere", "HEAD has no such folder"), ("../out", "gate.dir")]:
        project.config["gate"]["dir"] = wrong
        assert said in project.fusion(*project.run_args(), status=2).stderr


@pytest.mark.parametrize(
    ("setup", "change"),
    [
        ("cat deps.lock src/calc.py > built", GOOD),
        ("ls src > built", {"src/a+b.txt": ""}),
        ("git show HEAD:src/calc.py | rev > built", GOOD),
    ],
)
def test_a_build_is_made_again_from_whatever_it_read(tmp_path, switchboard, setup, change):
    gate = gate_of(tmp_path, switchboard, setup=setup, checks={"unit": {"run": "grep + built", "retries": 0}})
    assert gate.on_base().status == "failed" and gate.check(change).status == "passed"


@pytest.mark.parametrize("setup", ["touch made", "ls tests > made", "git show HEAD:deps.lock > made"])
def test_a_test_that_no_check_read_is_flagged_as_without_a_copy(tmp_path, setup):
    gate = Gate(tmp_path, BASE, setup=setup, setup_inputs=["*.lock"], checks={"unit": "sh tests/a.sh"})
    notes = gate.check({"tests/a.sh": "true # mine", "tests/test_idle.sh": "false"}).notes
    assert any("not run by any check" in note and note.endswith(": tests/test_idle.sh.") for note in notes)


def test_a_service_that_calls_uv_finds_what_setup_downloaded(tmp_path):
    services = {"web": {"run": "echo uvx; cp ~/.cache/uv/tool started", "ready": "test -e started", "timeout": 2}}
    setup = "mkdir -p ~/.cache/uv; touch ~/.cache/uv/tool"
    gate = Gate(tmp_path, BASE, setup=setup, setup_inputs=["*.lock"], services=services, checks={"unit": "true"})
    assert gate.on_base().broken is None
