"""Starts one command after its sidecars, confined if asked, and outlives everything that they start.

It is run by `python -I -S`, so it imports only quick modules of the standard library. Its argument is a socket to
the service. The order comes over it, news goes back over it a line at a time, and when it closes, because the service
says so or has died, every descendant is killed.
"""
# ruff: noqa: PTH123, PTH208 (pathlib takes longer to import than all the rest)

import marshal
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # Landlock's handled rights, its network's, its scopes and its rules, then a seccomp program.
    Confinement = tuple[int, int, int, list[tuple[str, int]], bytes]
    # The number of the seccomp call, the ports of this machine that may be reached, and whether Unix sockets may.
    Guarding = tuple[int, list[int], bool]

# `signal` would import `enum`, which doubles the start-up time.
_signal = __import__("_signal")

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 22, 36, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PR_SET_SECUREBITS, _NO_SETUID_FIXUP, _PR_CAP_AMBIENT, _RAISE = 28, 4, 47, 2
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE, _CLONE_NEWUSER = 0x20080522, 1, 0x10000000
_SET_FILTER, _WITH_LISTENER, _WAIT_KILLABLE = 1, 8, 32
NOBODY = 65534
_CLOCK_TICK = 0.03  # files' times are this coarse at worst, and must tell the command's writes from later ones
_ASK_EVERY, _HEAD_START, _GRACE = 0.05, 1.0, 5.0  # seconds: between tries of `ready`, without one, and to shut down
_LISTS_CHILDREN = os.access(f"/proc/self/task/{os.getpid()}/children", os.R_OK)
_FUNCTIONS: "dict[str, Callable[..., int]]" = {}


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call the C library."""
    import ctypes

    if function not in _FUNCTIONS:  # opening the library costs far more than a call, and each rule is one
        _FUNCTIONS[function] = getattr(ctypes.CDLL(None, use_errno=True), function)
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    result = _FUNCTIONS[function](*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def landlock_abi() -> int:
    return call("syscall", _CREATE_RULESET, None, 0, 1)


def descendants(root: int, most: int = sys.maxsize) -> list[int]:
    """The processes below `root`. It stops looking once it has more than `most`."""
    table = None if _LISTS_CHILDREN else _children_by_parent()
    found = [root]
    for pid in found:
        if len(found) - 1 > most:
            break
        found += _children(pid) if table is None else table.pop(pid, [])
    return found[1:]


def _children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(child) for thread in threads for child in read_proc(f"{pid}/task/{thread}/children").split()]


def _children_by_parent() -> dict[int, list[int]]:
    if sys.platform == "linux":
        stats = ((pid, read_proc(f"{pid}/stat")) for pid in os.listdir("/proc") if pid.isdigit())
        pairs = [(int(pid), int(stat.rpartition(b")")[2].split()[1])) for pid, stat in stats if stat]
    else:
        pairs = list(ps("ppid").items())
    table: dict[int, list[int]] = {}
    for pid, parent in pairs:
        table.setdefault(parent, []).append(pid)
    return table


def ps(column: str) -> dict[int, int]:
    """A number for each process, where there is no /proc."""
    import subprocess

    listing = subprocess.run(["/bin/ps", "-A", "-o", "pid=", "-o", f"{column}="], capture_output=True, check=False)
    return {int(pid): int(value) for pid, value in map(bytes.split, listing.stdout.splitlines())}


def read_proc(name: str) -> bytes:
    """A process's file in /proc. Empty if the process has gone."""
    try:
        with open(f"/proc/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _pack(*fields: tuple[int, int]) -> bytes:
    return b"".join(value.to_bytes(size, sys.byteorder) for value, size in fields)


def _keep_capabilities(kept: int) -> None:
    call("capset", _pack((_CAPABILITY_VERSION, 4), (0, 4)), _pack((kept, 4)) * 3 + bytes(12))


def _pass_for_nobody() -> bool:
    """Have root and its files go by another number, if this machine allows a user namespace."""
    group = os.getegid()
    maps = {"setgroups": "deny", "uid_map": f"{NOBODY} 0 1", "gid_map": f"{NOBODY} {group} 1"}

    def enter() -> None:
        call("unshare", _CLONE_NEWUSER)
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)

    # A namespace that cannot be mapped cannot be left either, so a child tries first.
    if (trial := os.fork()) == 0:
        try:
            enter()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(trial, 0)[1]:
        return False
    enter()
    return True


