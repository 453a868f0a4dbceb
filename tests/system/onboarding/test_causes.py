"""What `fusion doctor` says of a base that fails in the sandbox."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fusion_runtime.system.error_lines import error_lines
from support.project import FILES, Project

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
REPORTING = {
    "run": f"{PYTEST} --junitxml=junit.xml",
    "junit": "junit.xml",
    "retries": 0,
    "vars": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
}


def doctor(project, **gate):
    project.config["gate"] = gate
    project.judge("fair")
    project.tournament(jury=["fair"])
    done = project.fusion("doctor", "--offline", "--config", project.write_config(), status=None)
    assert done.returncode == ("FAIL  gate" in done.stdout)
    return done.stdout.partition(" gate: ")[2], done.returncode


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"tests/test_a.py": "import absent\n"}, {"unit": REPORTING}),
        ({"tests/test_a.py": "import pytest\n@pytest.mark.skip\ndef test_a(): pass\n"}, {"unit": REPORTING}),
        ({}, {"unit": "node --test --test-name-pattern=x"}),
        ({"a/__init__.py": ""}, {"unit": f"{sys.executable} -m unittest discover a"}),
        ({}, {}),
    ],
    ids=["none loads", "all skipped", "node finds none", "unittest finds none", "no check"],
)
def test_doctor_fails_when_no_test_ran(tmp_path, files, checks):
    said, status = doctor(Project(tmp_path, FILES | files), checks=checks)
    assert (status, said.startswith("no test ran")) == (1, True)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("open('config/local.json')", "config/local.json, which git ignores"),
        ("import local_settings", "local_settings.py, which git ignores"),
        ("os.environ['SHOP_KEY']", ".env, which git ignores, so no checkout has it. Add it to `gate.include`"),
        (
            "os.environ['SHOP_URL']",
            "SHOP_URL is set in your shell, and not in the sandbox. Name it in the check's `env`",
        ),
        (
            "s = socket.socket(); s.bind(('127.0.0.1', 0)); socket.create_connection(s.getsockname())",
            "`[gate.services.NAME]`",
        ),
        ("open('{outside}')", "{outside}, which is outside the sandbox. Add it to `gate.read`"),
        ("open('/no/such/file')", None),
        ("assert 0, 'wrong config'", None),
    ],
)
def test_doctor_names_the_likely_cause_and_its_setting(tmp_path, code, cause):
    (outside := tmp_path / "prices.csv").touch()
    files = {
        ".gitignore": ".env\nlocal*\n",
        "config/a": "",
        "a.py": "import os, socket\n" + code.format(outside=outside),
    }
    project = Project(
        tmp_path, files | {".env": "SHOP_KEY=made-up\n", "config/local.json": "", "local_settings.py": ""}
    )
    project.env["SHOP_URL"] = "made-up"
    said, _ = doctor(project, checks={"unit": f"{sys.executable} -S a.py"})
    assert said.count("Likely cause") == bool(cause)
    assert (cause or "").format(outside=outside) in said
    assert "made-up" not in said


class Locked(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(401)


def test_doctor_names_a_private_registry_and_the_file_with_its_login(tmp_path):
    project = Project(tmp_path)
    project.env["HOME"] = str(tmp_path / "user")
    (tmp_path / "user").mkdir()
    (tmp_path / "user/.npmrc").touch()
    with HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            options = f"--registry http://127.0.0.1:{server.server_port} --noproxy 127.0.0.1 --no-update-notifier"
            said, status = doctor(project, setup=f"npm install --no-audit {options} @shop/ui", checks={"unit": "true"})
        finally:
            server.shutdown()
    assert status == 1
    assert all(part in said for part in ("E401", "`gate.home` (you have .npmrc)", "`gate.env`"))
    assert "complete log" not in said


def test_the_lines_that_hold_an_error_are_found_above_the_advice():
    log = (
        "Collecting error-handler\n\x1b[31mError: pg_config executable not found.\x1b[0m\n"
        + "Please add its folder to PATH.\n" * 20
        + "note: This error originates from a subprocess\nhint: See above for details.\n[notice] A new release\n"
    )
    assert error_lines(log) == ["Error: pg_config executable not found."]
    assert error_lines("a\nb\n\nc\nd\n") == ["b", "c", "d"]
