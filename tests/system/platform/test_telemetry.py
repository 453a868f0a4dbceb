"""A real OTLP receiver collects from the five processes. Agents and judges are scripted."""

import signal
import threading
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from standardwebhooks import Webhook

from fusion_contracts.names import ROLES
from fusion_runtime.cluster import permissions
from support import scenes
from support.monitoring import SECRET, counts, scrape, shipped_metrics, webhook_receiver
from support.project import until
from support.servers import Cluster
from support.switchboard import Switchboard

SIGNALS = {"/v1/traces": ExportTraceServiceRequest, "/v1/metrics": ExportMetricsServiceRequest}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received[self.path].append(SIGNALS[self.path].FromString(body))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """A run in which two judges of five and one agent fail, and the lead restarts while a candidate works."""
    board = Switchboard()
    board.hold("candidates")
    project = scenes.contest(tmp_path_factory.mktemp("traced"), board.call)
    project.agent("crashing", "raise SystemExit(3)")
    project.judge("garbled", "print('no verdict'); raise SystemExit")
    project.judge("absent", "raise SystemExit(127)")
    project.config["tournament"]["candidates"].append("crashing")
    project.config["tournament"]["jury"] += ["garbled", "absent"]
    project.config["gate"]["setup"] = "true"
    with closing(board), webhook_receiver() as hook, ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        project.config["server"] = {"webhooks": {"chat": {"url": hook.url, "secret_env": "HOOK_SECRET"}}}
        server.received = {path: [] for path in SIGNALS}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        with Cluster(project, env=env | {"HOOK_SECRET": SECRET}) as cluster:
            project.run("--detach")  # a stream of events would hold up the lead's exit
            until(lambda: board.calls["candidates"])
            cluster.kill("lead-1", signal.SIGTERM)
            board.release("candidates")
            until(lambda: hook.calls, 300)
            view, shown = project.show(), project.fusion("show", "last").stdout
            scraped = scrape(cluster.url, cluster.token)
            scraped += [sample for role in ROLES for sample in scrape(cluster.url_of(f"{role}-1"))]
        server.shutdown()
    logs = {service: cluster.log(f"{service}-1") for service in permissions.SERVICES}
    return {"view": view, "shown": shown, "logs": logs, "scraped": scraped, "hooks": hook.calls, **server.received}


@pytest.fixture(scope="module")
def spans(seen):
    groups = [group for batch in seen["/v1/traces"] for group in batch.resource_spans]
    return [span for group in groups for scope in group.scope_spans for span in scope.spans]


def attribute(span, key):
    return next((item.value.string_value for item in span.attributes if item.key == key), None)


def test_a_run_is_one_connected_trace_across_five_services(seen):
    trace, spans, services = seen["view"]["trace_id"], [], set()
    for group in (group for batch in seen["/v1/traces"] for group in batch.resource_spans):
        ours = [span for scope in group.scope_spans for span in scope.spans if span.trace_id.hex() == trace]
        spans += ours
        services |= {
            item.value.string_value for item in group.resource.attributes if ours and item.key == "service.name"
        }
    assert services == {f"fusion-{service}" for service in permissions.SERVICES}
    known = {span.span_id for span in spans}
    assert [span.parent_span_id for span in spans if span.parent_span_id not in known] == [b""]
    assert trace in seen["shown"]
    assert all(any(line.get("trace_id") == trace for line in lines) for lines in seen["logs"].values())


def test_the_root_span_covers_the_run_though_its_lead_restarted(spans):
    [root] = [span for span in spans if not span.parent_span_id]
    stages = [span for span in spans if span.parent_span_id == root.span_id]
    assert (root.name, [span.name for span in stages]) == ("tournament", ["stage pass1", "stage pass2", "stage qa"])
    checks = [span for span in spans if span.name == "check unit"]
    assert root.start_time_unix_nano <= min(span.start_time_unix_nano for span in spans)
    assert root.end_time_unix_nano >= max(span.end_time_unix_nano for span in stages + checks)
    assert {"checkout", "setup", "check unit", "retry checks", "retry judge"} <= {span.name for span in spans}


def test_an_abstention_shows_in_spans_metrics_and_logs_by_judge_and_cause(seen, spans):
    wanted = {("garbled", "bad_verdict"): 2, ("absent", "crash"): 2}
    errors = [span for span in spans if span.status.code == span.status.STATUS_CODE_ERROR]
    marked = [(attribute(span, "fusion.judge"), attribute(span, "error.type")) for span in errors]
    assert Counter(pair for pair in marked if pair[0]) == wanted
    assert counts(seen["scraped"], "fusion_abstentions_total", "judge", "cause") == wanted
    assert Counter((line["judge"], line["cause"]) for line in seen["logs"]["lead"] if "judge" in line) == wanted
    roles = Counter(attribute(span, "fusion.role") for span in errors if span.name.startswith("process fusion.v1.work"))
    assert roles == {"judge": 4, "candidate-runner": 1}


def test_a_job_that_failed_is_not_done_and_a_gate_that_fails_an_entry_is(seen):
    jobs = counts(seen["scraped"], "fusion_job_duration_seconds_count", "role", "outcome")
    others = {key: count for key, count in jobs.items() if key[1] != "done"}
    assert others == {("judge", "abstained"): 4, ("candidate-runner", "failed"): 1}
    assert jobs["candidate-runner", "done"] == 3


def test_a_scrape_has_every_metric_that_the_dashboard_and_the_alerts_read(seen):
    assert {"fusion_queue_depth", "fusion_abstentions_total"} < shipped_metrics()
    assert shipped_metrics() - {sample.name for sample in seen["scraped"]} == set()


def test_the_end_of_the_run_is_posted_and_signed(seen):
    _, headers, body, _ = seen["hooks"][0]
    told = Webhook(SECRET).verify(body, headers)
    assert (told["type"], told["data"]["run"], told["data"]["state"]) == ("run.ended", seen["view"]["run"], "ready")


def test_the_metrics_add_up_to_the_run(seen):
    groups = [group for batch in seen["/v1/metrics"] for group in batch.resource_metrics]
    metrics = {metric.name: metric for group in groups for scope in group.scope_metrics for metric in scope.metrics}
    assert all(metrics[f"fusion.{name}"].histogram.data_points for name in ("queue.wait", "stage.duration"))

    def total(name):
        return sum(point.as_double + point.as_int for point in metrics[name].sum.data_points)

    tokens = sum(usage["input_tokens"] + usage["output_tokens"] for usage in seen["view"]["usage"].values())
    assert (total("fusion.runs"), total("fusion.tokens")) == (1, tokens)
    assert total("fusion.cost") == pytest.approx(seen["view"]["known_usd"])


def test_no_span_metric_or_log_names_an_author_or_an_entry(seen):
    text = str([seen["/v1/traces"], seen["/v1/metrics"], seen["logs"], seen["scraped"]])
    entries = seen["view"]["entries"]
    words = [word for entry in entries for word in (*entry["authors"], entry["id"], entry["commit"], entry["tree"])]
    assert seen["view"]["run"] in text
    assert [word for word in words if word and word in text] == []