def _become_nobody() -> int:
    """Leave root, and return the one capability that is kept: the job's files are root's. Landlock still holds."""
    try:
        call("prctl", _PR_SET_SECUREBITS, _NO_SETUID_FIXUP, 0, 0, 0)
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    except OSError:
        return 0  # a root with no powers stays root
    _keep_capabilities(1 << _CAP_DAC_OVERRIDE)
    call("prctl", _PR_CAP_AMBIENT, _RAISE, _CAP_DAC_OVERRIDE, 0, 0)
    return 1 << _CAP_DAC_OVERRIDE


def _confine(confinement: "Confinement", kept: int, guarding: "Guarding | None") -> int | None:
    """Confine this process. With `guarding`, it returns the descriptor on which its connections are asked about."""
    import ctypes

    handled, network, scoped, rules, seccomp = confinement
    ruleset = call("syscall", _CREATE_RULESET, _pack((handled, 8), (network, 8), (scoped, 8)), 24, 0)
    for path, rights in rules:
        try:
            target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue  # it has gone, or is out of this user's reach anyway
        call("syscall", _ADD_RULE, ruleset, 1, _pack((rights & handled, 8), (target, 4)), 0)
        os.close(target)
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _keep_capabilities(kept)  # root's powers reach past Landlock
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    code = ctypes.create_string_buffer(seccomp)
    program = _pack((len(seccomp) // 8, 8), (ctypes.addressof(code), 8))
    if not guarding:
        call("prctl", _PR_SET_SECCOMP, 2, program, 0, 0)
        return None
    try:
        return call("syscall", guarding[0], _SET_FILTER, _WITH_LISTENER | _WAIT_KILLABLE, program)
    except OSError:  # before Linux 5.19, a signal may interrupt a connection that the guard is making
        return call("syscall", guarding[0], _SET_FILTER, _WITH_LISTENER, program)


def _send_descriptor(way: int, descriptor: int) -> None:
    import _socket

    end = _socket.socket(fileno=way)
    end.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, _pack((descriptor, 4)))])
    end.detach()


def _open_ports(way: int, ports: list[int]) -> None:
    """Listen on these ports of the job's own loopback, and hand each listener to the service."""
    import _socket

    for port in ports:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", port))
        listener.listen(512)
        _send_descriptor(way, listener.fileno())
        listener.close()
    os.close(way)


def _become(argv: list[str], env: dict[str, str]) -> int:
    """Replace this process with the command, or return the status that a shell would give."""
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        os.write(2, os.fsencode(f"{argv[0]}: {'not found' if missing else error.strerror}\n"))
        return 127 if missing else 126


class _HungUp(Exception):
    """The service no longer wants the command."""


class _Children:
    def __init__(self, service: int, confinement: "Confinement | None", guarding: "Guarding | None") -> None:
        self._service, self._confinement, self._guarding = service, confinement, guarding
        self._guard = None
        if guarding:
            self._guard = __import__("guard").Guard(*guarding[1:], lambda: descendants(os.getpid()), call)
        self.statuses: dict[int, int] = {}  # of those that have exited
        self._wakeup, signalled = os.pipe()
        os.set_blocking(signalled, False)
        _signal.set_wakeup_fd(signalled, warn_on_full_buffer=False)
        for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
            _signal.signal(number, lambda *_: None)

    def tell(self, *words: object) -> None:
        os.write(self._service, f"{' '.join(map(str, words))}\n".encode())

    def start(self, argv: list[str], env: dict[str, str], log: int | None = None, as_nobody: bool = False) -> int:
        if child := os.fork():
            self.statuses.pop(child, None)
            return child
        status = 125
        try:
            os.setsid()
            if log is not None:
                for number, stream in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
                    os.dup2(stream, number)
            kept = _become_nobody() if as_nobody else 0
            if sys.platform == "linux":
                call("prctl", _PR_SET_PDEATHSIG, _signal.SIGKILL, 0, 0, 0)
            listener = _confine(self._confinement, kept, self._guarding) if self._confinement else None
            if self._guard and listener is not None:
                _send_descriptor(self._guard.inlet, listener)
            status = _become(argv, env)
        except (OSError, ValueError) as error:
            self.tell("broken", ascii(error))
        finally:
            os._exit(status)

    def wait(self, done: "Callable[[], bool]", seconds: float | None = None) -> bool:
        """Wait until `done`, and say whether that was in time."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while True:
            self._reap()
            left = None if deadline is None else deadline - time.monotonic()
            if done() or (left is not None and left <= 0):
                return done()
            if ready := select.select([self._service, self._wakeup], [], [], left)[0]:  # noqa: SIM102
                if self._service in ready or any(number != _signal.SIGCHLD for number in os.read(self._wakeup, 4096)):
                    raise _HungUp

    def end(self, targets: list[int], number: int = _signal.SIGKILL, seconds: float = float("inf")) -> None:
        """Signal these, and wait for all to go. Orphans become our children, so no child means nothing is left."""
        deadline = time.monotonic() + seconds
        while True:
            _kill(targets, number)
            if not self._reap() or time.monotonic() > deadline:
                return
            targets = descendants(os.getpid()) if number == _signal.SIGKILL else []
            time.sleep(0.001)

    def _reap(self) -> bool:
        """Collect those that have exited, and say whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(ended[1])
                self.statuses[ended[0]] = code if code >= 0 else 128 - code
        except ChildProcessError:
            return False
        return True


