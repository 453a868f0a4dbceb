"""The worker of a role, as an embedded run and a service both wire it."""

from collections.abc import Iterable, Mapping
from importlib import import_module

from fusion_contracts.names import Role
from fusion_runtime.bus import Bus
from fusion_runtime.store import Store
from fusion_runtime.system import caches
from fusion_runtime.system.files import fusion_home
from fusion_runtime.worker.context import Handler
from fusion_runtime.worker.loop import Worker
from fusion_runtime.worker.sandbox import Sandbox


def handler_of(role: Role) -> Handler:
    handle: Handler = import_module(f"fusion_{role.replace('-', '_')}.service").handle
    return handle


def worker_for(
    role: Role, bus: Bus, store: Store, sandbox: Sandbox, pools: Iterable[str], slots: int, environ: Mapping[str, str]
) -> Worker:
    """A worker whose files are under `FUSION_HOME`. The role's code is imported for its first job."""
    caches.cap()  # a bad one is told now, and not in a job
    return Worker(
        role,
        lambda job, context: handler_of(role)(job, context),
        bus=bus,
        store=store,
        sandbox=sandbox,
        cache=fusion_home() / "cache",
        work=fusion_home() / "work",
        pools=pools,
        slots=slots,
        environ=environ,
    )
