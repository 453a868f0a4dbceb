"""Which servers a command with a closed network may reach."""

import errno
import ipaddress
import re
import socket
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from fusion_runtime.worker.sandbox import Exits

_USUAL_PORTS = (80, 443)
_UNPRIVILEGED = 1024  # a sandbox cannot listen on a lower port, so those are reached through the proxy alone
_PRIVATE = [
    ipaddress.ip_network(network)
    for network in ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "198.18.0.0/15", "fc00::/7")
]
# Clouds hand out credentials at these, and at link-local addresses.
_METADATA = {ipaddress.ip_address(each) for each in ("100.100.100.200", "168.63.129.16", "fd00:ec2::254")}
_URL = re.compile(r"https?://[^\s\"'<>,;)]+")
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1\]?)(?::|', port=| port )(\d{1,5})\b")


class Server(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Server":
        """Raises `ValueError` for an address that names none."""
        parts = urlsplit(url)
        host = (parts.hostname or "").rstrip(".")
        if not re.fullmatch(r"[a-z0-9_.:-]{1,253}", host):
            raise ValueError("it names no host")
        return cls(host, parts.port or (80 if parts.scheme == "http" else 443))

    @property
    def name(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def pattern(self) -> str:
        """What to write in `hosts` to allow it."""
        return self.name if self.port in _USUAL_PORTS else f"{self.name}:{self.port}"

    @property
    def is_local(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "::1")


def named_in(texts: Iterable[str]) -> list[str]:
    """A pattern for each server that these texts give the address of."""
    patterns = []
    for url in (url for text in texts for url in _URL.findall(text)):
        try:
            patterns.append(Server.of(url).pattern)
        except ValueError:
            continue
    return patterns


def is_vacant(pattern: str) -> bool:
    """Whether it names a port of this machine that has no server."""
    ports = local_ports(Exits([pattern]))
    return bool(ports) and not any(_is_taken(host, port) for host in ("127.0.0.1", "::1") for port in ports)


def _is_taken(host: str, port: int) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind((host, port))
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def unlisted_local(log: str, exits: Exits) -> list[str]:
    """A pattern for each port of this machine that a log names. Programs call those directly, so no proxy notes it."""
    servers = {Server("127.0.0.1", int(port)) for port in _LOCAL_PORT.findall(log)}
    return sorted(server.pattern for server in servers if not is_listed(server, exits))


def local_ports(exits: Exits) -> list[int]:
    """The ports of this machine that are listed. A command reaches those directly, whatever it speaks."""
    servers = [server for pattern in exits.hosts for server in _servers(pattern)]
    return sorted({server.port for server in servers if server.is_local and server.port >= _UNPRIVILEGED})


def is_listed(server: Server, exits: Exits) -> bool:
    for listed in (each for pattern in exits.hosts for each in _servers(pattern)):
        under = listed.host.startswith("*.") and server.host.endswith(listed.host[1:])
        if listed.port == server.port and (
            under or listed.host == server.host or (listed.is_local and server.is_local)
        ):
            return True
    return False


def _servers(pattern: str) -> list[Server]:
    found = re.fullmatch(r"\[?(.*?)\]?(?::(\d+))?", pattern.lower())
    assert found
    ports = [int(found[2])] if found[2] else _USUAL_PORTS
    return [Server(found[1], port) for port in ports if 0 < port < 1 << 16]


def addresses_of(server: Server) -> list[str]:
    """Empty if the name is not known here."""
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def may_lead_to(server: Server, address: str, *, listed: bool) -> bool:
    """Whether a server may be reached at this address. Anyone can make a name lead anywhere."""
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    if ip.is_link_local or ip.is_multicast or ip in _METADATA:
        return False
    if ip.is_loopback or ip.is_unspecified:
        return listed and (server.is_local or server.host == address)
    return listed or not any(ip in network for network in _PRIVATE)
