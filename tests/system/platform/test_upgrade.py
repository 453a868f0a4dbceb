"""From release 0.1.0 to today's code, on real NATS and MinIO. Agents and judges are scripted."""

import json
import os

import pytest

from fusion_contracts.names import ROLES
from support import scenes, traffic
from support.deployment import Deployment
from support.project import selected_authors, until
from support.recorded import released_source


@pytest.mark.opt_in
@pytest.mark.timeout(900)
def test_runs_under_way_finish_with_jobs_in_an_old_workers_hands_and_in_the_old_queue(tmp_path, switchboard):
    project = scenes.contest(tmp_path, switchboard.call)
    released = {"PYTHONPATH": os.pathsep.join(map(str, released_source(tmp_path / "released")))}
    switchboard.hold("candidates")
    with Deployment(project, source=released) as deployment:
        deployment.provision()
        deployment.serve_all("--slots", "1")
        todays, project.env = project.env, project.env | released
        runs = [project.run("--detach")["run"] for _ in range(2)]
        project.env = todays
        until(lambda: switchboard.calls["candidates"])

        # As `helm upgrade` does it. The old candidate-runner drains, and the other jobs of both runs are queued.
        draining = deployment.running["candidate-runner"]
        draining.terminate()
        deployment.source = {}
        deployment.stop("nats-0")
        deployment.start_nats("nats-0")
        deployment.provision()
        for service in ("lead", *ROLES):
            assert service == "candidate-runner" or deployment.stop(service) == 0
        assert switchboard.calls["candidates"] == 1
        deployment.serve_all()
        assert ([project.show(run)["state"] for run in runs], draining.poll()) == (["running"] * 2, None)
        switchboard.release("candidates")

        assert [view.state for view in traffic.ended(deployment, runs)] == ["ready"] * 2
        assert draining.wait(120) == 0
        assert switchboard.calls["candidates"] == 2, "no agent's work was done again"
        for run in runs:
            assert selected_authors(project.show(run)) == ["merger"]
            project.fusion("export", run, tmp_path / run)
            project.fusion("verify", tmp_path / run)
        later = project.run()
        assert selected_authors(later) == ["merger"]
        assert len(json.loads(project.fusion("list", "--json").stdout)) == 3
