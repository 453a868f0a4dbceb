"""What `fusion init` writes for repositories of several projects. Those of Node run, as they need no registry."""

import json
import shutil
import subprocess

import pytest

from fusion_cli.init.recipes import gate_for, notes_for, package_around
from fusion_cli.init.survey import Survey
from fusion_cli.repository.repository import Repository
from fusion_gate.patterns import matcher
from fusion_lead.config import read_config
from support.project import Project

TEST = "def test_it():\n    pass\n"
NODE_TEST = "require('node:test')('{}', () => {{}})\n"


def package(**fields):
    return json.dumps({"version": "1.0.0", **fields})


def surveyed(tmp_path, files, *programs, folder=""):
    project = Project(tmp_path, files)
    (tmp_path / "bin").mkdir()
    for name in programs:
        (tmp_path / "bin" / name).symlink_to(shutil.which("false"))
    return package_around(Survey(Repository.open(project.repo), {"PATH": str(tmp_path / "bin")}), folder)


def runs(gate):
    return {name: check.run for name, check in gate.checks.items()}


FULL_STACK = {
    "pyproject.toml": '[tool.uv.workspace]\nmembers = ["backend"]\n',
    "uv.lock": "",
    ".github/workflows/test.yml": "run: uv sync --all-extras",
    "backend/pyproject.toml": '[dependency-groups]\nlint = ["mypy>=1"]\n[tool.mypy]\n[tool.ruff]\n',
    "backend/app/__init__.py": "",
    "backend/tests/test_app.py": TEST,
    ".pre-commit-config.yaml": "repos:\n  - repo: https://example.invalid/ruff-pre-commit\n    rev: v0.9.1\n",
    "frontend/package.json": package(scripts={"test": "npx playwright test", "lint": "biome check --write ./"}),
    "examples/one/pyproject.toml": "",
    "examples/one/test_one.py": TEST,
}


def test_a_back_end_and_a_front_end_each_get_their_checks(tmp_path):
    survey = surveyed(tmp_path, FULL_STACK, "uv")
    gate = gate_for(survey)
    assert list(gate.checks) == ["backend/python", "backend/ruff", "backend/mypy", "frontend/lint"]
    assert gate.setup.startswith(
        "uv sync --frozen --all-packages --all-extras --group=lint "
        "&& uv pip install -q mypy pytest ruff==0.9.1 && (cd frontend && "
    )
    assert gate.checks["backend/python"].junit == "backend/junit.xml"
    assert runs(gate)["backend/mypy"] == "cd backend && mypy app"
    assert runs(gate)["frontend/lint"].endswith('.bin:$PATH" && biome check ./'), "no check rewrites files"
    assert "needs a browser" in notes_for(survey)[0]


def test_inside_a_member_the_workspace_is_installed_and_the_member_checked(tmp_path):
    gate = gate_for(surveyed(tmp_path, FULL_STACK, "uv", folder="backend/app"))
    assert (gate.dir, list(gate.checks)) == ("backend", ["python", "ruff", "mypy"])
    assert gate.setup.startswith("cd .. && uv sync")
    assert (gate.checks["python"].junit, gate.discard) == ("junit.xml", ["/backend/junit.xml"])


@pytest.mark.parametrize("folder", ["examples/one", "frontend"])
def test_a_folder_that_is_no_tested_package_sets_no_dir(tmp_path, folder):
    assert gate_for(surveyed(tmp_path, FULL_STACK, folder=folder)).dir == ""


JEST = package(scripts={"test": "./node_modules/.bin/jest"})
MEMBER = {"packages/a/package.json": JEST, "packages/old/package.json": JEST}
EACH = package(workspaces=["packages/*"], scripts={"test": "turbo run test"})


