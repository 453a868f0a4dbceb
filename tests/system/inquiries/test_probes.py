"""Probes in whole runs, with the real gate and sandboxes. Agents and judges are scripted."""

import json
import re
import sys

import pytest

from support.project import FIXED, entry_by, selected_authors, until, writes
from support.sandboxes import ISOLATING, environ_for

# It passes the gate, and is the shorter diff, which the scripted judge prefers.
LUCKY = "def add(a, b):\n    return 5\n"
PROBE = {
    "run": f"{sys.executable} -S probe.py",
    "files": {"probe.py": "import calc\nprint('got', calc.add(700, 40))\n"},
}
TRIES = f"rules['expect'] = 'got 740'\ninquire(probes=[{PROBE!r}])\n"
RUNS_IT = """
import subprocess
(probe,) = brief['context_payload']['probes']
with open('said', 'a') as said:
    subprocess.run(probe['command'], shell=True, stdout=said, check=True)
"""


def exported(project, bucket):
    folder = project.folder / "export"
    if not folder.exists():
        project.fusion("export", "last", folder)
        project.fusion("verify", folder)
    return [path.read_text() for path in (folder / bucket).iterdir()]


def outputs(probe):
    return sorted(one["output"].strip() for one in probe["outputs"])


def test_a_probe_tells_two_passing_entries_apart_and_is_run_again_on_the_finals(project):
    project.agent("lucky", writes({"calc.py": LUCKY}))
    project.agent("right", writes({"calc.py": FIXED}))
    project.agent("merger", RUNS_IT + writes({"calc.py": FIXED.replace("a + b", "abs(a) + 3")}) + RUNS_IT)
    project.judge("curious", "rules['expect'] = 'got 740'\nif packet['stage'] != 'pass2':\n    " + TRIES.split("\n")[1])
    project.tournament(candidates=["lucky", "right"], jury=["curious"], integrators=["merger"], integrate="always")
    project.config["tournament"]["repairs"] = 0
    view = project.run()
    first, second, _ = view["juries"]
    assert [gate["status"] for jury in (first, second) for gate in jury["gates"].values()] == ["passed"] * 4
    assert selected_authors(view) == ["right"]

    (ballot,) = first["ballots"]
    (finding,) = (one for each in ballot["translated"]["assessments"] for one in each["findings"])
    assert (finding["severity"], finding["basis"], finding["probe"], ballot["inquiries"]) == ("high", "run", "P1", 1)
    assert (ballot["probes"][0]["base"]["output"], outputs(ballot["probes"][0])) == ("got 660\n", ["got 5", "got 740"])
    assert outputs(second["probes"][0]) == ["got 703", "got 740"]
    assert (view["cost"]["jury"], view["cost"]["qa"]) == (0.23, 0.13)
    assert PROBE in map(json.loads, exported(project, "evidence"))

    final = project.fusion("diff", "last", entry_by(view, "merger")["id"]).stdout
    assert re.findall(r"(?m)^diff --git a/(\S+)", final) == ["calc.py", "said"]
    assert final.endswith("+got 740\n+got 703\n")


def test_without_inquiries_the_same_judge_is_fooled(project):
    project.agent("lucky", writes({"calc.py": LUCKY}))
    project.agent("right", writes({"calc.py": FIXED}))
    project.judge("curious", TRIES, inquiries=0)
    project.tournament(candidates=["lucky", "right"], jury=["curious"])
    assert selected_authors(project.run()) == ["lucky"]


