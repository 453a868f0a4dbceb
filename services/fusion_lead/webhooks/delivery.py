"""Signed webhooks for runs that end, are approved or ship, in the Standard Webhooks format.

Each waits as a note under `webhooks/v1/NAME/RUN[_EVENT]` in the `records` bucket, so any lead can deliver it.
"""

import asyncio
import base64
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import httpx2
import msgspec
from msgspec import structs
from standardwebhooks import Webhook

from fusion_contracts.api.views import RunSummary
from fusion_contracts.errors import BadInput, FusionError
from fusion_contracts.settings.server import EVERY_PROJECT, SafeUrl, ServerSettings, WebhookSettings
from fusion_lead.webhooks import chat
from fusion_runtime import telemetry
from fusion_runtime.cluster.endpoints import secret
from fusion_runtime.store import Store

PAUSES = (5, 30, 120, 600, 1800, 3600, 7200, 18_000, 36_000, 36_000)  # seconds after each try but the last
_ROOT = "webhooks/v1/"
_ANSWER = 15.0  # seconds that a receiver gets
_LOOK_EVERY = 2.0
_SECRET_BYTES = 24  # the fewest that the format allows

log = logging.getLogger("fusion.webhooks")


class _Owed(msgspec.Struct, frozen=True):
    body: str
    tries: int = 0
    due: float = 0.0


class Webhooks:
    def __init__(
        self, server: ServerSettings, environ: Mapping[str, str], store: Store, pauses: Sequence[float] = PAUSES
    ) -> None:
        self._server, self._settings, self._store, self._pauses = server, server.webhooks, store, pauses
        self._urls = {name: _address(name, each, environ) for name, each in self._settings.items()}
        self._signers = {
            name: _signer(name, each.secret_env, environ) for name, each in self._settings.items() if each.secret_env
        }

    def owe(self, before: RunSummary | None, run: RunSummary) -> None:
        """Note what is new of a run, for each address that hears of its project. A backtest's is no news."""
        link = self._server.page_of(run.run)
        for kind, event in () if run.backtest else _news(before, run):
            data = structs.asdict(run) | {"url": link}
            bodies = {
                "json": {"type": f"run.{kind}", "timestamp": datetime.now(UTC), "data": data},
                "slack": chat.message(kind, run, link),
            }
            for name, settings in self._settings.items():
                if {EVERY_PROJECT, run.project}.intersection(settings.projects):
                    owed = _Owed(msgspec.json.encode(bodies[settings.format]).decode())
                    self._store.write_note("records", f"{_ROOT}{name}/{event}", msgspec.json.encode(owed))

    async def serve(self) -> None:
        """Deliver until cancelled. A slow address holds up no other."""
        await asyncio.gather(*map(self._serve, self._settings))

    async def _serve(self, name: str) -> None:
        for outcome in ("delivered", "failed", "dropped"):
            _count(name, outcome, 0)
        due: dict[str, float] = {}  # so that a note which is not due is not read again
        async with httpx2.AsyncClient(follow_redirects=False, timeout=_ANSWER) as http:
            while True:
                try:
                    keys = await asyncio.to_thread(self._store.note_keys, "records", f"{_ROOT}{name}/")
                    due = {key: due.get(key, 0.0) for key in keys}
                    for key in (key for key in keys if due[key] <= time.time()):
                        due[key] = time.time() + _ANSWER  # a note that cannot be read holds up no other
                        due[key] = await self._deliver(http, name, key)
                except Exception as error:
                    log.error("webhook %s: %s", name, error, exc_info=not isinstance(error, FusionError))
                await asyncio.sleep(_LOOK_EVERY)

    async def _deliver(self, http: httpx2.AsyncClient, name: str, key: str) -> float:
        """Try once if it is due, and say when it is due next."""
        if (note := await asyncio.to_thread(self._store.read_note, "records", key)) is None:
            return 0.0
        owed = msgspec.json.decode(note, type=_Owed)
        run, _, event = key.rpartition("/")[2].partition("_")
        if owed.due > time.time():
            return owed.due
        await self._put_off(key, owed, _ANSWER)  # other leads now leave it alone, unless this one dies
        trouble = await self._post(http, name, f"msg_{run}_{event or 'ended'}", owed.body)
        last = owed.tries >= len(self._pauses)
        outcome = "delivered" if trouble is None else "dropped" if last else "failed"
        _count(name, outcome, 1)
        fields = {"webhook": name, "run": run, "attempt": owed.tries + 1, **({"cause": trouble} if trouble else {})}
        log.log(logging.WARNING if trouble else logging.INFO, "webhook %s", outcome, extra={"fields": fields})
        if outcome == "failed":
            return await self._put_off(key, _Owed(owed.body, owed.tries + 1), self._pauses[owed.tries])
        await asyncio.to_thread(self._store.remove_note, "records", key)
        return 0.0

    async def _put_off(self, key: str, owed: _Owed, seconds: float) -> float:
        later = _Owed(owed.body, owed.tries, time.time() + seconds)
        await asyncio.to_thread(self._store.write_note, "records", key, msgspec.json.encode(later))
        return later.due

    async def _post(self, http: httpx2.AsyncClient, name: str, message: str, body: str) -> str | None:
        """What went wrong, if anything. It never quotes the address, which may hold a secret."""
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message,
            "webhook-timestamp": str(int(now.timestamp())),
        }
        if name in self._signers:
            headers["webhook-signature"] = self._signers[name].sign(message, now, body)
        try:
            async with (
                asyncio.timeout(_ANSWER),
                http.stream("POST", self._urls[name], content=body, headers=headers) as answer,
            ):
                return None if answer.is_success else f"HTTP {answer.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            return type(error).__name__