def _kill(targets: list[int], number: int) -> None:
    for target in targets:
        try:
            os.kill(target, number)
        except OSError:
            continue


def _members(group: int) -> list[int]:
    """Our descendants in a process group. Its number alone could be another program's, once its leader has gone."""
    found = []
    for process in descendants(os.getpid()):
        try:
            if os.getpgid(process) == group:
                found.append(process)
        except OSError:
            continue
    return found


def _await_ready(children: _Children, sidecar: int, ask: "Callable[[], int] | None", seconds: float) -> bool:
    """Whether a sidecar can be used. One that exits with 0 has put itself in the background."""

    def failed() -> bool:
        return bool(children.statuses.get(sidecar))

    if ask is None:
        return not children.wait(failed, _HEAD_START)
    deadline, asking = time.monotonic() + seconds, 0
    while not failed() and time.monotonic() < deadline:
        asking = ask()
        children.wait(lambda: failed() or asking in children.statuses, deadline - time.monotonic())  # noqa: B023
        if children.statuses.get(asking) == 0:
            return not failed()
        children.wait(failed, _ASK_EVERY)
    return False


def main() -> int:
    # A busy service hands over a number too high for select().
    service = os.dup(int(sys.argv[1]))
    os.close(int(sys.argv[1]))
    with open(service, "rb", closefd=False) as orders:
        argv, env, confinement, guarding, opening, rootless, sidecars = marshal.load(orders)
    if opening:
        _open_ports(*opening)
    still_root = False
    if sys.platform == "linux":
        still_root = rootless and os.geteuid() == 0 and not _pass_for_nobody()
        call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    children = _Children(service, confinement, guarding)
    children.tell("launched")
    for *_, log, answers in sidecars:
        os.set_inheritable(log, False)
        os.set_inheritable(answers, False)
    started: list[int] = []
    command = 0
    try:
        for run, ready, seconds, own, log, answers in sidecars:

            def ask(line: str = ready, own: dict[str, str] = own, answers: int = answers) -> int:
                os.ftruncate(answers, 0)
                return children.start(["/bin/sh", "-c", line], own, answers, still_root)

            started.append(children.start(["/bin/sh", "-c", run], own, log, still_root))
            if not _await_ready(children, started[-1], ask if ready else None, seconds):
                children.tell("unstarted", len(started) - 1, children.statuses.get(started[-1], 0))
                return 1
        if sidecars:
            children.tell("ready")
            if not os.read(service, 1):
                raise _HungUp
        command = children.start(argv, env)
        children.wait(lambda: command in children.statuses)
        for number, sidecar in enumerate(started):
            if status := children.statuses.get(sidecar):
                children.tell("died", number, status)
        return children.statuses[command]
    except _HungUp:
        return 137
    finally:
        try:
            if started:  # a database that is killed leaves its locks and shared memory behind
                _kill(_members(command), _signal.SIGKILL)
                time.sleep(_CLOCK_TICK)
                children.tell("stopping", time.time_ns() - int(_CLOCK_TICK * 1e9) // 2)
                children.end(descendants(os.getpid()), _signal.SIGTERM, _GRACE)
        finally:
            children.end(descendants(os.getpid()))
