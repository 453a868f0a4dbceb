"""No isolation: a private home, a clean environment and the limits, and nothing more."""

import threading
from collections.abc import Sequence

from fusion_contracts.names import Isolation
from fusion_runtime.sandbox import Command, Outcome
from fusion_runtime.sandbox.host import Host
from fusion_runtime.sandbox.supervised import run_supervised


class Degraded:
    isolation: Isolation = "degraded"

    def __init__(self, host: Host, refusals: Sequence[str] = ()) -> None:
        self._host = host
        self.limitations = ["Commands can read and write all that you can, and reach the whole network.", *refusals]

    def run(self, command: Command, stop: threading.Event) -> Outcome:
        env = self._host.variables(command, self._host.furnish(command.home))
        return run_supervised(command, stop, env, "host", None)
