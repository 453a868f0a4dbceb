"""Passes one job's requests to its model's server, with the real key in place of the job's token."""

import asyncio
import hmac
import re
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import httpx2
import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from fusion_agents.program.ending import GATEWAY_TIMEOUTS
from fusion_agents.program.preset import ModelAccess
from fusion_agents.program.providers import NO_KEY
from fusion_agents.proxy.asking import Asked, Refused, read_request
from fusion_agents.proxy.bill import bill
from fusion_agents.proxy.replies import Reader, UsageFilter, Wire
from fusion_agents.proxy.seat import Seat
from fusion_runtime.worker.meter import Exchange, Meter
from fusion_workspace.project.secrets import Secrets

COUNTING = 30.0  # seconds that the lead gets to count a step; one that is away slows the agent, and does not end it

_MODEL = r"/models/(?P<model>[\w.@-]+)"
_ROUTES: list[tuple[str, str, Wire | None]] = [  # None costs nothing
    ("POST", "/messages", "anthropic"),
    ("POST", "/responses(/compact)?", "responses"),
    ("POST", "/chat/completions", "chat"),
    ("POST", f"{_MODEL}:(generateContent|streamGenerateContent)", "gemini"),
    ("POST", f"/messages/count_tokens|{_MODEL}:countTokens", None),
    ("GET", "/models", None),
]
_VERSION = r"(?P<version>/v1(alpha|beta)?)?"
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_ONE_HOP = {"host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect", "proxy-authorization"}
_NOT_SENT = _ONE_HOP | {*_KEY_HEADERS, "content-length", "x-http-method-override", "x-original-url", "x-rewrite-url"}
_NOT_RETURNED = _ONE_HOP | {"content-length", "content-encoding", "set-cookie", "location"}
_ERROR_BYTES = 1 << 16
_REQUEST_BYTES = 1 << 27
_ERRORS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    404: ("not_found_error", "NOT_FOUND"),
    502: ("api_error", "UNAVAILABLE"),
}
# In a model's own words, quotes and new lines are escaped.
_AN_ERROR = re.compile(rb'(?m)"error"\s*:\s*[{"]|"type"\s*:\s*"error"|^event: ?error')


