"""`init`, `doctor` and a tournament on other people's projects, with the gate as `init` wrote it.

The real `claude` program is the agent. The model behind it, and behind the judges, is scripted.
"""

import json
import subprocess
import sys
import tarfile

import pytest

from support.project import Project
from support.real_agents import model_for_claude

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
        "'use strict'\n\nconst test = require('tape')\nconst buildQueue = require('../')\n\n"
        "test('a new queue is idle', function (t) {\n  t.ok(buildQueue(function () {}, 1).idle())\n  t.end()\n})\n",
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_from_init_to_a_ready_run(tmp_path, name):
    download, path, test = PROJECTS[name]
    subprocess.run(download, cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*gz"))) as tar:
        files = {item.name.partition("/")[2]: tar.extractfile(item).read() for item in tar if item.isfile()}
    project = Project(tmp_path / "project", files)

    with model_for_claude(project, path, test):
        print(project.fusion("init").stdout)
        print(checkup := project.fusion("doctor").stdout)
        assert "0 failures, 0 warnings" in checkup
        view = json.loads(project.fusion("run", "task.md", "--json").stdout)
    assert view["cost"]["candidates"] > 0
    assert f"+++ b/{path}" in project.fusion("diff", "last").stdout
