"""A small real repository with scripted agents and judges, run through the real `fusion` command.

    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    view = project.run()

Agents are Python source and judges are rules over the packet: see scripted.py.
"""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from support import scripted

BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
CHECK = "from calc import add\n\nassert add(2, 3) == 5\n"
TASK = "# Adding works\n\n## Definition of Good\n\n- `add` returns the sum.\n- Nothing else changes.\n"
FILES = {"calc.py": BROKEN, "tests/check.py": CHECK, ".gitignore": "__pycache__/\n"}
PERSON = "Test <test@example.invalid> (git identity, unverified)"
PYTHON = [sys.executable, "-IS"]
CLI = [sys.executable, "-P", "-m", "fusion_cli"]


def writes(files):
    """An agent's source that writes these files."""
    return "".join(f"write({path!r}, {text!r})\n" for path, text in files.items())


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def until(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Project:
    patience = 360  # seconds for one command

    def __init__(self, folder, files=FILES):
        self.folder = Path(folder)
        self.repo, self.home = self.folder / "repo", self.folder / "fusion-home"
        self.task, self.config_file = self.folder / "task.md", self.folder / "fusion.toml"
        self.config = {
            "agents": {},
            "judges": {},
            "tournament": {},
            "gate": {"checks": {"unit": {"run": f"{sys.executable} -S tests/check.py", "vars": {"PYTHONPATH": "."}}}},
        }
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("FUSION_", "OTEL_"))}
        self.env |= {"FUSION_HOME": str(self.home), "GIT_CONFIG_GLOBAL": os.devnull}
        self.env |= {f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")}
        self.env |= {f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")}
        self.repo.mkdir(parents=True)
        self.task.write_text(TASK)
        self.git("init", "-q", "-b", "main")
        self.commit(files)

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.repo, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="surrogateescape").strip()

    def commit(self, files):
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "-A")
        self.git("commit", "-qm", "Base")

    def agent(self, name, source, **settings):
        if called := re.findall(r"127\.0\.0\.1:\d+", source):  # the test's own servers
            settings.setdefault("hosts", sorted(set(called)))
        self._player("agents", name, f"start_agent()\n{textwrap.dedent(source)}\n", settings)

    def judge(self, name, source="", **settings):
        """`source` may change `rules`, and read `packet`, before the verdict is printed."""
        self._player("judges", name, f"start_judge()\n{textwrap.dedent(source)}\nfile_verdict()\n", settings)

    def _player(self, table, name, source, settings):
        script = self.folder / f"{table}-{len(list(self.folder.glob('*.py')))}.py"
        script.write_text(Path(scripted.__file__).read_text() + "\n" + source)
        self.config[table][name] = {"kind": "command", "command": [*PYTHON, str(script)], **settings}

    def tournament(self, **settings):
        seats = [{"agent": seat} if isinstance(seat, str) else seat for seat in settings.pop("integrators", [])]
        self.config["tournament"] |= settings | ({"integrators": seats} if seats else {})

    def write_config(self):
        self.config_file.write_text("".join(f"{table} = {toml(value)}\n" for table, value in self.config.items()))
        return self.config_file

    def start(self, *args):
        command = [*CLI, *map(str, args)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.repo, env=self.env, text=True, errors="surrogateescape", **pipes)

    def fusion(self, *args, status=0):
        """Run a command to its end. `status=None` accepts any."""
        with self.start(*args) as process:
            try:
                stdout, stderr = process.communicate(timeout=self.patience)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"exit {process.returncode}\n{stdout}\n{stderr}"
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def run_args(self, *args):
        return ["run", self.task, "--config", self.write_config(), *args]

    def run(self, *args, status=0):
        """A whole tournament, as JSON."""
        return json.loads(self.fusion(*self.run_args("--json", *args), status=status).stdout)

    def show(self, run="last"):
        return json.loads(self.fusion("show", run, "--json").stdout)


def entry_by(view, author, round=None):
    """The author's entry: its latest, unless a round is named."""
    found = [entry for entry in view["entries"] if author in entry["authors"] and round in (None, entry["round"])]
    return found[-1]


def selected_authors(view):
    return next(entry["authors"] for entry in view["entries"] if entry["id"] == view["selected"]["entry"])
