"""The real Claude Code and Codex draft a task and revise an entry. Only the model is scripted."""

import json
import shlex
from pathlib import Path

import pytest

from fusion_cli.inputs.task import parse_task
from support.agent_bench import KEY
from support.model_server import ModelServer
from support.project import FIXED, selected_authors, writes
from support.real_agents import CLAUDE, CODEX
from support.sandboxes import environ_for

pytestmark = pytest.mark.parametrize("tool", [CLAUDE, CODEX], ids=lambda tool: tool.kind)


def seat(project, tool, server):
    (home := project.folder / "user").mkdir()
    project.env = {"PATH": environ_for("")["PATH"], "HOME": str(home), "FUSION_HOME": str(project.home)}
    project.env |= {tool.variable: KEY} | server.as_proxy
    project.config["agents"]["real"] = tool.settings(server)
    project.tournament(candidates=["real"])


def test_it_reads_the_repository_and_proposes_a_task(project, tool):
    proposal = json.dumps({"title": "Mend add", "criteria": ["`LINE` is gone."], "scope": ["calc.py"]})
    command = f'printf %s {shlex.quote(proposal)} | sed "s/LINE/$(grep -o return.* calc.py)/" > "$FUSION_REPORT"'
    with ModelServer(lambda request: tool.runs(request, command)) as server:
        seat(project, tool, server)
        done = project.fusion("draft", "Adding is off.", "--config", project.write_config())

    task = parse_task(done.stdout, Path("task.md")).task
    assert (task.title, task.criteria, task.scope) == ("Mend add", ["`return a - b` is gone."], ["calc.py"])
    assert any("Adding is off." in request.text for request in server.requests)
    assert "cost: unknown" not in done.stderr


def test_it_revises_an_entry_from_that_entrys_tree(project, tool):
    project.agent("first", writes({"calc.py": FIXED}))
    project.judge("fair", "rules['need'] = {'C3': '# The sum.'}")
    project.tournament(candidates=["first"], jury=["fair"])
    parent = project.run()["run"]
    with ModelServer(lambda request: tool.runs(request, "echo '# The sum.' >> calc.py")) as server:
        seat(project, tool, server)
        project.write_config()
        child = json.loads(project.fusion("revise", parent, "Say what it returns.", "--json").stdout)

    assert (child["state"], child["parent"], selected_authors(child)) == ("ready", parent, ["real"])
    assert "+    return a + b\n+# The sum.\n" in project.fusion("diff", child["run"]).stdout
    assert any("Say what it returns." in request.text for request in server.requests)
