"""Both images, and a tournament in the chart's pods. NATS and MinIO are processes. Agents and judges are scripted."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from support import containers, images, scenes
from support.kubernetes import kubernetes
from support.pods import in_pod
from support.project import CHECK, entry_by, selected_authors

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(3600)]

CHART = Path(__file__).parents[3] / "deploy" / "helm"
ASSIGNED_USER = 1000650000  # one that the image does not know, as OpenShift gives
# It holds the port for long enough that two slots of a pod meet.
LISTENS = f"""
import multiprocessing, os, socket, tempfile, time

assert os.getuid() == {ASSIGNED_USER}
with tempfile.TemporaryDirectory() as folder:
    for family, address in (socket.AF_UNIX, folder + "/app.sock"), (socket.AF_INET, ("127.0.0.1", 11873)):
        with socket.create_server(address, family=family) as server, socket.socket(family) as client:
            client.connect(address)
            client.sendall(b"ping")
            assert server.accept()[0].recv(4) == b"ping"
            time.sleep(1)
with multiprocessing.get_context("fork").Manager() as manager:
    assert manager.list([1])[0] == 1
"""


@pytest.fixture(scope="module", autouse=True)
def built():
    images.build()


@pytest.mark.parametrize(("program", "said"), [("claude", "Claude Code"), ("codex", "codex-cli")])
def test_the_agents_image_has_its_agents(program, said):
    options = ["--rm", "--network", "none", "--entrypoint", program]
    assert said in images.run("podman", "run", *options, images.AGENTS, "--version").stdout


def test_a_project_with_a_fixed_port_and_a_unix_socket_is_played_in_the_charts_pods(tmp_path):
    project, scripts = scenes.contest(tmp_path), {}
    project.commit({"tests/check.py": LISTENS + CHECK})
    project.config["gate"]["checks"]["unit"]["run"] = "python3 tests/check.py"
    for player in (*project.config["agents"].values(), *project.config["judges"].values()):
        script = Path(player["command"][-1])
        scripts[script.name], player["command"] = script.read_text(), ["python3", f"/run/players/{script.name}"]
    values = {
        "image": images.SERVICES,
        "imagePullPolicy": "Never",
        "config": project.write_config().read_text(),
        "retention": {"days": 30},
        "extraVolumes": [{"name": "players", "configMap": {"name": "players"}}],
        "extraVolumeMounts": [{"name": "players", "mountPath": "/run/players", "readOnly": True}],
        "poolDefaults": {"podSecurityContext": {"runAsUser": ASSIGNED_USER, "runAsGroup": 0}},
        "pools": {role: {"default": {"image": images.AGENTS}} for role in ("candidate-runner", "integrator")},
    }
    (tmp_path / "values.json").write_text(json.dumps(values))
    with kubernetes(tmp_path) as cluster:
        namespace = cluster.namespace("pods")
        players = {"metadata": {"name": "players"}, "data": scripts}
        cluster.api.post(f"/api/v1/namespaces/{namespace}/configmaps", json=players).raise_for_status()
        done = cluster.helm("install", "fusion", CHART, "-n", namespace, "--values", tmp_path / "values.json")
        assert (done.returncode, done.stderr) == (0, "")
        found = list(cluster.containers(namespace))
    [retention] = [each for each in found if each.args == ["gc"]]
    found.remove(retention)

    with containers.started(found, tmp_path / "pods", in_pod) as lead:
        project.env |= lead
        view = project.run()
        assert (selected_authors(view), view["isolation"]) == (["merger"], "landlock")
        gates = {name: entry_by(view, name)["gate"] for name in ("plainspoken", "guarded", "mistaken")}
        assert [gate["status"] for gate in gates.values()] == ["passed", "passed", "failed"]
        print({name: gate["flaky"] for name, gate in gates.items()})
        project.fusion("ship", "last", "--approve", view["selected"]["commit"])
        scheduled = replace(retention, env=retention.env | {"FUSION_SERVER": lead["FUSION_SERVER"]})
        with in_pod(scheduled, tmp_path / "retention") as pod:
            assert pod.wait(120) == 0, (tmp_path / "retention" / "pod.log").read_text()
        print((tmp_path / "retention" / "pod.log").read_text())
        project.fusion("export", "last", tmp_path / "export")
        project.fusion("verify", tmp_path / "export")
