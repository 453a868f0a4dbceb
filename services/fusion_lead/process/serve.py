"""The lead as a process: its loop and its API."""

import argparse
import asyncio
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from fusion_contracts.errors import BadInput
from fusion_contracts.messages import subjects
from fusion_contracts.names import ROLES
from fusion_lead.api.app import create_app
from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.config import read_config
from fusion_lead.process.retention import with_retention
from fusion_lead.service import Lead
from fusion_lead.storage.seal import Keys
from fusion_lead.webhooks.delivery import Webhooks
from fusion_runtime.bus.jetstream import JetStreamBus
from fusion_runtime.cluster.endpoints import NatsEndpoint, S3Endpoint, required, secret
from fusion_runtime.process.health import listener, reachable, serve_health
from fusion_runtime.store.s3 import S3Store
from fusion_runtime.system import caches
from fusion_runtime.system.files import fusion_home

_LAST_REQUESTS = 5  # seconds; an event stream never ends by itself, and its client connects again

log = logging.getLogger("fusion.lead")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's own would raise the signal again afterwards, before the bus and the telemetry are closed."""
        yield


async def serve(args: argparse.Namespace) -> None:
    if args.pool or args.slots:
        raise BadInput("--pool and --slots are for workers; the lead takes neither")
    if args.config is None:
        raise BadInput("the lead needs its agents and judges: give --config FILE, or set FUSION_CONFIG")
    environ = os.environ
    config = with_retention(read_config(args.config), environ)
    bus, store = JetStreamBus(NatsEndpoint.read(environ, "lead")), S3Store(S3Endpoint.read(environ, "lead"))
    # A key made here would differ between replicas, and be lost with the container.
    meaning = "a secret that every lead shares; `openssl rand -hex 32` makes one"
    seal, signing = (required(environ, f"FUSION_{name}_KEY", meaning) for name in ("SEAL", "SIGNING"))
    keys = Keys.from_text(seal, signing, secret(environ, "FUSION_SEAL_KEYS_EARLIER") or "")
    authenticator = Authenticator(config.server, {**environ, "FUSION_TOKEN": secret(environ, "FUSION_TOKEN") or ""})
    caches.cap()  # a bad one is told now, and not in a run
    webhooks = Webhooks(config.server, environ, store)
    lead = Lead(bus, store, fusion_home() / "cache", keys, config, hosted=True, listener=webhooks.owe)

    async def ready() -> bool:
        return not server.should_exit and await reachable("lead", bus, list(map(subjects.result, ROLES)), store)

    def stop(*_: object) -> None:
        server.should_exit = True

    app = create_app(lead, authenticator, config.server, ready=ready)
    server = _Server(
        uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=_LAST_REQUESTS)
    )
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    where = listener(args.host, 8080 if args.port is None else args.port)
    scraped = None
    if args.metrics_port is not None:
        scraped = await serve_health(listener(args.host, args.metrics_port, "--metrics-port"), ready, lead.metrics)
    engine = asyncio.create_task(lead.serve())
    engine.add_done_callback(stop)
    delivering = asyncio.create_task(webhooks.serve())
    log.info("serving", extra={"fields": {"port": where.getsockname()[1]}})
    try:
        await server.serve([where])
    finally:
        if scraped:
            scraped.close()
        engine.cancel()
        delivering.cancel()
        await asyncio.wait([engine, delivering])
        await bus.close()
    if not engine.cancelled():
        engine.result()
