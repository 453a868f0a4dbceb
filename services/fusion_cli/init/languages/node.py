"""How a Node project is tested and linted."""

import re
import shlex
from itertools import pairwise
from typing import Any

from fusion_cli.init.languages import node_setup
from fusion_cli.init.survey import Recipe, Survey, table
from fusion_contracts.settings.gate import Check

MANIFESTS = ("package.json",)

_REPORT = "junit-node.xml"
_JEST_JUNIT = "jest-junit@16"
_RUNNER = re.compile(r"(?<![\w./-])(vitest|jest|_?mocha|ava|tap|tape|jasmine|node\b[^&|;]*? --test)(?=\s|$)")
_BROWSER = re.compile(r"\b(playwright test|cypress (run|open))\b")
_EACH_PACKAGE = re.compile(
    r"\b(turbo|lerna|nx|wsrun)\b|\b(npm|pnpm|yarn|bun)\b.* (-r|--recursive|-F|--filter|-ws?|(--)?workspaces?)\b"
)
_SCRIPT_CALL = re.compile(r"(?:npm|pnpm|yarn|bun) (?:run(?:-script)? )?([\w:.-]+)")
_TAKES_VALUE = ("--require", "-r", "--import", "--loader", "--timeout", "-t", "--ui", "-u", "--config", "-c")
_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "check:types", "test:types", "lint:types", "tsc")
_REWRITING = re.compile(r" --(fix|write|unsafe|apply|apply-unsafe)(?= |$)")
_WATCHING = re.compile(r" --watch(All)?(=true)?(?= |$)|(?<=\bvitest) (watch|dev)(?= |$)")
_SOURCES = "*.js|*.jsx|*.[cm]js|*.ts|*.tsx|*.[cm]ts"
_TESTS = ["/spec/", "*-spec.js", "*Spec.js"]
_REGISTRIES = ["NPM_CONFIG_REGISTRY", "npm_config_registry", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"]


def recipes(survey: Survey) -> list[Recipe]:
    """One for each package, but for those that their workspace's own scripts check already."""
    found: dict[str, Recipe] = {}
    for package in survey.holding(*MANIFESTS):
        above = found.get(node_setup.workspace_of(package).folder)
        if own := _recipe(package, tests=not (above and above.check), linters=not (above and above.linters)):
            found[package.folder] = own
    return list(found.values())


def _recipe(survey: Survey, *, tests: bool, linters: bool) -> Recipe | None:
    root, package = node_setup.workspace_of(survey), survey.data("package.json")
    lints = _linters(survey) if linters else {}
    linting = {step for steps in lints.values() for step in steps}
    steps = _script(survey, "test") if tests else []
    notes = [f"`{step}` needs a browser, so it is in no check." for step in steps if _BROWSER.search(step)]
    steps = [step for step in steps if _read_only(step) not in linting and not _BROWSER.search(step)]
    check, cross, after = _tests(steps, package, node_setup.launcher(root))
    lints |= {"after-tests": after} if after else {}
    if not (check or lints or notes):
        return None
    packages = node_setup.members(root)
    reporters = [_JEST_JUNIT] if any(map(_lacks_reporter, packages)) else []
    return Recipe(
        "node",
        node_setup.command(root, reporters) if check or lints else None,
        check,
        cross,
        _TESTS,
        _REGISTRIES,
        folder=survey.folder,
        root=root.folder,
        programs=[folder.from_top("node_modules/.bin") for folder in (survey, root)],
        sources=_SOURCES,
        build=node_setup.build(root, packages) if check or lints else None,
        linters={name: Check(_launched(" && ".join(line), node_setup.launcher(root))) for name, line in lints.items()},
        inputs=node_setup.inputs(root, packages),
        notes=notes,
    )


def _tests(steps: list[str], package: dict[str, Any], launcher: str) -> tuple[Check | None, str | None, list[str]]:
    """The check, the line for cross-examination, and the steps after the runner, which a red test would stop."""
    variables = {"CI": "true"}  # no watch mode, and no new snapshots
    moves = any(re.match(r"cd |export ", step) for step in steps)
    for index, step in enumerate(steps):
        if (runner := _RUNNER.search(step)) and not moves and not re.search(r"[|;&]|\$npm_", step):
            step = step[: runner.start()] + _WATCHING.sub("", step[runner.start() :])  # or it would never end
            runner = _RUNNER.search(step) or runner
            reporting = _reporting(step, runner, package)
            if runner[1] == "jest":
                variables |= {"JEST_JUNIT_OUTPUT_FILE": _REPORT, "JEST_JUNIT_REPORT_TEST_SUITE_ERRORS": "true"}
                variables |= {"JEST_JUNIT_CLASSNAME": "{filepath}", "JEST_JUNIT_TITLE": "{classname} {title}"}
            line = _launched(" && ".join([*steps[:index], reporting or step]), launcher)
            check = Check(line, junit=_REPORT if reporting else None, vars=variables)
            return check, launcher + _cross(step, runner), steps[index + 1 :]
    return Check("yarn test" if launcher else "npm test", vars=variables) if steps else None, None, []


def _linters(survey: Survey) -> dict[str, list[str]]:
    """The project's scripts for linting and types or, without one, the tool that it has a configuration for."""
    tools = {name for one in survey.upwards() for name in table(one.data("package.json"), "devDependencies")}
    scripts = table(survey.data("package.json"), "scripts")
    lint = list(map(_read_only, _script(survey, "lint")))
    if "lint" not in scripts and "eslint" in tools and survey.matching("/eslint.config.*", "/.eslintrc*"):
        lint = ["eslint ."]
    elif "lint" not in scripts and "@biomejs/biome" in tools and survey.matching("/biome.json*"):
        lint = ["biome check"]
    types = next((steps for name in _TYPE_SCRIPTS if (steps := _script(survey, name))), [])
    settings = survey.text("tsconfig.json")
    # A workspace's own tsconfig.json is mostly one for its packages to extend.
    if not types and settings and "typescript" in tools and len(node_setup.members(survey)) == 1:
        types = ["tsc --build" if '"references"' in settings else "tsc --noEmit"]
    found = {"lint": lint, "types": [] if set(types) <= set(lint) else types}
    return {name: steps for name, steps in found.items() if steps}


def _read_only(step: str) -> str:
    return _REWRITING.sub("", re.sub(r"(\bprettier\b.*) (--write|-w)\b", r"\1 --check", step))


def _script(survey: Survey, name: str) -> list[str]:
    """A script spelled out, so that it can be given a reporter. One that only calls each package's is left to those."""
    scripts = table(survey.data("package.json"), "scripts")
    if not isinstance(scripts.get(name), str) or re.fullmatch(r"echo [^&|;]*(&& exit \d)?|exit 0|true", scripts[name]):
        return []
    steps = _steps(name, scripts, ())
    return [] if any(map(_EACH_PACKAGE.search, steps)) and len(node_setup.members(survey)) > 1 else steps


def _launched(line: str, launcher: str) -> str:
    return f"{launcher}sh -c {shlex.quote(line)}" if launcher else line


def _lacks_reporter(survey: Survey) -> bool:
    uses_jest = any((runner := _RUNNER.search(step)) and runner[1] == "jest" for step in _script(survey, "test"))
    return uses_jest and "jest-junit" not in table(survey.data("package.json"), "devDependencies")


def _steps(name: str, scripts: dict[str, Any], callers: tuple[str, ...]) -> list[str]:
    """A script's commands with its `pre` and `post` scripts, and with those of the scripts that it calls."""
    lines = [script for hook in (f"pre{name}", name, f"post{name}") if isinstance(script := scripts.get(hook), str)]
    steps = []
    for step in filter(None, (part.strip() for line in lines for part in line.split("&&"))):
        call = _SCRIPT_CALL.fullmatch(step)
        if call and call[1] in scripts and call[1] not in (name, *callers):
            steps += _steps(call[1], scripts, (name, *callers))
        else:
            steps.append(_without_launcher(step, scripts))
    return steps


def _without_launcher(step: str, scripts: dict[str, Any]) -> str:
    """The step without its launcher: `pnpm vitest` is `vitest`, which is on PATH whether or not pnpm is."""
    launched = re.fullmatch(r"(?:(?:npx|bunx|pnpm exec|pnpm|yarn) |(?:\./)?node_modules/\.bin/)(.+)", step)
    return launched[1] if launched and _RUNNER.match(launched[1]) and launched[1].split()[0] not in scripts else step


def _reporting(step: str, runner: re.Match[str], package: dict[str, Any]) -> str | None:
    """The step with JUnit XML turned on, if its runner can write it."""
    if runner[1] == "vitest":
        return f"{step} --reporter=default --reporter=junit --outputFile.junit={_REPORT}"
    if runner[1] == "jest":
        folder = "" if "jest-junit" in table(package, "devDependencies") else '"$HOME"/.local/lib/node_modules/'
        return f"{step} --reporters=default --reporters={folder}jest-junit"
    if runner[1].endswith("mocha"):
        # Mocha takes one reporter, so the failures are printed from the report.
        command = re.sub(r" (--reporter|-R)[ =]\S+", "", step[runner.start() :]).replace(" -- ", " ")
        report = f"--reporter xunit --reporter-option output={_REPORT}"
        return f"{{ {step[: runner.start()]}{command} {report} || {{ grep -A5 '<failure' {_REPORT}; false; }}; }}"
    if runner[1].startswith("node") and "--test-reporter" not in step:
        reporters = (("spec", "stdout"), ("junit", _REPORT))
        flags = "".join(f" --test-reporter={name} --test-reporter-destination={to}" for name, to in reporters)
        return step[: runner.end()] + flags + step[runner.end() :]
    return None


def _cross(step: str, runner: re.Match[str]) -> str:
    """The runner with the options that load the tests, and with other files in place of its own."""
    words = step[runner.end() :].split()
    options = [f"{option} {value}" for option, value in pairwise(words) if option in _TAKES_VALUE]
    options += [word for word in words if "=" in word and word.partition("=")[0] in _TAKES_VALUE]
    variables = re.findall(r"\b[A-Z_]+=(?:\"[^\"]*\"|'[^']*'|\S+)", step[: runner.start()])
    return " ".join([*variables, "vitest run" if runner[1] == "vitest" else runner[1], *options, "{files}"])
