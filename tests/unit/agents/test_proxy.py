"""The model proxy, between a plain HTTP client and a scripted model on loopback."""

import json
import threading
from contextlib import contextmanager, suppress

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusion_agents.presets import PRESETS
from fusion_agents.program.credentials import grant
from fusion_agents.program.preset import CannotStart
from fusion_agents.proxy import upstream
from fusion_agents.proxy.asking import read_request
from fusion_agents.proxy.bill import bill
from fusion_agents.proxy.replies import Reader
from fusion_agents.proxy.seat import Seat
from fusion_agents.proxy.server import Proxy
from fusion_cli.local.servers import free_port
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.usage import Usage
from fusion_runtime.worker.meter import Meter
from support import model_wires
from support.agent_bench import KEY
from support.model_server import ModelServer, Reply, price_of
from support.project import until

HTTP = httpx2.Client(trust_env=False, timeout=60)
USED = Reply("Hi.", input_tokens=100_000, output_tokens=1000, cache_read=50_000)
# The route, the header for a key, and a model.
WIRES = {
    "anthropic": ("/v1/messages", "x-api-key", "claude-opus-4-5"),
    "responses": ("/responses", "authorization", "gpt-5"),
    "chat": ("/chat/completions", "authorization", "gpt-4o"),
    "gemini": ("/v1beta/models/gemini-2.5-pro:{}", "x-goog-api-key", "gemini-2.5-pro"),
}


@contextmanager
def proxy_to(url, meter=None, finish=None, key=KEY, **fields):
    agent = AgentSettings("command", base_url=url, key="THE_KEY", proxy=True, **fields)
    environ = {"THE_KEY": key, "GATEWAY": "gw-3c1f9a7e5b2d8c40"}
    access = grant(PRESETS["command"], agent, environ)
    with Proxy(agent, access, environ, meter or Meter(), finish or threading.Event()) as proxy:
        yield proxy


def ask(proxy, wire="chat", *, stream=False, token=None, model=None):
    route, header, usual = WIRES[wire]
    route = route.format("streamGenerateContent?alt=sse" if stream else "generateContent")
    headers = {header: "Bearer " * (header == "authorization") + (token or proxy.token)}
    return HTTP.post(proxy.url + route, json={"model": model or usual, "stream": stream}, headers=headers)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", WIRES)
def test_it_adds_the_key_and_meters_what_the_model_reported(wire, stream):
    meter, gateway = Meter(), {"X-Gateway": "${GATEWAY}"}
    with ModelServer(lambda _: USED) as server, proxy_to(server.url, meter, headers=gateway, env=["GATEWAY"]) as proxy:
        assert all("Hi." in ask(proxy, wire, stream=stream).text for _ in range(2))
        usage = proxy.usage(Usage())
    assert (server.requests[0].key, server.requests[0].headers["x-gateway"]) == (KEY, "gw-3c1f9a7e5b2d8c40")
    assert usage == Usage(
        200_000,
        2000,
        pytest.approx(2 * price_of(WIRES[wire][2], input_tokens=100_000, output_tokens=1000, cache_read_tokens=50_000)),
    )
    assert (meter.models(), meter.requests, proxy.access.passed) == ([WIRES[wire][2]], 2, {})


def test_another_jobs_token_and_a_finished_jobs_and_other_routes_are_refused():
    with ModelServer(lambda _: USED) as server, proxy_to(server.url) as ours:
        with proxy_to(server.url) as theirs:
            assert ask(theirs).status_code == 200
            assert [ask(ours, token=token).status_code for token in (theirs.token, KEY)] == [401, 401]
        with suppress(httpx2.TransportError):  # its port closes too
            assert ask(theirs).status_code == 401
        assert ask(ours, token=theirs.token).status_code == 401
        for route in ("/v1/files", "/v1/messages/batches", "/v1/messages/%2e%2e/files", "/models/a/b:generateContent"):
            refusal = HTTP.post(ours.url + route, headers={"x-api-key": ours.token})
            assert (refusal.status_code, "only a model's routes" in refusal.text) == (404, True)
    assert len(server.requests) == 1


def test_a_base_address_keeps_its_path_and_has_its_version_once():
    with ModelServer(lambda _: USED) as server, proxy_to(f"{server.url}/team/v1/?api-version=1") as proxy:
        assert [ask(proxy, wire).status_code for wire in ("anthropic", "chat")] == [200, 200]
    assert [request.path for request in server.requests] == ["/team/v1/messages", "/team/v1/chat/completions"]


