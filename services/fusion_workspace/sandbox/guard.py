"""Closes the network where there is no namespace for it: the kernel puts each `connect` of a command to the launcher.

A connection is made only to a server that the job has started, or to a listed port of this machine. The launcher makes
it, since the command could change an address after the check. Like `launcher`, this imports only quick modules.
"""
# ruff: noqa: PTH115, PTH123, PTH208

import _socket
import _thread
import errno
import fcntl
import os
import select
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_RECEIVE, _ANSWER, _STILL_WAITS, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_CALL = struct.Struct("QIIiIQ6Q")  # its id and thread, and in the last six its arguments
_GO_ON, _IN_PLACE, _PIDFD_GETFD = 1, 1, 438
_MAPPED = bytes(10) + b"\xff\xff"  # how IPv6 writes an IPv4 address
_SOCKET_DIAGNOSTICS, _BY_FAMILY, _LIST_ALL, _LISTENING = 4, 20, 0x301, 10


class Guard:
    """`ports` are this machine's that may be reached. `processes` lists the job's, and `call` calls the C library."""

    def __init__(
        self, ports: list[int], unix: bool, processes: "Callable[[], list[int]]", call: "Callable[..., int]"
    ) -> None:
        self._ports, self._unix, self._processes, self._call = ports, unix, processes, call
        self._own: set[str] = set()  # the job's sockets, as /proc names them
        self._inbox, inlet = _socket.socketpair()
        self.inlet = inlet.detach()  # each command sends its filter's listener here, before it starts
        _thread.start_new_thread(self._admit, ())

    def _admit(self) -> None:
        while True:
            for _, _, data in self._inbox.recvmsg(1, _socket.CMSG_SPACE(4), _socket.MSG_CMSG_CLOEXEC)[1]:
                _thread.start_new_thread(self._serve, struct.unpack("i", data))

    def _serve(self, listener: int) -> None:
        """Answer for one command and all that it starts, until they have gone."""
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        while waiting.poll()[0][1] & select.POLLIN:
            try:
                asked = _CALL.unpack(fcntl.ioctl(listener, _RECEIVE, bytes(_CALL.size)))
            except OSError:
                continue  # its thread was interrupted
            # A connection may have to wait for a busy server, which must not hold up the others.
            _thread.start_new_thread(self._answer, (listener, asked[0], asked[1], asked[6], asked[7], asked[8]))

    def _answer(self, listener: int, call: int, thread: int, descriptor: int, pointer: int, size: int) -> None:
        error, flags = 0, 0
        try:
            address = _read_memory(thread, pointer, min(size & 0xFFFFFFFF, 128))
            if self._unix and _family(address) == _socket.AF_UNIX:
                flags = _GO_ON  # Landlock refuses TCP, should the command have made it that meanwhile
            else:
                self._check(address)
                self._connect(listener, call, thread, descriptor & 0xFFFFFFFF, address)
        except OSError as failure:
            error = failure.errno or errno.EACCES
        except (ValueError, OverflowError, struct.error):
            error = errno.EINVAL
        try:
            fcntl.ioctl(listener, _ANSWER, struct.pack("QqiI", call, 0, -error, flags))
        except OSError:
            return  # its thread has gone

    def _check(self, address: bytes) -> None:
        """Raises what the command would meet on a loopback of its own."""
        host = _plain(address[8:24] if _family(address) == _socket.AF_INET6 else address[4:8])
        internet = _family(address) in (_socket.AF_INET, _socket.AF_INET6)
        if not internet or not _is_local(host):
            raise OSError(errno.ENETUNREACH, "")
        port = int.from_bytes(address[2:4], "big")
        if port in self._ports:
            return
        servers = _servers_at(host, port)
        if not servers <= self._own:
            self._own = {name for process in self._processes() for name in _open_files(process)}
        if not servers or not servers <= self._own:
            raise OSError(errno.ECONNREFUSED, "")

    def _connect(self, listener: int, call: int, thread: int, descriptor: int, address: bytes) -> None:
        try:
            ours = self._borrowed(thread, descriptor)
        except PermissionError:  # a container's own filter forbids that, so the command gets another socket
            ours = _replaced(listener, call, thread, descriptor, _family(address))
        try:
            fcntl.ioctl(listener, _STILL_WAITS, struct.pack("Q", call))  # so the thread's id was still its own
            self._call("connect", ours, address, len(address))
        finally:
            os.close(ours)

    def _borrowed(self, thread: int, descriptor: int) -> int:
        process = os.pidfd_open(int(_field(f"/proc/{thread}/status", "Tgid:")))
        try:
            return self._call("syscall", _PIDFD_GETFD, process, descriptor, 0)
        finally:
            os.close(process)


