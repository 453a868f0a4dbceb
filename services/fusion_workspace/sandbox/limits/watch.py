"""Feeds a started command, keeps its output and holds it to its limits."""

import contextlib
import os
import selectors
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from msgspec import Struct

from fusion_contracts.limits import MIB
from fusion_contracts.settings.gate import Network
from fusion_runtime.system.retry import Stopped
from fusion_runtime.worker.sandbox import BUDGET, Command, Outcome
from fusion_workspace.sandbox import launcher
from fusion_workspace.sandbox.limits.disk import Written
from fusion_workspace.sandbox.temp import short_name

_TICK = 0.05
_MEASURE_EVERY = 0.1
_PATIENCE = 30  # seconds for killed processes to go
_PAGE = os.sysconf("SC_PAGE_SIZE")


class Process(subprocess.Popen[bytes]):
    """A sandbox's own program, with what is written from just before its start."""

    written: Written


class Launch(Struct, frozen=True):
    """A process that lives exactly as long as the command or any of its descendants."""

    process: Process
    network: Network
    end: Callable[[], None]  # kills them all
    memory_files: Callable[[], int] = lambda: 0  # bytes that they keep in filesystems made of memory
    begun: Callable[[], bool] = lambda: True  # whether the command itself has started, after its sidecars


def spawn(argv: list[str], command: Command, descriptors: list[int]) -> Process:
    """Start a sandbox's own program. It gets no variables: the command's could change what it loads."""
    written = Written([command.cwd, command.home, *command.write, short_name(command.home / "tmp")])
    process = Process(
        argv,
        cwd=command.cwd,
        env={},
        stdin=subprocess.PIPE if command.stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if command.merge_output else subprocess.PIPE,
        pass_fds=descriptors,
        start_new_session=True,
    )
    process.written = written
    return process


