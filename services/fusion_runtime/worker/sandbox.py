"""Where untrusted code runs. `choose.open_sandbox` picks one for this machine."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from fusion_contracts.names import Isolation
from fusion_contracts.settings.gate import Network

SHORT_HOME = Path("/run/job")
"""The home's second name under bubblewrap, so that a socket under TMPDIR fits the 108 bytes allowed for its path."""


BUDGET = "the run's budget"
"""The limit that a command has exceeded when its `cut_off` is set."""


def not_started(sidecar: str, why: str) -> str:
    return f"the service `{sidecar}` did not start: {why}"


def is_not_started(problem: str) -> bool:
    return problem.startswith("the service `")


class Sidecar(Struct, frozen=True):
    """A shell line that starts before a command, in its sandbox and folder, and ends after it."""

    name: str
    run: str
    ready: str | None
    timeout: float
    env: Mapping[str, str]  # in place of the command's


class Exits(Struct, frozen=True):
    """The ways out of a command's closed network. The sandbox notes each server that was asked for, as a pattern."""

    hosts: Sequence[str]
    public: bool = False  # whether any server on the internet may be reached too
    reached: set[str] = set()
    refused: set[str] = set()


class Command(Struct, frozen=True):
    argv: Sequence[str]
    cwd: Path
    home: Path  # private and writable; the sandbox creates it, and sets HOME and TMPDIR
    timeout: float
    network: Network
    # The sandbox adds PATH, the locale, what toolchains need and, with the network, proxy and CA variables.
    env: Mapping[str, str] = {}
    path: Sequence[Path] = ()  # put before PATH
    write: Sequence[Path] = ()  # besides `cwd` and `home`
    read: Sequence[Path] = ()  # besides the system, the toolchains and the program itself
    stdin: bytes = b""
    merge_output: bool = False  # stderr goes to stdout
    output_bytes: int = 1 << 20  # of each stream, the start and the end are kept
    flood_bytes: int = 1 << 30  # a program that prints more than this in all is ended
    memory_mb: int = 8192
    disk_mb: int = 20_000
    processes: int = 2048
    # Given the stdout so far, whether the program has said its last word. If it then lingers, it is ended.
    finished: Callable[[bytes], bool] | None = None
    linger: float = 3.0  # seconds of silence after its last word
    cut_off: threading.Event | None = None  # once set, the command is ended as by a limit, and has an outcome
    sidecars: Sequence[Sidecar] = ()  # started in order; `timeout` counts from when the last is ready
    on_ready: Callable[[], None] = lambda: None  # called then, before the command starts
    rootless: bool = False  # root is to pass for `nobody`, since databases refuse it
    share_mb: Callable[[], int | None] = lambda: None  # a lower memory limit, while its worker has none to spare
    exits: Exits | None = None  # for the network `loopback`


class Outcome(Struct, frozen=True):
    exit_code: int | None  # None if Fusion ended it; 127 if the program was not found; 128 + N after signal N
    stdout: bytes
    stderr: bytes
    seconds: float
    network: Network  # what was in force
    exceeded: str | None = None  # the limit that ended it, as a phrase: "the time limit of 600 s"
    unstarted: str | None = None  # why a sidecar did not start. The command was then not run, and `stdout` is its log
    sidecars_stopped: int | None = None  # when they were told to, in nanoseconds of the system's clock

    @property
    def timed_out(self) -> bool:
        return (self.exceeded or "").startswith("the time limit")

    @property
    def ending(self) -> str:
        """Why it did not succeed."""
        if self.unstarted:
            return self.unstarted
        return f"it exceeded {self.exceeded}" if self.exceeded else f"it exited with status {self.exit_code}"


class Sandbox(Protocol):
    @property
    def isolation(self) -> Isolation: ...

    @property
    def limitations(self) -> Sequence[str]:
        """Where it falls short on this machine, as sentences."""

    def run(self, command: Command, stop: threading.Event) -> Outcome:
        """Run to the end, and leave no descendant behind. Raises `Stopped` once `stop` is set."""
