"""What an earlier release stored opens whole. record.py makes the archives."""

import json
import re

import pytest

from support.family import exported
from support.project import Project, selected_authors
from support.recorded import RECORDINGS, unpack, within

ENDED = ["shipped", "rejected", "inconclusive"]
KILLED = ["killed in pass 1", "killed in pass 2"]


@pytest.fixture(scope="module", params=RECORDINGS)
def stored(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("recorded"))
    return project, unpack(request.param, project.folder)


def test_every_run_is_listed(stored):
    project, shown = stored
    listed = {one["run"]: one["state"] for one in json.loads(project.fusion("list", "--json").stdout)}
    assert listed.keys() == {view["run"] for view in shown.values()}
    assert [listed[shown[name]["run"]] for name in ENDED] == ENDED


@pytest.mark.parametrize("name", ENDED)
def test_an_ended_run_reads_the_same_and_its_old_and_new_exports_verify(stored, name):
    project, shown = stored
    old, export, again = shown[name], project.folder / "exports" / name, project.folder / name
    assert within(project.show(old["run"]), old) == old
    assert project.fusion("show", old["run"]).stdout.startswith(name.upper())
    assert f"is {name}" in project.fusion("verify", export).stdout
    project.fusion("export", old["run"], again)
    assert f"is {name}" in project.fusion("verify", again, "--key", export / "public-key.pem").stdout


def test_the_only_repair_is_the_first_although_it_is_the_sixth_round(stored):
    project, shown = stored
    said = "".join(project.fusion(command, shown["shipped"]["run"]).stdout for command in ("show", "log"))
    assert set(re.findall(r"repair \d", said.lower())) == {"repair 1"}


@pytest.mark.parametrize("name", KILLED)
def test_a_killed_run_reads_the_same_resumes_to_ready_and_verifies(stored, name):
    project, shown = stored
    old = shown[name]
    assert within(project.show(old["run"]), old) == old
    project.env |= {"GO_candidates": "1", "GO_integrator": "1"}
    view = json.loads(project.fusion("resume", old["run"], "--json").stdout)
    assert (view["state"], view["contract"], selected_authors(view)) == ("ready", old["contract"], ["merger"])
    project.fusion("export", old["run"], project.folder / name)
    assert "is ready" in project.fusion("verify", project.folder / name).stdout


def test_a_ready_run_reads_the_same_verifies_and_ships(project):
    old, export = unpack("format-1", project.folder)["ready"], project.folder / "export"
    assert within(project.show(old["run"]), old) == old
    assert project.show(old["selected"]["commit"])["run"] == old["run"]
    assert project.fusion("diff", old["run"]).stdout == (export / "selected.diff").read_text()
    project.fusion("verify", export)

    project.git("fetch", "-q", str(project.folder / "base.bundle"), "main:recorded")
    project.fusion("ship", old["run"], "--approve", old["selected"]["commit"])
    assert project.git("rev-parse", f"fusion/{old['run']}") == old["selected"]["commit"]
    assert project.show(f"fusion/{old['run']}")["run"] == old["run"]
    project.fusion("export", old["run"], project.folder / "again")
    assert "is shipped" in project.fusion("verify", project.folder / "again", "--key", export / "public-key.pem").stdout


def test_a_ready_run_lands_on_a_branch_that_has_moved(project):
    old = unpack("format-1", project.folder)["ready"]
    project.git("fetch", "-q", str(project.folder / "base.bundle"), "main")
    project.git("reset", "-q", "--hard", "FETCH_HEAD")
    project.commit({"README": "Main has moved.\n"})
    project.judge("present")
    project.tournament(jury=["present"])
    project.fusion("land", old["run"], "--approve", old["selected"]["commit"], "--config", project.write_config())
    assert f"carried over from run {old['run']}" in project.fusion("verify", exported(project)).stdout


def test_a_run_that_was_interrupted_goes_on_to_its_end(project):
    sealed = unpack("format-1", project.folder)["sealed"]
    assert [one["state"] for one in json.loads(project.fusion("list", "--json").stdout)] == ["running", "ready"]
    project.env["GO_ON"] = "1"
    view = json.loads(project.fusion("resume", sealed["run"], "--json").stdout)
    assert (view["contract"], selected_authors(view)) == (sealed["contract"], ["merger"])


def test_stored_runs_can_be_followed_up(stored):
    project, shown = stored
    project.judge("present")
    project.agent("present", "write('more.txt', 'as asked')")
    project.tournament(candidates=["present"], jury=["present"])
    config = "--config", project.write_config()
    shipped = shown["shipped"]
    project.fusion("retry", shown["inconclusive"]["run"], *config)
    project.fusion("pick", shipped["run"], shipped["selected"]["entry"], *config)
    project.fusion("revise", shipped["run"], "Say more.", *config)
    assert shipped["run"] in project.fusion("verify", exported(project)).stdout