@pytest.mark.parametrize(("status", "usd"), [(401, 0.0), (504, pytest.approx(0.041, abs=0.001))])
def test_an_error_comes_back_without_the_key_and_a_504_is_an_estimate(status, usd):
    def refuse(request):
        return Reply(f"{request.key} is unknown", status=status, headers={"Retry-After": "3", "X-Echo": request.key})

    with ModelServer(refuse) as server, proxy_to(server.url) as proxy:
        answer = ask(proxy)
        assert (answer.status_code, answer.headers["retry-after"], proxy.usage(Usage()).usd) == (status, "3", usd)
    assert "is unknown" in answer.text and KEY not in f"{answer.text}{answer.headers.raw}"


@pytest.mark.parametrize(
    "failure",
    [
        'data: {"error": {"message": "KEY est refusée"}}',
        'data: {"type":"error","message":"KEY"}',
        'event: error\ndata: {"message":"KEY"}',
    ],
)
def test_an_error_inside_a_stream_loses_the_key_too(monkeypatch, failure):
    stream = model_wires.stream
    monkeypatch.setattr(model_wires, "stream", lambda events: f"{failure.replace('KEY', KEY)}\n\n{stream(events)}")
    with ModelServer(lambda _: USED) as server, proxy_to(server.url) as proxy:
        assert ask(proxy, stream=True).text.startswith(failure.replace("KEY", "[redacted]"))
        assert proxy.usage(Usage()).output_tokens == 1000


@pytest.mark.parametrize("wire", WIRES)
def test_a_models_own_words_are_left_although_one_is_a_dummy_key(wire):
    call = Reply(tool="log", arguments={"level": "error", "text": '"error": "not-needed"'})
    with ModelServer(lambda _: call) as server, proxy_to(server.url, key="not-needed") as proxy:
        assert "not-needed" in ask(proxy, wire).text


def test_a_server_that_is_down_costs_nothing_and_a_model_with_no_price_is_estimated():
    with ModelServer(lambda _: USED) as server, proxy_to(server.url) as proxy:
        ask(proxy, model="our-own")
        assert proxy.usage(Usage()) == Usage(100_000, 1000, 1.2, estimated=True)
        assert proxy.usage(Usage(usd=3)).usd == 3
    with proxy_to(f"http://127.0.0.1:{free_port()}") as proxy:
        assert (ask(proxy).status_code, proxy.usage(Usage()).usd) == (502, 0)


def test_a_reply_under_way_when_the_budget_ends_arrives_and_the_next_request_is_not_sent():
    finish = threading.Event()
    with ModelServer(lambda _: finish.set() or USED) as server, proxy_to(server.url, finish=finish) as proxy:
        assert "Hi." in ask(proxy).text and not proxy.cut.is_set()
        with pytest.raises(httpx2.ReadTimeout):
            HTTP.post(f"{proxy.url}/messages", headers={"x-api-key": proxy.token}, timeout=0.2)
        until(proxy.cut.is_set)
    assert len(server.requests) == 1


def test_a_key_that_no_header_can_carry_is_not_quoted_to_the_agent():
    with ModelServer(lambda _: USED) as server, proxy_to(server.url, key=f"{KEY}\x00é\nmore") as proxy:
        answer = ask(proxy)
        assert (answer.status_code, proxy.usage(Usage()).usd, KEY[:12] in answer.text) == (400, 0, False)


START = {"type": "message_start", "message": {"usage": {"input_tokens": 70, "output_tokens": 1}}}
CHAT = {"prompt_tokens": 70, "completion_tokens": 9}
THOUGHT = {"total_tokens": 109, "completion_tokens_details": {"reasoning_tokens": 30}}
GEMINI = {"promptTokenCount": 70, "candidatesTokenCount": 9, "thoughtsTokenCount": 30}


