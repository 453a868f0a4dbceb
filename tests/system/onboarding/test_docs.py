"""The manual's commands run, its examples are valid, and its links lead somewhere."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import msgspec
import pytest
from markdown_it import MarkdownIt

from fusion_cli.inputs.task import read_task
from fusion_cli.main import COMMANDS, parse
from fusion_contracts.artifacts import briefs, judging
from fusion_contracts.settings import agents, config, gate, judges, server
from fusion_lead.config import read_config
from support.tools import conda_tool

ROOT = Path(__file__).parents[3]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    tokens = (token for page in pages for token in MarkdownIt().parse(page.read_text()))
    found = [token.content for token in tokens if token.type == "fence" and token.info == language]
    assert found
    return found


def commands(pages):
    return [shlex.split(line, comments=True) for block in blocks("sh", pages) for line in block.splitlines()]


def test_the_readmes_commands_are_the_demo_and_what_ci_runs(project):
    demo, tests = commands([README])
    assert "READY" in subprocess.check_output(demo, cwd=ROOT, env=project.env, text=True)
    assert shlex.join(tests) in (ROOT / ".ci/run").read_text().splitlines()


def test_the_manual_is_under_24000_words():
    assert sum(len(page.read_text().split()) for page in PAGES) < 24_000


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README.read_text()] == []


def test_every_command_in_the_manual_parses_and_every_command_is_in_the_manual():
    for words in (words for words in commands(PAGES) if words[:1] == ["fusion"]):
        assert parse(words[1:]).handler
    assert [name for name in COMMANDS if f"`{name}" not in (ROOT / "docs/cli.md").read_text()] == []


def test_the_example_configs_tasks_and_messages_are_valid(tmp_path):
    for text in [*blocks("toml"), (ROOT / "deploy/fusion.toml").read_text()]:
        (tmp_path / "fusion.toml").write_text(text)
        assert read_config(tmp_path / "fusion.toml") != config.Config()
    for text in blocks("markdown"):
        (tmp_path / "task.md").write_text(text)
        assert read_task(tmp_path / "task.md")[0].criteria
    for text in blocks("json"):
        msgspec.json.decode(text, type=judging.Verdict if "ranking" in json.loads(text) else briefs.Report)


@pytest.mark.parametrize(
    "table",
    [
        agents.AgentSettings,
        judges.JudgeSettings,
        config.Tournament,
        config.Budget,
        gate.GateSettings,
        gate.Check,
        gate.Service,
        server.ServerSettings,
    ],
)
def test_every_setting_is_documented(table):
    text = (ROOT / "docs/configuration.md").read_text() + (ROOT / "docs/api.md").read_text()
    assert [key for key in table.__struct_fields__ if not re.search(rf"`(\[gate\.)?{key}\b", text)] == []


@pytest.mark.parametrize("workflow", blocks("yaml", [ROOT / "docs/ci.md"]), ids=["issue", "comment"])
def test_the_workflows_pass_actionlint(workflow):
    done = subprocess.run([conda_tool("actionlint", "actionlint"), "-"], input=workflow, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
