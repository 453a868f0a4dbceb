"""A run that is killed, interrupted, cancelled or left to itself."""

import json
import signal
import uuid

import pytest

from support.project import FIXED, selected_authors, until, writes
from support.sandboxes import running


@pytest.fixture
def held(project, switchboard):
    """A tournament in which the agent `slow` waits for the test. The marker is on that agent's command line."""
    marker = uuid.uuid4().hex
    project.agent("quick", switchboard.call("quick") + writes({"calc.py": FIXED}))
    project.agent("slow", switchboard.call("slow") + writes({"calc.py": FIXED + "# slow\n"}))
    project.config["agents"]["slow"]["command"].append(marker)
    project.judge("early", "call(" + repr(switchboard.url("early-")) + " + packet['stage'])")
    project.judge("late", "call(" + repr(switchboard.url("late-")) + " + packet['stage'])")
    project.tournament(candidates=["quick", "slow"], jury=["early", "late"])
    switchboard.hold("slow")
    return marker


def wait_for(project, switchboard, call, **progress):
    until(lambda: switchboard.calls[call])
    until(lambda: progress.items() <= project.show()["progress"].items())


def test_after_kill_9_resume_finishes_and_runs_nothing_that_had_finished(project, switchboard, held):
    switchboard.hold("late-pass1")
    with project.start(*project.run_args()) as first:
        wait_for(project, switchboard, "slow", produced=1)
        first.kill()
    until(lambda: not running(held))
    sealed = project.show()
    assert (sealed["state"], sealed["entries"], sealed["unsealed"]) == ("running", [], False)

    project.task.write_text("edited afterwards")
    project.config_file.unlink()
    switchboard.release("slow")
    with project.start("resume", "last") as second:
        wait_for(project, switchboard, "late-pass1", ballots=1)
        assert [entry["authors"] for entry in project.show()["entries"]] == [None, None]
        second.kill()

    switchboard.release("late-pass1")
    view = json.loads(project.fusion("resume", "last", "--json").stdout)
    assert (view["state"], view["contract"], selected_authors(view)) == ("ready", sealed["contract"], ["quick"])
    assert switchboard.calls == {"quick": 1, "slow": 2, "early-pass1": 1, "late-pass1": 2, "early-qa": 1}
    assert not list((project.home / "work").rglob("calc.py")), "the dead runs' checkouts are gone"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_the_agents_and_says_how_to_resume(project, switchboard, held, number):
    with project.start(*project.run_args()) as process:
        until(lambda: switchboard.calls["slow"])
        assert running(held)
        process.send_signal(number)
        stdout, stderr = process.communicate()
    assert (process.returncode, stdout, running(held)) == (130, "", [])
    assert stderr.endswith(f"To go on: fusion resume {project.show()['run']}\n")
    switchboard.release("slow")
    project.fusion("resume", "last")
    assert [entry["status"] for entry in project.show()["entries"]] == ["produced", "produced"]


def test_cancel_from_another_terminal_ends_the_run_and_its_agents(project, switchboard, held):
    with project.start(*project.run_args("--json")) as process:
        until(lambda: switchboard.calls["slow"])
        assert "under way in another process" in project.fusion("resume", "last", status=2).stderr
        assert "still sealed" in project.fusion("export", "last", project.folder / "early", status=2).stderr
        project.fusion("cancel", "last")
        view = json.loads(process.communicate()[0])
    assert (process.returncode, view["state"], view["unsealed"], running(held)) == (3, "cancelled", True, [])
    assert view["cost"]["candidates"] is None, "what the ended agent spent is unknown"
    project.fusion("resume", "last", status=3)
    assert switchboard.calls["slow"] == 1


def test_a_detached_run_goes_on_and_can_be_watched(project, switchboard, held):
    run = project.fusion(*project.run_args("--detach")).stdout.strip()
    listed = json.loads(project.fusion("list", "--json").stdout)
    assert [(one["run"], one["state"]) for one in listed] == [(run, "running")]
    switchboard.release("slow")
    assert json.loads(project.fusion("watch", run[:6], "--json").stdout)["state"] == "ready"


def test_a_spent_budget_cuts_a_running_agent_off_and_it_enters_what_it_has(project, switchboard):
    project.agent("slow", writes({"calc.py": FIXED}) + switchboard.call("slow"))
    project.agent("dear", switchboard.call("dear") + "report['usage']['usd'] = 3\n")
    project.judge("fair")
    project.tournament(candidates=["slow", "dear"], jury=["fair"])
    project.config["budget"] = {"usd": 2}
    switchboard.hold("slow")
    switchboard.hold("dear")
    with project.start(*project.run_args("--json", "--jobs", "2")) as run:
        until(lambda: switchboard.calls["slow"])
        switchboard.release("dear")
        view = json.loads(run.communicate()[0])
    assert selected_authors(view) == ["slow"]
    assert any(each["kind"] == "cut off" and "budget" in each["text"] for each in view["notices"])
    assert "Agent      slow was cut off" in project.fusion("show", "last").stdout


def test_a_spent_budget_starts_no_queued_agent(project, switchboard):
    project.agent("dear", switchboard.call("dear") + writes({"calc.py": FIXED}) + "report['usage']['usd'] = 1\n")
    project.judge("fair")
    project.tournament(candidates=["dear"] * 30, jury=["fair"])
    project.config["budget"] = {"usd": 2}
    view = project.run("--jobs", "1")
    assert (switchboard.calls["dear"], view["known_usd"]) == (2, 2.2)
    assert [entry["authors"] for entry in view["entries"]] == [["dear", "dear"]]
