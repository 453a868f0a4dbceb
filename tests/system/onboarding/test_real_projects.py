"""`init`, `doctor` and a tournament on other people's projects. Agents and judges are scripted."""

import os
import tomllib
from functools import reduce

import pytest

from support.project import Project, entry_by, selected_authors, writes
from support.real_projects import PROGRAMS, PROJECTS
from support.tools import debian_tool

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(3600)]


@pytest.mark.parametrize("name", PROJECTS)
def test_from_init_to_a_ready_run(tmp_path, name):
    real = PROJECTS[name]
    project = Project(tmp_path, real.files())
    project.patience = 3000
    programs = [debian_tool("bubblewrap", "bwrap"), *(PROGRAMS[program]() for program in real.programs)]
    project.env["PATH"] = os.pathsep.join([*(str(program.parent) for program in programs), project.env["PATH"]])

    print(project.fusion("init").stdout)
    gate = project.config["gate"] = tomllib.loads((project.repo / "fusion.toml").read_text())["gate"]
    for key, value in real.edits.items():
        *tables, last = key.split(".")
        table = reduce(dict.get, tables, gate)
        table.pop(last) if value is None else table.update({last: value(table[last]) if callable(value) else value})

    (path, code), (test_path, test) = real.code, real.test
    test = real.files().get(test_path, b"").decode() + test
    project.agent("right", writes({path: code, test_path: test}))
    project.agent("wrong", writes({path: code.replace("42", "41"), test_path: test}))
    # The judge abstains, and the run fails, unless the new test was seen to tell the entries apart.
    crossed = "[(len(test['passed']), len(test['failed'])) for test in packet['cross']]"
    project.judge("fair", f"assert packet['stage'] != 'pass1' or {crossed} == [(1, 1)], packet['cross']")
    project.tournament(candidates=["right", "wrong"], jury=["fair"])
    project.task.write_text("# Give the answer\n\n## Definition of Good\n\n- The answer is 42.\n")
    print(checkup := project.fusion("doctor", "--offline", "--config", project.write_config()).stdout)
    assert checkup.count("fails on the base") == real.red
    assert ("in its JUnit report" in checkup or "A red test is excused" in checkup) == real.junit

    view = project.run()
    assert selected_authors(view) == ["right"]
    assert entry_by(view, "wrong")["gate"]["status"] == "failed"
    changed = [line[6:] for line in project.fusion("diff", "last").stdout.splitlines() if line.startswith("+++ b/")]
    assert sorted(changed) == sorted([path, test_path])
