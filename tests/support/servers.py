"""Real NATS and MinIO for tests. A server that cannot be had is a failure.

    with backend(folder) as servers:      # both, provisioned; servers.variables("judge") logs in as the judge
    with Cluster(project) as cluster:     # `fusion up`; the project's commands now go to its lead

`backend` uses containers when a Docker engine answers, unless FUSION_TEST_SERVERS is `local`.
"""

import asyncio
import json
import os
import signal
import subprocess
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx2
from msgspec.structs import replace

from fusion_cli.local.servers import Credentials, Servers
from fusion_contracts.settings.config import Config
from fusion_runtime.cluster import permissions
from fusion_runtime.cluster.endpoints import NatsEndpoint, S3Endpoint
from fusion_runtime.cluster.streams import MAX_PAYLOAD
from fusion_runtime.process.provision import provision
from support.project import CLI, until
from support.tools import conda_tool, debian_tool

NATS_IMAGE = os.environ.get("FUSION_TEST_NATS_IMAGE", "nats:2.10-alpine")
MINIO_IMAGE = os.environ.get("FUSION_TEST_MINIO_IMAGE", "pgsty/silo:RELEASE.2026-11-12T00-00-00Z")


def nats_program():
    return os.environ.get("FUSION_NATS_SERVER") or str(debian_tool("nats-server", "nats-server"))


def minio_program():
    return os.environ.get("FUSION_MINIO") or str(conda_tool("minio-server", "minio"))


def nats_as(servers, user):
    return NatsEndpoint.read(servers.variables(user), user)


def s3_as(servers, user):
    return S3Endpoint.read(servers.variables(user), user)


def status_of(url, **options):
    """The HTTP status, or None while nothing answers there."""
    try:
        return httpx2.get(url, trust_env=False, timeout=30, **options).status_code
    except httpx2.TransportError:
        return None


def loopback_certificate(cert, key):
    """Writes a self-signed certificate for 127.0.0.1, and its key."""
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *making.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)


def docker_answers():
    if os.environ.get("FUSION_TEST_SERVERS") == "local":
        return False
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def process(folder, argv, env):
    with (Path(folder) / f"{Path(argv[0]).name}.log").open("ab") as log:
        running = subprocess.Popen(argv, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield running
    finally:
        running.kill()
        running.wait()


@contextmanager
def backend(folder, *, lease=30):
    servers = Servers(Path(folder), Credentials.new())
    with ExitStack() as stack:
        if docker_answers():
            servers = _in_containers(servers, stack)
        else:
            stack.enter_context(process(folder, *servers.minio(minio_program())))
            stack.enter_context(process(folder, *servers.nats(nats_program())))
        users = {service: servers.credentials.s3[service] for service in permissions.SERVICES}
        nats, s3 = nats_as(servers, permissions.PROVISIONER), s3_as(servers, permissions.PROVISIONER)
        asyncio.run(provision(nats, s3, Config().pools(), users=users, lease=lease))
        yield servers


def _in_containers(servers, stack):
    from testcontainers.core.container import DockerContainer

    settings = (
        f"port: 4222\nmax_payload: {MAX_PAYLOAD}\njetstream {{ store_dir: /data }}\n{permissions.nats_accounts()}"
    )
    nats = DockerContainer(NATS_IMAGE, command="--config /fusion.conf", env=servers.nats("")[1], ports=[4222])
    nats.with_copy_into_container(settings.encode(), "/fusion.conf")
    minio_env = {name: value for name, value in servers.minio("")[1].items() if name.startswith("MINIO_")}
    minio = DockerContainer(MINIO_IMAGE, command="server /data", env=minio_env, ports=[9000])
    stack.enter_context(nats)
    stack.enter_context(minio)
    return replace(servers, nats_port=int(nats.get_exposed_port(4222)), s3_port=int(minio.get_exposed_port(9000)))


class Cluster:
    """`fusion up` with a project's config as it is now. Processes are named `nats`, `minio`, `lead-1`, `judge-2`..."""

    def __init__(self, project, *flags, env=None):
        self.project, self.flags = project, [str(flag) for flag in flags]
        self.folder = project.folder / "cluster" / "up"
        self.env = {name: value for name, value in project.env.items() if name not in ("FUSION_SERVER", "FUSION_TOKEN")}
        self.env |= {"FUSION_NATS_SERVER": nats_program(), "FUSION_MINIO": minio_program()}
        self.env |= {"FUSION_HOME": str(self.folder.parent), **(env or {})}
        self._stderr = project.folder / "up.stderr"

    def __enter__(self):
        config = self.project.write_config()
        command = [*CLI, "up", "--config", str(config), "--port", "0", *self.flags]
        with self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                command, env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr, text=True
            )
        try:
            self.url = self._exported("FUSION_SERVER")
            self.token = self.env.get("FUSION_TOKEN") or self._exported("FUSION_TOKEN")
        except BaseException:
            self.process.kill()
            self.process.communicate()
            raise
        self.project.env |= {"FUSION_SERVER": self.url, "FUSION_TOKEN": self.token}
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()
            self.project.env.pop("FUSION_SERVER", None)
            self.project.env.pop("FUSION_TOKEN", None)

    def _exported(self, name):
        line = self.process.stdout.readline()
        assert line.startswith(f"export {name}="), self.said()
        return line.strip().partition("=")[2]

    def said(self):
        return self._stderr.read_text()

    def processes(self):
        """By name, each one's `pid` and `port`."""
        return json.loads((self.folder / "status.json").read_text())["processes"]

    def url_of(self, name):
        return f"http://127.0.0.1:{self.processes()[name]['port']}"

    def status(self, name, path="/readyz"):
        return status_of(self.url_of(name) + path)

    def kill(self, name, number=signal.SIGKILL):
        """Signal a process, and wait until `fusion up` has started it again."""
        pid = self.processes()[name]["pid"]
        os.kill(pid, number)
        until(lambda: self.processes()[name]["pid"] != pid)

    def log(self, name):
        """A service's log, a dictionary for each line."""
        text = (self.folder / "logs" / f"{name}.log").read_text()
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def variables(self, user):
        """What that service, or `provision`, logs in to NATS and MinIO with."""
        ports = [self.processes()[name]["port"] for name in ("nats", "minio")]
        return Servers(self.folder, Credentials.kept(self.folder / "credentials.json"), *ports).variables(user)