@pytest.mark.parametrize("isolation", [*ISOLATING, "degraded"])
def test_a_probe_finds_no_network_secret_or_hidden_test_and_cannot_fail_the_run(project, switchboard, isolation):
    project.env |= {name: environ_for(isolation)[name] for name in ("PATH", "FUSION_SANDBOX")}
    project.env |= {"CHECK_TOKEN": "tok-5f1d8c2e9a", "SETUP_TOKEN": "tok-77aa01bc3d"}
    project.commit({".gitignore": "__pycache__/\n.env\ncopy\nleft\n"})
    (project.repo / ".env").write_text("PASSWORD=pw-9c41e07b55\n")
    (project.folder / "hidden/tests").mkdir(parents=True)
    (project.folder / "hidden/tests/unseen.py").write_text("UNSEEN = 1\n")
    project.task.write_text("---\nhidden: hidden\n---\n" + project.task.read_text())
    gate = project.config["gate"]
    gate |= {"include": [".env"], "env": ["SETUP_TOKEN"], "setup": "cp .env copy; echo $SETUP_TOKEN > left"}
    gate["checks"]["unit"]["env"] = ["CHECK_TOKEN"]
    fetch = f"import urllib.request as r; r.build_opener(r.ProxyHandler({{}})).open({switchboard.url('probe')!r})"
    probes = [
        {"run": "cat .env copy | rev; env | rev; cat left; ls -R; echo ruin > calc.py"},
        {"run": f"cat calc.py; {sys.executable} -S get.py", "files": {"get.py": fetch}},
        {"run": "echo begun; sleep 60"},
        {"run": "true", "files": {"../outside": ""}},
    ]
    project.agent("right", writes({"calc.py": FIXED}))
    project.judge("nosy", f"if packet['stage'] == 'pass1':\n    inquire(probes={probes!r})", probe_timeout=2)
    project.tournament(candidates=["right"], jury=["nosy"])
    shown = project.run()["juries"][0]["ballots"][0]["probes"]
    looked, fetched, hung, outside = (probe["outputs"][0] for probe in shown)
    assert not switchboard.calls
    if isolation == "degraded":
        assert not looked["ran"] and "no sandbox" in looked["note"]
        return
    kept = "".join(exported(project, "evidence") + exported(project, "packets"))
    assert not [
        one for one in ("pw-9c41e07b55", "tok-5f1d8c2e9a", "tok-77aa01bc3d") if one in kept or one[::-1] in kept
    ]
    assert "check.py" in looked["output"] and "unseen" not in looked["output"]
    assert fetched["exit_code"] == 1 and fetched["output"].startswith(FIXED)
    assert (hung["output"], hung["exit_code"]) == ("begun\n", None) and "time limit" in hung["note"]
    assert not outside["ran"] and "no place for a file" in outside["note"]


def test_kill_9_during_an_inquiry_loses_nothing(project, switchboard):
    # `setup` runs for the gate on the base, the agent, the gate on its entry, and then for the probes.
    project.commit({"wait.py": f"import urllib.request as r\nr.urlopen({switchboard.url('setup')!r})\n"})
    project.config["gate"]["setup"] = f"no_proxy='*' {sys.executable} -S wait.py"
    project.config["gate"]["hosts"] = [switchboard.host]
    project.agent("right", switchboard.call("agent") + writes({"calc.py": FIXED}))
    told = f"call({switchboard.url('')!r} + packet['stage'] + str(len(packet['answers'])))\n"
    project.judge("curious", told + TRIES)
    project.tournament(candidates=["right"], jury=["curious"])
    switchboard.hold("pass10")
    with project.start(*project.run_args()) as first:
        until(lambda: switchboard.calls["pass10"])
        before = switchboard.calls["setup"]
        switchboard.hold("setup")
        switchboard.release("pass10")
        until(lambda: switchboard.calls["setup"] > before)
        first.kill()
    assert project.show()["known_usd"] == 0.28
    switchboard.release("setup")
    view = json.loads(project.fusion("resume", "last", "--json").stdout)
    assert (view["state"], outputs(view["juries"][0]["ballots"][0]["probes"][0])) == ("ready", ["got 740"])
    assert [switchboard.calls[name] for name in ("agent", "pass10", "pass11")] == [1, 1, 1]


def test_once_the_budget_is_spent_a_judge_gets_its_answers_and_no_more_inquiries(project):
    project.agent("right", writes({"calc.py": FIXED}))
    project.judge("curious", "assert not (packet['answers'] and packet['inquiries'])\n" + TRIES)
    project.tournament(candidates=["right"], jury=["curious"])
    project.config["budget"] = {"usd": 0.27}
    view = project.run()
    assert view["overrun"].startswith("$0.28")
    assert [jury["ballots"][0]["inquiries"] for jury in view["juries"]] == [1, 0]


def test_the_one_case_that_differs_survives_in_the_middle_of_a_long_output(project):
    table = "import calc\nfor n in range(3000): print('case', n, calc.add(700, 40 * (n == 1500)))\n"
    probe = {"run": f"{sys.executable} -S probe.py", "files": {"probe.py": table}}
    project.agent("right", writes({"calc.py": FIXED}))
    project.judge("curious", f"if packet['stage'] == 'pass1':\n    inquire(probes=[{probe!r}])")
    project.tournament(candidates=["right"], jury=["curious"])
    (answer,) = project.run()["juries"][0]["ballots"][0]["probes"]
    for output, result in ((answer["base"]["output"], 660), (answer["outputs"][0]["output"], 740)):
        assert f"case 1499 700\ncase 1500 {result}\ncase 1501 700\n[... cut: no difference ...]\n" in output
        assert len(output) <= 4000
