"""The five services as processes, under `fusion up`. Agents and judges are scripted."""

import asyncio
import io
import os
import signal
import uuid
from pathlib import Path

import pytest

from fusion_contracts.messages import subjects
from fusion_contracts.names import ROLES
from fusion_runtime.bus.jetstream import JetStreamBus
from fusion_runtime.cluster.endpoints import NatsEndpoint, S3Endpoint
from fusion_runtime.store.s3 import client_for
from support import traffic
from support.family import child, exported
from support.project import FIXED, Project, selected_authors, until, writes
from support.sandboxes import running
from support.servers import Cluster
from support.switchboard import Switchboard

MARKER = uuid.uuid4().hex


@pytest.fixture(scope="module")
def switchboard():
    board = Switchboard()
    yield board
    board.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, switchboard):
    project = Project(tmp_path_factory.mktemp("cluster"))
    project.agent("good", writes({"calc.py": FIXED}))
    project.agent("held", switchboard.call("held") + writes({"calc.py": FIXED}), env=["AGENT_KEY"])
    project.config["agents"]["held"]["command"].append(MARKER)
    project.agent("drafter", "report.update(title='Mend add', criteria=['`add` sums.'])")
    project.judge("fair")
    project.judge("pooled", switchboard.call("pooled"), pool="slow", env=["JUDGE_KEY"])
    project.tournament(candidates=["good"], jury=["fair"])
    keys = {"AGENT_KEY": "dummy-for-agents", "JUDGE_KEY": "dummy-for-judges"}
    with Cluster(project, "--scale", "judge=2", "--slots", "judge=1", env=keys) as up:
        yield up


@pytest.fixture
def project(cluster, switchboard):
    switchboard.calls.clear()
    cluster.project.tournament(candidates=["good"], jury=["fair"])
    return cluster.project


def logged(cluster, name, text):
    return [line for line in cluster.log(name) if text in line["message"]]


def test_a_candidate_runner_drafts_a_task(project):
    drafted = project.fusion("draft", "Adding is off.", "--agent", "drafter").stdout
    assert "1. `add` sums." in drafted and "Adding is off." in drafted


def test_a_run_goes_from_a_task_to_a_shipped_branch(project):
    view = project.run()
    project.fusion("ship", view["run"], "--approve", view["selected"]["commit"])
    assert project.git("show", f"fusion/{view['run']}:calc.py") == FIXED.strip()
    assert [approval["by"] for approval in project.show()["approvals"]] == ["operator"]


def test_each_follow_up_works_through_the_lead(project, tmp_path):
    project.run()
    assert child(project, "retry")["follow_up"]["by"] == "operator"
    assert child(project, "revise", "Keep it so.")["criteria"][-1]["text"] == "Keep it so."
    assert child(project, "pick", "good", "--waive", "C3")["follow_up"]["waived"][0]["by"] == "operator"
    project.commit({"README.md": "Hello.\n"})
    assert child(project, "rebase")["base"] == project.git("rev-parse", "HEAD")
    assert project.fusion("verify", exported(project)).stdout.count("verified too") == 4
    project.fusion("checkout", "last", tmp_path / "try")
    assert [(tmp_path / "try" / name).read_text() for name in ("calc.py", "README.md")] == [FIXED, "Hello.\n"]


def test_each_key_reaches_only_the_services_that_need_it(cluster):
    def holders(variable):
        pids = {name: about["pid"] for name, about in cluster.processes().items()}
        return sorted(name for name, pid in pids.items() if variable in Path(f"/proc/{pid}/environ").read_bytes())

    assert holders(b"FUSION_SEAL_KEY") == holders(b"FUSION_SIGNING_KEY") == holders(b"FUSION_TOKEN") == ["lead-1"]
    assert holders(b"AGENT_KEY") == ["candidate-runner-1", "integrator-1"]
    assert holders(b"JUDGE_KEY") == ["judge-1", "judge-2"]


