"""`init`, `doctor` and a tournament on other people's projects, with the gate as `init` wrote it.

The real `claude` program is the agent. The model behind it, and behind the judges, is scripted.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tarfile

import pytest

from support.agent_bench import KEY
from support.model_server import ModelServer
from support.project import Project
from support.real_agents import CLAUDE
from support.sandboxes import environ_for

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(1800)]

PROJECTS = {
    "itsdangerous": (
        [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary=itsdangerous", "itsdangerous==2.2.0"],
        "tests/test_itsdangerous/test_empty.py",
        "import itsdangerous\n\n\ndef test_empty():\n    assert itsdangerous.base64_encode('') == b''\n",
    ),
    "fastq": (
        ["npm", "pack", "--silent", "fastq@1.19.1"],
        "test/idle.js",
        "'use strict'\n\nvar test = require('tape')\nvar buildQueue = require('../')\n\n"
        "test('a new queue is idle', function (t) {\n  t.ok(buildQueue(function () {}, 1).idle())\n  t.end()\n})\n",
    ),
}
# How this machine reaches its package indexes.
PASSED = re.compile(r"PIP_(INDEX_URL|CERT)|(?i:npm_config_registry|https?_proxy)|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS")


def verdict(prompt):
    diffs = dict(re.findall(r"^## Entry (\w+)$(.*?)^Its gate results", prompt, re.MULTILINE | re.DOTALL))
    criteria = re.search(r"every criterion exactly once: (.*)\.", prompt)[1].split(", ")
    marks = [{"id": name, "satisfied": True, "reason": "Scripted."} for name in criteria]
    ranking = sorted(diffs, key=lambda label: "a + b" not in diffs[label])
    return {
        "assessments": [{"label": label, "criteria": marks, "findings": []} for label in diffs],
        "ranking": ranking,
        "recommendation": {"action": "ship", "label": ranking[0], "reason": "Scripted."},
        "grafts": [],
    }


@pytest.mark.parametrize("name", PROJECTS)
def test_from_init_to_a_ready_run(tmp_path, name):
    download, path, test = PROJECTS[name]
    subprocess.run(download, cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*gz"))) as tar:
        files = {item.name.partition("/")[2]: tar.extractfile(item).read() for item in tar if item.isfile()}
    project = Project(tmp_path / "project", files)

    def model(request):
        if "every criterion exactly once" in request.text:
            return json.dumps(verdict(request.text))
        probing = "fusion-probe.txt" in request.text
        return CLAUDE.runs(
            request, "echo ok > fusion-probe.txt" if probing else f"printf %s {shlex.quote(test)} > {path}"
        )

    with ModelServer(model) as server:
        (tmp_path / "user").mkdir()
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/claude").symlink_to(CLAUDE.installed())
        project.env = {name: value for name, value in os.environ.items() if PASSED.fullmatch(name)}
        project.env |= {"PATH": environ_for("", path=[tmp_path / "bin"])["PATH"], "HOME": str(tmp_path / "user")}
        project.env |= {"FUSION_HOME": str(project.home), "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url}
        project.env["NO_PROXY"] = "127.0.0.1"
        print(project.fusion("init").stdout)
        print(checkup := project.fusion("doctor").stdout)
        assert "0 failures, 0 warnings" in checkup
        view = json.loads(project.fusion("run", "task.md", "--json").stdout)
    assert view["cost"]["candidates"] > 0
    assert f"+++ b/{path}" in project.fusion("diff", "last").stdout
