"""`model` judges through the real client libraries. The model behind them is scripted."""

import json
import threading
import time

import pytest

from fusion_agents.program.providers import NO_KEY
from fusion_cli.local.servers import free_port
from fusion_judge.kinds.model import retries
from fusion_runtime.system.retry import Stopped
from support.judging import VALID, verdict
from support.model_server import ModelServer, Reply

KEY = "sk-judge-0123456789abcdefghij"
WIRES = {
    "chat": ("openai:gpt-5", "/v1", "OPENAI_API_KEY"),
    "responses": ("openai-responses:gpt-5", "/v1", "OPENAI_API_KEY"),
    "anthropic": ("anthropic:claude-opus-4-5", "", "ANTHROPIC_API_KEY"),
    "gemini": ("google:gemini-2.5-pro", "", "GEMINI_API_KEY"),
}
every_wire = pytest.mark.parametrize("wire", WIRES)


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "BACKOFF", (0.01,) * 5)


def hear(court, wire, *replies, **settings):
    """The judge's result and its requests. The last reply repeats, and a function is called."""
    model, suffix, variable = WIRES[wire]

    def script(request):
        reply = replies[min(len(server.requests), len(replies)) - 1]
        return reply() if callable(reply) else reply

    with ModelServer(script) as server:
        settings = {"model": model, "base_url": server.url + suffix, "environ": {variable: KEY}} | settings
        return court.hear(kind="model", **settings), server.requests


@every_wire
def test_a_verdict_is_asked_for_under_the_packets_schema_and_priced(court, wire):
    judged, [request] = hear(court, wire, VALID, headers={"X-Team": "pay"})
    assert judged.abstention is None
    assert court.replies(judged) == [VALID]
    assert (request.wire, request.key, request.headers["x-team"]) == (wire, KEY, "pay")
    assert '"enum": ["A", "B"]' in json.dumps(request.body)
    assert '"enum": ["C1", "risk"]' in json.dumps(request.body)
    assert not request.tools
    assert (judged.usage.input_tokens, judged.usage.output_tokens) == (100, 20)
    assert 0 < judged.usage.usd < 0.01


def test_a_model_without_structured_output_files_its_verdict_through_a_tool(court):
    reply = Reply(tool="verdict", arguments=verdict())
    judged, [request] = hear(court, "anthropic", reply, model="anthropic:a-gateways-own-name")
    assert request.tools == {"verdict"}
    assert judged.abstention is None
    assert json.loads(court.replies(judged)[0]) == verdict()


@every_wire
def test_a_reply_cut_off_at_the_token_limit_is_not_a_verdict(court, wire):
    judged, requests = hear(court, wire, Reply(VALID, cut_off=True), max_tokens=2000)
    assert "cut off at the token limit" in judged.abstention
    assert ["cut off at the token limit" in request.text for request in requests] == [False, True]
    assert ": 2000" in json.dumps(requests[0].body)
    assert judged.usage.output_tokens == 40


@every_wire
def test_rate_limits_and_server_errors_are_retried(court, wire):
    judged, requests = hear(court, wire, *(Reply("later", status=status) for status in (429, 500, 503)), VALID)
    assert (judged.abstention, len(requests), len(judged.replies)) == (None, 4, 1)
    assert judged.usage.usd > 0


@every_wire
def test_retry_after_is_waited_out(court, wire):
    times = []

    def timed(reply):
        return lambda: times.append(time.monotonic()) or reply

    judged, _ = hear(court, wire, timed(Reply("slow down", status=429, headers={"Retry-After": "1"})), timed(VALID))
    assert judged.abstention is None
    assert times[1] - times[0] >= 1


def test_a_wait_longer_than_the_judge_has_is_an_abstention_at_once(court):
    judged, requests = hear(court, "chat", Reply("tomorrow", status=429, headers={"Retry-After": "86400"}))
    assert "asks for a wait of 86400 s" in judged.abstention
    assert len(requests) == 1


def test_an_outage_is_waited_out_however_many_tries_it_takes(court):
    judged, requests = hear(court, "chat", *[Reply("on fire", status=503)] * 20, VALID)
    assert (judged.abstention, len(requests)) == (None, 21)


def test_a_server_that_keeps_failing_is_given_up_on_at_the_deadline(court):
    hear(court, "chat", VALID)  # so that loading the client takes none of the judge's time
    judged, requests = hear(court, "chat", Reply("on fire", status=500), timeout=1)
    assert "the model's server gave no answer" in judged.abstention
    assert len(requests) > 1
    assert judged.replies == []


@every_wire
def test_a_server_that_is_not_there_is_an_abstention(court, wire):
    judged, _ = hear(court, wire, VALID, base_url=f"http://127.0.0.1:{free_port()}", patience=0.2)
    assert "the model's server gave no answer" in judged.abstention
    assert judged.usage.usd == 0


def test_a_limit_per_minute_that_is_worded_as_a_quota_is_waited_out(court):
    limit = Reply("Quota exceeded for quota metric 'Generate requests per minute'", status=429)
    assert hear(court, "gemini", limit, VALID)[0].abstention is None


def test_a_time_out_is_retried_and_makes_the_cost_an_estimate(court):
    hear(court, "chat", VALID)  # so that loading the client takes none of the judge's time
    over = threading.Event()
    judged, requests = hear(court, "chat", lambda: over.wait(60) and VALID, VALID, timeout=3)
    over.set()
    assert (judged.abstention, len(requests), judged.usage.estimated) == (None, 2, True)


