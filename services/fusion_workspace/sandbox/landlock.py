"""Landlock with a seccomp filter: needs no privilege and no namespace, so it works in a restricted pod."""

import contextlib
import os
import socket
import sys
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from fusion_contracts.names import Isolation
from fusion_runtime.worker.sandbox import Command, Outcome
from fusion_workspace.sandbox import guard, launcher, seccomp
from fusion_workspace.sandbox.machine.host import Host
from fusion_workspace.sandbox.machine.view import View
from fusion_workspace.sandbox.supervised import run_supervised
from fusion_workspace.sandbox.temp import short_temp

_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST, _REMOVE_FILE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 5
_MAKE_CHAR, _MAKE_FILE, _MAKE_BLOCK = 1 << 6, 1 << 8, 1 << 11
_REFER, _TRUNCATE, _IOCTL, _CONNECT_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_ADDED_IN_ABI = {1: _REFER - 1, 2: _REFER, 3: _TRUNCATE, 5: _IOCTL, 9: _CONNECT_UNIX}
_NETWORK_ABI, _SCOPES_ABI, _UNIX_ABI = 4, 6, 9
_CONNECT_TCP = 2
_ACTION_AVAILABLE, _ASK_A_LISTENER = 2, 0x7FC00000
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

_READ = _EXECUTE | _READ_FILE | _LIST
_WRITE = sum(_ADDED_IN_ABI.values()) & ~(_MAKE_CHAR | _MAKE_BLOCK)
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL | _CONNECT_UNIX
_DEVICE = _READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
_SHARED_MEMORY = Path("/dev/shm")


class Landlock:
    isolation: Isolation = "landlock"

    def __init__(self, host: Host, abi: int) -> None:
        self._host, self._abi = host, abi
        self._handled = sum(rights for since, rights in _ADDED_IN_ABI.items() if since <= abi)
        # An older Landlock cannot tell a command's own Unix sockets from Docker's or the desktop's.
        self._unix = abi >= _UNIX_ABI or host.environ.get("FUSION_UNIX_SOCKETS") == "allow"
        # Nor can any tell a new terminal from one that the user types passwords into.
        self._terminals = not any(os.access(terminal, os.R_OK) for terminal in Path("/dev/pts").glob("[0-9]*"))

    @classmethod
    def probe(cls, host: Host) -> "Landlock | str":
        try:
            abi = launcher.landlock_abi()
        except OSError as error:
            return f"the kernel does not offer it ({os.strerror(error.errno or 0)})"
        if why := _why_unguarded():
            return f"the network cannot be closed under it, since {why}"
        return cls(host, abi)

    @property
    def limitations(self) -> list[str]:
        found = {
            "Commands cannot use UDP, and share this machine's port numbers.": True,
            "A program that races its own threads can reach the network (fixed in Linux 6.7).": (
                self._abi < _NETWORK_ABI and self._unix
            ),
            "Commands see other processes' command lines, share /dev/shm, and cannot write to /tmp.": True,
            "Commands can change the mode and times of files that they cannot read.": True,
            "Commands can truncate files that they cannot write (fixed in Linux 6.2).": self._abi < 3,
            "Commands can signal your other processes (fixed in Linux 6.12).": self._abi < _SCOPES_ABI,
            "Commands cannot open Unix sockets; FUSION_UNIX_SOCKETS=allow lets them.": not self._unix,
            "Commands can reach your other programs' Unix sockets.": self._abi < _UNIX_ABI and self._unix,
            "Commands cannot open pseudo-terminals.": not self._terminals,
        }
        return [sentence for sentence, holds in found.items() if holds]

    def run(self, command: Command, stop: threading.Event) -> Outcome:
        guarded = command.network == "loopback"
        with short_temp(self._host.furnish(command.home)) as temp, self._host.egress(command) as egress:
            guarding = (seccomp.own_call(), egress.ports if egress else [], self._unix) if guarded else None
            confinement = (
                self._handled,
                _CONNECT_TCP if guarded and self._abi >= _NETWORK_ABI else 0,  # only the guard connects
                _ABSTRACT_SOCKETS_AND_SIGNALS if self._abi >= _SCOPES_ABI else 0,
                list(self._rules(self._host.view(replace(command, write=[*command.write, temp])))),
                seccomp.program(internet=command.network != "none", unix=self._unix, guarded=guarded),
            )
            variables = partial(self._host.variables, temp=temp, egress=egress)
            return run_supervised(command, stop, variables, command.network, confinement, guarding)

    def _rules(self, view: View) -> Iterator[tuple[str, int]]:
        hidden = [path for path, access in view.rules.items() if access == "hide"]
        for path, access in view.effective():
            if access != "hide":
                yield from _around(path, _WRITE if access == "write" else _READ, hidden)
        # Landlock itself keeps other processes' environment, memory and open files out of reach.
        yield "/proc", _READ_FILE | _LIST
        terminals = ("/dev/ptmx", "/dev/pts") if self._terminals else ()
        for device in (*_DEVICES, *terminals):
            yield os.path.realpath(device), _DEVICE
        # POSIX semaphores live here. Without the right to list it, a name has to be known.
        if not any(path.is_relative_to(_SHARED_MEMORY) for path in view.rules):
            yield str(_SHARED_MEMORY), _READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_FILE | _REMOVE_FILE


def _why_unguarded() -> str | None:
    """What keeps the launcher from deciding on a command's connections here, if anything does."""
    if not seccomp.supported():
        return "Fusion does not know this processor's system calls"
    try:
        launcher.call("syscall", seccomp.own_call(), _ACTION_AVAILABLE, 0, _ASK_A_LISTENER.to_bytes(4, sys.byteorder))
        guard.listeners(socket.AF_INET)
    except OSError:
        return "the kernel lacks seccomp notifications or socket diagnostics"
    if int(launcher.read_proc("sys/kernel/yama/ptrace_scope") or 0) > (2 if os.geteuid() == 0 else 1):
        return "kernel.yama.ptrace_scope keeps a process from reading its children"
    return None


def _around(path: Path, rights: int, hidden: list[Path]) -> Iterator[tuple[str, int]]:
    """The paths to allow. Landlock cannot deny, so a folder with something hidden in it is allowed piece by piece."""
    within = str(path).rstrip("/") + "/"
    inside = [secret for secret in hidden if str(secret).startswith(within)]
    if not inside:
        yield str(path), rights if os.path.isdir(path) else rights & _FOR_FILES  # noqa: PTH112
        return
    if all(os.path.isfile(secret) for secret in inside):  # noqa: PTH113
        yield str(path), _LIST
    on_the_way = {secret.parts[len(path.parts)] for secret in inside}
    with contextlib.suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if entry.name not in on_the_way:
                yield entry.path, rights if entry.is_dir() else rights & _FOR_FILES
            elif path / entry.name not in inside:
                yield from _around(path / entry.name, rights, inside)