@pytest.mark.parametrize(
    ("files", "setup", "reports"),
    [
        (
            {"svc/pyproject.toml": "[tool.poetry.group.test]\noptional = true\n", "svc/tests/test_a.py": TEST},
            "~/poetry/bin/poetry install -n --with=test",
            {"svc/python": "svc/junit.xml"},
        ),
        (
            {**MEMBER, "package.json": "{}", "pnpm-workspace.yaml": "packages: ['packages/*', '!packages/old']"},
            "pnpm@10 jest-junit@16 && pnpm install --no-frozen-lockfile && (cd packages/old && npm install",
            {"packages/a/node": "packages/a/junit-node.xml", "packages/old/node": "packages/old/junit-node.xml"},
        ),
        (
            {"packages/a/package.json": JEST, "package.json": EACH, "yarn.lock": "__metadata:\n"},
            "yarn install --immutable",
            {"packages/a/node": "packages/a/junit-node.xml"},
        ),
        (
            {**MEMBER, "package.json": package(workspaces=["packages/*"], scripts={"test": "vitest"})},
            "npm install --no-audit",
            {"node": "junit-node.xml"},
        ),
        (
            {"go.work": "", "a/go.mod": "", "a/a_test.go": "", "b/go.mod": "", "b/b_test.go": "", "tools/go.mod": ""},
            "(cd a && go mod download) && (cd b && go mod download)",
            {"a/go": "a/junit-go.xml", "b/go": "b/junit-go.xml"},
        ),
        (
            {"Cargo.toml": '[workspace]\nmembers = ["a"]\n', "a/Cargo.toml": "", "clippy.toml": ""},
            "cargo fetch",
            {"rust": "target/nextest/default/junit.xml", "clippy": None},
        ),
        (
            {"pom.xml": "<module>a</module>", "a/pom.xml": "", "mvnw": ""},
            "./mvnw -B -q test",
            {"maven": "**/target/surefire-reports/TEST-*.xml"},
        ),
        (
            {"app/settings.gradle.kts": "", "app/a/build.gradle.kts": "", "app/gradlew": ""},
            "cd app && ./gradlew",
            {"app/gradle": "app/**/build/test-results/test/TEST-*.xml"},
        ),
    ],
    ids=["poetry", "pnpm", "yarn", "npm", "go", "cargo", "maven", "gradle"],
)
def test_each_kind_of_workspace_is_installed_once_and_reports_its_tests(tmp_path, files, setup, reports):
    gate = gate_for(surveyed(tmp_path, files, "gotestsum", "cargo-nextest"))
    assert gate.setup.count(setup) == 1
    assert {name: check.junit for name, check in gate.checks.items()} == reports
    assert "{files}" in gate.cross
    for line in (gate.setup, gate.cross, *runs(gate).values()):
        subprocess.run(["sh", "-nc", line], check=True)


PYTHON = {"lib/pyproject.toml": "[project]\nversion = '1'\n", "lib/a.py": "", "lib/tests/test_a.py": TEST}
NODE = {"web/a.js": "", "web/package.json": package(scripts={"test": "jest", "prepare": "husky"})}
REQUIRED = {"lib/requirements.txt": "-r deps/base.in\n", "lib/deps/base.in": "../shared\n", "shared/a.py": ""}


@pytest.mark.parametrize(
    ("files", "inputs"),
    [
        (PYTHON, ["lib/pyproject.toml"]),
        (PYTHON | REQUIRED, ["lib/pyproject.toml", *REQUIRED]),
        (PYTHON | {"lib/setup.py": "setup(ext_modules=[])"}, [*PYTHON, "lib/setup.py"]),
        (NODE, ["web/package.json"]),
        (NODE | {"web/package.json": package(scripts={"test": "jest", "prepare": "husky && tsc"})}, [*NODE]),
    ],
    ids=["plain", "included requirements", "C extension", "git hooks", "built on install"],
)
def test_setup_inputs_cover_what_setup_reads_and_no_more(tmp_path, files, inputs):
    assert list(filter(matcher(gate_for(surveyed(tmp_path, files)).setup_inputs), files)) == inputs


