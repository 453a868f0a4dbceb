"""A token that ships what a person has approved, and can approve nothing."""

import os
import subprocess
import sys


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