def _replaced(listener: int, call: int, thread: int, descriptor: int, family: int) -> int:
    flags = int(_field(f"/proc/{thread}/fdinfo/{descriptor}", "flags:"), 8)
    fresh = _socket.socket(family, _socket.SOCK_STREAM)
    fresh.setblocking(not flags & os.O_NONBLOCK)
    order = struct.pack("QIIII", call, _IN_PLACE, fresh.fileno(), descriptor, flags & os.O_CLOEXEC)
    fcntl.ioctl(listener, _ADD_DESCRIPTOR, order)
    return fresh.detach()


def _field(path: str, name: str) -> str:
    with open(path, errors="replace") as file:
        return next(line for line in file if line.startswith(name)).split()[1]


def _read_memory(thread: int, pointer: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, pointer)
    finally:
        os.close(memory)


def _family(address: bytes) -> int:
    return int(struct.unpack_from("H", address)[0])


def _plain(host: bytes) -> bytes:
    return host[12:] if host.startswith(_MAPPED) else host


def _is_local(host: bytes) -> bool:
    """Whether it is loopback, or the address of all zeros, which means the same."""
    return (len(host) == 4 and host[0] == 127) or host in (bytes(4), bytes(16), bytes(15) + b"\1")


def _servers_at(host: bytes, port: int) -> set[str]:
    """The sockets that could take a connection to this address."""
    found = set()
    for family in (_socket.AF_INET, _socket.AF_INET6):
        for bound, number, inode in listeners(family):
            if number == port and (bound == host or not any(bound) or not any(host)):
                found.add(f"socket:[{inode}]")
    return found


def listeners(family: int) -> list[tuple[bytes, int, int]]:
    """The address, port and inode of each listening TCP socket. /proc/net/tcp has them too, but is far slower."""
    found: list[tuple[bytes, int, int]] = []
    kernel = _socket.socket(_socket.AF_NETLINK, _socket.SOCK_DGRAM, _SOCKET_DIAGNOSTICS)
    try:
        question = struct.pack("BBxxI48x", family, _socket.IPPROTO_TCP, 1 << _LISTENING)
        kernel.send(struct.pack("IHH8x", 16 + len(question), _BY_FAMILY, _LIST_ALL) + question)
        while True:
            rows = kernel.recv(1 << 16)
            while rows:
                size, kind = struct.unpack_from("IH", rows)
                if kind != _BY_FAMILY:  # the end, or an error
                    error = -struct.unpack_from("i", rows, 16)[0]
                    if error and family == _socket.AF_INET:  # a kernel may have no IPv6
                        raise OSError(error, "the kernel does not list its sockets")
                    return found
                bound = _plain(rows[24:40]) if family == _socket.AF_INET6 else rows[24:28]
                found.append((bound, int.from_bytes(rows[20:22], "big"), struct.unpack_from("I", rows, 84)[0]))
                rows = rows[size:]
    finally:
        kernel.close()


def _open_files(process: int) -> list[str]:
    names = []
    try:
        for number in os.listdir(f"/proc/{process}/fd"):
            try:
                names.append(os.readlink(f"/proc/{process}/fd/{number}"))
            except OSError:
                continue
    except OSError:
        pass
    return names
