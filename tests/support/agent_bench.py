"""Hands single jobs to the candidate-runner and the integrator, with real git, a real store and a real sandbox."""

import subprocess
import threading
from pathlib import Path
from tempfile import mkdtemp

import msgspec

from fusion_candidate_runner import service as candidate_runner
from fusion_cli.repository.repository import Repository
from fusion_contracts.artifacts.briefs import Brief, BriefGraft
from fusion_contracts.artifacts.contract import Contract, Task
from fusion_contracts.messages.jobs import ApplyPatch, RunCandidate, RunIntegrator, Ticket
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.gate import GateSettings
from fusion_integrator import service as integrator
from fusion_runtime.store.folder import FolderStore
from fusion_runtime.worker.context import JobContext
from fusion_workspace.git.workspace import Workspace
from fusion_workspace.sandbox.choose import open_sandbox
from support.sandboxes import environ_for

KEY = "sk-dummy-4f9a1c77e02b4d6f8a35c1d9"
FILES = {"calc.py": "def add(a, b):\n    return a - b\n"}
FIX = "sed -i 's/a - b/a + b/' calc.py"
FIXED = b"def add(a, b):\n    return a + b\n"
GRAFTS = [BriefGraft("G1", "calc.py", 2, "It documents add."), BriefGraft("G2", "calc.py", None, "It checks types.")]


def shell(script, **settings):
    """A `command` agent."""
    return AgentSettings("command", command=["sh", "-c", script], **settings)


def brief(view="full", grafts=GRAFTS, **context):
    sentences = {name: f"the {name}" for name in Brief.__struct_fields__[:11]}
    return Brief(**sentences | {"context_payload": context}, grafts=grafts, view=view)


class AgentBench:
    def __init__(self, root, *, files=FILES, body="# Fix add", task=None, isolation="", environ=None, **gate):
        self.root = Path(root)
        self.user_home = self.root / "user"
        self.user_home.mkdir(parents=True)
        self.environ = {"PATH": environ_for(isolation)["PATH"], "HOME": str(self.user_home), **(environ or {})}
        self.isolation = isolation
        self.stop, self.finish = threading.Event(), threading.Event()
        self.store = FolderStore(self.root / "store")
        self.base, packs = Repository.open(self._repository(files)).pack_base(self.root / "cache")
        for pack in packs.values():
            self.store.put_file("trees", pack)
        task = Task(**{"title": "Fix add", "body": body, "criteria": ["add(2, 3) is 5."]} | (task or {}))
        self.contract = Contract.freeze(task, GateSettings(**gate), self.base.commit)
        self.ticket = Ticket("run", "job", self.store.put("contracts", self.contract.render()))

    def candidate(self, agent, *, prompts=None):
        return candidate_runner.handle(RunCandidate(self.ticket, self.base, agent, self._kept(prompts)), self._bench())

    def patch(self, text):
        job = ApplyPatch(self.ticket, self.base, self.store.put("trees", text.encode()))
        return candidate_runner.handle(job, self._bench())

    def integrate(self, agent, start, orders=None, *, repair=False, prompts=None):
        digest = self.store.put("briefs", msgspec.json.encode(orders or brief()))
        job = RunIntegrator(self.ticket, self.base, agent, start, digest, repair, self._kept(prompts))
        return integrator.handle(job, self._bench())

    def read(self, result, path):
        return self._workspace().read(path, result.snapshot)

    def changed(self, result):
        return sorted(change.path for change in self._workspace().changes(result.snapshot))

    def transcript(self, result):
        return self.store.get("transcripts", result.transcript).decode()

    def holds(self, value, result):
        """Whether the result, or anything in the store, has this value. Packs are compressed, so none may be new."""
        stored = (path.read_bytes() for path in (self.root / "store").rglob("*") if path.is_file())
        return result.snapshot is not None or any(value.encode() in data for data in [repr(result).encode(), *stored])

    def _repository(self, files):
        folder = self.root / "repository"
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        commit = "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm base"
        subprocess.run(commit, shell=True, cwd=folder, env=self.environ, check=True)
        return folder

    def _kept(self, prompts):
        return {name: self.store.put("contracts", text.encode()) for name, text in (prompts or {}).items()}

    def _scratch(self):
        return Path(mkdtemp(prefix="job-", dir=self.root))

    def _workspace(self):
        return Workspace(self.store, self.root / "cache", self.base, self._scratch())

    def _bench(self):
        sandbox = open_sandbox({**self.environ, "FUSION_SANDBOX": self.isolation}, hidden=[self.root])
        return JobContext(
            self.store, sandbox, self.root / "cache", self._scratch(), self.stop, self.environ, self.finish
        )
