"""A scripted model on loopback, in the wire formats of Anthropic, OpenAI (Responses, Chat Completions) and Gemini.

    with ModelServer(lambda request: Reply("hello")) as server:
        ...  # OpenAI clients take server.url + "/v1"; Anthropic and Gemini clients take server.url
    assert server.requests[0].key == "dummy"

It shows that the plumbing works. It refuses what `vendor_rules` lists, and says nothing about a model's quality.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support import model_wires, vendor_rules

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20  # what a reply reports, unless it says otherwise

_WIRES = {"/messages": "anthropic", "/responses": "responses", "/chat/completions": "chat", "Content": "gemini"}
_SHELL_ARGUMENT = {"Bash": "command", "bash": "command", "run_shell_command": "command", "exec_command": "cmd"}
_GEMINI_RESULTS = {"functionResponse", "function_response"}  # Google takes either spelling
_TOOL_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")


def price_of(model, **tokens):
    """Today's price by the price list, whose figures change with the date."""
    import genai_prices

    return float(genai_prices.calc_price(genai_prices.Usage(**tokens), model).total_price)


def _nodes(value) -> Iterator:
    yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _nodes(child)


@dataclass(frozen=True)
class Request:
    wire: str  # anthropic, responses, chat or gemini
    path: str
    headers: dict[str, str]  # names in lower case
    body: dict

    @property
    def model(self) -> str:
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def key(self) -> str:
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("x-goog-api-key") or bearer

    @property
    def text(self) -> str:
        """Every string in the request, in order."""
        return "\n".join(node for node in _nodes(self.body) if isinstance(node, str))

    @property
    def tools(self) -> set[str]:
        offers = [node["tools"] for node in _nodes(self.body) if isinstance(node, dict) and "tools" in node]
        return {node["name"] for node in _nodes(offers) if isinstance(node, dict) and isinstance(node.get("name"), str)}

    @property
    def turn(self) -> int:
        """How many tool calls have been answered so far."""
        history = [self.body.get(name) for name in ("messages", "input", "contents")]
        parts = (node for node in _nodes(history) if isinstance(node, dict))
        return sum(
            part.get("type") in _TOOL_RESULTS or part.get("role") == "tool" or not _GEMINI_RESULTS.isdisjoint(part)
            for part in parts
        )


@dataclass(frozen=True)
class Reply:
    text: str = ""  # the answer or, with a `status` other than 200, the error's message
    shell: str | None = None  # run this through whichever shell tool the client offered
    tool: str | None = None  # call this tool, with `arguments`
    arguments: dict | str = field(default_factory=dict)
    status: int = 200
    error: dict = field(default_factory=dict)  # more fields of the error object, such as its `type`
    headers: dict[str, str] = field(default_factory=dict)
    cut_off: bool = False  # it ends at the token limit
    input_tokens: int = INPUT_TOKENS
    output_tokens: int = OUTPUT_TOKENS
    cache_read: int = 0  # of the input tokens
    cache_written: int = 0  # of the input tokens, on Anthropic's wire


def _as_tool_call(reply: Reply, request: Request) -> Reply:
    for name in request.tools & _SHELL_ARGUMENT.keys():
        return replace(reply, tool=name, arguments={_SHELL_ARGUMENT[name]: reply.shell})
    assert "exec" in request.tools, f"no shell among {sorted(request.tools)}"
    # Codex's newer models reach their tools through JavaScript.
    return replace(reply, tool="exec", arguments=f"text(await tools.exec_command({json.dumps({'cmd': reply.shell})}))")


class ModelServer(ThreadingHTTPServer):
    """`script` runs in the request's own thread, so it may block. What it raises is raised again on exit."""

    def __init__(self, script: Callable[[Request], Reply | str]):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests: list[Request] = []
        self.faults: list[Exception] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        # A client given these variables reaches no other host: the server refuses, and lists it in `elsewhere`.
        proxies = {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1,localhost"}
        self.as_proxy = proxies | {name.lower(): value for name, value in proxies.items()}
        self.elsewhere: list[str] = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        if self.faults:
            raise self.faults[0]

    def reply_to(self, request: Request) -> Reply:
        self.requests.append(request)
        if refusal := vendor_rules.refusal(request):
            status, message = refusal
            return Reply(message, status=status)
        try:
            reply = self.script(request)
            reply = Reply(reply) if isinstance(reply, str) else reply
            return _as_tool_call(reply, request) if reply.shell else reply
        except Exception as fault:
            self.faults.append(fault)
            return Reply(f"the script raised {fault!r}", status=400)


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = urlsplit(self.path).path
        if path.endswith(("count_tokens", "countTokens")):
            return self._send(200, json.dumps({"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS}))
        wire = next((name for ending, name in _WIRES.items() if path.endswith(ending)), None)
        if wire is None or not self.path.startswith("/"):
            return self.do_GET()
        request = Request(wire, path, {name.lower(): value for name, value in self.headers.items()}, json.loads(data))
        reply = self.server.reply_to(request)
        if reply.status != 200:
            return self._send(reply.status, json.dumps(model_wires.failure(reply)), reply.headers)
        whole, events = getattr(model_wires, wire)(request.model, reply)
        if request.body.get("stream") or "streamGenerate" in path:
            return self._send(200, model_wires.stream(events), {"Content-Type": "text/event-stream", **reply.headers})
        return self._send(200, json.dumps(whole), reply.headers)

    def do_GET(self):
        if not self.path.startswith("/"):
            return self.do_CONNECT()
        return self._send(404, json.dumps({"error": {"message": "the scripted model has no such route"}}))

    do_HEAD = do_GET

    def do_CONNECT(self):
        self.server.elsewhere.append(self.path)
        self._send(403, "{}")

    def _send(self, status, text, headers=()):
        data = text.encode()
        with suppress(ConnectionError):  # a client that timed out has gone
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **dict(headers),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

    def log_message(self, *_):
        pass