@pytest.mark.parametrize(
    ("wire", "events", "written", "final"),
    [
        ("anthropic", [START, {"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": 9}}], 9, True),
        ("anthropic", [START, {"type": "error", "error": {"type": "overloaded_error"}}], 1, False),
        ("chat", [{"usage": None}, {"usage": CHAT}, {"usage": None}], 9, True),
        ("chat", [{"x_groq": {"usage": CHAT}}], 9, True),
        ("chat", [{"usage": CHAT | THOUGHT}], 39, True),
        ("gemini", [{"usageMetadata": {"promptTokenCount": 70}}, {"usageMetadata": GEMINI}], 39, True),
    ],
)
def test_streams_in_each_servers_own_manner_are_counted(wire, events, written, final):
    reader = Reader(wire)
    reader.feed("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())
    reader.end()
    usage = bill(read_request(wire, b"{}", "gpt-4o"), reader, Seat(AgentSettings("command"), ""), "")
    assert (usage.input_tokens, reader.final, usage.estimated) == (70, final, not final)
    assert usage.output_tokens == written if final else usage.output_tokens > written


@settings(max_examples=25)
@given(st.text('a"\\\n{é😀', min_size=1, max_size=9), st.integers(1000, 70_000), st.booleans())
def test_usage_is_found_after_a_long_reply_however_it_is_cut_and_little_is_held(piece, size, stream):
    decoy = {"usage": {"input_tokens": 1}, "model": "other"}
    response = {"output": [piece * (400_000 // len(piece)), decoy], "model": "gpt-5", "usage": {"input_tokens": 7}}
    text = json.dumps({"response": response} if stream else response, ensure_ascii=False)
    data, reader = (f"event: done\r\ndata: {text}\r\n\r\n" if stream else text).encode(), Reader("responses")
    for at in range(0, len(data), size):
        reader.feed(data[at : at + size])
        assert len(reader._held) < 300_000
    reader.end()
    assert (reader.model, reader.counts, reader.final) == ("gpt-5", {"input_tokens": 7}, True)


@pytest.mark.parametrize(
    ("agent", "why"),
    [
        (AgentSettings("claude-code"), ""),
        (AgentSettings("aider", model="gpt-4o"), ""),
        (AgentSettings("claude-code", proxy=False), "proxy = false"),
        (AgentSettings("claude-code", vars={"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}), "ANTHROPIC_BASE_URL points"),
        (AgentSettings("claude-code", vars={"CLAUDE_CODE_USE_BEDROCK": "1"}), "CLAUDE_CODE_USE_BEDROCK points"),
        (AgentSettings("aider", model="gpt-4o", args=["--openai-api-base=http://x"]), "--openai-api-base points"),
        (AgentSettings("claude-code", command=["env", "ANTHROPIC_BASE_URL=x", "claude"]), "ANTHROPIC_BASE_URL points"),
        (AgentSettings("claude-code", env=["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]), ""),
        (AgentSettings("claude-code", vars={"HTTPS_PROXY": "http://127.0.0.1:9"}), "HTTPS_PROXY gives"),
        (AgentSettings("claude-code", vars={"ANTHROPIC_AUTH_TOKEN": "ours"}), "ANTHROPIC_AUTH_TOKEN hands"),
        (AgentSettings("aider", model="gpt-4o", env=["GROQ_API_KEY"]), "GROQ_API_KEY hands"),
        (AgentSettings("aider", model="gpt-4o", args=["--api-key", "a=b"]), "--api-key hands"),
        (AgentSettings("aider", model="azure/ours", key="OPENAI_API_KEY"), "does not know"),
        (AgentSettings("command", key="OPENAI_API_KEY"), "a `command` needs"),
    ],
)
def test_an_agent_holds_its_key_only_for_a_stated_reason(agent, why):
    held = upstream.held_key(
        agent,
        grant(PRESETS[agent.kind], agent, {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY, "GROQ_API_KEY": "other"}),
    )
    assert why in held and bool(held) == bool(why)


def test_a_proxy_that_is_demanded_and_cannot_serve_or_has_no_address_is_refused():
    agent = AgentSettings("command", proxy=True)
    with pytest.raises(CannotStart, match="`proxy = true`, but"):
        upstream.obstacle(agent, grant(PRESETS["command"], agent, {}))
    for address in ("gateway.example/v1", "http://127.0.0.256/v1", "http://[::1]x/v1"):
        with pytest.raises(CannotStart, match="`base_url` is no address"), proxy_to(address):
            pass


@pytest.mark.parametrize(
    ("asked", "status"),
    [
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, 400),
        ({"tools": [{"googleSearch": {}}]}, 400),
        ({"web_search_options": {}}, 400),
        ({"tools": [{"type": "function", "function": {"name": "web_search"}}]}, 502),
    ],
)
def test_an_agent_that_may_reach_only_its_model_cannot_search_through_it(asked, status):
    with proxy_to(f"http://127.0.0.1:{free_port()}", network="model") as proxy:
        headers = {"authorization": f"Bearer {proxy.token}"}
        answer = HTTP.post(f"{proxy.url}/chat/completions", json={"model": "", **asked}, headers=headers)
    assert answer.status_code == status
