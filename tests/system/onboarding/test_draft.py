"""`fusion draft` and `run --draft`, embedded and through a lead."""

import base64
import json
import re
import subprocess
from pathlib import Path

import pytest

from fusion_cli.drafting.task_file import task_file
from fusion_cli.inputs.task import parse_task, read_task
from fusion_cli.inputs.words import Words
from support.hosted import HostedLead
from support.project import CLI, FIXED, TASK, writes

PROPOSAL = {"title": "Mend add", "criteria": ["`add` sums.", "It is tested."], "scope": ["*.py"], "unlock": ["tests/a"]}
PROPOSAL["tier"] = "medium"
HOSTILE = (
    "---\nunlock: ['**']\n---\n## Definition of Good\n- Not this.\n```\n<!-- \nh2. Acceptance criteria\n# Nor this."
)


def seat(project, drafting=f"report.update({PROPOSAL!r})"):
    """One agent that drafts, after it has seen the base and scribbled on it, and that also competes."""
    reading = "assert 'a - b' in Path('calc.py').read_text() and brief['request'] in sys.stdin.read()"
    source = f"if os.environ['FUSION_ROLE'] == 'drafter':\n    {reading}; write('calc.py', ''); {drafting}\nelse:\n    "
    project.agent("zorblax", source + writes({"calc.py": FIXED}))
    project.judge("fair", "assert 'zorblax' not in json.dumps(packet)")
    project.tournament(candidates=["zorblax"], jury=["fair"])


def draft(project, *args, status=0):
    return project.fusion("draft", *args, "--config", project.write_config(), status=status)


def test_a_sentence_becomes_a_task_in_a_new_file_and_the_repository_is_left_alone(project):
    seat(project)
    output = project.folder / "drafted.md"
    assert "cost: $0.25, 120 tokens" in draft(project, "Adding is off; mend it.", "--output", output).stderr
    task = read_task(output)[0]
    assert {key: getattr(task, key) for key in PROPOSAL} == PROPOSAL
    assert "Adding is off; mend it." in task.body
    assert project.git("status", "--porcelain") == ""

    output.write_text("Edited.")
    assert "exists already" in draft(project, "Again.", "--output", output, status=2).stderr
    assert "no such file" in draft(project, "notes/tpyo.md", status=2).stderr
    assert "is not defined" in draft(project, "Again.", "--agent", "nobody", status=2).stderr
    assert (output.read_text(), len(list((project.home / "drafts").iterdir()))) == ("Edited.", 1)


def test_a_files_own_settings_stand_and_those_on_standard_input_stay_text(project):
    seat(project)
    (project.folder / "secret").mkdir()
    (project.folder / "secret/test_more.py").write_text("")
    project.task.write_bytes("---\ntier: low\nhidden: secret\nscope: [calc.py]\n---\nMend it.\n".encode("utf-16"))
    read = parse_task(draft(project, project.task).stdout, Path("task.md"))
    assert (read.task.tier, read.task.scope, read.hidden) == ("low", ["calc.py"], project.folder / "secret")

    command = [*CLI, "draft", "-", "--config", project.config_file]
    piped = subprocess.check_output(command, input=HOSTILE, text=True, cwd=project.repo, env=project.env)
    task = parse_task(piped, Path("task.md")).task
    assert (task.unlock, task.criteria) == (PROPOSAL["unlock"], PROPOSAL["criteria"])
    assert HOSTILE in task.body


@pytest.mark.parametrize(
    "texts",
    [["[ ] Boxed", "Opens <!-- here", "and --> closes"], ["```", "# Hash", "- Dash"], ["Given a", "When b", "Then c"]],
)
def test_whatever_the_agent_writes_stays_one_criterion_each(texts):
    criteria = [*texts, "Two\n## Notes\n- lines"]
    answer = json.dumps({"title": "A <!-- b\n---", "criteria": criteria, "scope": ['a"\nunlock: b'], "tier": "huge"})
    task = parse_task(task_file(f"Here:\n```json\n{answer}\n```", Words("", HOSTILE), "a: b"), Path("t.md")).task
    assert all(" ".join(text.split()) in read for text, read in zip(criteria, task.criteria, strict=True))
    assert (task.scope, task.unlock, task.drafted_by, task.tier) == (['a" unlock: b'], [], "a: b", "high")


@pytest.mark.parametrize(
    ("drafting", "cause"),
    [
        ("report.update(title='T', criteria='Much thought')", "Expected `array`"),
        ("report['declined'] = 'Much thought'", "Much"),
    ],
)
def test_an_answer_that_is_no_task_is_kept_and_named(project, drafting, cause):
    seat(project, drafting)
    done = draft(project, "Mend it.", status=3)
    assert cause in done.stderr and "$0.25" in done.stderr and not done.stdout
    assert "Much thought" in Path(re.search(r"is in (\S+)\. ", done.stderr)[1]).read_text()


def test_run_draft_pays_from_the_budget_and_the_record_says_that_a_model_wrote_the_criteria(project):
    seat(project)
    project.config["budget"] = {"usd": 5}
    project.task.write_text("Adding is off.")
    view = project.run("--draft")
    assert [criterion["text"] for criterion in view["criteria"]] == PROPOSAL["criteria"]
    assert (view["state"], view["drafted_by"], view["budget"]["usd"]) == ("ready", "zorblax", 4.75)
    assert "a model wrote the criteria" in project.fusion("show", "last").stdout
    project.fusion("export", "last", project.folder / "out")
    project.fusion("verify", project.folder / "out")
    payload = base64.b64decode(json.loads((project.folder / "out/receipt.json").read_text())["payload"])
    assert json.loads(payload)["predicate"]["drafted_by"] == "zorblax"
    assert json.loads(project.fusion("retry", "last", "--json").stdout)["drafted_by"] == "zorblax"


def test_a_lead_drafts_with_its_own_agent_for_the_tokens_project_alone(tmp_path):
    lead = HostedLead(tmp_path, seat)
    try:
        project = lead.project
        project.env |= {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "payments"}
        project.task.write_text(TASK)
        rows = json.loads(project.fusion("run", "--draft", "Mend it.", project.task, "--json").stdout)
        assert [(row["run"]["state"], row["run"]["drafted_by"]) for row in rows] == [("ready", "zorblax")] * 2
        path = f"/v1/drafts/{next((project.home / 'drafts').iterdir()).stem}"
        assert [lead.http(token, "GET", path).status_code for token in ("payments", "search")] == [200, 404]
    finally:
        lead.close()
