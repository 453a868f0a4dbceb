"""How a Python project is installed: editable and in `.venv`, so that tests import the checkout's code."""

import posixpath
import re
import shlex
from typing import Any

from fusion_cli.init.languages import tox
from fusion_cli.init.languages.python_linters import pinned
from fusion_cli.init.survey import Survey, strings, table

_PURPOSES = ("test", "tests", "testing", "dev", "develop", "development")  # the first that exists is installed
_REQUIREMENTS = """
    requirements-{}.txt requirements_{}.txt {}-requirements.txt {}_requirements.txt requirements/{}.txt
    {}/requirements.txt
""".split()  # noqa: SIM905
_INPUTS = """
    pyproject.toml setup.py setup.cfg uv.lock uv.toml poetry.lock poetry.toml .python-version *requirements*.txt
""".split()  # noqa: SIM905
_VERSIONS = ("_version.py", "__version__.py", "__about__.py", "version.py", "VERSION*", "version.txt")
# Signs that installing the project compiles or generates something from its sources.
_BUILDS = re.compile(
    r"ext[-_]modules|cffi_modules|rust_extensions|cmdclass|mypycify|maturin|mesonpy|scikit[-_]build|setuptools[-_]rust"
    r"|hooks\.(?!vcs|version)\w|\[tool\.poetry\.build\]|^build *= *['\"].*\.py|backend-path|dev-mode *= *false",
    re.MULTILINE,
)


def command(root: Survey, members: list[Survey], tools: list[str]) -> str:
    """The command that installs a project, or a workspace with all its members, and these tools."""
    install = _install(root, members, tools)
    if "pyright" in tools:  # it fetches its own program when it first runs, and checks have no network
        return f"{install} && .venv/bin/pyright --version"
    return install


def _install(root: Survey, members: list[Survey], tools: list[str]) -> str:
    projects = [member.data("pyproject.toml") for member in members]

    extras = _chosen([table(one, "project", "optional-dependencies") or _setuptools(root) for one in projects], tools)
    groups = _chosen([table(one, "dependency-groups") for one in projects], tools)
    declared = "\n".join([*strings(projects), *map(root.text, ["setup.py", "setup.cfg", *requirement_files(root)])])
    # What tox names is a last resort, since it may contradict the versions that the project lists for its tests.
    listed = {*extras, *groups}.intersection(_PURPOSES) or _for_tests(root)
    from_tox = [] if listed else tox.packages(root)
    declared += "\n".join(["", *from_tox])
    settings = table(root.data("pyproject.toml"), "tool")
    poetry = table(settings, "poetry")
    top = root.at("")
    ci = "".join(map(top.text, top.matching("/.github/workflows/*", "/.gitlab-ci.yml", "/Makefile")))
    every = ["--all-extras"] if "--all-extras" in ci else []
    sets = {name: table(group, "dependencies") for name, group in table(poetry, "group").items()}
    declared += "\n".join(["", *table(poetry, "dev-dependencies"), *(name for one in sets.values() for name in one)])
    # Installed last, so that a version which the project chose stays.
    wanted = shlex.join(tool if _requires(declared, tool) else pinned(root, tool) for tool in tools) or "pip"
    if "uv.lock" in root.paths or "workspace" in table(settings, "uv"):
        fetch, uv = _program(root, "uv")
        flags = ["--frozen"] if "uv.lock" in root.paths else []
        if "workspace" in table(settings, "uv"):
            flags.append("--all-packages")
        flags += (every or [f"--extra={name}" for name in extras]) + [f"--group={name}" for name in groups]
        return f"{fetch}{uv} sync {shlex.join(flags)} && {uv} pip install -q {wanted}"
    if poetry or "poetry.lock" in root.paths:
        fetch, program = _program(root, "poetry")
        optional = [name for name in _chosen([sets], tools) if table(poetry, "group", name).get("optional")]
        flags = every or [f"--extras={name}" for name in extras]
        flags += [f"--with={name}" for name in (*optional, *groups)]
        install = f'VIRTUAL_ENV="$PWD/.venv" {program} {shlex.join(["install", "-n", *flags])}'
        return f"{fetch}python3 -m venv .venv && {install} && .venv/bin/pip install -q {wanted}"
    is_package = "setup.py" in root.paths or {"project", "build-system"} & root.data("pyproject.toml").keys()
    extras = extras if listed else list(dict.fromkeys([*extras, *tox.extras(root)]))
    own = ["-e", f".[{','.join(extras)}]" if extras else "."] if is_package else []
    own += [word for name in groups for word in ("--group", name)]
    own += [word for path in requirement_files(root) for word in ("-r", path)]
    packages = f"{shlex.join([*own, *from_tox])} {wanted}".strip()
    if root.installed("uv"):
        return f"uv venv -q && uv pip install -q {packages}"
    newer_pip = " && .venv/bin/pip install -q 'pip>=25.1'" if groups else ""  # the first with --group
    return f"python3 -m venv .venv{newer_pip} && .venv/bin/pip install -q {packages}"