WORKSPACE = {
    ".gitignore": "dist/\n",
    "package.json": package(workspaces=["packages/*"], scripts={"test": "npm test --workspaces"}),
    "packages/core/package.json": package(
        name="core", main="dist/index.js", scripts={"build": "mkdir -p dist && cp index.js dist", "test": "node --test"}
    ),
    "packages/core/index.js": "",
    "packages/core/a.test.js": NODE_TEST.format("core"),
    "packages/my web/package.json": package(name="web", scripts={"test": "node --test"}),
    "packages/my web/a.test.js": "require('core')\n" + NODE_TEST.format("web"),
}


@pytest.mark.parametrize(("folder", "checks"), [("", 3), ("packages/my web", 2)])
def test_a_workspace_is_built_tested_and_cross_examined_as_init_wrote_it(tmp_path, folder, checks):
    project = Project(tmp_path, WORKSPACE)
    project.fusion("init", "--repo", project.repo / folder)
    gate = read_config(project.repo / "fusion.toml").gate
    said = project.fusion("doctor", "--offline", status=None).stdout
    assert (gate.dir, said.count("passes on the base"), said.count("1 test in its JUnit")) == (
        folder,
        checks,
        checks - 1,
    )

    start, web = project.repo / folder, project.repo / "packages/my web"
    subprocess.run(gate.setup, shell=True, cwd=start, check=True)
    (web / "b.test.js").write_text("throw 1")
    lines = (
        gate.cross.replace("{files}", f"'{(web / name).relative_to(start)}'") for name in ("a.test.js", "b.test.js")
    )
    assert [subprocess.run(line, shell=True, cwd=start).returncode for line in lines] == [0, 1]


@pytest.mark.parametrize(
    "globs", [["./{packages,apps}/*", "!packages/{old,older}"], ["packages\\a"], ["[z-a]", "b\\", "", "packages/a"]]
)
def test_a_workspace_s_globs_may_have_braces_backslashes_and_mistakes(tmp_path, globs):
    setup = gate_for(surveyed(tmp_path, {**MEMBER, "package.json": package(workspaces=globs)})).setup
    assert "cd packages/a" not in setup
    assert "cd packages/old" in setup


@pytest.mark.parametrize(
    ("script", "start"),
    [
        ("jest --watchAll --ci", "jest --ci --reporters"),
        ("jest --watchAll=false", "jest --watchAll=false --reporters"),
        ("vitest watch", "vitest --reporter"),
        ("node --watch --test a.js", "node --test --test-reporter"),
    ],
)
def test_no_check_watches_for_changes(tmp_path, script, start):
    gate = gate_for(surveyed(tmp_path, {"package.json": package(scripts={"test": script})}))
    assert runs(gate)["node"].startswith(start)
    assert "--watch" not in gate.cross


TOX_INI = """[testenv]
extras = yaml
deps =
    freezegun>=1  # for dates
    py38: mock
    {[base]deps}
    -r{toxinidir}/deps/ci.in
"""
TOX_TOML = '[env_run_base]\nextras = ["yaml"]\ndeps = ["freezegun>=1", "-r deps/ci.in", { replace = "ref" }]\n'
FROM_TOX = "-e '.[yaml]' -r deps/ci.in 'freezegun>=1' pytest"


@pytest.mark.parametrize(
    ("files", "installed"),
    [
        ({"tox.ini": TOX_INI}, FROM_TOX),
        ({"tox.toml": TOX_TOML}, FROM_TOX),
        ({"tox.ini": TOX_INI, "requirements-test.txt": ""}, "-e . -r requirements-test.txt pytest"),
        ({"tox.ini": "deps"}, "-e . pytest"),
    ],
    ids=["ini", "toml", "listed elsewhere", "broken"],
)
def test_what_only_tox_names_is_installed(tmp_path, files, installed):
    layout = {"setup.py": "", "src/a/__init__.py": "", "tests/test_a.py": TEST, "deps/ci.in": ""}
    gate = gate_for(surveyed(tmp_path, layout | files))
    assert gate.setup.endswith(f"install -q {installed}")
    assert matcher(gate.setup_inputs)("deps/ci.in") == (installed == FROM_TOX)