def test_replicas_share_a_pool_and_each_takes_no_more_than_its_slots(cluster, project, switchboard):
    project.tournament(jury=["pooled"] * 3)
    switchboard.hold("pooled")
    [run] = traffic.submit(cluster, 1)
    until(lambda: switchboard.calls["pooled"] == 2 and project.show(run)["progress"]["waiting"] == {"judge/slow": 1})
    switchboard.release("pooled")
    assert traffic.ended(cluster, [run])[0].juries[0].tally == "3-0"


def test_a_worker_drains_on_sigterm_and_is_started_again(cluster, project, switchboard):
    project.tournament(candidates=["held"])
    switchboard.hold("held")
    name, [run] = "candidate-runner-1", traffic.submit(cluster, 1)
    until(lambda: switchboard.calls["held"])
    assert cluster.status(name, "/readyz") == 200
    os.kill(cluster.processes()[name]["pid"], signal.SIGTERM)
    until(lambda: cluster.status(name, "/readyz") == 503)
    assert cluster.status(name, "/healthz") == 200
    switchboard.release("held")
    assert (traffic.ended(cluster, [run])[0].state, switchboard.calls["held"]) == ("ready", 1)
    until(lambda: f"{name} exited with status 0" in cluster.said() and cluster.status(name, "/readyz") == 200)


def test_cancel_ends_the_running_agent(cluster, project, switchboard):
    project.tournament(candidates=["held"])
    switchboard.hold("held")
    [run] = traffic.submit(cluster, 1)
    until(lambda: switchboard.calls["held"] and running(MARKER))
    project.fusion("cancel", run)
    until(lambda: not running(MARKER))
    switchboard.release("held")
    assert project.show(run)["state"] == "cancelled"


def test_a_poison_message_is_dropped_with_an_error_and_runs_go_on(cluster, project):
    async def send(user, subject):
        bus = JetStreamBus(NatsEndpoint.read(cluster.variables(user), user))
        for data in (b"\xff", b'{"type": "from-the-future"}'):
            await bus.send(subject, data)
        await bus.close()

    for role in ROLES:
        asyncio.run(send("lead", subjects.work(role, "default")))
        asyncio.run(send(role, subjects.result(role)))
    assert project.run()["state"] == "ready"
    until(lambda: len(logged(cluster, "lead-1", "no result of a known run")) == 8)
    until(lambda: len(logged(cluster, "gate-1", "cannot read this job")) == 2)


def test_a_corrupt_artifact_ends_its_own_run_with_the_cause(cluster, project, switchboard):
    project.tournament(candidates=["held"])
    switchboard.hold("held")
    [run] = traffic.submit(cluster, 1, numbered_from=99)
    until(lambda: switchboard.calls["held"] and project.show(run)["base_gate"])
    contract = project.show(run)["contract"]
    store = client_for(S3Endpoint.read(cluster.variables("lead"), "lead"))
    store.put_object("fusion-contracts", contract.replace(":", "/"), io.BytesIO(b"rot"), 3)
    switchboard.release("held")
    [view] = traffic.ended(cluster, [run])
    assert (view.state, view.entries[0].gate.status) == ("inconclusive", "error")
    assert f"{contract} in the `contracts` bucket is corrupt" in view.reason
    assert selected_authors(project.run()) == ["held"]


def test_ctrl_c_stops_every_process_and_a_pool_that_nobody_serves_is_named(tmp_path):
    project = Project(tmp_path)
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("pooled", pool="lonely")
    project.tournament(candidates=["good"], jury=["pooled"])
    project.config["server"] = {"queue_timeout": 8}
    with Cluster(project, "--scale", "judge=0", "--scale", "integrator=0") as cluster:
        assert 'no judge in pool "lonely" took the job' in project.run(status=3)["reason"]
        pids = [about["pid"] for about in cluster.processes().values()]
        cluster.process.send_signal(signal.SIGINT)
        assert cluster.process.wait(60) == 0
    assert [pid for pid in pids if Path(f"/proc/{pid}").exists()] == []