def inputs(members: list[Survey]) -> list[str]:
    """Patterns for the files that the installation depends on."""
    found = list(_INPUTS)
    for member in members:
        project = member.data("pyproject.toml")
        tools = table(project, "tool")
        if _BUILDS.search("\n".join(map(member.text, ("pyproject.toml", "setup.py", "setup.cfg")))):
            found.append(member.pattern())
        named = strings([table(tools, "hatch", "version"), table(tools, "setuptools", "dynamic")])
        if "version" not in {*table(project, "project"), *table(tools, "poetry")}:
            named += member.matching(*_VERSIONS)
        found += [member.pattern(path) for path in named if path in member.paths]
        poetry = [table(tools, "poetry", key) for key in ("dependencies", "dev-dependencies", "group")]
        copied = _copied([table(tools, "uv", "sources"), *poetry])
        found += map(member.pattern, [*copied, *_required(member, requirement_files(member))])
    return [pattern for pattern in found if not pattern.startswith("/..")]


def requirement_files(survey: Survey) -> list[str]:
    general = ["requirements.txt"] if "requirements.txt" in survey.paths else []
    return list(dict.fromkeys([*general, *(_for_tests(survey) or tox.requirement_files(survey))]))


def _for_tests(survey: Survey) -> list[str]:
    named = (form.format(purpose) for purpose in _PURPOSES for form in _REQUIREMENTS)
    return [path for path in named if path in survey.paths][:1]


def _program(survey: Survey, name: str) -> tuple[str, str]:
    """What fetches a package manager that this machine lacks, and how it is then called."""
    if survey.installed(name):
        return "", name
    return f"python3 -m venv ~/{name} && ~/{name}/bin/pip install -q {name} && ", f"~/{name}/bin/{name}"


def _chosen(tables: list[dict[str, Any]], tools: list[str]) -> list[str]:
    """The extras or groups to install: the one for tests, and one for each tool that it lacks."""
    names = []
    for sets in tables:
        texts = {name: "\n".join(one if isinstance(one, dict) else strings(one)) for name, one in sets.items()}
        own = [purpose for purpose in _PURPOSES if purpose in sets][:1]
        for tool in tools:
            own += [name for name in (*own, *sets) if _requires(texts[name], tool)][:1]
        names += own
    return list(dict.fromkeys(names))


def _requires(text: str, tool: str) -> bool:
    return bool(re.search(rf"""(^|['"]|^ +){re.escape(tool)} *([<>=~!;\['"]|$)""", text, re.MULTILINE | re.IGNORECASE))


def _setuptools(survey: Survey) -> dict[str, Any]:
    """The names of the extras in setup.py and setup.cfg."""
    in_script = survey.text("setup.py").partition("extras_require")[2]
    in_config = survey.text("setup.cfg").partition("[options.extras_require]")[2].partition("\n[")[0]
    names = re.findall(r"""["'](\w+)["']\s*:""", in_script) + re.findall(r"^(\w+)\s*=", in_config, re.MULTILINE)
    return dict.fromkeys(names)


def _copied(value: Any) -> list[str]:
    """The paths of uv's and Poetry's local dependencies that are installed as copies."""
    if isinstance(value, list):
        return [path for item in value for path in _copied(item)]
    if not isinstance(value, dict):
        return []
    if isinstance(value.get("path"), str):
        return [] if value.get("editable") or value.get("develop") else [value["path"]]
    return _copied(list(value.values()))


def _required(survey: Survey, files: list[str]) -> list[str]:
    """These requirement files, those that they include, and the folders that they install as copies."""
    found = list(files)
    for path in found:
        text = survey.text(path)
        included = re.findall(r"^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", text, re.MULTILINE)
        named = [posixpath.join(posixpath.dirname(path), name) for name in included]
        named += re.findall(r"^(\.[^\s\[]*)", text, re.MULTILINE)
        found += [name for name in dict.fromkeys(map(posixpath.normpath, named)) if name not in found]
    return found
