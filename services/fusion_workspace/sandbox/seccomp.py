"""A system-call filter for what neither namespaces nor Landlock close: socket families and the kernel's keyrings."""

import errno
import os
import struct
from functools import cache
from typing import NamedTuple


class _Calls(NamedTuple):
    """A machine's audit number, and the numbers of its system calls."""

    architecture: int
    socket: int
    connect: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    prctl: int
    seccomp: int
    keyrings: tuple[int, ...]


_MACHINES = {
    "x86_64": _Calls(0xC000003E, 41, 42, 44, 46, 307, 157, 317, (248, 249, 250)),
    "aarch64": _Calls(0xC00000B7, 198, 203, 206, 211, 269, 167, 277, (217, 218, 219)),
}
_IO_URING_SETUP = 425  # a ring opens sockets without calling socket()
_X32 = 0x40000000
_UNIX, _INET, _INET6, _NETLINK = 1, 2, 10, 16
_STREAM, _TYPE_BITS, _TCP = 1, 0xF, 6
_FAST_OPEN = 0x20000000  # a flag with which a send connects
_SET_DUMPABLE = 4

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_SET, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000


def supported() -> bool:
    return os.uname().machine in _MACHINES


def own_call() -> int:
    """The number of the call that installs a filter."""
    return _MACHINES[os.uname().machine].seccomp


@cache
def program(*, internet: bool, unix: bool, guarded: bool = False) -> bytes:
    """The filter, in classic BPF. It is empty on a machine whose system calls are not listed here.

    With `guarded`, the internet is TCP alone, and each connection is put to the launcher's guard.
    """
    if not supported():
        return b""
    calls = _MACHINES[os.uname().machine]
    families = [_NETLINK]
    if unix:
        families.append(_UNIX)
    if internet:
        families += [_INET, _INET6]
    missing, allow = _step(_RETURN, _FAIL | errno.ENOSYS), _step(_RETURN, _ALLOW)
    steps = [
        _step(_LOAD, _ARCHITECTURE),
        _step(_IF_EQUAL, calls.architecture, then=1) + missing,
        _step(_LOAD, _NUMBER),
        _step(_IF_AT_LEAST, _X32, otherwise=1) + missing,
        *(_step(_IF_EQUAL, call, otherwise=1) + missing for call in (*calls.keyrings, _IO_URING_SETUP)),
        _guarding(calls) if guarded else b"",
        _step(_LOAD, _NUMBER),
        _step(_IF_EQUAL, calls.socket, then=1) + allow,
        _step(_LOAD, _FIRST_ARGUMENT),
        *(_step(_IF_EQUAL, family, otherwise=1) + allow for family in families),
        _step(_RETURN, _FAIL | errno.EACCES),
    ]
    return b"".join(steps)


def _guarding(calls: _Calls) -> bytes:
    """Steps that leave `connect` as the one way to another server."""
    refuse, unsupported = (_step(_RETURN, _FAIL | error) for error in (errno.EACCES, errno.EOPNOTSUPP))
    only_tcp = _step(_LOAD, _argument(1)) + _step(_AND, _TYPE_BITS) + _step(_IF_EQUAL, _STREAM, then=1) + refuse
    only_tcp += _step(_LOAD, _argument(2)) + _step(_IF_EQUAL, 0, then=2) + _step(_IF_EQUAL, _TCP, then=1) + refuse
    sends = {calls.sendto: 3, calls.sendmsg: 2, calls.sendmmsg: 3}  # which argument has the flags
    steps = [
        _when(_NUMBER, calls.connect, _step(_RETURN, _ASK)),
        *(_when(_NUMBER, calls.socket, _when(_FIRST_ARGUMENT, family, only_tcp)) for family in (_INET, _INET6)),
        *(
            _when(_NUMBER, call, _step(_LOAD, _argument(at)) + _step(_IF_SET, _FAST_OPEN, otherwise=1) + unsupported)
            for call, at in sends.items()
        ),
        # The guard could not read the addresses of a program that hides its memory, so that succeeds and does nothing.
        _when(_NUMBER, calls.prctl, _when(_FIRST_ARGUMENT, _SET_DUMPABLE, _step(_RETURN, _FAIL))),
    ]
    return b"".join(steps)


def _argument(number: int) -> int:
    return _FIRST_ARGUMENT + 8 * number


def _when(field: int, value: int, steps: bytes) -> bytes:
    """The steps, if a field of the call has this value."""
    return _step(_LOAD, field) + _step(_IF_EQUAL, value, otherwise=len(steps) // 8) + steps


def _step(code: int, value: int, *, then: int = 0, otherwise: int = 0) -> bytes:
    """One instruction. `then` and `otherwise` say how many to skip."""
    return struct.pack("HBBI", code, then, otherwise, value)