class Relay:
    """An ASGI app. `finish` asks it to stop the agent, and it sets `cut` when that loses no reply that is paid for."""

    def __init__(
        self,
        token: str,
        address: str,
        access: ModelAccess,
        seat: Seat,
        http: httpx2.AsyncClient,
        meter: Meter,
        finish: threading.Event,
    ) -> None:
        self.cut, self.closed, self.in_flight = threading.Event(), False, 0
        self._token, self._address, self._access, self._http = token, httpx2.URL(address), access, http
        self._meter, self._finish, self._secrets = meter, finish, Secrets(access.secrets)
        self._seat = seat

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = Request(scope, receive)
        offered = [value.removeprefix("Bearer ") for name, value in incoming.headers.items() if name in _KEY_HEADERS]
        offered += incoming.query_params.getlist("key")
        if self.closed or not any(hmac.compare_digest(each.encode(), self._token.encode()) for each in offered):
            return await _refuse(send, 401, "this is not the token of the job that this proxy serves")
        for method, pattern, wire in _ROUTES:
            if method == scope["method"] and (
                route := re.fullmatch(f"{_VERSION}(?:{pattern})", scope["path"], re.ASCII)
            ):
                if wire and not await self._admitted():
                    return None
                try:
                    body = await _body(incoming)
                    asked = read_request(wire, body, route.groupdict().get("model") or "") if wire else None
                    if asked:
                        self._seat.check(asked)
                except ClientDisconnect:
                    return None
                except Refused as why:
                    return await _refuse(send, 400, str(why))  # an agent takes a 403 for a bad key
                request = partial(self._request, incoming, route)
                return await self._relay(request, body, asked, receive, send)
        return await _refuse(send, 404, "only a model's routes are forwarded")

    async def _admitted(self) -> bool:
        """Wait until the lead has counted what was spent. If the budget is gone, wait until the agent is ended."""
        deadline = time.monotonic() + COUNTING
        self._meter.ask()
        while self._meter.uncounted() and time.monotonic() < deadline and not (self._finish.is_set() or self.closed):
            await asyncio.sleep(0.01)
        while self._finish.is_set() and not self.closed:  # an error would read as the vendor's
            if not self.in_flight:
                self.cut.set()
            await asyncio.sleep(0.05)
        return not self.closed

    def _request(self, incoming: Request, route: re.Match[str], body: bytes) -> httpx2.Request:
        method, headers, query = incoming.method, incoming.headers.items(), incoming.query_params.items()
        key, base = self._access.key.value if self._access.key else NO_KEY, self._address
        sent = {name: value for name, value in headers if name not in _NOT_SENT}
        sent |= {
            name: it.replace(self._token, key) for name, it in headers if name in _KEY_HEADERS and self._token in it
        }
        sent |= {"accept-encoding": "identity", **{name.lower(): it for name, it in self._access.headers.items()}}
        params = {name: key if name == "key" else value for name, value in query} | dict(base.params)
        path = base.path.rstrip("/").removesuffix(route["version"] or "") + route[0]
        content = body if method == "POST" else None
        return httpx2.Request(
            method, base.copy_with(path=path, params=params), headers=_encoded(sent.items()), content=content
        )

    async def _relay(
        self, request: Callable[[bytes], httpx2.Request], body: bytes, asked: Asked | None, receive: Receive, send: Send
    ) -> None:
        async def hang_up_too() -> None:
            """The server stops writing, and billing, when its client goes."""
            await receive()
            passing.cancel()

        passing = asyncio.create_task(self._exchange(request, body, asked, send))
        watching = asyncio.create_task(hang_up_too())
        self.in_flight += 1
        try:
            await asyncio.wait([passing])
            with suppress(asyncio.CancelledError):
                passing.result()
        finally:
            self.in_flight -= 1
            passing.cancel()
            watching.cancel()
        if not self.closed:
            self._meter.ask()

    async def _exchange(
        self, request: Callable[[bytes], httpx2.Request], body: bytes, asked: Asked | None, send: Send
    ) -> None:
        """Pass a request on, and count it however it ends, unless it is known to have cost nothing."""
        exchange = self._meter.begin() if asked else Exchange()
        reader, free = Reader(asked.wire if asked else "chat"), False

        def note() -> None:
            if asked and not free:
                exchange.model = reader.model or asked.model
                exchange.usage = bill(asked, reader, self._seat, str(self._address))
            exchange.whole = True

        response = None
        try:
            added = asked.metered_body if asked else None
            body = asked.body if asked else body
            response = await self._http.send(request(added or body), stream=True)
            complaint = await self._complaint(response)
            if added and response.status_code in (400, 422) and re.search(b"stream_options|include_usage", complaint):
                await response.aclose()
                response, added = await self._http.send(request(body), stream=True), None
                complaint = await self._complaint(response)
        except httpx2.RequestError as error:
            unsent = httpx2.LocalProtocolError | httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
            free = isinstance(error, unsent)
            note()
            await self._failed(error, send)
        else:
            shown = (pair for pair in response.headers.items() if not self._secrets.found_in(pair[1]))
            headers = _encoded(pair for pair in shown if pair[0] not in _NOT_RETURNED)
            free = not response.is_success and response.status_code not in GATEWAY_TIMEOUTS
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            with suppress(httpx2.RequestError):  # with the reply left unfinished, the agent's connection breaks too
                rest = complaint
                if response.is_success:
                    rest = await self._stream(response, reader, UsageFilter() if added else None, note, send)
                note()
                await send({"type": "http.response.body", "body": rest})
        finally:
            note()
            if response:
                await response.aclose()

    async def _failed(self, error: httpx2.RequestError, send: Send) -> None:
        if isinstance(error, httpx2.LocalProtocolError):  # its text quotes the header, escaped past redaction
            return await _refuse(send, 400, "the key, or a header, has a character that HTTP cannot carry")
        cause = self._secrets.redact(str(error) or type(error).__name__)
        return await _refuse(send, 502, f"the connection to {self._address.host} failed: {cause}")

    async def _stream(
        self, response: httpx2.Response, reader: Reader, hide: UsageFilter | None, note: Callable[[], None], send: Send
    ) -> bytes:
        """Pass a reply on as it comes. Returns what is left to send."""
        async for chunk in response.aiter_bytes():
            self._meter.touch()
            if reader.feed(chunk) and reader.final:  # the agent may act on this before the stream ends
                note()
            shown = self._without_key(hide.feed(chunk) if hide else chunk)
            await send({"type": "http.response.body", "body": shown, "more_body": True})
        reader.end()
        return self._without_key(hide.held) if hide else b""

    def _without_key(self, chunk: bytes) -> bytes:
        """A piece of a reply, redacted if it holds an error. A model's words are left: a dummy key may be one."""
        if not _AN_ERROR.search(chunk):
            return chunk
        return self._secrets.redact(chunk.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    async def _complaint(self, response: httpx2.Response) -> bytes:
        """An error's body, in which a server may quote the key that it refuses."""
        said = b""
        if response.is_success:
            return said
        async for chunk in response.aiter_bytes():
            if len(said := said + chunk) >= _ERROR_BYTES:
                break
        return self._secrets.redact(said[:_ERROR_BYTES].decode(errors="replace")).encode()


async def _body(incoming: Request) -> bytes:
    body = bytearray()
    async for chunk in incoming.stream():
        body += chunk
        if len(body) > _REQUEST_BYTES:
            raise Refused(f"the request is larger than {_REQUEST_BYTES >> 20} MiB")
    return bytes(body)


def _encoded(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode()) for name, value in headers]


async def _refuse(send: Send, status: int, why: str) -> None:
    """Answer with an error that has the fields of each vendor's."""
    kind, name = _ERRORS[status]
    message = f"Fusion's model proxy: {why}"
    error = {
        "type": "error",
        "error": {"type": kind, "code": status, "status": name, "param": None, "message": message},
    }
    await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": msgspec.json.encode(error)})
