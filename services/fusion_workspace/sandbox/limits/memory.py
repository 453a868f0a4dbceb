"""The memory that a worker's commands have together. Past a pod's limit, the kernel would end all its jobs at once."""

import os
import threading

from msgspec.structs import replace

from fusion_contracts.limits import MIB
from fusion_runtime.worker.sandbox import Command, Outcome, Sandbox
from fusion_workspace.sandbox import launcher
from fusion_workspace.sandbox.limits.watch import uses_more


class SharedMemory:
    """A sandbox in which one command may use all of `total_mb`. When several exceed it, each has an equal share.

    Several `workers` have that memory together, as those of `fusion up` do. They are children of one process.
    """

    def __init__(self, sandbox: Sandbox, total_mb: int, workers: int = 1) -> None:
        self._sandbox, self._total_mb, self._workers = sandbox, total_mb, workers
        self.isolation, self.limitations = sandbox.isolation, sandbox.limitations
        self._root = os.getppid() if workers > 1 else os.getpid()
        self._running: list[None] = []  # a counter that threads can share

    def run(self, command: Command, stop: threading.Event) -> Outcome:
        fitted = replace(command, memory_mb=min(command.memory_mb, self._total_mb), share_mb=self._share_mb)
        self._running.append(None)
        try:
            return self._sandbox.run(fitted, stop)
        finally:
            self._running.pop()

    def _share_mb(self) -> int | None:
        count = len(self._running) * self._workers
        if count > 1 and uses_more(launcher.descendants(self._root), self._total_mb * MIB):
            return self._total_mb // count
        return None
