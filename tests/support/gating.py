"""Calls the gate's worker function on real git, a real store and a real sandbox. Entries are written by the test."""

import io
import os
import subprocess
import tarfile
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import msgspec

from fusion_cli.repository.repository import Repository
from fusion_contracts.artifacts.contract import Contract, Task
from fusion_contracts.artifacts.evidence import Evidence
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.messages.jobs import CrossExamine, GateEntry, Ticket, Writer
from fusion_contracts.settings.gate import GateSettings
from fusion_gate.service import handle
from fusion_runtime.store.folder import FolderStore
from fusion_runtime.worker.context import JobContext
from fusion_workspace.sandbox.choose import open_sandbox
from support.sandboxes import environ_for

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
TESTS = """\
from calc import add


def test_zero():
    assert add(1, 0) == 1


def test_add():
    assert add(1, 2) == 3
"""
CALC = {"calc.py": BUGGY, "tests/test_calc.py": TESTS}

# Without the plugins of this environment, pytest starts in a fraction of the time.
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q -p no:cacheprovider"
JUNIT = {"run": f"{PYTEST} --junitxml=unit.xml", "junit": "unit.xml"}

# A real runner that names its cases as pytest does, and starts in a tenth of the time.
RUNNER = """\
import os, sys
sys.path.insert(0, "")
cases = []
def attempt(group, name, action, message=""):
    try:
        action()
    except NotImplementedError:
        return f'<testcase classname="{group}" name="{name}"><skipped/></testcase>'
    except Exception as error:
        print(name, error)
        return f'<testcase classname="{group}" name="{name}"><failure message="{message}"/></testcase>'
    return "" if message else f'<testcase classname="{group}" name="{name}"/>'
for file in sorted(file for file in os.listdir("tests") if file.startswith("test_")):
    group, space = "tests." + file[:-3], {}
    if os.path.exists("tests/" + file):
        cases.append(attempt("", group, lambda: exec(open("tests/" + file).read(), space), "collection failure"))
        cases += [attempt(group, name, test) for name, test in space.items() if name.startswith("test_")]
open("unit.xml", "w").write(f"<testsuite>{''.join(cases)}</testsuite>")
sys.exit("<failure" in "".join(cases))
"""
QUICK = {"run": "python -IBS tests/junit.py", "junit": "unit.xml"}
QUICK_CALC = {**CALC, "tests/junit.py": RUNNER}


class Link(NamedTuple):
    target: str


class Gate:
    def __init__(self, folder, files, isolation="bubblewrap", *, task=None, hidden=None, environ=None, **settings):
        self.repo, self.home = folder / "repo", folder / "fusion-home"
        self.repo.mkdir(parents=True)
        self.store = FolderStore(self.home / "store")
        self.environ = environ_for(isolation, **(environ or {}))
        self.sandbox = open_sandbox(self.environ, hidden=[self.home, self.repo])
        self.stop = threading.Event()
        self._git("init", "-q", "-b", "main")
        self._commit("main", files)
        self.base, packs = Repository.open(self.repo).pack_base(self.home / "cache")
        for pack in packs.values():
            self.store.put_file("trees", pack)
        self.contract = Contract.freeze(
            Task(**{"title": "Make addition add", "body": "", "criteria": ["It adds."], **(task or {})}),
            msgspec.convert(settings, GateSettings),
            self.base.commit,
            self.store.put("hidden", hidden if isinstance(hidden, bytes) else tar_of(hidden)) if hidden else None,
        )
        self.ticket = Ticket("run", "job", self.store.put("contracts", self.contract.render()))
        self._baseline = None

    def entry(self, files):
        """A commit on the base. None deletes a path, and a text that starts with `#!` is executable."""
        self._commit("entry", files, parent=self.base.commit)
        commit, tree = self._git("rev-parse", "entry", "entry^{tree}").decode().split()
        pack = self._git("pack-objects", "--revs", "--stdout", "-q", stdin=b"entry\n^main\n")
        return Snapshot(commit, tree, self.store.put("trees", pack))

    def on_base(self):
        self._baseline = self.work(GateEntry(self.ticket, self.base, None, "pass1")).evidence
        return self._evidence(self._baseline)

    def check(self, files, stage="pass1", required=None):
        """As the lead does it: the base goes first where a check writes JUnit."""
        if not self._baseline and any(check.junit for check in self.contract.gate.named_checks().values()):
            self.on_base()
        entry = files if isinstance(files, Snapshot) else self.entry(files)
        job = GateEntry(self.ticket, self.base, entry, stage, self._baseline, required)
        return self._evidence(self.work(job).evidence)

    def excusing(self, evidence):
        """The evidence as it reads if no rival passes a red test that this entry fails."""
        return self._evidence(evidence.if_excused) if evidence.if_excused else evidence

    def cross_all(self, writers, rivals):
        """By each writer's file, who passes it."""
        first, *others = (Writer(entry, paths) for entry, paths in writers.items())
        result = self.work(CrossExamine(self.ticket, self.base, first.entry, first.paths, rivals, others))
        return {test.path: test.passes for tests in (result.tests, *result.others) for test in tests}

    def cross(self, writer, paths, rivals):
        return self.work(CrossExamine(self.ticket, self.base, writer, paths, rivals)).tests

    def work(self, job):
        return handle(job, self.bench())

    def bench(self):
        (self.home / "work").mkdir(exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix="job-", dir=self.home / "work"))
        return JobContext(self.store, self.sandbox, self.home / "cache", scratch, self.stop, self.environ)

    def _evidence(self, digest):
        return msgspec.json.decode(self.store.get("evidence", digest), type=Evidence)

    def _commit(self, branch, files, parent=None):
        script = f"commit refs/heads/{branch}\ncommitter Test <test@example.com> 1700000000 +0000\ndata 0\n".encode()
        script += f"from {parent}\n".encode() if parent else b""
        for path, content in files.items():
            quoted = ('"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"').encode()
            if content is None:
                script += b"D %s\n" % quoted
                continue
            text = content.target if isinstance(content, Link) else content
            data = text if isinstance(text, bytes) else text.encode()
            mode = b"120000" if isinstance(content, Link) else b"100755" if data.startswith(b"#!") else b"100644"
            script += b"M %s inline %s\ndata %d\n%s\n" % (mode, quoted, len(data), data)
        self._git("fast-import", "--quiet", "--force", stdin=script)

    def _git(self, *arguments, stdin=b""):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(["git", *arguments], cwd=self.repo, env=env, input=stdin, capture_output=True, check=True)
        return done.stdout


def tar_of(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text.encode()), 0o755 if text.startswith("#!") else 0o644
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


def runs(evidence):
    """Whether each run of the checks passed, by whose tests it had."""
    return {
        whose: all(result.passed for result in evidence.checks if result.tests == whose)
        for whose in dict.fromkeys(result.tests for result in evidence.checks)
    }
