"""Each recipe of docs/recipes.md, from its own text."""

import ctypes
import errno
import io
import json
import multiprocessing
import os
import re
import subprocess
import tarfile
import threading
import tomllib
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from fusion_workspace.sandbox import launcher, seccomp
from support.gating import Gate
from support.project import Project, selected_authors, writes
from support.tools import conda_tool

TOKEN = "made-up-registry-token"
DATABASE = {
    "schema.sql": "CREATE TABLE sums (a int);\n",
    "Makefile": 'test:\n\tpsql "$$DATABASE_URL" -c "INSERT INTO sums (a, b) VALUES (1, 2)"\n',
}
SCHEMA = {"schema.sql": "CREATE TABLE sums (a int, b int);\n"}


def recipe(heading):
    text = (Path(__file__).parents[3] / "docs/recipes.md").read_text()
    return tomllib.loads(re.search(rf"## {heading}\n.*?```toml\n(.*?)```", text, re.DOTALL)[1])["gate"]


def changed_by_the_winner(project, heading, source):
    project.config["gate"] = recipe(heading)
    project.agent("good", source)
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    assert selected_authors(project.run()) == ["good"]
    return re.findall(r"^\+\+\+ b/(.*)", project.fusion("diff", "last").stdout, re.MULTILINE)


def postgres():
    return conda_tool("postgresql", "postgres").resolve().parent


def test_a_database(tmp_path):
    project = Project(tmp_path, DATABASE)
    project.env["PATH"] = f"{postgres()}{os.pathsep}{project.env['PATH']}"
    tries = "assert os.system('psql -v ON_ERROR_STOP=1 -f schema.sql && make test') == 0"
    assert changed_by_the_winner(project, "A database", writes(SCHEMA) + tries) == ["schema.sql"]


def gated_without_user_namespaces(folder, programs):
    unshare = {"x86_64": 272, "aarch64": 97}[os.uname().machine]
    step = seccomp._step
    code = step(seccomp._LOAD, 0) + step(seccomp._IF_EQUAL, unshare, otherwise=1)
    code += step(seccomp._RETURN, seccomp._FAIL | errno.EPERM) + step(seccomp._RETURN, seccomp._ALLOW)
    held = ctypes.create_string_buffer(code)
    launcher.call("prctl", launcher._PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    program = launcher._pack((len(code) // 8, 8), (ctypes.addressof(held), 8))
    launcher.call("prctl", launcher._PR_SET_SECCOMP, 2, program, 0, 0)
    return Gate(folder, DATABASE | SCHEMA, "landlock", environ={"path": [programs]}, **recipe("A database")).on_base()


def test_a_database_where_user_namespaces_are_forbidden_as_in_docker(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as apart:
        evidence = apart.submit(gated_without_user_namespaces, tmp_path, postgres()).result()
    assert evidence.status == "passed", evidence.broken


def locked(project, *options):
    subprocess.run(["npm", "install", "--package-lock-only", *options], cwd=project.repo, env=project.env, check=True)
    project.commit({})


def npm_project(folder, files):
    project = Project(folder, {".gitignore": "node_modules/\n", **files})
    (folder / "home").mkdir()
    project.env = {name: value for name, value in project.env.items() if not name.lower().startswith("npm_")}
    project.env |= {"HOME": str(folder / "home"), "NO_PROXY": "127.0.0.1"}
    (folder / "home/.npmrc").write_text("audit=false\nfund=false\nupdate-notifier=false\n")
    return project


def test_a_monorepo(tmp_path):
    test = "require('node:test')('adds', () => require('node:assert').equal(require('../total')(2, 3), 5))\n"
    files = {
        "package.json": '{"workspaces": ["packages/*"]}',
        ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n",
        "packages/sum/package.json": '{"name": "sum", "version": "1.0.0"}',
        "packages/sum/index.js": "module.exports = (a, b) => a - b\n",
        "packages/web/package.json": '{"name": "web", "dependencies": {"sum": "1.0.0"}}',
        "packages/web/total.js": "module.exports = require('sum')\n",
        "packages/web/test/total.test.js": test,
    }
    locked(project := npm_project(tmp_path, files))
    fix = writes({"../sum/index.js": "module.exports = (a, b) => a + b\n"})
    assert changed_by_the_winner(project, "A monorepo", fix) == ["packages/sum/index.js"]


@pytest.fixture
def registry():
    """It has the package @acme/two, for whoever has the token."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        files = {"package.json": b'{"name": "@acme/two", "version": "1.0.0"}', "index.js": b"module.exports = 2"}
        for name, data in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            version = {"name": "@acme/two", "version": "1.0.0", "dist": {"tarball": f"http://{address}/two.tgz"}}
            about = json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}).encode()
            allowed = self.headers["Authorization"] == f"Bearer {TOKEN}"
            self.send_response(200 if allowed else 401)
            self.end_headers()
            self.wfile.write((archive.getvalue() if self.path.endswith(".tgz") else about) * allowed)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield address
        server.shutdown()


def test_a_private_registry(tmp_path, registry):
    script = "test ! -e ~/.npmrc && node -e 'process.exit(require(`./total`) - 2)'"
    manifest = {"scripts": {"test": script}, "dependencies": {"@acme/two": "1.0.0"}}
    project = npm_project(tmp_path, {"package.json": json.dumps(manifest), "total.js": "module.exports = 1\n"})
    with (tmp_path / "home/.npmrc").open("a") as npmrc:
        npmrc.write(f"@acme:registry=http://{registry}/\n//{registry}/:_authToken=${{NPM_TOKEN}}\n")
    project.env["NPM_TOKEN"] = TOKEN
    locked(project)
    fix = "assert not (Path.home() / '.npmrc').exists()\n" + writes(
        {"total.js": "module.exports = require('@acme/two')"}
    )
    assert changed_by_the_winner(project, "A private registry", fix) == ["total.js"]
    assert not [path for path in project.home.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
