"""A system-call filter for what neither namespaces nor Landlock close: socket families and the kernel's keyrings."""

import errno
import os
import struct
from functools import cache

# By machine: its audit number, then socket, add_key, request_key and keyctl.
_MACHINES = {"x86_64": (0xC000003E, 41, 248, 249, 250), "aarch64": (0xC00000B7, 198, 217, 218, 219)}
_IO_URING_SETUP = 425  # a ring opens sockets without calling socket()
_X32 = 0x40000000
_UNIX, _INET, _INET6, _NETLINK = 1, 2, 10, 16

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def supported() -> bool:
    return os.uname().machine in _MACHINES


@cache
def program(*, internet: bool, unix: bool) -> bytes:
    """The filter, in classic BPF. It is empty on a machine whose system calls are not listed here."""
    if not supported():
        return b""
    architecture, socket, *keyrings = _MACHINES[os.uname().machine]
    families = [_NETLINK]
    if unix:
        families.append(_UNIX)
    if internet:
        families += [_INET, _INET6]
    missing, allow = _step(_RETURN, _FAIL | errno.ENOSYS), _step(_RETURN, _ALLOW)
    steps = [
        _step(_LOAD, _ARCHITECTURE),
        _step(_IF_EQUAL, architecture, then=1) + missing,
        _step(_LOAD, _NUMBER),
        _step(_IF_AT_LEAST, _X32, otherwise=1) + missing,
        *(_step(_IF_EQUAL, call, otherwise=1) + missing for call in (*keyrings, _IO_URING_SETUP)),
        _step(_IF_EQUAL, socket, then=1) + allow,
        _step(_LOAD, _FIRST_ARGUMENT),
        *(_step(_IF_EQUAL, family, otherwise=1) + allow for family in families),
        _step(_RETURN, _FAIL | errno.EACCES),
    ]
    return b"".join(steps)


def _step(code: int, value: int, *, then: int = 0, otherwise: int = 0) -> bytes:
    """One instruction. `then` and `otherwise` say how many to skip."""
    return struct.pack("HBBI", code, then, otherwise, value)
