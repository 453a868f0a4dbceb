"""What a worker's function is handed with each job."""

import math
import os
import secrets
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct, field

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.messages.jobs import Job, Result, Ticket
from fusion_contracts.usage import Usage
from fusion_runtime.store import Store
from fusion_runtime.system.caches import release_under
from fusion_runtime.system.files import remove_tree
from fusion_runtime.system.locks import claimed, remove_unclaimed
from fusion_runtime.worker.meter import Meter
from fusion_runtime.worker.sandbox import Sandbox

_PREFIX = "job-"


class JobContext(Struct, frozen=True):
    store: Store
    sandbox: Sandbox
    cache: Path  # outlives jobs, and is shared by the workers of one machine
    scratch: Path  # this job's own, empty at first and removed afterwards
    stop: threading.Event
    environ: Mapping[str, str]  # the service's, from which a job takes only what its settings name
    finish: threading.Event = field(default_factory=threading.Event)  # the budget is spent: an agent is cut off
    spent: list[Usage] = []  # by this job's agent, in every try so far
    patience: float = math.inf  # seconds for which a judge waits out an outage, within its own deadline
    meter: Meter = field(default_factory=Meter)  # of this job's agent, in every try so far
    refused: set[str] = set()  # servers that its `setup` or its agent was kept from

    def contract(self, ticket: Ticket) -> Contract:
        return Contract.parse(self.store.get("contracts", ticket.contract))


Handler = Callable[[Job, JobContext], Result]
"""A worker. It blocks, in a thread of its own. An exception means that we broke, and the job is retried."""


class Scratch:
    """A job's own folder. It is locked while in use, so one that a killed process left can be told apart."""

    def __init__(self, work: Path) -> None:
        work.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._claim = ExitStack()
        while True:
            self.path = work / (_PREFIX + secrets.token_hex(12))
            self.path.mkdir(mode=0o700)
            # Another process may sweep it away before it is locked.
            with suppress(FileNotFoundError, BlockingIOError):
                self._lock = self._claim.enter_context(claimed(self.path))
                if self.path.exists():
                    return
                self._claim.close()

    @property
    def vanished(self) -> bool:
        """Whether something has removed the folder, even if another of its name is there now."""
        try:
            return not os.path.samestat(self.path.stat(), os.fstat(self._lock))
        except OSError:
            return True

    def remove(self) -> None:
        release_under(self.path)
        with self._claim, suppress(OSError, RecursionError):  # a later sweep tries again
            remove_tree(self.path)


def sweep(work: Path) -> int:
    """Remove what killed jobs left, and say how many folders went."""
    return remove_unclaimed(work.glob(_PREFIX + "*"))
