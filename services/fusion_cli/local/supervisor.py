"""Child processes, kept running. None outlives this one."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from fusion_runtime.system.threads import in_thread

_STEADY = 2.0  # seconds; a process that lived so long was not failing to start
_STOPPING = 15.0
_LOG_BYTES = 64 << 20


class Child(Struct):
    name: str
    argv: Sequence[str]
    env: Mapping[str, str]
    port: int
    process: subprocess.Popen[bytes] | None = None
    keeper: asyncio.Task[None] | None = None
    deaths: int = 0


class Supervisor:
    def __init__(self, folder: Path, lock: int, on_start: Callable[[], None]) -> None:
        self.children: list[Child] = []
        self._folder = folder
        self._on_start = on_start
        (folder / "logs").mkdir(exist_ok=True)
        # The children join this shell's process group. Its input ends when we do, even by `kill -9`, and it then
        # kills the group. Until then it holds the lock, so that no second `fusion up` opens the same data.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -KILL 0"],
            stdin=subprocess.PIPE,
            env={},
            process_group=0,
            pass_fds=[lock],
        )

    def log_of(self, child: Child) -> Path:
        return self._folder / "logs" / f"{child.name}.log"

    def start(self, child: Child) -> None:
        self.children.append(child)
        child.keeper = asyncio.create_task(self._keep(child, self._spawn(child)))

    def _spawn(self, child: Child) -> subprocess.Popen[bytes]:
        path = self.log_of(child)
        if path.exists() and path.stat().st_size > _LOG_BYTES:
            path.replace(path.with_suffix(".old"))
        with path.open("ab") as log:
            child.process = subprocess.Popen(
                child.argv,
                env=child.env,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._watchdog.pid,
            )
        self._on_start()
        return child.process

    async def _keep(self, child: Child, process: subprocess.Popen[bytes]) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            status = await in_thread(process.wait)
            child.deaths += 1
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            _say(f"{child.name} {how}, and will be started again. See {self.log_of(child)}")
            pause = 0 if status < 0 or time.monotonic() - began > _STEADY else min(2 * pause + 0.5, 30)
            await asyncio.sleep(pause + 0.1)
            try:
                process = self._spawn(child)
            except OSError as error:
                _say(f"{child.name} cannot be started: {error}")
                await asyncio.sleep(5)

    async def stop(self, children: Sequence[Child]) -> None:
        for child in children:
            if child.keeper:
                child.keeper.cancel()
        running = [child.process for child in children if child.process]
        for process in running:
            process.send_signal(signal.SIGINT)
        if running:
            await asyncio.wait([in_thread(process.wait) for process in running], timeout=_STOPPING)

    def close(self) -> None:
        """Kill whatever has not stopped."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._watchdog.pid, signal.SIGKILL)
        self._watchdog.communicate()


def _say(line: str) -> None:
    with suppress(OSError):  # a closed terminal must not end the supervision
        print(line, file=sys.stderr)
