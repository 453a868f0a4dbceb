"""One worker role as a process."""

import argparse
import asyncio
import logging
import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path

from fusion_contracts.errors import BadInput
from fusion_contracts.messages import subjects
from fusion_contracts.names import Role
from fusion_runtime import telemetry
from fusion_runtime.bus.jetstream import JetStreamBus
from fusion_runtime.cluster.endpoints import NatsEndpoint, S3Endpoint, identity_variable
from fusion_runtime.process.flags import SLOTS
from fusion_runtime.process.health import listener, reachable, serve_health
from fusion_runtime.store.s3 import S3Store
from fusion_runtime.system.files import fusion_home
from fusion_runtime.worker.context import Handler
from fusion_runtime.worker.loop import Worker
from fusion_runtime.worker.sandbox import Sandbox

_OWN = ("FUSION_NATS_", "FUSION_S3_", "FUSION_SEAL_KEY", "FUSION_SIGNING_KEY", "FUSION_TOKEN")

log = logging.getLogger("fusion.worker")


def _own(environ: Mapping[str, str]) -> tuple[str, ...]:
    return (*_OWN, variable) if (variable := identity_variable(environ)) else _OWN


def sandbox_for(environ: Mapping[str, str], open_sandbox: Callable[..., Sandbox]) -> Sandbox:
    """A service's sandbox. Nobody is there to ask, so going without isolation takes the operator's word first."""
    files = [
        Path(value)
        for name, value in environ.items()
        if value and name.startswith(_own(environ)) and (name.endswith("_FILE") or name == "FUSION_NATS_KEY")
    ]
    sandbox = open_sandbox(for_jobs(environ), hidden=[fusion_home(), *files])
    if sandbox.isolation == "degraded" and environ.get("FUSION_SANDBOX") != "degraded":
        raise BadInput(
            "neither bubblewrap nor Landlock works here, so jobs could read this service's credentials "
            "and reach the whole network. "
            "`fusion doctor` says why. To run without isolation all the same, set FUSION_SANDBOX=degraded."
        )
    return sandbox


def for_jobs(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables without the service's own credentials, which no setting may hand to a job."""
    return {name: value for name, value in environ.items() if not name.startswith(_own(environ))}


async def serve_worker(handle: Handler, open_sandbox: Callable[..., Sandbox], args: argparse.Namespace) -> None:
    if args.metrics_port is not None:
        raise BadInput("--metrics-port is for the lead; a worker serves /metrics on its --port")
    role: Role = args.role
    environ, pools, slots = os.environ, args.pool or ["default"], args.slots or SLOTS[role]
    bus, store = JetStreamBus(NatsEndpoint.read(environ, role)), S3Store(S3Endpoint.read(environ, role))
    sandbox = sandbox_for(environ, open_sandbox)
    worker = Worker(role, handle, bus, store, sandbox, for_jobs(environ), pools, slots)

    async def ready() -> bool:
        return not worker.draining and await reachable(role, bus, [subjects.work(role, pool) for pool in pools], store)

    def stop(at_once: bool) -> None:
        if not (at_once or worker.draining):
            log.info("draining: running jobs will finish; signal again to hand them back")
            worker.drain()
        elif not working.cancelling():
            working.cancel()

    health = None if args.port is None else await serve_health(listener(args.host, args.port), ready, worker.metrics)
    telemetry.keep_metrics()
    working = asyncio.create_task(worker.run())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop, False)
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop, True)
    log.info("serving", extra={"fields": {"pools": pools, "slots": slots, "isolation": sandbox.isolation}})
    await asyncio.wait([working])
    if health:
        health.close()
    await bus.close()
    if not working.cancelled():
        working.result()