def _count(name: str, outcome: str, value: int) -> None:
    telemetry.measure("fusion.webhooks", value, {"fusion.webhook": name, "fusion.outcome": outcome})


def _news(before: RunSummary | None, run: RunSummary) -> Iterator[tuple[str, str]]:
    """Each event since `before`: its kind, and a name that is the same if it is noted again."""
    if run.state != "running" and (before is None or before.state == "running"):
        yield "ended", run.run
    # An earlier release's summary has no submitter, approvals or shipments, and its approvals have no `via`.
    if before and before.submitter is None and before.state == "shipped":
        return
    told = [each.at for each in before.approvals] if before else []
    if run.approvals and run.approvals[-1].via and run.approvals[-1].at not in told:
        yield "approved", f"{run.run}_approved_{run.approvals[-1].at * 1000:.0f}"
    if len(run.shipments) > (len(before.shipments) if before else 0):
        yield "shipped", f"{run.run}_shipped_{len(run.shipments)}"


def _address(name: str, settings: WebhookSettings, environ: Mapping[str, str]) -> str:
    url = settings.url or (secret(environ, settings.url_env or "") or "").strip()
    with suppress(httpx2.InvalidURL, ValueError):
        parts = httpx2.URL(msgspec.convert(url, SafeUrl))
        if parts.host and (parts.port is None or 0 < parts.port < 65536):
            return url
    where = "url" if settings.url else f"url_env: the variable {settings.url_env}"
    raise BadInput(f"server.webhooks.{name}.{where} has no usable host and port. Write it as https://HOST[:PORT]/PATH.")


def _signer(name: str, variable: str, environ: Mapping[str, str]) -> Webhook:
    text, key = secret(environ, variable), b""
    with suppress(ValueError):
        key = base64.b64decode((text or "").strip().removeprefix("whsec_"), validate=True)
    if len(key) < _SECRET_BYTES:
        fault = f"does not hold {_SECRET_BYTES} bytes or more in base64" if text else "is not set"
        raise BadInput(
            f"server.webhooks.{name}: the variable {variable} {fault}. "
            "`echo whsec_$(openssl rand -base64 32)` makes a secret."
        )
    return Webhook(key)
