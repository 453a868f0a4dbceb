"""The linters and type checkers that a Python project configures."""

import re
import shlex

from fusion_cli.init.survey import Survey, table

# Each may also be configured in a table of pyproject.toml, or a section of setup.cfg or tox.ini.
_FILES = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "black": (),
    "pylint": (".pylintrc", "pylintrc"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "ty": ("ty.toml",),
}
_HOOKS = ".pre-commit-config.yaml"


def found(survey: Survey) -> dict[str, dict[str, str]]:
    """For each configured tool, its checks by name. None of them changes a file."""
    tools = table(survey.data("pyproject.toml"), "tool")
    sections = survey.text("setup.cfg") + survey.text("tox.ini")
    sources = _sources(survey)
    mypy = "".join(map(survey.text, _FILES["mypy"])) + sections.partition("[mypy]")[2].partition("\n[")[0]
    aimed = {"files", "packages", "modules"} & {*table(tools, "mypy"), *re.findall(r"^(\w+) *=", mypy, re.MULTILINE)}
    formats = "format" in table(tools, "ruff") or "ruff-format" in _hooks(survey)
    formats |= any("format" in survey.data(path) for path in _FILES["ruff"])
    checks = {
        "ruff": {"ruff": "ruff check --no-fix", **({"ruff-format": "ruff format --check"} if formats else {})},
        "flake8": {"flake8": f"flake8 {sources}"},
        "black": {"black": f"black --check {sources}"},
        "pylint": {"pylint": f"pylint {sources}"},
        "mypy": {"mypy": "mypy" if aimed else f"mypy {sources}"},
        "pyright": {"pyright": "pyright"},
        "ty": {"ty": f"ty check {sources}"},
    }
    return {
        tool: checks[tool]
        for tool, names in _FILES.items()
        if tool in tools or survey.paths.intersection(names) or f"[{tool}]" in sections
    }


def pinned(survey: Survey, tool: str) -> str:
    """The requirement for a tool, at the version that a requirements file or pre-commit pins, if one does."""
    name = re.escape(tool)
    listed = "\n".join(map(survey.text, survey.matching("/*requirements*.txt", "/requirements/*.txt")))
    hook = rf"repo: *\S+/(?:mirrors-)?{name}(?:-pre-commit|-python)?(?:-mirror)?(?:\.git)?['\"]?\s+rev: *['\"]?v?"
    version = re.search(rf"(?:^{name}==|{hook})(\d+(?:\.\d+)+)(?![\w.])", listed + _hooks(survey), re.I | re.M)
    return f"{tool}=={version[1]}" if version else tool


def _hooks(survey: Survey) -> str:
    return "".join(folder.text(_HOOKS) for folder in survey.upwards())


def _sources(survey: Survey) -> str:
    """The project's own code, without its tests and its virtual environment."""
    if survey.matching("/src/**/*.py"):
        return "src"
    aside = ("!/test*", "!/test*/*", "!/doc*/*", "!/example*/*", "!/setup.py", "!/conftest.py", "!/noxfile.py")
    code = survey.matching("/*/__init__.py", *aside) or survey.matching("/*.py", *aside)
    return shlex.join(f"./{path}" if path[0] == "-" else path for path in (p.partition("/")[0] for p in code)) or "."
