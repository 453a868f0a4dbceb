"""What `run` says before it spends, and several tasks under one `--jobs` and one budget."""

import json
import signal

import pytest

from fusion_cli.runs.planning.shares import Shares
from fusion_contracts.settings.config import Budget
from fusion_contracts.usage import Usage
from support.project import FIXED, TASK, until, writes


@pytest.fixture
def tasks(project):
    """Three tasks. A run costs $0.45, and one whose title is `Hopeless` fails the gate."""
    project.agent("good", "if brief['title'] == 'Hopeless': write('calc.py', '')\nelse: " + writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    for name in ("First", "Hopeless", "Third"):
        (project.repo / f"{name}.md").write_text(TASK.replace("Adding works", name))
    return lambda *args: ["run", "--config", project.write_config(), *args]


def test_run_names_its_seats_its_criteria_and_what_runs_like_it_have_cost(project, tasks):
    first = project.fusion(*tasks("First.md", "--json")).stderr
    assert "candidates: good; jury: fair; QA: fair" in first and "C2  Nothing else changes." in first
    assert "Estimate" not in first
    second = project.fusion(*tasks("Third.md")).stderr
    assert second.index("Estimate   about $0.45") < second.index("\nrun ")
    project.tournament(jury=["fair", "fair"])
    assert "about $1.10, for 2 tasks" in project.fusion(*tasks("First.md", "Third.md", "--estimate")).stdout
    assert len(json.loads(project.fusion("list", "--json").stdout)) == 2


def test_with_no_past_an_estimate_is_from_prices_and_spans_the_ways_through_a_run(project, tasks):
    project.config["agents"]["good"]["price"] = {"input": 1, "output": 10}  # a seat is $0.20 to $1.40
    project.config["judges"]["fair"]["price"] = {"input": 0, "output": 0}
    project.env |= {"FUSION_SANDBOX": "no such thing"}

    def dollars(*flags):
        told = json.loads(
            project.fusion(*tasks("First.md", *["--agent=good"] * 3, "--estimate", "--json", *flags)).stdout
        )
        return told["low"], told["high"]

    assert [dollars(), dollars("--escalate"), dollars("--draft", "--no-escalate")] == [
        (0.6, 4.2),
        (0.2, 4.2),
        (0.62, 4.9),
    ]


def test_nothing_is_spent_until_every_task_has_been_read(project, tasks):
    (project.repo / "Third.md").write_text("No criteria.")
    assert "Third.md: the task has no criteria" in project.fusion(*tasks("First.md", "Third.md"), status=2).stderr
    assert (
        "--jobs 2 or more" in project.fusion(*tasks("First.md", "Hopeless.md", "--detach", "--jobs=1"), status=2).stderr
    )
    assert project.fusion("list", "--json").stdout.strip() == "[]"


def test_runs_share_the_budget_and_end_with_a_table_and_the_worst_status(project, tasks):
    project.config["budget"] = {"usd": 6}
    table = project.fusion(*tasks("First.md", "Hopeless.md"), status=1).stdout.splitlines()
    rows = [row.split() for row in table[1:3]]
    assert [(row[0], row[2]) for row in rows] == [("First.md", "ready"), ("Hopeless.md", "rejected")]
    assert [project.show(row[1])["budget"]["usd"] for row in rows] == [3, 3]
    assert table[-1] == "1 of 2 ready. Cost: $0.80"


def test_with_one_job_each_run_gets_what_is_left_and_none_starts_once_it_is_spent(project, tasks):
    project.config["budget"] = {"usd": 0.75}
    rows = json.loads(
        project.fusion(*tasks("First.md", "Third.md", "Hopeless.md", "--jobs=1", "--json"), status=3).stdout
    )
    first, second, third = (row["run"] for row in rows)
    assert (first["budget"]["usd"], second["budget"]["usd"], third) == (0.75, 0.3, None)
    assert first["updated"] <= second["created"] and "the budget was spent" in rows[2]["problem"]


def test_a_share_that_is_held_is_not_given_out_twice():
    shares = Shares(Budget(usd=9, tokens=90))
    first, second = shares.take(among=2), shares.take(among=1)
    assert (first, second, shares.take(among=1)) == (Budget(4.5, 45), Budget(4.5, 45), None)
    shares.give_back(first)
    shares.charge(Usage(10, 5, 1.5))
    assert shares.take(among=1) == Budget(3, 30)


def test_detached_runs_all_go_on(project, tasks):
    runs = project.fusion(*tasks("First.md", "Third.md", "--detach")).stdout.split()
    assert [json.loads(project.fusion("watch", run, "--json").stdout)["title"] for run in runs] == ["First", "Third"]


def test_an_interruption_stops_the_run_under_way_and_says_how_to_go_on(project, tasks):
    project.agent("good", "write('begun', ''); import time; time.sleep(600)")
    with project.start(*tasks("First.md", "Third.md", "--jobs=1")) as process:
        until(lambda: list(project.home.glob("work/*/*/checkout/begun")))
        process.send_signal(signal.SIGINT)
        table = process.communicate()[0]
    assert process.returncode == 130
    assert f"fusion resume {project.show()['run']}" in table and "interrupted before it began" in table
    assert not list(project.home.glob("work/*/*/checkout/begun"))
