"""Release 0.1.0's own code, beside today's."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from fusion_contracts.log import events as ev
from fusion_lead.rules import budget, closing, v1
from fusion_lead.rules.state import replay
from support.hosted import HostedLead
from support.lottery import Lottery
from support.project import FIXED, selected_authors, writes
from support.recorded import released_source, within

SEEDS = 400
PLAY = f"""
import msgspec, sys
from fusion_lead import jury_view, views
from fusion_lead.rules import budget
from support.lottery import Lottery

for seed in range({SEEDS}):
    run = (table := Lottery(seed, budget=True)).play()
    notes = [list(jury_view._notes(run, turn)) for turn in run.rounds]
    played = table.steps, budget.by_line(run), notes, getattr(views.integration(run), "notes", None)
    sys.stdout.buffer.write(msgspec.json.encode(played) + b"\\n")
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A PYTHONPATH under which `fusion_` packages are the release's."""
    folders = [*released_source(tmp_path_factory.mktemp("released")), Path(__file__).parents[1]]
    return {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def plain(value):
    return json.loads(msgspec.json.encode(value))


def test_under_rules_1_todays_code_decides_and_reads_all_that_the_release_did(released):
    lines = subprocess.check_output([sys.executable, "-c", PLAY], env=os.environ | released).splitlines()
    assert len(lines) == SEEDS
    for seed, (steps, costs, notes, integration) in enumerate(map(json.loads, lines)):
        (table := Lottery(seed, budget=True, rules=1)).play()
        assert within(plain(table.steps), steps) == steps, seed
        old = replay(table.run.secret, msgspec.convert(steps, list[ev.Step], str_keys=True))
        assert plain(budget.by_line(old)) == costs
        assert [list(closing.jury_notes(turn, v1.JURY_NOTES)) for turn in old.rounds] == notes
        assert getattr(old.integration, "notes", None) == integration
        assert [turn.purpose for turn in old.rounds] == [turn.purpose for turn in table.run.rounds]


def test_the_released_cli_runs_and_ships_a_tournament_on_todays_lead(released, tmp_path):
    with contextlib.closing(HostedLead(tmp_path)) as lead:
        project = lead.project
        del project.config["server"]  # the operator's, with roles that the release does not know
        project.env |= released | {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "operator", "NO_PROXY": "127.0.0.1"}
        view = project.run()
        assert (view["state"], selected_authors(view)) == ("ready", ["good"])
        assert "rounds" not in view, "it is the released CLI that read the run"
        assert "Pass 1" in project.fusion("show", "last").stdout
        project.fusion("ship", "last", "--approve", view["selected"]["commit"])
        assert project.git("show", f"fusion/{view['run']}:calc.py") == FIXED.strip()


def test_a_submission_that_is_repeated_after_an_upgrade_gets_its_run_and_another_is_refused(released, project):
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    today, project.env = project.env, project.env | released
    first = project.run("--idempotency-key", "build-7")
    assert "rounds" not in first, "it is the release that started the run"
    project.env = today
    assert project.run("--idempotency-key", "build-7")["run"] == first["run"]

    def refusal():
        return project.fusion(*project.run_args("--idempotency-key", "build-7"), status=2).stderr

    project.config["gate"]["known_failures"] = ["test_new"]  # a setting that the release did not have
    assert "with another request" in refusal()
    del project.config["gate"]["known_failures"]
    project.git("commit", "--allow-empty", "-m", "Move on")
    assert "with another request" in refusal()
