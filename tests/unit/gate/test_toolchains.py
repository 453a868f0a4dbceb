"""A command gets the versions that the person's shell gets. The versions themselves are scripts that say their name."""

import json
import os
import shutil
import subprocess
import threading

import pytest

from fusion_runtime.worker.sandbox import Command
from fusion_workspace.sandbox.choose import open_sandbox
from support.sandboxes import ISOLATING
from support.tools import conda_tool, debian_tool, npm_tool

pytestmark = pytest.mark.parametrize("isolation", ISOLATING)


class Person:
    """A home that holds a clone and, as is usual, Fusion's own folder."""

    def __init__(self, home, isolation):
        self.home, self.clone, self.job = home, home / "clone", home / ".local/share/fusion/job"
        self.clone.mkdir(parents=True)
        (self.job / "checkout").mkdir(parents=True)
        self.path = [debian_tool("bubblewrap", "bwrap").parent, "/usr/bin", "/bin"]
        self.environ = {"HOME": str(home), "FUSION_SANDBOX": isolation}

    def write(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)
        (self.home / path).chmod(0o755)

    def install(self, path, says):
        self.write(path, f"#!/bin/sh\necho {says}\n")

    def shell(self, line):
        self.environ["PATH"] = os.pathsep.join(map(str, self.path))
        done = subprocess.run(line, shell=True, cwd=self.clone, env=self.environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def check(self, line):
        sandbox = open_sandbox(self.environ, hidden=[self.job.parent, self.clone])
        command = Command(["/bin/sh", "-c", line], self.job / "checkout", self.job / "home", 60, "none")
        outcome = sandbox.run(command, threading.Event())
        return (outcome.stdout if outcome.exit_code == 0 else outcome.stderr).decode().strip()


@pytest.fixture
def person(tmp_path, isolation, monkeypatch):
    person = Person(tmp_path / "home", isolation)
    monkeypatch.chdir(person.clone)
    return person


def test_mise_gives_its_global_node_unless_the_checkout_pins_another(person):
    for version in ("18.1.0", "20.1.0"):
        person.install(f".local/share/mise/installs/node/{version}/bin/node", version)
    person.write(".config/mise/config.toml", '[tools]\nnode = "20"\n[env]\nTOKEN = "made-up"\n')
    person.path[:0] = [person.home / ".local/share/mise/shims", conda_tool("mise", "mise").parent]
    person.environ["MISE_OFFLINE"] = "1"
    assert person.shell("mise reshim && node") == person.check("node") == "20.1.0"
    assert person.check(f"cat {person.home}/.config/mise/config.toml 2>/dev/null; mise env | grep TOKEN; :") == ""
    (person.job / "checkout/mise.toml").write_text('[tools]\nnode = "18.1.0"\n')
    assert person.check("node") == "18.1.0"


def test_pyenv_follows_a_version_file_that_is_not_committed(person):
    for version in ("3.1.1", "3.2.2"):
        person.install(f".pyenv/versions/{version}/bin/python", version)
    person.write("clone/.python-version", "3.2.2\r\n")
    person.shell("true")
    assert person.check("echo $PYENV_VERSION") == "3.2.2"
    (person.job / "checkout/.python-version").write_text("3.1.1\n")
    assert person.check("echo $PYENV_VERSION") == ""


def test_asdf_finds_the_nearest_version_of_each_tool(person):
    (person.home / ".asdf").mkdir()
    person.write(".tool-versions", "nodejs 18.1.0\nruby 3.3.0 # global\n")
    person.write("clone/.tool-versions", "nodejs 20.1.0")
    person.shell("true")
    assert person.check("echo $ASDF_NODEJS_VERSION $ASDF_RUBY_VERSION; grep -c . ~/.tool-versions") == "20.1.0\n2"
    (person.job / "checkout/.tool-versions").write_text("nodejs 22.1.0\n")
    assert person.check("echo $ASDF_NODEJS_VERSION") == ""


def test_corepack_runs_the_persons_pnpm_with_no_network(person):
    store = ".cache/node/corepack"
    person.write(f"{store}/v1/pnpm/9.1.0/bin/pnpm.cjs", "console.log('9.1.0')")
    about = {"locator": {"name": "pnpm", "reference": "9.1.0"}, "bin": {"pnpm": "./bin/pnpm.cjs"}, "hash": "sha1.0"}
    person.write(f"{store}/v1/pnpm/9.1.0/.corepack", json.dumps(about))
    person.write(f"{store}/lastKnownGood.json", '{"pnpm": "9.1.0"}')
    person.path[:0] = [npm_tool("corepack@0.34.0", "corepack").parent, os.path.dirname(shutil.which("node"))]  # noqa: PTH120
    person.environ["COREPACK_ENABLE_NETWORK"] = "0"
    assert person.shell("pnpm") == person.check("pnpm") == "9.1.0"


def test_packages_installed_for_the_user_are_found_in_a_home_that_already_has_files(person):
    person.write(".local/lib/python3.12/site-packages/tool.py", "found")
    (person.job / "home/.local/share/pnpm/store").mkdir(parents=True)  # as with copied downloads, or `gate.home`
    person.shell("true")
    assert person.check('cat "$(cat ~/.local/lib/python3.12/site-packages/*.pth)/tool.py"') == "found"
