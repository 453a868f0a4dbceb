"""Signed webhooks for runs that have ended, in the Standard Webhooks format.

Each waits as a note under `webhooks/v1/NAME/RUN` in the `records` bucket, so any lead can deliver it.
"""

import asyncio
import base64
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import httpx2
import msgspec
from standardwebhooks import Webhook

from fusion_contracts.api.views import RunSummary
from fusion_contracts.errors import BadInput, FusionError
from fusion_contracts.settings.server import EVERY_PROJECT, WebhookSettings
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
        self,
        settings: Mapping[str, WebhookSettings],
        environ: Mapping[str, str],
        store: Store,
        pauses: Sequence[float] = PAUSES,
    ) -> None:
        self._settings, self._store, self._pauses = settings, store, pauses
        for name, each in settings.items():
            _check_address(name, each.url)
        self._signers = {name: _signer(name, each.secret_env, environ) for name, each in settings.items()}

    def owe(self, run: RunSummary) -> None:
        """Note that a run has ended, for each address that hears of its project. A backtest's is no news."""
        if run.backtest:
            return
        body = msgspec.json.encode({"type": "run.ended", "timestamp": datetime.now(UTC), "data": run}).decode()
        for name, settings in self._settings.items():
            if {EVERY_PROJECT, run.project}.intersection(settings.projects):
                self._store.write_note("records", f"{_ROOT}{name}/{run.run}", msgspec.json.encode(_Owed(body)))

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
        owed, run = msgspec.json.decode(note, type=_Owed), key.rpartition("/")[2]
        if owed.due > time.time():
            return owed.due
        await self._put_off(key, owed, _ANSWER)  # other leads now leave it alone, unless this one dies
        trouble = await self._post(http, name, f"msg_{run}_ended", owed.body)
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
            "webhook-signature": self._signers[name].sign(message, now, body),
        }
        try:
            async with (
                asyncio.timeout(_ANSWER),
                http.stream("POST", self._settings[name].url, content=body, headers=headers) as answer,
            ):
                return None if answer.is_success else f"HTTP {answer.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            return type(error).__name__


def _count(name: str, outcome: str, value: int) -> None:
    telemetry.measure("fusion.webhooks", value, {"fusion.webhook": name, "fusion.outcome": outcome})


def _check_address(name: str, url: str) -> None:
    with suppress(httpx2.InvalidURL, ValueError):
        if (parts := httpx2.URL(url)).host and (parts.port is None or 0 < parts.port < 65536):
            return
    raise BadInput(f"server.webhooks.{name}.url has no usable host and port. Write it as https://HOST[:PORT]/PATH.")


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
