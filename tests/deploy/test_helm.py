"""The chart, against a real kube-apiserver. Agents and judges are scripted."""

import base64
import runpy
from pathlib import Path

import pytest
import yaml

from support import containers, scenes
from support.kubernetes import kubernetes
from support.project import selected_authors

DEPLOY = Path(__file__).parents[2] / "deploy"
CHART = DEPLOY / "helm"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with kubernetes(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


def succeeds(done):
    assert (done.returncode, done.stderr) == (0, ""), "a Pod Security warning would be on stderr"
    return done.stdout


def containers_in(cluster, namespace):
    """What a kubelet would start."""
    maps, secrets = cluster.all(namespace, "configmaps"), cluster.all(namespace, "secrets")
    services = cluster.all(namespace, "services")
    kinds = {"statefulsets": "apis/apps/v1", "jobs": "apis/batch/v1", "deployments": "apis/apps/v1"}
    for name, item in (pair for kind, group in kinds.items() for pair in cluster.all(namespace, kind, group).items()):
        template = item["spec"]["template"]
        [container], volumes = template["spec"]["containers"], {one["name"]: one for one in template["spec"]["volumes"]}
        labels, env, mounts = template["metadata"]["labels"].items(), {}, {}
        for variable in container["env"]:
            if not (source := variable.get("valueFrom", {}).get("secretKeyRef")):
                env[variable["name"]] = variable["value"]
            elif source["key"] in secrets[source["name"]]["data"] or not source.get("optional"):
                env[variable["name"]] = base64.b64decode(secrets[source["name"]]["data"][source["key"]]).decode()
        for mount in container["volumeMounts"]:
            source = volumes.get(mount["name"], {}).get("configMap")
            mounts[mount["mountPath"]] = maps[source["name"]]["data"] if source else {}
        host = next((host for host, one in services.items() if one["spec"]["selector"].items() <= labels), name)
        yield containers.Container(host, container["image"], container["args"], env, mounts)


def test_install_and_upgrade_pass_restricted_pod_security_and_what_they_start_runs_a_tournament(cluster, tmp_path):
    project, namespace = scenes.contest(tmp_path), cluster.namespace("trial")
    release = ["fusion", CHART, "--namespace", namespace]
    succeeds(cluster.helm("install", *release))

    def secrets():
        return {name: item["data"] for name, item in cluster.all(namespace, "secrets").items() if "helm" not in name}

    first, jobs = secrets(), set(cluster.all(namespace, "jobs", "apis/batch/v1"))
    project.config["judges"]["careful"]["pool"] = "slow"
    changes = ["--set-file", f"config={project.write_config()}", "--set", "pools.judge.slow.scaling=hpa"]
    succeeds(cluster.helm("upgrade", *release, *changes))
    assert (secrets(), len(first)) == (first, 7)
    assert jobs.isdisjoint(cluster.all(namespace, "jobs", "apis/batch/v1")), "an upgrade provisions again"
    assert list(cluster.all(namespace, "horizontalpodautoscalers", "apis/autoscaling/v2")) == ["fusion-judge-slow"]
    assert len(cluster.all(namespace, "poddisruptionbudgets", "apis/policy/v1")) == 6
    assert len(cluster.all(namespace, "networkpolicies", "apis/networking.k8s.io/v1")) == 4

    found = list(containers_in(cluster, namespace))
    containers.check_who_holds_what(found)
    with containers.started(found, tmp_path / "pods") as lead:
        project.env |= lead
        view = project.run()
    assert (selected_authors(view), view["isolation"], view["juries"][0]["tally"]) == (["merger"], "landlock", "2-1")


def test_the_api_server_does_warn_of_a_pod_that_is_not_restricted(cluster, tmp_path):
    chart = tmp_path / "careless"
    succeeds(cluster.helm("create", chart))
    assert "PodSecurity" in cluster.helm("install", "careless", chart, "-n", cluster.namespace("careless")).stderr


def test_the_production_values_bundle_no_server_and_scale_on_each_pools_lag(cluster):
    values = ["fusion", CHART, "--values", DEPLOY / "production.yaml"]
    items = list(filter(None, yaml.safe_load_all(succeeds(cluster.helm("template", *values)))))
    assert not {"StatefulSet", "Secret"} & {item["kind"] for item in items}
    triggers = {
        item["metadata"]["name"]: item["spec"]["triggers"][0]["metadata"]
        for item in items
        if item["kind"] == "ScaledObject"
    }
    wanted = {"account": "FUSION", "stream": "FUSION_WORK_JUDGE", "consumer": "default", "lagThreshold": "8"}
    assert (wanted.items() <= triggers["fusion-judge-default"].items(), len(triggers)) == (True, 5)
    succeeds(
        cluster.helm(
            "install",
            *values,
            "--set",
            "poolDefaults.scaling=hpa,pools.gate.java.replicas=1,pools.integrator.default.replicas=1",
            "-n",
            cluster.namespace("production"),
        )
    )


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("lead.replica=2", "replica"),
        ("pools.judge.default.scaling=auto", "keda"),
        ("nats.url=nats://a:1", "existingSecrets"),
    ],
)
def test_a_mistake_in_the_values_is_refused(cluster, setting, said):
    done = cluster.helm("template", "fusion", CHART, "--set", setting)
    assert (done.returncode, said in done.stderr) == (1, True)


def test_the_permissions_in_the_chart_and_compose_are_the_current_ones():
    generated = runpy.run_path(str(DEPLOY / "generate.py"))["generated"]()
    assert {name: (CHART / "files" / name).read_text() for name in generated} == generated, "run `make schemas`"
