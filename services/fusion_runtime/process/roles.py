"""The worker of a role, as an embedded run and a service both wire it."""

from collections.abc import Iterable, Mapping

from fusion_contracts.names import Role
from fusion_runtime.bus import Bus
from fusion_runtime.store import Store
from fusion_runtime.system import caches
from fusion_runtime.system.files import fusion_home
from fusion_runtime.worker.context import Handler
from fusion_runtime.worker.loop import Worker
from fusion_runtime.worker.sandbox import Sandbox


def worker_for(
    role: Role,
    handle: Handler,
    bus: Bus,
    store: Store,
    sandbox: Sandbox,
    pools: Iterable[str],
    slots: int,
    environ: Mapping[str, str],
) -> Worker:
    """A worker whose files are under `FUSION_HOME`."""
    caches.cap()  # a bad one is told now, and not in a job
    return Worker(
        role,
        handle,
        bus=bus,
        store=store,
        sandbox=sandbox,
        cache=fusion_home() / "cache",
        work=fusion_home() / "work",
        pools=pools,
        slots=slots,
        environ=environ,
    )
