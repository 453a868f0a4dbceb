"""bubblewrap: the command gets a filesystem, a process table and a network of its own."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from msgspec.structs import replace

from fusion_contracts.errors import Broken
from fusion_contracts.names import Isolation
from fusion_contracts.settings.gate import Network
from fusion_runtime.worker.sandbox import SHORT_HOME, Command, Outcome
from fusion_workspace.sandbox import launcher, seccomp
from fusion_workspace.sandbox.limits.watch import Launch, Process, spawn, watch
from fusion_workspace.sandbox.machine.host import Host
from fusion_workspace.sandbox.machine.view import View
from fusion_workspace.sandbox.supervised import Supervisor

if TYPE_CHECKING:
    from fusion_workspace.sandbox.network.egress import Egress

_NAMESPACES = ("--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL")
_KERNEL = ("--proc", "/proc", "--dev", "/dev")
# A shell is process 1. It reaps orphans, and bwrap exits only after the kernel has ended all that it left.
_INIT = ("/bin/sh", "-c", '(exec "$@"); exit $?', "sh")
_MEMORY_FILESYSTEMS = ("tmp", "dev")


class Bubblewrap:
    isolation: Isolation = "bubblewrap"

    def __init__(self, host: Host, program: str) -> None:
        self._host, self._program = host, program
        unfiltered = "On this kind of processor, a check with `none` still has a loopback of its own."
        self.limitations = [] if seccomp.supported() else [unfiltered]

    @classmethod
    def probe(cls, host: Host) -> "Bubblewrap | str":
        program = shutil.which("bwrap", path=host.environ.get("PATH", os.defpath))
        if program is None:
            return "bwrap is not on PATH"
        argv = [program, *_NAMESPACES, "--ro-bind", "/", "/", *_KERNEL, "/bin/sh", "-c", ":"]
        try:
            tried = subprocess.run(argv, env={}, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except OSError as error:
            return f"{program} does not start ({error.strerror})"
        if tried.returncode:
            return f"it fails here ({tried.stderr.decode(errors='replace').strip()})"
        return cls(host, str(Path(program).absolute()))

    def run(self, command: Command, stop: threading.Event) -> Outcome:
        self._host.furnish(command.home)
        if not command.sidecars and not command.exits:
            return self._run(command, stop, None, None)
        with contextlib.ExitStack() as files:
            supervisor = Supervisor(command, files)
            egress = files.enter_context(self._host.egress(command))
            return supervisor.completed(self._run(command, stop, supervisor, egress))

    def _run(
        self, command: Command, stop: threading.Event, supervisor: Supervisor | None, egress: "Egress | None"
    ) -> Outcome:
        options = b"".join(os.fsencode(word) + b"\0" for word in self._options(command))
        syscalls = seccomp.program(internet=command.network != "none", unix=True)
        network: Network = "loopback" if command.network == "none" and not syscalls else command.network
        with contextlib.ExitStack() as lent:
            opening = None
            if supervisor and egress:
                opening = lent.enter_context(egress.inlet()).fileno(), egress.ports
                supervisor.descriptors.append(opening[0])
            process, status = self._start(command, options, syscalls, supervisor)
        with status:
            init = json.loads(status.readline() or "{}").get("child-pid")

            def end() -> None:
                if init and process.poll() is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(init, signal.SIGKILL)

            launch = Launch(process, network, end, lambda: _memory_files(init))
            if supervisor:
                supervisor.order(partial(self._variables, egress=egress), opening=opening)
                launch = replace(launch, end=supervisor.end, begun=supervisor.begun)
            outcome = watch(launch, command, stop)
            # bwrap reports an exit code only for a command that it got as far as starting.
            if outcome.exit_code is not None and b"exit-code" not in status.read():
                reason = (outcome.stderr or outcome.stdout).decode(errors="replace").strip()
                raise Broken(f"The sandbox did not start: {reason[-500:]}")
        return outcome

    def _start(
        self, command: Command, options: bytes, syscalls: bytes, supervisor: Supervisor | None
    ) -> tuple[Process, BinaryIO]:
        """Start bubblewrap. Options go through a pipe: they hold variables, and anyone can read a command line."""
        with contextlib.ExitStack() as pipes:
            (options_out, options_in), (filter_out, filter_in) = _pipe(pipes), _pipe(pipes)
            status_out, status_in = _pipe(pipes)
            argv = [self._program, "--args", str(options_out.fileno()), "--json-status-fd", str(status_in.fileno())]
            lent = [options_out.fileno(), status_in.fileno()]
            if syscalls:
                argv += ["--seccomp", str(filter_out.fileno())]
                lent.append(filter_out.fileno())
            filter_in.write(syscalls)
            filter_in.close()
            inner, more = (supervisor.argv, supervisor.descriptors) if supervisor else (command.argv, [])
            process = spawn([*argv, *_INIT, *inner], command, lent + more)
            options_out.close()
            with contextlib.suppress(BrokenPipeError), options_in:  # a bwrap that died is reported by the caller
                options_in.write(options)
            return process, os.fdopen(os.dup(status_out.fileno()), "rb")

    def _variables(self, command: Command, egress: "Egress | None" = None) -> dict[str, str]:
        # With one name for every home, what Go and cargo built of the dependencies in it holds for every workdir.
        return self._host.variables(replace(command, home=SHORT_HOME), SHORT_HOME / "tmp", egress)

    def _options(self, command: Command) -> Iterator[str | Path]:
        yield from _NAMESPACES
        if command.network == "host":
            yield "--share-net"
        if command.rootless and os.geteuid() == 0:
            yield from ("--unshare-user", "--uid", str(launcher.NOBODY), "--gid", str(launcher.NOBODY))
        view = self._host.view(command)
        if command.sidecars or command.exits:
            view.allow(Path(launcher.__file__))
        yield from _mounts(view, command.home)
        yield from ("--chdir", command.cwd.absolute())
        for name, value in self._variables(command).items():
            if "\0" in name + value:  # it would end the option, and what follows would be read as more options
                raise Broken(f"The sandbox did not start: the variable {name!r} holds a NUL character")
            yield from ("--setenv", name, value)


def _pipe(pipes: contextlib.ExitStack) -> tuple[BinaryIO, BinaryIO]:
    out, into = os.pipe()
    return pipes.enter_context(os.fdopen(out, "rb")), pipes.enter_context(os.fdopen(into, "wb"))


def _mounts(view: View, home: Path) -> Iterator[str | Path]:
    rules = view.effective()
    if view.access(Path("/")):
        yield from ("--ro-bind", "/", "/", "--tmpfs", SHORT_HOME.parent)
        rules = rules[1:]
    yield from (*_KERNEL, "--tmpfs", "/tmp")
    covers = []
    for path, access in rules:
        if access != "hide":
            yield from ("--bind" if access == "write" else "--ro-bind", path, path)
        elif path.is_dir():
            yield from ("--tmpfs", path)
            covers.append(path)
        else:
            yield from ("--ro-bind", "/dev/null", path)  # mounted without devices, so it cannot be opened
    yield from ("--bind", home.resolve(), SHORT_HOME)
    for link, target in view.links.items():
        if view.access(link) in (None, "hide") and link.parts[1] not in ("proc", "dev") and link != Path("/tmp"):
            yield from ("--symlink", target, link)
    for path in (*covers, Path("/")):
        yield from ("--remount-ro", path)


def _memory_files(init: int | None) -> int:
    used = 0
    with contextlib.suppress(OSError):
        # Until bwrap has built the new root, these paths are still the machine's own.
        if Path(f"/proc/{init}/comm").read_bytes() != b"bwrap\n":
            for name in _MEMORY_FILESYSTEMS:
                inside, outside = Path(f"/proc/{init}/root/{name}"), Path("/", name)
                if not inside.samefile(outside):
                    space = os.statvfs(inside)
                    used += (space.f_blocks - space.f_bfree) * space.f_frsize
    return used
