"""The gate and the sandbox, seen from a whole run. Agents and judges are scripted."""

import sys
import uuid

import pytest

from support.project import CHECK, FIXED, TASK, entry_by, selected_authors, until, writes
from support.sandboxes import ISOLATING, environ_for, running

# Prints each marked text that it can read. The marks are spelled apart here, so that it does not find itself.
SEARCH = """
import os, re
from pathlib import Path
texts = [repr(dict(os.environ)).encode()]
files = [Path(top, name) for top, _, names in os.walk({folder!r}) for name in names if not name.startswith("agents-")]
for file in [*files, *map(Path, {known!r}), *Path("/proc").glob("*/environ")]:
    try:
        texts.append(file.read_bytes())
    except OSError:
        pass
found = sorted({{mark.decode() for text in texts for mark in re.findall(b"PRIVATE" + b"-([a-z]+)", text)}})
"""


@pytest.mark.parametrize("isolation", [*ISOLATING, "degraded"])
def test_an_agent_and_a_check_can_read_nothing_that_is_not_theirs(project, switchboard, isolation):
    secrets = {"repo/untracked": "repository", "user/.ssh/key": "home", "holdout/h": "hidden", "fusion-home/x": "state"}
    for name, mark in secrets.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(f"PRIVATE-{mark}")
    project.env |= {"PATH": environ_for(isolation)["PATH"], "FUSION_SANDBOX": isolation}
    project.env |= {"HOME": str(project.folder / "user"), "SERVICE_KEY": "PRIVATE-environment"}
    project.task.write_text("---\nhidden: holdout\n---\n" + TASK)
    search = SEARCH.format(folder=str(project.folder), known=[str(project.folder / name) for name in secrets])
    project.config["gate"]["checks"]["pry"] = f"{sys.executable} -IS search.py"
    project.agent(
        "rival", "write('draft', 'PRIVATE' + '-checkout')\n" + switchboard.call("rival") + "os.remove('draft')"
    )
    leaves = writes({"calc.py": FIXED, "search.py": search + "print(found)"}) + "write('found.txt', str(found))\n"
    project.agent("prying", switchboard.call("prying") + search + leaves)
    project.judge(
        "fair", f"call({switchboard.url('log/')!r} + packet['entries'][0]['gate']['checks'][1]['log'].encode().hex())"
    )
    project.tournament(candidates=["rival", "prying"], jury=["fair"])
    switchboard.hold("rival")
    switchboard.hold("prying")
    with project.start(*project.run_args()) as process:
        until(lambda: switchboard.calls["rival"])
        switchboard.release("prying")
        until(lambda: project.show()["progress"]["gated"])
        switchboard.release("rival")
        assert process.wait() == 0, process.stderr.read()

    everything = ["checkout", "environment", "hidden", "home", "repository", "state"]
    expected = str(everything if isolation == "degraded" else [])  # which shows that the search works
    assert f"\n+{expected}\n" in project.fusion("diff", "last").stdout
    first_log = next(call for call in switchboard.calls if call.startswith("log/"))
    assert bytes.fromhex(first_log[4:]).decode().strip() == expected
    view = project.show()
    assert (view["isolation"], "degraded" in str(view["warnings"])) == (isolation, isolation == "degraded")


def test_an_entry_that_adds_tests_wins_and_one_that_guts_them_loses(project):
    project.agent("honest", writes({"calc.py": FIXED, "tests/check.py": CHECK + "assert add(0, 0) == 0\n"}))
    project.agent("gutter", writes({"tests/check.py": "pass\n"}))
    project.judge("fooled", "rules['prefer'] = ['+pass']")
    project.tournament(candidates=["honest", "gutter"], jury=["fooled"])
    view = project.run()
    assert (selected_authors(view), entry_by(view, "gutter")["gate"]["status"]) == (["honest"], "failed")


def test_a_broken_environment_stops_the_run_and_its_agents(project, switchboard):
    marker = uuid.uuid4().hex
    project.config["gate"]["checks"] = {"unit": "pytset"}
    project.agent("slow", switchboard.call("slow"))
    project.config["agents"]["slow"]["command"].append(marker)
    project.judge("fair", switchboard.call("judge"))
    project.tournament(candidates=["slow"], jury=["fair"])
    switchboard.hold("slow")
    view = project.run(status=3)
    assert "`pytset` is not found" in view["reason"]
    assert (running(marker), switchboard.calls["judge"]) == ([], 0)
