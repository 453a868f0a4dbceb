"""Tournaments under `kill -9` of every process. Agents and judges are scripted."""

import json
import random
import signal
import time
from collections import Counter
from datetime import datetime

import pytest

from fusion_contracts.log import events as ev
from fusion_contracts.names import ROLES
from fusion_lead.receipt.verify import verify
from fusion_runtime.cluster import streams
from support import traffic
from support.deployment import Deployment
from support.project import FIXED, until, writes
from support.servers import Cluster

NUMBER = "number = int(re.search(r'Run (\\d+)', packet['contract'])[1])\n"


def cast(project):
    """Every third run is hopeless. In the others, the integrator's final wins."""

    project.agent("plain", writes({"calc.py": FIXED}))
    project.agent("donor", writes({"calc.py": FIXED + "# cited\n"}))
    merges = writes({"calc.py": FIXED + "# cited\n# merged\n"}) + "dispose()"
    project.agent("merger", merges)
    taste = "rules.update(prefer=['# merged'], cite=['# cited'], fail={} if number % 3 else {'C1': ''})"
    for name in ("one", "two"):
        project.judge(name, NUMBER + taste)
    project.tournament(candidates=["plain", "donor"], jury=["one", "two"], integrators=["merger"], repairs=0)


@pytest.mark.parametrize(
    ("seed", "rounds", "runs_per_kill"),
    [(1, 1, 1), pytest.param(2, 4, 2, marks=[pytest.mark.opt_in, pytest.mark.timeout(3600)])],
    ids=["short", "long"],
)
def test_every_run_ends_in_the_right_state(project, seed, rounds, runs_per_kill):
    cast(project)
    draw, runs = random.Random(seed), []
    with Cluster(project, "--scale", "lead=2", "--lease", "3") as cluster:
        names = sorted(cluster.processes())
        victims = [name for _ in range(rounds) for name in draw.sample(names, len(names))]
        assert len(set(victims)) == 8
        for victim in victims:
            until(lambda: cluster.status("lead-1") == 200)
            runs += traffic.submit(cluster, runs_per_kill, numbered_from=len(runs))
            time.sleep(draw.uniform(0, 1.5))
            cluster.kill(victim)
        until(lambda: cluster.status("lead-1") == 200)
        views = traffic.ended(cluster, runs)
        for run in runs:
            project.fusion("export", run, project.folder / run)
        started = [
            line for name in names if "-" in name for line in cluster.log(name) if line["message"] == "job started"
        ]

    check(project, views, started, f"{len(victims)} kills")


@pytest.mark.opt_in
@pytest.mark.timeout(3600)
def test_no_run_is_lost_when_a_three_node_nats_loses_its_leaders_and_restarts_in_turn(project):
    cast(project)
    runs, under_way = [], []
    with Deployment(project, nats_nodes=3) as deployment:
        deployment.provision("--replicas", "3", "--lease", "3")
        deployment.serve_all()

        def interrupt(choose, number):
            """The node stays down until a new run has begun without it."""
            runs.extend(traffic.submit(deployment, 3, numbered_from=len(runs)))
            node = choose()
            listed = json.loads(project.fusion("list", "--json").stdout)
            under_way.append(sum(run["state"] == "running" for run in listed))
            deployment.stop(node, number)
            until(lambda: deployment.leader_of(streams.RUNS) not in (None, node))
            runs.extend(traffic.submit(deployment, 1, numbered_from=len(runs)))
            deployment.start_nats(node)
            until(deployment.replicated)

        for stream in (streams.RUNS, streams.RESULTS, streams.work_stream("gate")):
            interrupt(lambda stream=stream: until(lambda: deployment.leader_of(stream)), signal.SIGKILL)
        for node in deployment.nodes:
            interrupt(lambda node=node: node, signal.SIGTERM)
        views = traffic.ended(deployment, runs)
        assert sorted(run["run"] for run in json.loads(project.fusion("list", "--json").stdout)) == sorted(runs)
        for run in runs:
            project.fusion("export", run, project.folder / run)
        started = [line for role in ROLES for line in deployment.log(role) if line["message"] == "job started"]
    assert min(under_way) > 0
    check(project, views, started, f"6 stops with {under_way} runs under way")


def check(project, views, started, trouble):
    for number, view in enumerate(views):
        assert view.state == ("ready" if number % 3 else "rejected"), view.reason
        assert [len(jury.ballots) for jury in view.juries] == ([2, 2, 1] if number % 3 else [2, 2])
        assert not any(ballot.abstention for jury in view.juries for ballot in jury.ballots)
        assert view.selected is None or [
            entry.authors for entry in view.entries if entry.id == view.selected.entry
        ] == [["merger"]]

        history = verify(project.folder / view.run).run.history
        results = [
            (at, event.job)
            for at, event in history
            if isinstance(event, ev.JobEvent) and not isinstance(event, ev.JobStarted)
        ]
        assert max(Counter(job for _, job in results).values()) == 1, "no result counts twice"
        recorded = {job: at for at, job in results}
        late = [
            line
            for line in started
            if datetime.fromisoformat(line["time"]).timestamp() > recorded.get(line["job"], float("inf"))
        ]
        assert late == [], "no job with a recorded result runs again"
    again = len(started) - len({line["job"] for line in started})
    print(f"{len(views)} runs, {trouble}, {len(started)} jobs started, {again} of them again")
