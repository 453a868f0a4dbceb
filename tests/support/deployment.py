"""MinIO, one NATS or a cluster, and the services, as processes that a test stops and starts one by one."""

import asyncio
import json
import os
import signal
import subprocess
from contextlib import ExitStack

from fusion_cli.local.servers import Credentials, Servers, free_port
from fusion_contracts.errors import Unavailable
from fusion_contracts.names import ROLES
from fusion_runtime.bus.link import Link
from fusion_runtime.cluster import permissions, streams
from fusion_runtime.cluster.endpoints import NatsEndpoint
from support.project import CLI, until
from support.servers import minio_program, nats_program, process, status_of


class Deployment(ExitStack):
    def __init__(self, project, nats_nodes=1):
        super().__init__()
        self.project = project
        self.running, self._credentials, s3_port = {}, Credentials.new(), free_port()
        names = [f"nats-{number}" for number in range(nats_nodes)]
        self.nodes = {name: Servers(self._folder(name), self._credentials, s3_port=s3_port) for name in names}
        self._routes = {name: free_port() for name in names}
        self._first, self._lead_port = self.nodes["nats-0"], free_port()
        self.url, self.token = f"http://127.0.0.1:{self._lead_port}", self._credentials.token
        project.env |= {"FUSION_SERVER": self.url, "FUSION_TOKEN": self.token}

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._start("minio", *self._first.minio(minio_program()))
            for name in self.nodes:
                self.start_nats(name)
            on_failure.pop_all()
        return self

    def _folder(self, name):
        (folder := self.project.folder / "deployment" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def _start(self, name, argv, env):
        self.running[name] = self.enter_context(process(self._folder(name), argv, env))

    def _variables(self, user):
        urls = ",".join(node.variables(user)["FUSION_NATS_URL"] for node in self.nodes.values())
        inherited = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        return inherited | self._first.variables(user) | {"FUSION_NATS_URL": urls}

    def start_nats(self, name):
        routes = [f"nats://127.0.0.1:{port}" for port in self._routes.values()]
        cluster = f"cluster {{ name: test, listen: 127.0.0.1:{self._routes[name]}, routes: {json.dumps(routes)} }}"
        argv, env = self.nodes[name].nats(nats_program(), f"\nserver_name: {name}\n" + cluster * (len(routes) > 1))
        accounts = subprocess.check_output([*CLI, "provision", "--print", "nats"], text=True)
        settings = self._folder(name) / "nats-server.conf"
        settings.write_text(settings.read_text().replace(permissions.nats_accounts(), accounts))
        self._start(name, argv, env)

    def provision(self, *flags):
        keys = {permissions.s3_secret_variable(name): self._credentials.s3[name] for name in permissions.SERVICES}
        command = [*CLI, "provision", "--config", self.project.write_config(), "--s3-users", *flags]
        done = subprocess.run(command, env=self._variables("provision") | keys, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def serve(self, service, *flags, name=None):
        """Starts it, and gives a way to ask whether it is ready."""
        name, port = name or service, self._lead_port if service == "lead" else free_port()
        env = self._variables(service) | dict.fromkeys(("HOME", "FUSION_HOME"), str(self._folder(service) / "home"))
        env["FUSION_SANDBOX"] = "landlock"
        if service == "lead":
            env |= {"FUSION_SEAL_KEY": "s" * 32, "FUSION_SIGNING_KEY": "k" * 32, "FUSION_TOKEN": self.token}
            flags = ("--config", str(self.project.write_config()), *flags)
        self._start(name, [*CLI, "serve", service, "--port", str(port), *flags], env)

        def ready():
            assert self.running[name].poll() is None, self._said(name)
            return status_of(f"http://127.0.0.1:{port}/readyz") == 200

        return ready

    def serve_all(self, *worker_flags):
        for ready in [self.serve("lead"), *(self.serve(role, *worker_flags) for role in ROLES)]:
            until(ready)

    def stop(self, name, number=signal.SIGTERM):
        self.running[name].send_signal(number)
        return self.running[name].wait(120)

    def _said(self, name):
        return "".join(path.read_text() for path in self._folder(name).glob("*.log"))

    def log(self, name):
        """A service's log, a dictionary for each line."""
        return [json.loads(line) for line in self._said(name).split("\n")[:-1]]

    def _cluster_of(self, stream):
        async def ask():
            link = Link(NatsEndpoint.read(self._variables("provision"), "provision"))
            try:
                return (await link.ask(f"$JS.API.STREAM.INFO.{stream}"))["cluster"]
            except Unavailable:
                return {}
            finally:
                await link.close()

        return asyncio.run(ask())

    def leader_of(self, stream):
        return self._cluster_of(stream).get("leader")

    def replicated(self):
        """Whether every node has caught up with every stream."""
        names = [streams.RUNS, streams.RESULTS, *map(streams.work_stream, ROLES)]
        followers = (self._cluster_of(name).get("replicas", []) for name in names)
        return all([one["current"] for one in some] == [True] * (len(self.nodes) - 1) for some in followers)
