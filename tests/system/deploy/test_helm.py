"""The chart, against a real kube-apiserver. Agents and judges are scripted."""

import runpy
import subprocess
from pathlib import Path

import pytest
import yaml

from support import containers, scenes
from support.kubernetes import kubernetes
from support.project import selected_authors

DEPLOY = Path(__file__).parents[3] / "deploy"
CHART = DEPLOY / "helm"
WORKLOADS = ("Deployment", "StatefulSet", "Job", "CronJob")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with kubernetes(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


def succeeds(done):
    assert (done.returncode, done.stderr) == (0, ""), "a Pod Security warning would be on stderr"
    return done.stdout


def rendered(cluster, *flags):
    text = succeeds(cluster.helm("template", "fusion", CHART, *flags))
    return {(item["kind"], item["metadata"]["name"]): item for item in filter(None, yaml.safe_load_all(text))}


def pod_templates(items):
    specs = {name: item.get("spec", {}) for (kind, name), item in items.items() if kind in WORKLOADS}
    return {name: spec.get("jobTemplate", {"spec": spec})["spec"]["template"] for name, spec in specs.items()}


def variables(template):
    return {one["name"]: one.get("value") or one["valueFrom"] for one in template["spec"]["containers"][0]["env"]}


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
    assert len(cluster.all(namespace, "networkpolicies", "apis/networking.k8s.io/v1")) == 11

    found = list(cluster.containers(namespace))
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
    [lead] = [item for item in items if (item["kind"], item["metadata"]["name"]) == ("Deployment", "fusion-lead")]
    for name in ("FUSION_S3_ACCESS_KEY", "FUSION_S3_SECRET_KEY", "FUSION_SEAL_KEYS_EARLIER"):
        assert variables(lead["spec"]["template"])[name]["secretKeyRef"]["optional"]
    assert not {"StatefulSet", "Secret"} & {item["kind"] for item in items}
    triggers = {
        item["metadata"]["name"]: item["spec"]["triggers"][0]["metadata"]
        for item in items
        if item["kind"] == "ScaledObject"
    }
    wanted = {"account": "FUSION", "stream": "FUSION_WORK_JUDGE", "consumer": "default", "lagThreshold": "8"}
    wanted["natsServerMonitoringEndpoint"] = "nats-headless.nats.svc:8222"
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


PLATFORM = """
imagePullPolicy: Always
commonLabels: {team: tools}
podLabels: {mesh: "on", app.kubernetes.io/name: other}
podAnnotations: {owner: "a: b"}
priorityClassName: batch
tolerations: [{key: shared, operator: Exists}]
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: tools, operator: Exists}]}]}}}
extraEnv: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
extraVolumes: [{name: trust, configMap: {name: trust}}]
extraVolumeMounts: [{name: trust, mountPath: /run/trust}]
serviceAccount: {name: shared, annotations: {a: b}, roles: {gate: {annotations: {role-arn: gate}}}}
ingress: {enabled: true, host: fusion.example.com, className: nginx, tlsSecret: certificate}
retention: {days: 30}
provision: {leaseSeconds: 90}
nats: {storageClass: fast, podSecurityContext: null}
s3: {storageClass: fast, podSecurityContext: null}
lead: {tolerations: [{key: lead, operator: Exists}], podAnnotations: {more: "1"}, cacheMb: 1000000}
pools: {gate: {default: {disk: 2Gi, resources: {limits: {memory: 4.5Gi}}}}}
"""


def test_a_platform_teams_values_reach_every_pod_and_kubernetes_takes_them(cluster, tmp_path):
    (values := tmp_path / "values.yaml").write_text(PLATFORM)
    succeeds(cluster.helm("install", "fusion", CHART, "--values", values, "-n", cluster.namespace("platform")))
    items = rendered(cluster, "--values", values)
    pods = pod_templates(items)
    assert len(pods) == 9
    assert {item["metadata"]["labels"]["team"] for item in items.values()} == {"tools"}
    for name, pod in pods.items():
        spec, labels, [container] = pod["spec"], pod["metadata"]["labels"], pod["spec"]["containers"]
        assert (labels["mesh"], labels["app.kubernetes.io/name"]) == ("on", "fusion")
        assert (pod["metadata"]["annotations"]["owner"], container["imagePullPolicy"]) == ("a: b", "Always")
        assert (spec["priorityClassName"], list(spec["affinity"])) == ("batch", ["nodeAffinity"])
        assert [one["key"] for one in spec["tolerations"]] == ["shared", *["lead"] * (name == "fusion-lead")]
        assert spec["serviceAccountName"] == ("fusion-gate" if "gate" in name else "shared")
        assert set(spec["securityContext"]) == {"runAsNonRoot", "seccompProfile"}
        mounted = "/run/trust" in [mount["mountPath"] for mount in container["volumeMounts"]]
        assert mounted == ("POD" in variables(pod)) == (name not in ("fusion-nats", "fusion-minio"))
    assert items["ServiceAccount", "fusion-gate"]["metadata"]["annotations"] == {"role-arn": "gate"}
    assert items["ServiceAccount", "shared"]["metadata"]["annotations"] == {"a": "b"}
    assert items["Ingress", "fusion-lead"]["spec"]["rules"][0]["host"] == "fusion.example.com"
    assert items["StatefulSet", "fusion-nats"]["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] == "fast"
    lead, gate, judge = (variables(pods[f"fusion-{name}"]) for name in ("lead", "gate-default", "judge-default"))
    assert [one["FUSION_CACHE_MB"] for one in (lead, gate, judge)] == ["5120", "1024", "4096"]
    assert (gate["FUSION_MEMORY_MB"], lead["FUSION_RETENTION_DAYS"]) == ("4096", "30")
    assert variables(pods["fusion-retention"])["FUSION_TOKEN"] == lead["FUSION_RETENTION_TOKEN"] != lead["FUSION_TOKEN"]
    assert variables(pods["fusion-retention"])["FUSION_HOME"] == "/tmp/fusion", "only one user may read the image's"
    assert any("--lease=90" in pod["spec"]["containers"][0]["args"] for pod in pods.values())


def test_gitops_renders_the_same_each_time_and_a_changed_secret_or_config_replaces_its_pods(cluster):
    flags = ["--values", DEPLOY / "gitops.yaml", "--set", "retention.days=30"]
    assert rendered(cluster, *flags) == rendered(cluster, *flags)
    namespace = cluster.namespace("gitops")
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    for secret in yaml.safe_load_all(subprocess.check_output(DEPLOY / "make-secrets.sh")):
        cluster.api.post(secrets, json=secret).raise_for_status()

    def upgraded(*more):
        succeeds(cluster.helm("upgrade", "--install", "fusion", CHART, "-n", namespace, *flags, *more))
        deployments = cluster.all(namespace, "deployments", "apis/apps/v1")
        return {name: item["metadata"]["generation"] for name, item in deployments.items()}

    first = upgraded()
    containers.check_who_holds_what([one for one in cluster.containers(namespace) if one.args != ["gc"]])
    changed = {"metadata": {"name": "fusion-gate"}, "stringData": {"FUSION_NATS_PASSWORD": "new"}}
    cluster.api.put(f"{secrets}/fusion-gate", json=changed).raise_for_status()
    assert upgraded("--set", "config=budget.usd=1") == first | {"fusion-gate-default": 2, "fusion-lead": 2}


def test_a_rendering_without_lookup_cannot_replace_the_keys(cluster):
    secrets = f"/api/v1/namespaces/{cluster.namespace('unwary')}/secrets"
    first, second = (rendered(cluster, "-n", "unwary")["Secret", "fusion-keys"] for _ in range(2))
    cluster.api.post(secrets, json=first).raise_for_status()
    assert "immutable" in cluster.api.put(f"{secrets}/fusion-keys", json=second).json()["message"]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("lead.replica=2", "replica"),
        ("pools.judge.default.scaling=auto", "keda"),
        ("nats.url=nats://a:1", "existingSecrets"),
        ("ingress.enabled=true", "ingress.host"),
        ("generateSecrets=false", "make-secrets.sh"),
        ("lead.tolerations=all", "array"),
        ("config=[judges", "not TOML"),
        ('config=gate.pool="java"', "pools.gate.java"),
        ('config=judges.opus.pool="slow"', "pools.judge.slow"),
        ('config=agents.big.pool="gpu"', "pools.candidate-runner.gpu"),
    ],
)
def test_a_mistake_in_the_values_is_refused(cluster, setting, said):
    done = cluster.helm("template", "fusion", CHART, "--set", setting)
    assert (done.returncode, said in done.stderr) == (1, True)


