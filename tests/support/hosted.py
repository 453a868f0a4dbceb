"""A hosted lead on loopback: the real app, desk and workers over the local bus, in a thread of the test."""

import asyncio
import os
import socket
import threading
from contextlib import contextmanager
from importlib import import_module
from tempfile import mkdtemp

import httpx2
import uvicorn

from fusion_cli.client.remote import remote_lead
from fusion_cli.inputs.task import read_task
from fusion_cli.local.servers import free_port
from fusion_cli.repository.repository import Repository
from fusion_cli.submit import request
from fusion_contracts.names import ROLES, digest_of
from fusion_lead.api.app import create_app
from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.config import read_config
from fusion_lead.service import Lead
from fusion_lead.storage.seal import Keys
from fusion_runtime.bus.local import LocalBus
from fusion_runtime.store.folder import FolderStore
from fusion_runtime.worker.loop import Worker
from fusion_workspace.sandbox.choose import open_sandbox
from support.project import FIXED, Project, until, writes

ALL = ["submit", "read", "approve"]
# By name. Each token is its name, and `operator` is the all-roles one.
TOKENS = {
    "payments": (ALL, ["payments"]),
    "payments-reader": (["read"], ["payments"]),
    "payments-submitter": (["submit", "read"], ["payments"]),
    "payments-approver": (["approve", "read"], ["payments"]),
    "payments-shipper": (["ship", "read"], ["payments"]),
    "payments-blind": (["submit", "approve"], ["payments"]),
    "search": (ALL, ["search"]),
    "both": (ALL, ["payments", "search"]),
}


def usual_players(project):
    project.agent("good", writes({"calc.py": FIXED}) + "print('all done')")
    project.agent("wordy", writes({"calc.py": FIXED + "# and more\n"}))
    project.agent("unserved", "", pool="nobody")  # its runs stay `running`
    project.judge("fair")
    project.tournament(candidates=["good", "wordy"], jury=["fair"])


class HostedLead:
    def __init__(self, folder, players=usual_players, ceilings=None, **server):
        self.project = project = Project(folder)
        players(project)
        tokens = {
            name: {"sha256": digest_of(name.encode()).removeprefix("sha256:"), "roles": roles, "projects": projects}
            for name, (roles, projects) in TOKENS.items()
        }
        project.config["server"] = {"tokens": tokens, "upload_mb": 1, "ceilings": ceilings or {"search": {"usd": 7}}}
        project.config["server"] |= server
        self.config = read_config(project.write_config())
        self.ready = True
        self.port = free_port()
        self.intercept = None  # an ASGI middleware: (app, scope, receive, send)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.call(self._start())
        self.listen()
        self.url = f"http://127.0.0.1:{self.port}"
        self._http = httpx2.Client(base_url=self.url, timeout=120, trust_env=False)

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)

    async def _start(self):
        state = self.project.folder / "lead"
        bus, self.store = LocalBus(state / "runs"), FolderStore(state / "store")
        self.desk = Lead(bus, self.store, state / "cache", Keys.from_folder(state / "keys"), self.config, hosted=True)

        async def ready():
            return self.ready

        authenticator = Authenticator(self.config.server, {"FUSION_TOKEN": "operator"})
        self.app = create_app(self.desk, authenticator, self.config.server, ready=ready)
        shared = {"bus": bus, "store": self.store, "cache": state / "cache", "work": state / "work"}
        shared |= {"sandbox": open_sandbox(os.environ, hidden=[state]), "pools": ["default"], "slots": 2, "environ": {}}
        self._services = [asyncio.create_task(self.desk.serve())]
        for role in ROLES:
            handle = import_module(f"fusion_{role.replace('-', '_')}.service").handle
            self._services.append(asyncio.create_task(Worker(role, handle, **shared).run()))

    async def _front(self, scope, receive, send):
        await (self.intercept(self.app, scope, receive, send) if self.intercept else self.app(scope, receive, send))

    def listen(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        options = {"lifespan": "off", "log_config": None, "interface": "asgi3", "timeout_graceful_shutdown": 0}
        self._server = uvicorn.Server(uvicorn.Config(self._front, **options))
        self._serving = asyncio.run_coroutine_threadsafe(self._server.serve([listener]), self._loop)
        until(lambda: self._server.started)

    def hang_up(self):
        """Close the port and every connection, as a lead that restarts does."""
        self._server.should_exit = True
        self._serving.result(120)

    def close(self):
        async def stop():
            for task in self._services:
                task.cancel()
            await asyncio.gather(*self._services, return_exceptions=True)
            await self.desk.bus.close()

        self._http.close()
        self.hang_up()
        self.call(stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def http(self, token, method, path, headers=(), **options):
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        return self._http.request(method, path, headers=bearer | dict(headers), **options)

    @contextmanager
    def browser(self, token):
        """A client that has signed in to the review page."""
        with httpx2.Client(base_url=self.url, timeout=120, trust_env=False, headers={"Origin": self.url}) as client:
            assert client.post("/sign-in", data={"token": token}).status_code == 303
            yield client

    def remote(self, token, use, **options):
        """What `use(client)` gives, through the CLI's own client."""

        async def session():
            async with remote_lead(self.url, token, **options) as client:
                return await use(client)

        return asyncio.run(session())

    def prepare(self):
        """The request that `fusion run` would make. FUSION_HOME must be set, for its cache."""
        task, hidden = read_task(self.project.task)
        scratch = self.project.folder / mkdtemp(dir=self.project.folder)
        return request.prepare(task, hidden, self.config, Repository.open(self.project.repo), scratch)
