"""The way out of a closed network: an HTTP proxy in the worker that reaches only what is allowed, and notes it."""

import base64
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Self
from urllib.parse import unquote, urlsplit

from fusion_runtime.worker.sandbox import Exits
from fusion_workspace.sandbox.network import hosts
from fusion_workspace.sandbox.network.hosts import Server

_HEAD_BYTES = 1 << 16
_CHUNK = 1 << 18
_CONNECTING = 30  # seconds
_CONNECTIONS = 512  # at once
_NOTED = 50  # servers
_DIRECT = "localhost,127.0.0.1,::1,0.0.0.0"  # the last is what many servers print as their address
_HOP_BY_HOP = (b"connection:", b"proxy-connection:", b"proxy-authorization:", b"keep-alive:", b"host:")


class _Refused(Exception):
    """A server that the command may not reach."""


class Egress:
    """One command's proxy. `environ` is the worker's, whose own proxy is then used to get out."""

    def __init__(self, exits: Exits, environ: Mapping[str, str]) -> None:
        self._exits, self._environ = exits, environ
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=_CONNECTIONS)
        self._port: int = self._listener.getsockname()[1]
        self.ports = [self._port, *hosts.local_ports(exits)]  # what the command has to reach on its loopback
        self._room = threading.Semaphore(_CONNECTIONS)
        self._open: set[socket.socket] = set()
        self._closed = False

    def __enter__(self) -> Self:
        self._serve(self._listener)
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # its thread then wakes, and closes it

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """The command's variables, with those that send its programs here."""
        url = f"http://127.0.0.1:{self._port}"
        proxies = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": _DIRECT}
        java = [f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={self._port}" for scheme in ("http", "https")]
        java.append("-Daether.connector.http.useSystemProperties=true")  # for Maven
        return {
            **{name: value for name, value in given.items() if name.upper() != "ALL_PROXY"},
            **proxies,
            **{name.lower(): value for name, value in proxies.items()},
            # These take the place of a proxy in a tool's own settings.
            "YARN_HTTP_PROXY": url,
            "YARN_HTTPS_PROXY": url,
            "npm_config_proxy": url,
            "npm_config_https_proxy": url,
            "CARGO_HTTP_PROXY": url,
            "PIP_PROXY": url,
            "JAVA_TOOL_OPTIONS": " ".join([given.get("JAVA_TOOL_OPTIONS", ""), *java]),
        }

    def inlet(self) -> socket.socket:
        """A socket over which a launcher sends a listener for each of `ports`, on the command's own loopback."""

        def receive(ours: socket.socket, _: ExitStack) -> None:
            for _port in self.ports:
                for descriptor in socket.recv_fds(ours, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]:
                    self._serve(socket.socket(fileno=descriptor))

        ours, theirs = socket.socketpair()
        self._start(receive, ours)
        return theirs

    def _serve(self, listener: socket.socket) -> None:
        port = listener.getsockname()[1]
        handle = self._proxy if port == self._port else partial(self._forward, port)
        self._start(partial(self._accept, handle), listener)

    def _start(self, work: Callable[[socket.socket, ExitStack], None], connection: socket.socket) -> None:
        def run() -> None:
            with suppress(OSError), ExitStack() as held:
                work(self._held(connection, held), held)

        threading.Thread(target=run, name="egress", daemon=True).start()

    def _held(self, connection: socket.socket, held: ExitStack) -> socket.socket:
        held.enter_context(connection)
        self._open.add(connection)
        held.callback(self._open.discard, connection)
        if self._closed:
            raise ConnectionAbortedError
        return connection

    def _accept(
        self, handle: Callable[[socket.socket, ExitStack], None], listener: socket.socket, _: ExitStack
    ) -> None:
        def counted(client: socket.socket, held: ExitStack) -> None:
            held.callback(self._room.release)
            handle(client, held)

        while self._room.acquire():
            self._start(counted, listener.accept()[0])

    def _forward(self, port: int, client: socket.socket, held: ExitStack) -> None:
        _splice(client, self._held(socket.create_connection(("localhost", port), _CONNECTING), held))

    def _proxy(self, client: socket.socket, held: ExitStack) -> None:
        head, rest = _read_head(client)
        try:
            method, target, version = head[0].decode().split(" ")
            tunnel = method == "CONNECT"
            if not tunnel and not target.startswith("http://"):
                raise ValueError("it asks for no web address")
            server = Server.of(f"https://{target}" if tunnel else target)
            addresses, upstream = self._allowed(server), self._upstream(server, tunnel)
            far = self._held(_connected(addresses, server, upstream), held)
        except _Refused as refusal:
            return _reply(client, "403", str(refusal))
        except (OSError, ValueError) as error:
            return _reply(client, "502", f"Fusion's proxy could not connect: {type(error).__name__}")
        authority = f"{server.name}:{server.port}"
        if tunnel and not upstream:
            client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        elif tunnel:
            far.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{_log_in(upstream)}\r\n".encode())
        else:  # one request for each connection, since the next could name another server
            parts = urlsplit(target)
            path = parts._replace(scheme="", netloc="", path=parts.path or "/").geturl()
            line = f"{method} {f'http://{authority}' if upstream else ''}{path} {version}\r\n"
            own = f"Host: {authority.removesuffix(':80')}\r\nConnection: close\r\n{_log_in(upstream)}"
            kept = b"".join(header + b"\r\n" for header in head[1:] if not header.lower().startswith(_HOP_BY_HOP))
            far.sendall((line + own).encode() + kept + b"\r\n")
        far.sendall(rest)
        return _splice(client, far)

    def _allowed(self, server: Server) -> list[str]:
        """Where the server is, or `_Refused`. A refused name is not looked up, since that would send it out."""
        exits = self._exits
        listed = hosts.is_listed(server, exits)
        addresses = hosts.addresses_of(server) if listed or exits.public else []
        allowed = (listed or exits.public) and all(hosts.may_lead_to(server, each, listed=listed) for each in addresses)
        noted = exits.reached if allowed else exits.refused
        if allowed or len(noted) < _NOTED:
            noted.add(server.pattern)
        if not allowed:
            raise _Refused(f"Fusion refused {server.pattern}, which is not in `hosts`")
        return addresses

    def _upstream(self, server: Server, tunnel: bool) -> str:
        """The address of the worker's own proxy, if that is the way to this server."""

        def setting(name: str) -> str:
            return self._environ.get(name) or self._environ.get(name.upper(), "")

        proxy = setting("https_proxy" if tunnel else "http_proxy") or setting("all_proxy")
        if not proxy or server.is_local:
            return ""
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        if proxy_bypass_environment(f"{server.host}:{server.port}", {"no": setting("no_proxy")}):
            return ""
        return proxy if "://" in proxy else f"http://{proxy}"


def _connected(addresses: list[str], server: Server, upstream: str) -> socket.socket:
    """A connection to the worker's proxy, or else to one of the very addresses that were checked."""
    if upstream:
        if urlsplit(upstream).scheme != "http":
            raise ValueError("only an http:// proxy can be used")
        return socket.create_connection(Server.of(upstream), _CONNECTING)
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, server.port), _CONNECTING / 6)
    if not addresses:
        raise socket.gaierror
    return socket.create_connection((addresses[-1], server.port), _CONNECTING)


