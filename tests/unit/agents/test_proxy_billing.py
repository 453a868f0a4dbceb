"""What the proxy counts, against what a vendor on loopback bills."""

import json
import random
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from fusion_agents.presets import PRESETS
from fusion_agents.prices import completed
from fusion_agents.program.credentials import grant
from fusion_agents.proxy.asking import Refused, read_request
from fusion_agents.proxy.bill import bill
from fusion_agents.proxy.replies import Reader
from fusion_agents.proxy.seat import Seat
from fusion_agents.proxy.server import Proxy
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.usage import Price, Usage
from fusion_runtime.worker.meter import Meter

HTTP = httpx2.Client(trust_env=False, timeout=60)
RATES = {"gpt-4o": (2.5, 10), "claude-sonnet-99": (3, 15), "next-preview": (10, 50)}  # the list has only the first


class Vendor(BaseHTTPRequestHandler):
    """Bills a token for four bytes. A request's `manner` says how its reply goes."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        manner, model = asked["manner"], asked["model"]
        if manner == "old" and "stream_options" in asked:
            self.wfile.write(b"HTTP/1.0 400 Bad\r\n\r\nunknown field stream_options")
            return
        read, shown, thought = len(asked["prompt"]) // 4, asked["words"], asked["thought"]
        self.server.bills.append((read * RATES[model][0] + (shown + thought) * RATES[model][1]) / 1e6)
        usage = {"prompt_tokens": read, "completion_tokens": shown + thought}
        usage = {"silent": None, "zero": dict.fromkeys(usage, 0)}.get(manner, usage)
        reply = {"model": model, "choices": [{"text": "word" * shown}]}
        text = json.dumps({**reply, "usage": usage})
        if asked["stream"]:
            text = f"data: {json.dumps(reply)}\n\n"
            if asked.get("stream_options", {}).get("include_usage") and usage:
                text += f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n"
        head = f"HTTP/1.0 200 OK\r\nContent-Length: {len(text)}\r\n\r\n"
        if manner != "dropped":
            self.wfile.write((head + (text[: 4 * shown] if manner == "cut" else text)).encode())


@contextmanager
def seated(model, meter, finish):
    with ThreadingHTTPServer(("127.0.0.1", 0), Vendor) as vendor:
        vendor.bills = []
        threading.Thread(target=vendor.serve_forever, args=[0.01], daemon=True).start()
        agent = AgentSettings("command", model=model, base_url=f"http://127.0.0.1:{vendor.server_port}", proxy=True)
        try:
            with Proxy(agent, grant(PRESETS["command"], agent, {}), {}, meter, finish) as proxy:
                yield proxy, vendor.bills
        finally:
            vendor.shutdown()


def ask(proxy, timeout=60, **fields):
    body = {"manner": "whole", "stream": True, "prompt": "word", "words": 1, "thought": 0, **fields}
    return HTTP.post(f"{proxy.url}/chat/completions", json=body, headers={"x-api-key": proxy.token}, timeout=timeout)


@pytest.mark.parametrize("seed", range(6))
def test_the_bill_keeps_to_the_budget_and_the_stated_cost_is_never_below_it(seed):
    draw, finish, model, budget = random.Random(seed), threading.Event(), list(RATES)[seed % 3], 2.0

    def count_as_the_lead():
        reading = meter.reading()
        if reading.usage.usd >= budget:
            finish.set()
        meter.counted(reading)

    meter = Meter(Usage(usd=1e-6), count_as_the_lead)
    with seated(model, meter, finish) as (proxy, bills):
        while sum(bills) < budget and not finish.is_set():
            manner = draw.choice(["whole", "whole", "silent", "zero", "cut", "dropped", "old"])
            sizes = {"words": draw.randrange(1, 4000), "thought": draw.randrange(3000), "max_tokens": 7000}
            prompt = "word" * draw.randrange(1, 30_000)
            with suppress(httpx2.RemoteProtocolError, httpx2.ReadError):
                ask(proxy, model=model, manner=manner, stream=draw.random() < 0.6, prompt=prompt, **sizes)
            assert proxy.usage(Usage()).usd >= sum(bills) - 1e-6
            meter.ask()  # or the next request may be the one that waits
        sent = len(bills)
        with pytest.raises(httpx2.TimeoutException):
            ask(proxy, timeout=0.1, model=model)
    assert len(bills) == sent and sum(bills[:-1]) < budget


def test_usage_is_asked_for_unseen_and_a_dearer_model_is_refused():
    with seated("gpt-4o", Meter(), threading.Event()) as (proxy, bills):
        assert "usage" not in ask(proxy, model="gpt-4o", words=1000).text
        assert "usage" in ask(proxy, model="gpt-4o", stream_options={"include_usage": True}).text
        refusal = ask(proxy, model="o1-pro")
        assert proxy.usage(Usage()) == Usage(2, 1001, pytest.approx(sum(bills), abs=1e-6))
    assert (refusal.status_code, refusal.json()["error"]["type"]) == (400, "invalid_request_error")


@pytest.mark.parametrize(
    ("seat", "asked", "passes"),
    [
        ({"model": "claude-sonnet-4-5"}, {"model": "claude-haiku-4-5-20251001"}, True),
        ({"model": "claude-sonnet-4-5"}, {"model": "claude-opus-4-5"}, False),
        ({"model": "claude-sonnet-4-5", "models": ["claude-opus-*"]}, {"model": "claude-opus-4-5"}, True),
        ({"model": "haiku", "args": ["--fallback-model=claude-opus-4-5"]}, {"model": "claude-opus-4-5"}, True),
        ({"model": "opus[1m]"}, {"model": "claude-opus-99"}, True),
        ({"model": "opusplan"}, {"model": "claude-opus-99"}, True),
        ({"model": "openai/ours"}, {"model": "ours"}, True),
        ({"model": "openai/ours"}, {"model": "theirs"}, False),
        ({"model": "gpt-4o"}, {"model": "gpt-4o", "models": ["openai/o1-pro"]}, False),
        ({"model": "gpt-4o"}, {"model": "gpt-4o", "background": True}, False),
        ({}, {"model": "o1-pro"}, False),
    ],
)
def test_a_seat_has_its_own_model_cheaper_ones_and_those_it_names(seat, asked, passes):
    def check():
        Seat(AgentSettings("claude-code", **seat), "").check(read_request("chat", json.dumps(asked).encode(), ""))

    if passes:
        check()
    else:
        with pytest.raises(Refused):
            check()


READ = {"input_tokens": 100_000, "output_tokens": 0}
CHAT = {"prompt_tokens": 100_000, "completion_tokens": 0}
STEPS = [{"type": "compaction", **READ}, {"type": "message", **READ}]


@pytest.mark.parametrize(
    ("wire", "model", "reply", "usd"),
    [
        ("chat", "gpt-4o", {"usage": CHAT, "service_tier": "priority"}, 0.425),
        ("chat", "vendor/ours", {"usage": CHAT | {"cost": 0.07}}, 0.07),
        ("responses", "gpt-4o", {"usage": READ, "output": [{"type": "web_search_call"}]}, 0.26),
        ("anthropic", "claude-opus-5", {"usage": READ | {"speed": "fast"}}, 1.0),
        ("anthropic", "claude-opus-5", {"usage": READ | {"iterations": STEPS}}, 1.0),
        ("anthropic", "claude-opus-5", {"usage": READ | {"server_tool_use": {"web_search_requests": 3}}}, 0.53),
    ],
)
def test_tiers_searches_compaction_and_a_stated_cost_are_counted(wire, model, reply, usd):
    reader = Reader(wire)
    reader.feed(json.dumps(reply).encode())
    reader.end()
    usage = bill(read_request(wire, b"{}", model), reader, Seat(AgentSettings("command"), ""), "")
    assert (usage.usd, usage.estimated) == (pytest.approx(usd), False)


def test_tokens_that_a_program_states_without_a_cost_are_priced():
    assert completed(Usage(1_000_000), "ours", None) == Usage(1_000_000, 0, 15, estimated=True)
    assert completed(Usage(1_000_000, 0, 9), "ours", Price(2, 4)).usd == 2
    assert completed(Usage(1_000_000, 0, 9), "ours", None).usd == 9


def test_a_dated_version_of_the_seats_model_is_its_own_only_if_it_is_no_dearer():
    seat = Seat(AgentSettings("command", "gpt-4o", price=Price(1, 1)), "https://api.openai.com/v1")
    assert [seat.price_of(f"gpt-4o-{date}") for date in ("2024-08-06", "2024-05-13")] == [Price(1, 1), None]