def test_the_permissions_in_the_chart_and_compose_are_the_current_ones():
    generated = runpy.run_path(str(DEPLOY / "generate.py"))["generated"]()
    assert {name: (CHART / name).read_text() for name in generated} == generated, "run `make schemas`"


def egress(items):
    """Where each workload may go besides DNS: to components of the release, and to blocks of addresses."""
    policies = [item["spec"] for (kind, _), item in items.items() if kind == "NetworkPolicy"]
    component, found = "app.kubernetes.io/component", {}
    for pod in pod_templates(items).values():
        labels = pod["metadata"]["labels"]
        places = found[labels[component]] = set()
        for policy in policies:
            if not policy["podSelector"].get("matchLabels", {}).items() <= labels.items():
                continue
            for rule in policy.get("egress") or []:
                assert "to" in rule or {port["port"] for port in rule["ports"]} == {53}
                for peer in rule.get("to", []):
                    block = peer.get("ipBlock")
                    places.add(block["cidr"] if block else peer["podSelector"]["matchLabels"][component])
                    if block and block["cidr"] == "0.0.0.0/0":
                        assert {"169.254.0.0/16", "10.0.0.0/8"} <= set(block["except"])
    return found


def test_each_role_has_only_the_egress_that_it_needs(cluster, tmp_path):
    servers, public = {"nats", "minio"}, {"0.0.0.0/0"}
    mirror = "networkPolicy.roleEgress.gate[0].to[0].ipBlock.cidr=10.1.2.3/32"
    assert egress(rendered(cluster, "--set", f"retention.days=30,{mirror}")) == {
        "nats": set(),
        "minio": set(),
        "retention": {"lead"},
        "provision": servers,
        "lead": servers,
        "gate-default": servers | public | {"10.1.2.3/32"},
        "candidate-runner-default": servers | public,
        "integrator-default": servers | public,
        "judge-default": servers | public,
    }
    (config := tmp_path / "fusion.toml").write_text('[server.oidc]\nissuer = "https://id.example.com"\naudience = "a"')
    for flags in (["--set-file", f"config={config}"], ["--set", "env.OTEL_EXPORTER_OTLP_ENDPOINT=https://example.com"]):
        found = egress(rendered(cluster, *flags))
        assert (found["lead"], found["provision"]) == (servers | public, servers)
    outside = ["--values", DEPLOY / "production.yaml", "--set", "networkPolicy.egress=null"]
    assert egress(rendered(cluster, *outside))["provision"] == public