def _log_in(upstream: str) -> str:
    parts = urlsplit(upstream)
    if parts.username is None:
        return ""
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return f"Proxy-Authorization: Basic {base64.b64encode(pair.encode()).decode()}\r\n"


def _read_head(client: socket.socket) -> tuple[list[bytes], bytes]:
    """A request's first lines, and what has come after them."""
    data = b""
    while b"\r\n\r\n" not in data:
        more = client.recv(_HEAD_BYTES)
        if not more or len(data) > _HEAD_BYTES:
            raise ConnectionAbortedError
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    return head.splitlines() or [b""], rest


def _reply(client: socket.socket, status: str, why: str) -> None:
    """The reason is in the status line too, which is all that most programs show of a proxy's answer."""
    client.sendall(f"HTTP/1.1 {status} {why}\r\nConnection: close\r\nContent-Length: {len(why)}\r\n\r\n{why}".encode())


def _splice(one: socket.socket, other: socket.socket) -> None:
    """Pass bytes both ways until both have ended."""
    back = threading.Thread(target=_copy, args=(other, one), name="egress", daemon=True)
    for connection in (one, other):
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    back.start()
    _copy(one, other)
    back.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    ending = socket.SHUT_WR
    try:
        while data := source.recv(_CHUNK):
            target.sendall(data)
    except OSError:
        ending = socket.SHUT_RDWR
    with suppress(OSError):
        target.shutdown(ending)
