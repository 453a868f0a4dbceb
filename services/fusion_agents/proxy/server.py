"""One job's proxy: a port on loopback, a token and a thread, which all end with the job."""

import asyncio
import logging
import secrets
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

import httpx2
import uvicorn
from msgspec.structs import replace

from fusion_agents import prices
from fusion_agents.program.credentials import named_in
from fusion_agents.program.preset import Key, ModelAccess
from fusion_agents.proxy import upstream
from fusion_agents.proxy.relay import Relay
from fusion_agents.proxy.seat import Seat
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.usage import Usage, total
from fusion_runtime.process.health import listener
from fusion_runtime.worker.meter import Meter

_SETTLING = 10.0  # seconds that an agent gets to act on its last reply, once the budget is spent
_LONGEST = 120.0  # seconds that a reply under way gets then
_AUTHORITIES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class Proxy:
    """The agent is started with `settings`, `access` and `env` in place of its own, and is ended when `cut` is set."""

    def __init__(
        self,
        settings: AgentSettings,
        access: ModelAccess,
        environ: Mapping[str, str],
        meter: Meter,
        finish: threading.Event,
    ) -> None:
        address, token = upstream.address(settings, access), f"job-token-{secrets.token_hex(20)}"
        self._http = httpx2.AsyncClient(
            verify=_trust(address, {**environ, **settings.vars}), timeout=httpx2.Timeout(None, connect=30)
        )
        self._relay = Relay(token, address, access, Seat(settings, address), self._http, meter, finish)
        self._meter, self._finish, self._before, self.cut = meter, finish, meter.requests, self._relay.cut
        self._listener = listener("127.0.0.1", 0)
        self.url, self.token = f"http://127.0.0.1:{self._listener.getsockname()[1]}", token
        self.settings = replace(settings, base_url=self.url, headers={})
        # `env` may name the variable of the key, or of a header.
        kept = {access.key.value if access.key else None, *(environ[name].strip() for name in named_in(settings))}
        passed = {name: value for name, value in access.passed.items() if value.strip() not in kept}
        variable = access.key.variable if access.key else "FUSION_MODEL_KEY"
        self.access = replace(access, key=Key(variable, token), headers={}, passed=passed)
        self.env = _bypass({**environ, **passed, **settings.vars})
        if settings.kind == "command":
            self.env |= {"FUSION_MODEL_URL": self.url, "FUSION_MODEL_KEY": token}

    def __enter__(self) -> Self:
        prices.listed_rate("")  # loads the price list
        self._meter.open()
        threading.Thread(target=lambda: asyncio.run(self._serve()), name="model-proxy", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._relay.closed, deadline = True, time.monotonic() + _SETTLING
        # An agent can exit on a reply that is still being counted. Any other ends now, since its client has gone.
        while self._relay.in_flight and time.monotonic() < deadline:
            time.sleep(0.002)

    def usage(self, stated: Usage) -> Usage:
        """What the agent spent. What its program `stated` counts only where the proxy knows no better."""
        if not (exchanges := self._meter.since(self._before)):
            return stated
        seen = total(exchange.usage for exchange in exchanges)
        if not all(exchange.whole for exchange in exchanges):
            return replace(seen, usd=None)
        if seen.estimated and (stated.usd or 0) > (seen.usd or 0):
            return replace(seen, usd=stated.usd)
        return seen

    async def _serve(self) -> None:
        config = uvicorn.Config(
            self._relay,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,  # so that it never closes a connection just as the agent uses it
        )
        server, asked = uvicorn.Server(config), None
        async with self._http:
            serving = asyncio.create_task(server.serve([self._listener]))
            while not (self._relay.closed or serving.done()):
                await asyncio.sleep(0.1)
                if self._finish.is_set():
                    asked = asked or time.monotonic()
                    idle = not self._relay.in_flight and self._meter.quiet >= _SETTLING
                    if idle or time.monotonic() - asked >= _LONGEST:
                        self.cut.set()
            server.should_exit = server.force_exit = True
            await serving


def _trust(address: str, environ: Mapping[str, str]) -> ssl.SSLContext:
    """The system's authorities, and those that the agent's own program would have been given."""
    if httpx2.URL(address).scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = ssl.create_default_context()
    for path in {environ[name] for name in _AUTHORITIES if environ.get(name)}:
        with suppress(OSError):  # as Node does
            context.load_verify_locations(path)
    return context


def _bypass(environ: Mapping[str, str]) -> dict[str, str]:
    """Variables that keep the agent from sending loopback through the machine's own proxy."""
    direct = environ.get("no_proxy") or environ.get("NO_PROXY") or ""
    return dict.fromkeys(("NO_PROXY", "no_proxy"), direct if direct == "*" else f"{direct},127.0.0.1".lstrip(","))


def _from_elsewhere(record: logging.LogRecord) -> bool:
    """A reply that is left unfinished is how an agent learns that the server's broke. It is no fault of ours."""
    return record.threadName != "model-proxy" or bool(record.exc_info and isinstance(record.exc_info[1], Exception))


logging.getLogger("uvicorn.error").addFilter(_from_elsewhere)
