"""The five services in this process, over the local bus and a folder."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from fusion_cli.local.machine import with_memory
from fusion_contracts.api.requests import Origin
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Broken
from fusion_contracts.log.events import RunSpec
from fusion_contracts.names import ROLES, Role
from fusion_contracts.settings.config import Config
from fusion_lead.service import Lead
from fusion_lead.storage.seal import Keys
from fusion_runtime import telemetry
from fusion_runtime.bus.local import LocalBus
from fusion_runtime.process.start import package_of
from fusion_runtime.store.folder import FolderStore
from fusion_runtime.system.files import fusion_home
from fusion_runtime.system.locks import alone_at, lock
from fusion_runtime.worker.sandbox import Sandbox

if TYPE_CHECKING:
    from fusion_runtime.worker.context import Handler

T = TypeVar("T")

DEFAULT_JOBS = 8
_IDLE_SECONDS = 10  # time for a detached run's process to start


@asynccontextmanager
async def local_lead(config: Config | None = None) -> AsyncIterator[Lead]:
    home = fusion_home()
    bus = LocalBus(home / "runs")
    telemetry.setup("fusion")
    try:
        keys = Keys.from_folder(home / "keys")
        yield Lead(bus, FolderStore(home / "store"), home / "cache", keys, config or Config(), stopped=is_stopped)
    finally:
        await bus.close()
        telemetry.shutdown()


def sandbox_for(origin: Origin, *, ask: bool = True, on_terminal: bool = True) -> Sandbox:
    from fusion_workspace.sandbox.choose import open_sandbox

    home = fusion_home()
    hidden = [home, *(Path(path) for path in (origin.path, origin.hidden) if path)]
    sandbox = open_sandbox(with_memory(os.environ), hidden=hidden)
    if ask and sandbox.isolation == "degraded" and os.environ.get("FUSION_SANDBOX") != "degraded":
        _ask_once(home / "degraded-accepted", on_terminal)
    return sandbox


def _ask_once(answer: Path, on_terminal: bool) -> None:
    if answer.exists():
        return
    risk = "This machine has no sandbox, so agents and their code could read and change all that you can."
    if on_terminal and sys.stdin.isatty() and sys.stderr.isatty():
        print(f"{risk}\nRun them anyway, now and from now on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            answer.touch()
            return
    raise BadInput(f"{risk} On Linux, install bubblewrap. To accept the risk, set FUSION_SANDBOX=degraded.")


async def drive(lead: Lead, run: str, sandbox: Sandbox, *, resume: bool = False) -> RunView:
    """Serve the run until it ends, and show its progress. Leaving early ends its agents and keeps its log."""
    from fusion_cli.terminal.live import watch
    from fusion_workspace.project.reusing.reuse import forget

    spec = (await lead.load(run)).spec
    # The lead issues no more agents at once than `--jobs`. The other slots are for patches, which need not wait.
    slots = dict.fromkeys(("candidate-runner", "integrator"), DEFAULT_JOBS + (spec.jobs or 0))
    cancel_on_signals()
    # Two processes would each run every agent. A watcher holds the lock for an instant only.
    refusal = f"run {run} is under way in another process; see `fusion watch {run}`"
    with alone_at(_lock_of(run), refusal, patience=0.5):
        if resume:
            await lead.resume(run)
        workers = [work(role, lead, sandbox, _pools(role, spec), slots.get(role, DEFAULT_JOBS)) for role in ROLES]
        try:
            view = await alongside(watch(lead.follow(run)), lead.serve(), *workers)
            await asyncio.to_thread(forget, fusion_home() / "cache", run)
        except BaseException as reason:
            print(f"Run {run} is stopped. To go on: fusion resume {run}", file=sys.stderr)
            if isinstance(reason, asyncio.CancelledError):
                raise SystemExit(130) from None
            raise
    return view


def cancel_on_signals() -> None:
    """Have SIGTERM and SIGHUP cancel the present task, as Ctrl-C does."""
    this = asyncio.current_task()
    assert this
    for leaving in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(leaving) is not signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(leaving, this.cancel)


async def alongside(main: Coroutine[Any, Any, T], *others: Coroutine[Any, Any, None]) -> T:
    """The result of `main`. The others run for as long as it does, and a failure of any ends them all."""
    first = asyncio.create_task(main)
    tasks = [first, *map(asyncio.create_task, others)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
        return first.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _lock_of(run: str) -> Path:
    return fusion_home() / "runs" / f"{run}.lock"


def is_stopped(run: str, created: float) -> bool:
    """Whether no process drives an open run."""
    try:
        with _lock_of(run).open("rb") as file:
            lock(file, shared=True, patience=0)
    except BlockingIOError:
        return False
    except FileNotFoundError:
        return time.time() - created > _IDLE_SECONDS
    return True


async def work(role: Role, lead: Lead, sandbox: Sandbox, pools: Iterable[str], slots: int) -> None:
    from fusion_runtime.worker.loop import Worker

    await Worker(role, _handler(role), lead.bus, lead.archive.store, sandbox, os.environ, pools, slots).run()


def _pools(role: Role, spec: RunSpec) -> set[str]:
    if role == "gate":
        return {spec.gate_pool}
    players = spec.judges if role == "judge" else spec.agents
    return {"default", *(player.pool for player in players.values())}


def _handler(role: Role) -> "Handler":
    """The role's handler, whose code is imported for its first job."""
    return lambda job, context: import_module(f"{package_of(role)}.service").handle(job, context)


async def fail_once_stopped(run: str) -> None:
    """Raise when no process has driven the run for a while."""
    idle = 0
    while idle < _IDLE_SECONDS:
        await asyncio.sleep(1)
        idle = idle + 1 if is_stopped(run, 0) else 0
    raise Broken(f"run {run} is stopped. To go on: fusion resume {run}")