class Capture:
    """The start and the end of a stream."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept = bytearray()
        self.total = 0

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        self._kept += chunk
        if len(self._kept) > 2 * self._size:
            del self._kept[self._size // 2 : -self._size]

    def value(self) -> bytes:
        if self.total <= self._size:
            return bytes(self._kept)
        gap = f"\n[... cut: {self.total} bytes in all ...]\n".encode()
        half = max(0, self._size - len(gap)) // 2
        start, end = self._kept[:half], self._kept[len(self._kept) - half :]
        # Cut between lines where there are any, since half of a secret would no longer be recognised.
        return bytes((start.rpartition(b"\n")[0] or start) + gap + (end.partition(b"\n")[2] or end))


class _Pipes:
    def __init__(self, process: subprocess.Popen[bytes], command: Command) -> None:
        self.stdout, self.stderr = Capture(command.output_bytes), Capture(command.output_bytes)
        self._process = process
        self._unsent = memoryview(command.stdin)
        self._selector = selectors.PollSelector()
        for stream, capture in ((process.stdout, self.stdout), (process.stderr, self.stderr)):
            if stream:
                self._selector.register(stream, selectors.EVENT_READ, capture)
        if process.stdin:
            os.set_blocking(process.stdin.fileno(), False)
            self._selector.register(process.stdin, selectors.EVENT_WRITE)

    @property
    def open(self) -> bool:
        return any(key.data for key in self._selector.get_map().values())

    def pump(self, timeout: float) -> bool:
        """Move what is ready, and say whether anything was."""
        ready = self._selector.select(timeout)
        for key, _ in ready:
            if key.data is None:
                self._send(key.fd)
            elif chunk := os.read(key.fd, 1 << 16):
                key.data.add(chunk)
            else:
                self._selector.unregister(key.fd)
        return bool(ready)

    def _send(self, descriptor: int) -> None:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent and self._process.stdin:
            self._selector.unregister(descriptor)
            self._process.stdin.close()

    def close(self) -> None:
        for stream in (self._process.stdin, self._process.stdout, self._process.stderr):
            if stream:
                stream.close()


def watch(launch: Launch, command: Command, stop: threading.Event) -> Outcome:
    started, process = time.monotonic(), launch.process
    with contextlib.closing(_Pipes(process, command)) as pipes:
        exited, exceeded = False, None
        try:
            exited, exceeded = _follow(launch, command, pipes, stop)
        finally:
            _reap(launch, exited)
        drained = time.monotonic() + 1  # in `degraded`, a process that got away may go on writing
        while pipes.open and pipes.pump(0) and time.monotonic() < drained:
            pass
    if exited and process.written.exceeded_in_the_end(command.disk_mb * MIB):
        exited, exceeded = False, _disk_limit(command)
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    return Outcome(
        exit_code=code if exited else None,
        stdout=pipes.stdout.value(),
        stderr=pipes.stderr.value(),
        seconds=time.monotonic() - started,
        network=launch.network,
        exceeded=exceeded,
    )


def _follow(launch: Launch, command: Command, pipes: _Pipes, stop: threading.Event) -> tuple[bool, str | None]:
    """Whether the command exited by itself, and if not, the limit that it exceeded."""
    started = measured = spoke = time.monotonic()
    heard, finished = 0, False
    while pipes.open and launch.process.poll() is None:
        if stop.is_set():
            raise Stopped
        pipes.pump(_TICK)
        begun = launch.begun()
        now = time.monotonic()
        started = started if begun else now
        if now - measured >= _MEASURE_EVERY:
            if exceeded := _overuse(launch, command):
                return False, exceeded
            if command.finished and heard != pipes.stdout.total:
                heard, spoke, finished = pipes.stdout.total, now, command.finished(pipes.stdout.value())
            measured = time.monotonic()
        if finished and (now - spoke > command.linger or now - started > command.timeout):
            return False, None
        if command.cut_off and command.cut_off.is_set() and not finished:
            return False, BUDGET
        if now - started > command.timeout:
            return False, f"the time limit of {command.timeout:g} s"
        if pipes.stdout.total + pipes.stderr.total > command.flood_bytes:
            return False, f"the output limit of {command.flood_bytes / MIB:g} MiB"
    return True, None


def _reap(launch: Launch, exited: bool) -> None:
    if exited:
        # It held the pipes to its last moment, so this does not block. A wait with a time-out would sleep.
        launch.process.wait()
        return
    launch.end()
    try:
        launch.process.wait(_PATIENCE)
    except subprocess.TimeoutExpired:
        launch.process.kill()
        launch.process.wait()


def _overuse(launch: Launch, command: Command) -> str | None:
    """The limit that is exceeded, as measured: rlimits do not bind root, and runtimes reserve more than they use."""
    pids = launcher.descendants(launch.process.pid, most=command.processes + 1)
    if len(pids) > command.processes + 1:  # one may be the sandbox's own
        return f"the limit of {command.processes} processes"
    in_memory = launch.memory_files()
    if launch.process.written.exceeds(command.disk_mb * MIB - in_memory, pids):
        return _disk_limit(command)
    if uses_more(pids, command.memory_mb * MIB - in_memory):
        return f"the memory limit of {command.memory_mb} MB"
    if (share := command.share_mb()) and uses_more(pids, share * MIB):
        return f"the memory limit of {share} MB, its share of a full worker"
    return None


def _disk_limit(command: Command) -> str:
    return f"the disk limit of {command.disk_mb} MB (`disk_mb`)"


def uses_more(pids: list[int], allowed: int) -> bool:
    if sys.platform != "linux":
        sizes = launcher.ps("rss")
        return sum(sizes.get(pid, 0) for pid in pids) * 1024 > allowed
    resident = {pid: int(fields[1]) * _PAGE for pid in pids if (fields := launcher.read_proc(f"{pid}/statm").split())}
    # The quick figure counts a page once for each process that shares it.
    return sum(resident.values()) > allowed and sum(_share(pid, size) for pid, size in resident.items()) > allowed


def _share(pid: int, resident: int) -> int:
    _, found, rest = launcher.read_proc(f"{pid}/smaps_rollup").partition(b"\nPss:")
    return int(rest.split()[0]) * 1024 if found else resident
