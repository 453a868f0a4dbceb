"""A token that ships what a person has approved, and can approve nothing."""

import os
import subprocess
import sys

import msgspec
import pytest

from fusion_contracts.errors import Conflict
from support.project import until


def test_the_role_ship_delivers_only_after_a_persons_approval(lead, finish):
    view = finish()
    commit, path = view.selected.commit, f"/v1/runs/{view.run}"

    def ship(*words):
        env = os.environ | {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "payments-shipper"}
        argv = [sys.executable, "-m", "fusion_cli", "ship", view.run, *words]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(argv, env=env, cwd=lead.project.repo, text=True, **pipes)

    def post(action, **body):
        return lead.http("payments-shipper", "POST", f"{path}/{action}", json={"commit": commit, **body}).status_code

    with ship("--wait", "1") as patient:
        for words, status, said in ((["--wait", "0"], 3, "nobody has approved"), (["--approve", commit], 2, "lacks")):
            with ship(*words) as early:
                assert (said in early.communicate()[0], early.returncode) == (True, status)
        assert post("approve", shipping=True) == post("reject", reason="no") == 403
        assert post("shipments", to="branch", target="main") == 409
        assert patient.poll() is None
        lead.remote("payments-approver", lambda client: client.approve(view.run, commit, by=""))
        assert f"Shipped: {commit}" in patient.communicate()[0]
    assert post("approve") == 403
    shipped = lead.http("operator", "GET", path).json()
    assert (shipped["state"], [each["by"] for each in shipped["approvals"]]) == ("shipped", ["payments-approver"])


def test_the_role_ship_lands_what_a_person_approved_for_that_under_the_runs_own_settings(lead, finish, monkeypatch):
    view, project = finish(), lead.project
    commit, path = view.selected.commit, f"/v1/runs/{view.run}"
    project.commit({"README": "Main has moved.\n"})
    lax = project.folder / "lax.toml"
    lax.write_text('[gate.checks]\nunit = "true"\n')
    monkeypatch.setitem(project.env, "FUSION_TOKEN", "payments-shipper")

    def land(*words, status):
        return project.fusion("land", view.run, "--server", lead.url, "--config", lax, *words, status=status).stdout

    assert "nobody has approved" in land(status=1)
    assert "lacks the role `approve`" in land("--approve", commit, status=1)
    lead.http("payments-approver", "POST", f"{path}/approve", json={"commit": commit})
    assert "for one commit alone" in land(status=1)
    base = msgspec.to_builtins(lead.remote("payments", lambda client: client.trees(view.run)).base)
    assert "approval" in lead.http("payments-shipper", "POST", f"{path}/land", json={"base": base}).json()["detail"]
    assert lead.http("payments-shipper", "POST", f"{path}/rebase", json={"base": base}).status_code == 403
    assert lead.http("payments-shipper", "HEAD", f"/v1/uploads/hidden/{base['pack']}").status_code == 403
    with pytest.raises(Conflict, match="no rebase for landing"):
        lead.remote("payments-shipper", lambda client: client.carry(view.run))

    lead.http("payments-approver", "POST", f"{path}/approve", json={"commit": commit, "landing": True})
    land(status=0)
    child = lead.remote("payments", lambda client: client.view(project.git("rev-parse", "main")))
    assert [(each.by, each.carried_from) for each in child.approvals] == [("payments-approver", view.run)]
    contract = lead.desk.archive.contract(child.contract)
    assert "tests/check.py" in contract.gate.named_checks()["unit"].run

    strict = msgspec.structs.replace(lead.config.server, self_approval=False)
    monkeypatch.setattr(lead.desk, "_config", msgspec.structs.replace(lead.config, server=strict))
    run = lead.call(lead.desk.load(child.run))
    barred = [bool(lead.call(lead.desk.bars_approval(run, name))) for name in ("payments", "payments-shipper")]
    assert barred == [True, False]


@pytest.mark.parametrize("in_a_request", [False, True])
def test_rejecting_a_rebase_that_passed_withdraws_the_approval_for_landing(lead, finish, monkeypatch, in_a_request):
    view, project = finish(), lead.project
    commit = view.selected.commit
    monkeypatch.setitem(project.env, "FUSION_TOKEN", "payments-shipper")

    def post(token, run, action, **body):
        return lead.http(token, "POST", f"/v1/runs/{run}/{action}", json=body)

    def rebased():
        run = post("payments-shipper", view.run, "land", base=msgspec.to_builtins(base)).json()["run"]
        until(lambda: lead.call(lead.desk.summary(run)).state == "ready")
        return run

    post("payments-approver", view.run, "approve", commit=commit, landing=True)
    if in_a_request:
        post("payments-shipper", view.run, "shipments", to="pr", target="request", commit=commit)
    project.git("reset", "-q", "--hard", view.base)
    project.commit({"README": f"Main has moved past {view.run}.\n"})
    base = lead.remote("payments-shipper", lambda client: lead.prepare().send(client)).base
    rejected, sibling = rebased(), rebased()
    assert lead.call(lead.desk.summary(rejected)).landing
    [carried] = post("payments-shipper", sibling, "carry").json()["approvals"]
    with lead.browser("payments-approver") as browser:
        assert "Approved, and ready to ship" in browser.get(f"/runs/{sibling}").text
        post("payments-approver", rejected, "reject", reason="Not on this base.")
        assert f"/runs/{sibling}/approve" in browser.get(f"/runs/{sibling}").text
    assert "approve and ship it" in [step.why for step in lead.call(lead.desk.view(sibling)).next]
    begun = post("payments-approver", sibling, "approve", commit=carried["commit"], shipping=True)
    assert "was carried over from a run that has since" in begun.json()["detail"]

    again = post("payments-shipper", view.run, "land", base=msgspec.to_builtins(base))
    assert (again.status_code, post("payments-shipper", sibling, "carry").status_code) == (409, 409)
    parent = lead.call(lead.desk.view(view.run))
    assert [each.landing for each in parent.approvals] == ([False] if in_a_request else [])
    assert f"rejected its rebase, run {rejected}" in parent.timeline[-1].text

    post("payments-approver", sibling, "reject", reason="Nor this.")
    assert "Nor this" in project.fusion("land", view.run, "--server", lead.url, status=1).stdout
    post("payments-approver", view.run, "approve", commit=commit, landing=True)
    post("payments-approver", sibling, "reject", reason="Nor this.")  # a repeat takes nothing back
    project.fusion("land", view.run, "--server", lead.url)
