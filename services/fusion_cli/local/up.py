"""The whole distributed form on one machine."""

import asyncio
import json
import os
import shlex
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import httpx2
from msgspec import Struct

from fusion_cli.local.machine import with_memory
from fusion_cli.local.servers import LOOPBACK, Credentials, Servers, find_servers, free_port
from fusion_cli.local.supervisor import Child, Supervisor
from fusion_cli.local.variables import variables_for
from fusion_contracts.errors import Broken
from fusion_contracts.names import ROLES
from fusion_contracts.settings.config import Config
from fusion_lead.storage.seal import Keys
from fusion_runtime.cluster import permissions
from fusion_runtime.cluster.endpoints import NatsEndpoint, S3Endpoint, secret
from fusion_runtime.process.health import listener
from fusion_runtime.process.provision import provision
from fusion_runtime.process.start import package_of
from fusion_runtime.process.worker import sandbox_for
from fusion_runtime.system.files import fusion_home, replacing
from fusion_runtime.system.locks import alone_at
from fusion_workspace.sandbox.choose import open_sandbox

_STARTING = 120.0  # seconds


class Plan(Struct, frozen=True):
    config: Config
    config_file: Path
    port: int
    scale: Mapping[str, int]
    slots: Mapping[str, int]
    lease: float


async def up(plan: Plan) -> None:
    """Run until a signal says to stop."""
    programs = find_servers(os.environ)
    sandbox_for(os.environ, open_sandbox)
    folder = fusion_home() / "up"
    folder.mkdir(mode=0o700, exist_ok=True)
    refusal = f"`fusion up` is already running in {folder}. Stop it, or set another FUSION_HOME."
    with alone_at(folder / "lock", refusal) as lock:
        listener(LOOPBACK, plan.port).close()
        cluster = _Cluster(plan, with_memory(os.environ), folder, lock.fileno())
        running = asyncio.create_task(cluster.run(programs))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        try:
            await asyncio.wait([running])
        finally:
            await cluster.stop()
        if not running.cancelled():
            running.result()


class _Cluster:
    def __init__(self, plan: Plan, environ: Mapping[str, str], folder: Path, lock: int) -> None:
        self._plan, self._environ, self._folder = plan, environ, folder
        self._servers = Servers(folder, Credentials.kept(folder / "credentials.json"))
        self._given_token = secret(environ, "FUSION_TOKEN")
        self._port = plan.port or free_port()
        self._services: list[Child] = []
        self._supervisor = Supervisor(folder, lock, self._write_status)

    async def run(self, programs: Mapping[str, str]) -> None:
        servers, start = self._servers, self._supervisor.start
        start(Child("minio", *servers.minio(programs["minio"]), servers.s3_port))
        start(Child("nats", *servers.nats(programs["nats-server"]), servers.nats_port))
        starting = asyncio.create_task(self._start_services())
        try:
            while not starting.done():
                for child in self._supervisor.children:
                    if child.deaths:  # what dies before all is ready would most likely die again
                        raise self._failure(child)
                await asyncio.wait([starting], timeout=0.1)
            starting.result()
        finally:
            starting.cancel()
        self._greet()
        await asyncio.Event().wait()

    async def stop(self) -> None:
        try:
            await self._supervisor.stop(self._services)  # first, so that they can hand their jobs back
            await self._supervisor.stop(self._supervisor.children)
        finally:
            self._supervisor.close()
            (self._folder / "status.json").unlink(missing_ok=True)

    def _service(self, service: permissions.Service, number: int) -> Child:
        plan, home = self._plan, fusion_home()
        port = self._port if (service, number) == ("lead", 1) else free_port()
        argv = [sys.executable, "-P", "-m", package_of(service), "--port", str(port)]
        env = variables_for(service, plan.config, self._environ) | self._servers.variables(service)
        env["FUSION_HOME"] = str(home)
        if service == "lead":
            Keys.from_folder(home / "keys")
            argv += ["--config", str(plan.config_file.absolute())]
            env["FUSION_TOKEN"] = self._given_token or self._servers.credentials.token
            env["FUSION_SEAL_KEY_FILE"] = str(home / "keys" / "seal")
            env["FUSION_SIGNING_KEY_FILE"] = str(home / "keys" / "signing")
        else:
            argv += [f"--pool={pool}" for pool in sorted(plan.config.pools()[service])]
            argv += ["--slots", str(plan.slots[service])] if service in plan.slots else []
            env["FUSION_UP_WORKERS"] = str(sum(plan.scale.get(role, 1) for role in ROLES))  # they share the memory
        return Child(f"{service}-{number}", argv, env, port)

    async def _start_services(self) -> None:
        """Provision, and then start the services: one that found no queue would be backing off when a job came."""
        variables, user = self._servers.variables(permissions.PROVISIONER), permissions.PROVISIONER
        await provision(
            NatsEndpoint.read(variables, user),
            S3Endpoint.read(variables, user),
            self._plan.config.pools(),
            users={service: self._servers.credentials.s3[service] for service in permissions.SERVICES},
            lease=self._plan.lease,
        )
        for service in permissions.SERVICES:
            for number in range(1, self._plan.scale.get(service, 1) + 1):
                self._services.append(self._service(service, number))
                self._supervisor.start(self._services[-1])
        deadline = time.monotonic() + _STARTING
        async with httpx2.AsyncClient(trust_env=False, timeout=_STARTING) as http:
            for child in self._services:
                while not await _is_ready(http, child.port):
                    if time.monotonic() > deadline:
                        raise self._failure(child)
                    await asyncio.sleep(0.1)

    def _failure(self, child: Child) -> Broken:
        log = self._supervisor.log_of(child)
        last = "\n".join(log.read_text(errors="replace").splitlines()[-10:])
        return Broken(f"{child.name} could not start. The end of {log}:\n{last}")

    def _write_status(self) -> None:
        processes = {
            child.name: {"pid": child.process.pid, "port": child.port}
            for child in self._supervisor.children
            if child.process
        }
        with suppress(OSError), replacing(self._folder / "status.json") as file:
            file.write(json.dumps({"format": 1, "pid": os.getpid(), "processes": processes}, indent=2).encode())

    def _greet(self) -> None:
        print("Fusion is up. To use it from another terminal:", file=sys.stderr)
        print(f"export FUSION_SERVER=http://{LOOPBACK}:{self._port}")
        if not self._given_token:
            print(f"export FUSION_TOKEN={self._servers.credentials.token}")
        sys.stdout.flush()
        token = "Set FUSION_TOKEN there as it is set here. " if self._given_token else ""
        logs = shlex.quote(str(self._folder / "logs"))
        print(f"{token}Then `fusion run TASK.md`. Logs are in {logs}. Ctrl-C stops everything.", file=sys.stderr)


async def _is_ready(http: httpx2.AsyncClient, port: int) -> bool:
    with suppress(httpx2.TransportError):
        return (await http.get(f"http://{LOOPBACK}:{port}/readyz")).is_success
    return False
