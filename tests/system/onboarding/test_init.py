"""`fusion init` and `fusion doctor`, in a clean environment. Agents and judges are scripted."""

import json
import shutil

import pytest

from fusion_cli.inputs.task import read_task
from fusion_lead.config import read_config
from support.project import Project, writes

VITEST = json.dumps({"scripts": {"test": "npm run unit", "unit": "vitest run"}})


def bare(project, *programs, **variables):
    """A PATH with git and these programs, which `init` only looks for."""
    (folder := project.folder / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    for name in programs:
        (folder / name).symlink_to(shutil.which("false"))
    project.env = {"PATH": str(folder), "HOME": str(project.folder), "FUSION_HOME": str(project.home), **variables}


@pytest.mark.parametrize(
    ("files", "setup", "check", "junit"),
    [
        ({"pyproject.toml": "[project]\n", "src/a/__init__.py": ""}, "-e . pytest", "python -m pytest", True),
        ({"package.json": VITEST, "package-lock.json": "{}"}, "npm ci", "vitest run", True),
        ({"go.mod": "module a\n"}, "go mod download", "go test ./...", False),
        ({"Cargo.toml": "[package]\n"}, "cargo fetch", "cargo test", False),
    ],
    ids=["python", "node", "go", "rust"],
)
def test_init_finds_the_agents_the_keys_and_the_test_command(tmp_path, files, setup, check, junit):
    project = Project(tmp_path, files)
    bare(project, "claude", "codex", "gemini", "npm", ANTHROPIC_API_KEY="dummy-one", OPENAI_API_KEY="dummy-two")
    assert "Before a run" not in project.fusion("init").stdout
    config = read_config(project.repo / "fusion.toml")
    assert [agent.kind for agent in config.agents.values()] == ["claude-code", "codex"], "gemini has no key"
    assert [agent.effort for agent in config.agents.values()] == [None, "high"]
    assert [judge.model.partition(":")[0] for judge in config.judges.values()] == ["anthropic", "openai"]
    assert (len(config.tournament.jury), len(config.tournament.integrators)) == (3, 2)
    [found] = config.gate.named_checks().values()
    assert (setup in config.gate.setup, found.run.startswith(check), bool(found.junit)) == (True, True, junit)
    assert "{files}" in config.gate.cross
    assert "dummy" not in (project.repo / "fusion.toml").read_text()
    assert read_task(project.repo / "task.md")[0].criteria


@pytest.mark.parametrize(("variable", "judge"), [("ANTHROPIC_API_KEY", "claude"), ("GEMINI_API_KEY", "gemini")])
def test_one_vendors_key_seats_one_juror_and_qa(project, variable, judge):
    bare(project, "aider", **{variable: "dummy"})
    said = project.fusion("init").stdout
    tournament = read_config(project.repo / "fusion.toml").tournament
    assert (tournament.jury, tournament.qa) == ([judge], judge)
    assert "add another vendor's model under [judges]" in said


@pytest.mark.parametrize("address", ["https://gateway.example/", "https://gateway.example/v1beta"])
def test_a_gateway_is_written_in_the_form_that_each_program_takes(project, address):
    bare(project, "gemini", "aider", GEMINI_API_KEY="dummy", GOOGLE_GEMINI_BASE_URL=address)
    project.fusion("init")
    agents = read_config(project.repo / "fusion.toml").agents
    assert (agents["gemini"].base_url, agents["aider"].base_url) == (address, "https://gateway.example/v1beta")


def test_a_subscription_alone_seats_agents_and_judges(project):
    bare(project, "claude", CLAUDE_CODE_OAUTH_TOKEN="dummy")
    project.fusion("init")
    assert [judge.kind for judge in read_config(project.repo / "fusion.toml").judges.values()] == ["claude-code"]


def test_init_says_what_is_missing_and_overwrites_nothing(tmp_path):
    project = Project(tmp_path, {"notes.txt": ""})
    bare(project)
    (project.repo / "task.md").write_text("mine")
    said = project.fusion("init").stdout
    assert all(part in said for part in ("Agent claude:", "npm install -g", "No test command"))
    assert "--force" in project.fusion("init", status=2).stderr
    project.fusion("init", "--force")
    assert (project.repo / "task.md").read_text() == "mine"


def rows(project, *args, status):
    lines = project.fusion("doctor", "--config", project.write_config(), *args, status=status).stdout.splitlines()
    found = [line.partition(": ") for line in lines if line[:1] in ("o", "w", "F")]
    return {" ".join(head.split()): text for head, _, text in found}


def test_doctor_tries_each_part_unless_it_is_told_to_spend_nothing(project, switchboard):
    project.agent("good", switchboard.call("good") + writes({"fusion-probe.txt": "ok"}))
    project.judge("fair", switchboard.call("fair") + "rules['prefer'] = ['a + b']")
    project.tournament(candidates=["good"], jury=["fair"])
    rows(project, "--offline", status=0)
    assert not switchboard.calls
    found = rows(project, status=0)
    assert list(found) == ["ok git", "ok sandbox", "ok config", "ok agent good", "ok judge fair", "warn gate"]
    assert "unless your task is to mend these" in found["warn gate"]
    assert switchboard.calls == {"good": 1, "fair": 1}


def test_doctor_names_each_failure_and_its_fix(project):
    project.agent("crashing", "sys.exit('no licence')")
    project.config["agents"]["absent"] = {"kind": "command", "command": ["no-such-agent"]}
    project.judge("mumbler", "sys.exit()")
    project.config["judges"]["keyless"] = {"kind": "model", "model": "anthropic:some-model", "key": "UNSET_KEY"}
    project.config["gate"]["checks"] = {"unit": "pytset"}
    found = rows(project, status=1)
    causes = {"config": "jury", "agent crashing": "no licence", "agent absent": "no-such-agent"}
    causes |= {"judge mumbler": "verdict", "judge keyless": "UNSET_KEY", "gate": "`gate.setup`"}
    assert {part: cause in found[f"FAIL {part}"] for part, cause in causes.items()} == dict.fromkeys(causes, True)