@every_wire
def test_a_bad_key_fails_at_once_and_names_the_variable_but_not_the_value(court, wire):
    judged, requests = hear(court, wire, Reply(f"Incorrect key {KEY}", status=401))
    assert f"refused the credential ({WIRES[wire][2]})" in judged.abstention
    assert KEY not in judged.abstention
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("wire", "reply", "reason"),
    [
        ("chat", Reply("You exceeded your current quota", status=429, error={"code": "insufficient_quota"}), "spent"),
        ("gemini", Reply("Quota exceeded: RequestsPerDay", status=429, headers={"Retry-After": "1"}), "spent"),
        ("anthropic", Reply("Your credit balance is too low", status=400), "spent (ANTHROPIC_API_KEY)"),
        ("gemini", Reply("API key not valid. Please pass a valid API key.", status=400), "(GEMINI_API_KEY)"),
        ("chat", Reply("too long", status=400, error={"code": "context_length_exceeded"}), "`packet_bytes`"),
        ("chat", Reply("no such model", status=404), "`model` and `base_url`"),
        ("chat", Reply("This response_format type is unavailable", status=400), 'schema = "none"'),
    ],
)
def test_an_error_that_waiting_cannot_cure_is_named_and_not_retried(court, wire, reply, reason):
    judged, requests = hear(court, wire, reply)
    assert reason in judged.abstention
    assert len(requests) == 1


def test_a_malformed_verdict_is_asked_for_again_with_the_error(court):
    judged, requests = hear(court, "chat", json.dumps(verdict(ranking=["A"])), VALID)
    assert judged.abstention is None
    assert ["`ranking` leaves out entry B" in request.text for request in requests] == [False, True]


def test_a_local_server_needs_no_key_and_gets_none_from_this_process(court, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    judged, [request] = hear(court, "chat", VALID, model="homemade:8b", environ={}, schema="none")
    assert (judged.abstention, judged.usage.estimated) == (None, True)
    assert (request.model, request.key) == ("homemade:8b", NO_KEY)
    assert "response_format" not in request.body


def test_key_names_another_variable(court):
    _, [request] = hear(court, "chat", VALID, key="ROUTER_KEY", environ={"OPENAI_API_KEY": KEY, "ROUTER_KEY": "other"})
    assert request.key == "other"


def test_a_key_that_is_not_set_is_named_before_any_request(court):
    judged, requests = hear(court, "chat", VALID, key="ROUTER_KEY")
    assert judged.abstention == "it has no key: set ROUTER_KEY where the judge runs"
    assert not requests


@pytest.mark.parametrize("waiting_for", ["the reply", "the next try"])
def test_a_withdrawn_job_stops_waiting(court, waiting_for):
    over = threading.Event()

    def withdraw():
        threading.Timer(0.2, court.stop.set).start()
        if waiting_for == "the reply":
            over.wait(300)
        return Reply("later", status=429, headers={"Retry-After": "500"})

    with pytest.raises(Stopped):
        hear(court, "chat", withdraw)
    over.set()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("Incorrect API key provided", status=401), "refused_key"),
        (Reply("Your credit balance is too low", status=400), "quota"),
        (Reply("later", status=429, headers={"Retry-After": "86400"}), "rate_limit"),
        (Reply("our own rate limit", status=503, headers={"Retry-After": "86400"}), "model_error"),
        (Reply("the model's server refused the credential"), "bad_verdict"),
    ],
)
def test_an_abstention_has_a_cause_that_the_models_words_do_not_choose(court, reply, cause):
    assert hear(court, "chat", reply)[0].cause == cause


def test_a_missing_key_and_a_time_out_are_causes_too(court):
    assert court.hear(kind="model", model="openai:gpt-5").cause == "no_key"
    over = threading.Event()
    judged, _ = hear(court, "chat", lambda: (over.wait(3), VALID)[1], timeout=0.3)
    over.set()
    assert judged.cause == "timeout"


def test_claude_is_not_streamed_if_the_judge_says_so(court):
    judged, [request] = hear(court, "anthropic", VALID, stream=False)
    assert (judged.abstention, bool(request.body.get("stream"))) == (None, False)
    assert request.body["max_tokens"] == 64_000


def test_a_request_above_the_limit_per_minute_is_not_retried(court):
    refusal = Reply("Request too large for gpt-5 on tokens per min (TPM): Limit 30000, Requested 50000.", status=429)
    judged, requests = hear(court, "chat", refusal, VALID)
    assert (len(requests), judged.usage.usd) == (1, 0)
    assert "`packet_bytes`" in judged.abstention


@pytest.mark.parametrize(
    ("wire", "words"),
    [("anthropic", "The compiled grammar is too large"), ("gemini", "The constraint has too many states for serving")],
)
def test_a_schema_that_is_too_large_is_dropped_and_the_reply_is_still_checked(court, wire, words):
    judged, requests = hear(court, wire, Reply(words, status=400), json.dumps(verdict(ranking=["A"])), VALID)
    assert judged.abstention is None
    assert ['"enum"' in json.dumps(request.body) for request in requests] == [True, False, False]


def test_an_unknown_model_is_priced_high_unless_the_judge_has_a_price(court):
    guessed = hear(court, "chat", VALID, model="homemade:8b")[0].usage
    assert (guessed.usd, guessed.estimated) == (pytest.approx(0.003), True)
    for model in ("homemade:8b", "openai:gpt-5"):
        usage = hear(court, "chat", VALID, model=model, price={"input": 1, "output": 10})[0].usage
        assert (usage.usd, usage.estimated) == (pytest.approx(0.0003), False)


@pytest.mark.parametrize("input_tokens", [0, 100])
def test_a_reply_without_usage_is_counted_from_its_bytes(court, input_tokens):
    judged, [request] = hear(court, "responses", Reply(VALID, input_tokens=input_tokens, output_tokens=0))
    assert judged.usage.estimated and judged.usage.usd > 0
    assert judged.usage.input_tokens > len(request.text) / 4
    assert judged.usage.output_tokens > len(VALID) / 4
