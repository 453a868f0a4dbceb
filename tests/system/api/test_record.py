"""Who submitted and who approved, how that is known, and who may not approve."""

import json
import re

import pytest

from fusion_contracts.api.requests import FollowUp
from fusion_contracts.errors import Forbidden
from support.family import exported
from support.hosted import HostedLead
from support.project import FIXED, Project, until, writes


@pytest.fixture
def strict(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HOME", str(tmp_path / "client"))
    lead = HostedLead(tmp_path, self_approval=False)
    yield lead
    lead.close()


def ended(lead, run):
    until(lambda: lead.call(lead.desk.view(run)).state != "running")
    return lead.call(lead.desk.view(run))


def test_nobody_approves_a_run_of_a_family_in_which_they_submitted_one(strict):
    async def submit(client):
        return await client.submit(await strict.prepare().send(client), by="")

    def approve(token, view):
        return strict.remote(token, lambda client: client.approve(view.run, view.selected.commit, by=""))

    parent = ended(strict, strict.remote("payments", submit).run)
    assert (parent.submitter, parent.submitter_via) == ("payments", "token")
    child = ended(strict, strict.remote("both", lambda client: client.follow_up(parent.run, FollowUp(), by="")).run)
    for token, view in (("payments", parent), ("payments", child), ("both", child)):
        with pytest.raises(Forbidden, match=f"{token} submitted run"):
            approve(token, view)
    with strict.browser("payments-approver") as browser:
        for form in ("approve", "landing"):  # one who has approved the commit alone can still let it land
            page = browser.get(f"/runs/{child.run}").text
            html = re.search(rf'<form[^>]* id="{form}".*?</form>', page, re.DOTALL)[0]
            fields = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', html))
            browser.post(f"/runs/{child.run}/approve", data=fields)
        assert 'id="landing"' not in browser.get(f"/runs/{child.run}").text
    [approval] = ended(strict, child.run).approvals
    assert (approval.by, approval.via, approval.landing) == ("payments-approver", "token", True)
    [listed] = strict.remote("payments", lambda client: client.runs(submitter="BOT")).runs
    assert (listed.run, listed.commit, listed.approvals) == (child.run, child.selected.commit, [approval])

    strict.project.env |= {"FUSION_SERVER": strict.url, "FUSION_TOKEN": "payments", "NO_PROXY": "127.0.0.1"}
    strict.project.commit({"README": "Main has moved.\n"})
    assert re.findall(r"(\w+), main moved", strict.project.fusion("list").stdout) == ["approved"]
    said = strict.project.fusion("verify", exported(strict.project, child.run)).stdout
    assert re.findall(r"Submitted by (\w+)", said) == ["both", "payments"]


def test_a_submitter_cannot_land_an_approval_past_a_weaker_gate(strict):
    project = strict.project
    project.env |= {"FUSION_SERVER": strict.url, "FUSION_TOKEN": "payments", "NO_PROXY": "127.0.0.1"}
    view = project.run()
    asked = {"commit": view["selected"]["commit"], "landing": True}
    strict.http("payments-approver", "POST", f"/v1/runs/{view['run']}/approve", json=asked)
    project.commit({"README": "Main has moved.\n"})
    (lax := project.folder / "lax.toml").write_text('[gate.checks]\nunit = "true"\n')
    project.fusion("land", view["run"], "--config", lax)
    contract = strict.desk.archive.contract(project.show("HEAD")["contract"])
    assert "tests/check.py" in contract.gate.named_checks()["unit"].run


def test_without_a_server_the_record_has_the_git_identity_and_says_that_it_is_unverified(tmp_path):
    project = Project(tmp_path)
    project.env |= {"USER": "cto", "LOGNAME": "cto"}
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    view, person = project.run(), "Test <test@example.invalid> (git identity, unverified)"
    project.env = {name: value for name, value in project.env.items() if not name.startswith("GIT_COMMITTER_")}
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    project.repo = tmp_path  # the identity is that of the run's clone, wherever the command is typed
    project.fusion("ship", "last", "--approve", view["selected"]["commit"])
    project.fusion("export", "last", tmp_path / "out")
    said = project.fusion("verify", tmp_path / "out").stdout
    assert f"Submitted by {person}" in said
    assert f"Approved  {view['selected']['commit'][:12]} by {person}" in said

    # An earlier release listed a run without its people.
    [note] = (path for path in project.home.rglob("*") if path.is_file() and "catalog/v1/runs" in str(path))
    note.write_text(
        json.dumps({key: view[key] for key in ("run", "title", "project", "created")} | {"state": "shipped"})
    )
    [listed] = json.loads(project.fusion("list", "--since", "1h", "--submitter", "test@", "--json").stdout)
    assert (listed["submitter"], listed["approvals"][0]["via"], len(listed["shipments"])) == (person, "unverified", 1)
    assert project.fusion("list", "--since", "2999-01-01").stdout == "No such runs.\n"
