"""What `monitoring.enabled` renders."""

import json
import subprocess

import yaml

from support.monitoring import FILES
from support.tools import conda_tool


def rendered(*settings):
    command = [conda_tool("kubernetes-helm", "helm"), "template", "fusion", FILES.parent]
    text = subprocess.check_output([*command, *(f"--set={each}" for each in settings)], text=True)
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text) if item}


def selects(selector, labels):
    named = all(labels.get(each["key"]) in each["values"] for each in selector.get("matchExpressions", ()))
    return named and selector["matchLabels"].items() <= labels.items()


def test_the_monitors_reach_the_lead_and_every_pool_and_carry_the_shipped_files():
    items = rendered("monitoring.enabled=true", "monitoring.labels.release=stack", "pools.gate.java.replicas=1")
    pods = {name: item["spec"]["template"] for (_, name), item in items.items() if "template" in item.get("spec", {})}

    def chosen(selector):
        return {name for name, pod in pods.items() if selects(selector, pod["metadata"]["labels"])}

    workers = {name for kind, name in items if kind == "Deployment"} - {"fusion-lead"}
    assert chosen(items["PodMonitor", "fusion-workers"]["spec"]["selector"]) == workers
    assert chosen(items["NetworkPolicy", "fusion-worker-metrics"]["spec"]["podSelector"]) == workers
    monitor, service = items["ServiceMonitor", "fusion-lead"], items["Service", "fusion-metrics"]
    assert selects(monitor["spec"]["selector"], service["metadata"]["labels"])
    assert chosen({"matchLabels": service["spec"]["selector"]}) == {"fusion-lead"}
    [port], args = service["spec"]["ports"], pods["fusion-lead"]["spec"]["containers"][0]["args"]
    assert port == {
        "name": monitor["spec"]["endpoints"][0]["port"],
        "port": int(args[args.index("--metrics-port") + 1]),
    }
    rules = items["PrometheusRule", "fusion-alerts"]
    assert rules["spec"] == yaml.safe_load((FILES / "alerts.yaml").read_text())
    assert rules["metadata"]["labels"]["release"] == monitor["metadata"]["labels"]["release"] == "stack"
    dashboard = items["ConfigMap", "fusion-dashboard"]["data"]["fusion.json"]
    assert json.loads(dashboard) == json.loads((FILES / "dashboard.json").read_text())


def test_without_it_the_chart_needs_no_operator_and_opens_no_port():
    text = str(rendered())
    assert ("monitoring.coreos.com" in text, "--metrics-port" in text) == (False, False)
