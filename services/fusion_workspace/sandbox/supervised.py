"""Runs a command under `launcher`: for its sidecars, and in the sandboxes that have no process namespace."""

import contextlib
import marshal
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from msgspec.structs import replace

from fusion_contracts.errors import Broken
from fusion_contracts.names import Isolation
from fusion_contracts.settings.gate import Network
from fusion_runtime.worker.sandbox import Command, Outcome, not_started
from fusion_workspace.sandbox import launcher
from fusion_workspace.sandbox.limits.watch import Launch, spawn, watch
from fusion_workspace.sandbox.machine.host import Host
from fusion_workspace.sandbox.temp import short_temp

if TYPE_CHECKING:
    from fusion_workspace.sandbox.launcher import Confinement, Guarding

_LOG_BYTES = 8_000
_NEWS_BYTES = 1 << 16
# Imported, so that its bytecode is used. Python would compile a script anew each time.
_LAUNCH = "import os, sys; sys.path.append(os.path.dirname(sys.argv[2])); import launcher; os._exit(launcher.main())"


class Supervisor:
    """Our end of one launcher."""

    def __init__(self, command: Command, files: contextlib.ExitStack) -> None:
        self._command, self._heard = command, b""
        self._ours, self._theirs = map(files.enter_context, socket.socketpair())
        # What each sidecar prints, and its `ready`. Landlock lets /dev/stdout be opened only on a file of the job's.
        self._logs = [
            [files.enter_context(tempfile.TemporaryFile("a+b", dir=command.home)) for _ in range(2)]  # noqa: SIM115
            for _ in command.sidecars
        ]
        self._begun = not command.sidecars
        self.argv = [sys.executable, "-I", "-S", "-c", _LAUNCH, str(self._theirs.fileno()), launcher.__file__]
        self.descriptors = [self._theirs.fileno(), *(log.fileno() for pair in self._logs for log in pair)]

    def order(
        self,
        variables: Callable[[Command], dict[str, str]],
        confinement: "Confinement | None" = None,
        guarding: "Guarding | None" = None,
        opening: tuple[int, list[int]] | None = None,
    ) -> None:
        """Tell the launcher what to run. `opening` is a socket that it holds, and the ports to open."""
        command = self._command
        self._theirs.close()
        sidecars = [
            (one.run, one.ready, one.timeout, variables(replace(command, env=one.env)), log.fileno(), answers.fileno())
            for one, (log, answers) in zip(command.sidecars, self._logs, strict=True)
        ]
        argv = [str(word) for word in command.argv]
        with contextlib.suppress(OSError):  # a launcher that died is reported by `completed`
            order = argv, variables(command), confinement, guarding, opening, command.rootless, sidecars
            self._ours.sendall(marshal.dumps(order))

    def begun(self) -> bool:
        if not self._begun and any(self._news("ready")):
            self._begun = True
            self._command.on_ready()
            with contextlib.suppress(OSError):
                self._ours.sendall(b"+")
        return self._begun

    def end(self) -> None:
        with contextlib.suppress(OSError):
            self._ours.shutdown(socket.SHUT_WR)

    def completed(self, outcome: Outcome) -> Outcome:
        """The outcome, with what became of the sidecars."""
        if (errors := list(self._news("broken"))) or not any(self._news("launched")):
            reason = " ".join(errors[0][1:]) if errors else (outcome.stderr or outcome.stdout).decode(errors="replace")
            raise Broken(f"The sandbox did not start: {reason.strip()[-500:]}")
        for _, moment in self._news("stopping"):
            outcome = replace(outcome, sidecars_stopped=int(moment))
        for _, number, status in self._news("unstarted"):
            sidecar, (log, answers) = self._command.sidecars[int(number)], self._logs[int(number)]
            why = f"it exited with status {status}" if int(status) else f"it was not ready after {sidecar.timeout:g} s"
            said = _tail(log) + (b"" if int(status) else _tail(answers))
            outcome = replace(outcome, exit_code=None, stdout=said, unstarted=not_started(sidecar.name, why))
        for _, number, status in self._news("died") if outcome.exit_code and self._command.merge_output else ():
            heading = f"\n[The service `{self._command.sidecars[int(number)].name}` exited with status {status}.]\n"
            outcome = replace(outcome, stdout=outcome.stdout + heading.encode() + _tail(self._logs[int(number)][0]))
        return outcome

    def _news(self, kind: str) -> Iterator[list[str]]:
        with contextlib.suppress(OSError):
            self._heard += self._ours.recv(_NEWS_BYTES - len(self._heard), socket.MSG_DONTWAIT)
        lines = (line.split(" ") for line in self._heard.decode(errors="replace").split("\n")[:-1])
        return (words for words in lines if words[0] == kind)


def _tail(log: BinaryIO) -> bytes:
    """A log's last whole lines: half of a secret would no longer be recognised."""
    start = max(0, os.fstat(log.fileno()).st_size - _LOG_BYTES)
    text = os.pread(log.fileno(), _LOG_BYTES, start)
    return text.partition(b"\n")[2] if start else text


def run_supervised(
    command: Command,
    stop: threading.Event,
    variables: Callable[[Command], dict[str, str]],
    network: Network,
    confinement: "Confinement | None",
    guarding: "Guarding | None" = None,
) -> Outcome:
    """`variables` gives those of the command and of its sidecars."""
    with contextlib.ExitStack() as files:
        supervisor = Supervisor(command, files)
        process = spawn(supervisor.argv, command, supervisor.descriptors)
        supervisor.order(variables, confinement, guarding)
        launch = Launch(process, network, supervisor.end, begun=supervisor.begun)
        return supervisor.completed(watch(launch, command, stop))


class Degraded:
    """No isolation: a private home, a clean environment and the limits, and nothing more."""

    isolation: Isolation = "degraded"

    def __init__(self, host: Host, refusals: Sequence[str]) -> None:
        self._host = host
        self.limitations = ["Commands can read and write all that you can, and reach the whole network.", *refusals]

    def run(self, command: Command, stop: threading.Event) -> Outcome:
        with short_temp(self._host.furnish(command.home)) as temp:
            opened = replace(command, network="host") if command.exits else command  # for the machine's own proxy
            return run_supervised(opened, stop, partial(self._host.variables, temp=temp), "host", None)
