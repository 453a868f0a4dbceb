"""What an earlier release stored opens whole. record.py makes the archives."""

import json
import tarfile
from pathlib import Path

import pytest

from support.project import selected_authors

RECORDED = Path(__file__).with_name("recorded")


@pytest.fixture(params=["format-1"])
def shown(request, project):
    with tarfile.open(RECORDED / f"{request.param}.tar.xz") as archive:
        archive.extractall(project.folder, filter="data")
    return json.loads((project.folder / "shown.json").read_text())


def within(new, old):
    """The new value without the fields that were added since the old one."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: within(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(within, new, old))
    return new


def test_an_ended_run_reads_the_same_verifies_and_ships(project, shown):
    old, export = shown["ready"], project.folder / "export"
    assert within(project.show(old["run"]), old) == old
    assert project.fusion("diff", old["run"]).stdout == (export / "selected.diff").read_text()
    project.fusion("verify", export)

    project.git("fetch", "-q", str(project.folder / "base.bundle"), "main:recorded")
    project.fusion("ship", old["run"], "--approve", old["selected"]["commit"])
    assert project.git("rev-parse", f"fusion/{old['run']}") == old["selected"]["commit"]
    project.fusion("export", old["run"], project.folder / "again")
    assert "is shipped" in project.fusion("verify", project.folder / "again", "--key", export / "public-key.pem").stdout


def test_a_sealed_run_goes_on_to_its_end(project, shown):
    run = shown["sealed"]["run"]
    assert [one["state"] for one in json.loads(project.fusion("list", "--json").stdout)] == ["running", "ready"]
    project.env["GO_ON"] = "1"
    view = json.loads(project.fusion("resume", run, "--json").stdout)
    assert (view["contract"], selected_authors(view)) == (shown["sealed"]["contract"], ["merger"])
