"""How a Python project is tested."""

import posixpath
import re
import shlex

from fusion_cli.init.languages import python_linters, python_setup
from fusion_cli.init.survey import REPORT, Recipe, Survey, strings, table
from fusion_contracts.settings.gate import Check

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py")

_MARKERS = (*MANIFESTS, "pytest.ini", "tox.ini")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$")
_BORROWED = re.compile(r"^(examples?|samples?|templates?|vendor|third[-_]party)/|(^|/)(\.\w+|node_modules)/")
_INDEXES = ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL"]


def recipes(survey: Survey) -> list[Recipe]:
    found = [found for project in (survey, *_below(survey)) if (found := recipe(project))]
    if found or not (any(path.endswith(".py") for path in survey.paths) and survey.paths.intersection(_MARKERS)):
        return found
    return [_recipe(survey, [], [])]  # its first tests may be the task


def recipe(survey: Survey) -> Recipe | None:
    """The recipe for a folder's own tests, which are those of no project below it."""
    tested = [project for project in _below(survey) if any(map(_TEST_FILE.search, project.paths))]
    others = [posixpath.relpath(project.folder, survey.folder or ".") for project in tested]
    inside = tuple(folder + "/" for folder in others)
    tests = (path for path in survey.paths if _TEST_FILE.search(path) and not _BORROWED.search(path))
    own = [path for path in tests if not path.startswith(inside)]
    if not own or (others and not survey.paths.intersection(_MARKERS) and not survey.matching("/test*")):
        return None
    return _recipe(survey, own, others)


def _below(survey: Survey) -> list[Survey]:
    # Inside a package, setup.py is a module like any other.
    projects = survey.holding(*MANIFESTS)
    return [one for one in projects if one.folder != survey.folder and "__init__.py" not in one.paths]


def _recipe(survey: Survey, tests: list[str], others: list[str]) -> Recipe:
    root = next((above for above in survey.upwards() if _is_workspace(above, survey)), survey)
    members = [member for member in root.holding("pyproject.toml") if _is_workspace(root, member)]
    members = members if survey.folder in [member.folder for member in members] else [*members, survey]
    tools = sorted({tool for member in members for tool in (*python_linters.found(member), _runner(member)) if tool})
    check, cross = _pytest(tests, others) if _runner(survey) == "pytest" else _django(survey)
    linters = {name: Check(line) for lines in python_linters.found(survey).values() for name, line in lines.items()}
    return Recipe(
        "python",
        python_setup.command(root, members, tools),
        check,
        cross,
        ["/test.py", "/testing/"],
        _INDEXES,
        folder=survey.folder,
        root=root.folder,
        programs=[root.from_top(".venv/bin")],
        sources="*.py",
        linters=linters,
        inputs=python_setup.inputs(members),
    )


def _is_workspace(root: Survey, member: Survey) -> bool:
    workspace = table(root.data("pyproject.toml"), "tool", "uv", "workspace")
    globs = [*strings(workspace.get("members")), *(f"!{glob}" for glob in strings(workspace.get("exclude")))]
    return bool(workspace) and (root.folder == member.folder or root.lists(member, globs))


def _runner(survey: Survey) -> str | None:
    """The package that runs the tests, or that gives Django's runner a report."""
    settings = "".join(survey.text(path) for path in (*_MARKERS, *python_setup.requirement_files(survey)))
    if "manage.py" not in survey.paths or "pytest" in settings:
        return "pytest"
    has_own = any("TEST_RUNNER" in survey.text(path) for path in survey.matching("settings*.py", "**/settings/*.py"))
    return None if has_own else "unittest-xml-reporting"


def _pytest(tests: list[str], others: list[str]) -> tuple[Check, str]:
    # pytest runs unittest's cases too, but does not look for them in these two files by itself.
    unusual = {"test.py", "tests.py"}.intersection(map(posixpath.basename, tests))
    pytest = "python -m pytest -q" + (" -o 'python_files=test*.py *_test.py'" if unusual else "")
    ignored = "".join(f" --ignore={shlex.quote(folder)}" for folder in others)
    check = Check(f"{pytest}{ignored} --continue-on-collection-errors --junitxml={REPORT}", junit=REPORT)
    return check, f"{pytest} --junitxml={REPORT} {{files}}"


def _django(survey: Survey) -> tuple[Check, str]:
    test = "python manage.py test"
    cross = f'for file in {{files}}; do {test} "$(echo "${{file%.py}}" | tr / .)" || exit; done'
    if not _runner(survey):
        return Check(test), cross
    return Check(f"{test} --testrunner xmlrunner.extra.djangotestrunner.XMLTestRunner", junit="TEST-*.xml"), cross
