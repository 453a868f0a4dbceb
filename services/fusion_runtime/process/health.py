"""Health, readiness and metrics. A worker answers three paths, which needs no web framework."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from fusion_contracts.errors import BadInput, Broken
from fusion_runtime.bus import Bus
from fusion_runtime.store import Store
from fusion_runtime.system.threads import in_thread
from fusion_runtime.telemetry import SCRAPE_TYPE

_PATIENCE = 5.0

log = logging.getLogger("fusion.health")


def listener(host: str, port: int, flag: str = "--port") -> socket.socket:
    try:
        where = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInput(f"cannot listen on {host}:{port}: {error.strerror}. Choose another {flag}.") from None
    # asyncio sets this only on sockets of its own making. Without it, an answer's body waits 40 ms behind its headers.
    where.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return where


def check_store(service: str, store: Store) -> None:
    """Read a note back. S3 refuses a caller who may not list in the same way for a missing key and for any key."""
    key = f"{service}/ready"
    if store.read_note("results", key) is None:
        store.write_note("results", key, b"ready")
        if store.read_note("results", key) is None:
            raise Broken(f"the store does not let the {service} read what it wrote; check its policy")


async def reachable(service: str, bus: Bus, queues: Sequence[str], store: Store) -> bool:
    """Whether NATS and the store answer to this service's credentials, and are provisioned for it."""
    try:
        async with asyncio.timeout(_PATIENCE):
            for queue in queues:
                await bus.depth(queue)
            await in_thread(lambda: check_store(service, store))
    except (Broken, TimeoutError) as error:
        log.warning("not ready: %s", str(error) or "NATS or the store is slow to answer")
        return False
    return True


async def serve_health(
    where: socket.socket, ready: Callable[[], Awaitable[bool]], metrics: Callable[[], bytes]
) -> asyncio.Server:
    async def response(request: bytes) -> tuple[str, bytes]:
        if request.startswith(b"GET /healthz "):
            return "200 OK", b""
        if request.startswith(b"GET /readyz "):
            return "200 OK" if await ready() else "503 Service Unavailable", b""
        if request.startswith((b"GET /metrics ", b"GET /metrics?")):
            return "200 OK", metrics()
        return "404 Not Found", b""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(2 * _PATIENCE):
                status, body = await response(await reader.readuntil(b"\r\n\r\n"))
            headers = f"Content-Type: {SCRAPE_TYPE}\r\nContent-Length: {len(body)}\r\nConnection: close"
            writer.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body)
        writer.close()

    return await asyncio.start_server(answer, sock=where)
