"""A real Prometheus scrapes `fusion up`, with the chart's rules as they are. Agents and the model are scripted."""

import json
import os
import signal
import time
from contextlib import ExitStack

import httpx2
import pytest

from fusion_cli.local.servers import free_port
from fusion_contracts.names import ROLES
from support import scenes
from support.model_server import ModelServer, Reply
from support.monitoring import FILES, SECRET, dashboard_queries, webhook_receiver
from support.project import CLI, until
from support.servers import Cluster, process, status_of
from support.tools import conda_tool


def second_lead(cluster, metrics_port):
    """A replica as the chart starts one, with a port for its metrics."""
    keys, config = cluster.folder.parent / "keys", cluster.project.config_file
    env = cluster.env | cluster.variables("lead")
    env |= {f"FUSION_{name.upper()}_KEY_FILE": str(keys / name) for name in ("seal", "signing")}
    flags = ["--config", str(config), "--port", "0", "--metrics-port", str(metrics_port)]
    return process(cluster.project.folder, [*CLI, "serve", "lead", *flags], env)


def prometheus(cluster, metrics_port, port):
    def job(name, ports, **more):
        return {"job_name": name, "static_configs": [{"targets": [f"127.0.0.1:{each}" for each in ports]}], **more}

    ports = {name: each["port"] for name, each in cluster.processes().items()}
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [str(FILES / "alerts.yaml")],
        "scrape_configs": [
            job("api", [ports["lead-1"]], authorization={"credentials": cluster.token}),
            job("open", [metrics_port, *(ports[f"{role}-1"] for role in ROLES)]),
        ],
    }
    (cluster.project.folder / "prometheus.yml").write_text(json.dumps(config))
    program = conda_tool("prometheus", "prometheus")
    return process(cluster.project.folder, [program, f"--web.listen-address=127.0.0.1:{port}"], {})


@pytest.mark.opt_in
@pytest.mark.timeout(900)
def test_the_shipped_alerts_fire_for_a_dead_pool_and_a_refused_key(tmp_path):
    project, port, metrics_port = scenes.contest(tmp_path), free_port(), free_port()
    url = f"http://127.0.0.1:{port}"

    def query(expression):
        answer = httpx2.get(f"{url}/api/v1/query", params={"query": expression}, trust_env=False, timeout=30)
        return answer.raise_for_status().json()["data"]["result"]

    def alerts(state="firing"):
        time.sleep(0.5)
        return {one["metric"]["alertname"]: one["metric"] for one in query(f'ALERTS{{alertstate=~"{state}"}}')}

    with ExitStack() as stack:
        model = stack.enter_context(ModelServer(lambda _: Reply("Incorrect API key provided", status=401)))
        hook = stack.enter_context(webhook_receiver())
        project.config["judges"]["expired"] = {"kind": "model", "model": "openai:gpt-5", "base_url": model.url + "/v1"}
        project.config["tournament"]["jury"].append("expired")
        project.config["server"] = {"webhooks": {"chat": {"url": hook.url, "secret_env": "HOOK_SECRET"}}}
        env = {"OPENAI_API_KEY": "sk-expired-0123456789abcdefghij", "HOOK_SECRET": SECRET, "NO_PROXY": "127.0.0.1"}
        cluster = stack.enter_context(Cluster(project, env=env))
        stack.enter_context(second_lead(cluster, metrics_port))
        stack.enter_context(prometheus(cluster, metrics_port, port))
        until(lambda: status_of(f"{url}/-/ready") == 200 and len(query("up == 1")) == 6)
        assert "FusionPoolDead" not in alerts(".+")

        gate = cluster.processes()["gate-1"]["pid"]
        os.kill(gate, signal.SIGSTOP)  # `fusion up` would replace one that was killed
        try:
            began, run = time.monotonic(), stack.enter_context(project.start(*project.run_args("--json")))
            stack.callback(run.kill)
            until(alerts, 300)
            print(f"\nFusionPoolDead fired {time.monotonic() - began:.0f} s after the submission")
            assert {name: labels.get("role") for name, labels in alerts().items()} == {"FusionPoolDead": "gate"}
            assert len(query('fusion_queue_depth{role="gate"} > 0 and fusion_queue_age_seconds > 100')) == 2
        finally:
            os.kill(gate, signal.SIGCONT)

        view = json.loads(run.communicate(timeout=300)[0])
        assert view["state"] == "ready"
        until(lambda: "FusionJudgeKeyRefused" in alerts() and "FusionPoolDead" not in alerts())
        refused = alerts()["FusionJudgeKeyRefused"]
        assert (refused["judge"], refused["cause"]) == ("expired", "refused_key")

        until(lambda: query('fusion_webhooks_total{outcome="delivered"} > 0'))
        assert len({headers["webhook-id"] for _, headers, *_ in hook.calls}) == 1
        panels = {title: each.replace("$namespace", ".*") for title, each in dashboard_queries().items()}
        until(lambda: [title for title, each in panels.items() if not query(each)] == ["Lost jobs an hour"], 30)
