"""The gate's settings for a repository, from the projects that it holds."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace
from pathspec import GitIgnoreSpec

from fusion_cli.init.languages import go, jvm, node, python, rust
from fusion_cli.init.survey import Recipe, Survey
from fusion_contracts.settings.gate import DEFAULT_TESTS, Check, GateSettings
from fusion_workspace.git.paths import escaped
from fusion_workspace.project.setup import project_path

_LANGUAGES = (python, node, go, rust, jvm)


def package_around(survey: Survey, folder: str) -> Survey:
    """The nearest project with tests that holds a folder, or else the whole repository."""
    manifests = [name for language in _LANGUAGES for name in language.MANIFESTS]
    packages = {package.folder for package in survey.holding(*manifests)}
    around = (above for above in survey.at(folder).upwards() if above.folder in packages)
    return next((package for package in around if any(recipe.check for recipe in recipes_for(package))), survey)


def recipes_for(survey: Survey) -> list[Recipe]:
    found = [recipe for language in _LANGUAGES for recipe in language.recipes(survey)]
    target = re.search(r"^(test|check)\s*:(?!=)", survey.text("Makefile"), re.MULTILINE)
    if target and not any(recipe.check for recipe in found):
        found.append(Recipe("make", None, Check(f"make {target[1]}"), folder=survey.folder))
    return found


def gate_for(survey: Survey) -> GateSettings:
    """The settings for the projects in and below the survey's folder, which is where commands start."""
    found, start = recipes_for(survey), survey.folder
    setups = _once(_enter(start, recipe.root) + recipe.setup for recipe in found if recipe.setup)
    inputs = _once(pattern for recipe in found for pattern in recipe.inputs)
    reports = ((recipe.folder, recipe.check.junit) for recipe in found if recipe.check and recipe.check.junit)
    return GateSettings(
        dir=start,
        setup=" && ".join(f"({line})" if line.startswith("cd ") and setups[1:] else line for line in setups) or None,
        setup_inputs=[] if "*" in inputs else inputs,
        env=_once(name for recipe in found for name in recipe.env if survey.environ.get(name)),
        tests=_once(pattern for recipe in found for pattern in _test_patterns(survey.at(recipe.folder), recipe)),
        discard=_once("/" + posixpath.normpath(posixpath.join(escaped(folder), name)) for folder, name in reports),
        cross=_cross(start, [recipe for recipe in found if recipe.cross]),
        checks=dict(_checks(start, found)),
    )


def notes_for(survey: Survey) -> list[str]:
    """What the person should know about the settings."""
    found = recipes_for(survey)
    notes = [note for recipe in found for note in recipe.notes]
    if any("*" in recipe.inputs for recipe in found):
        notes.append("Installing builds the project's own code, so every entry runs `setup` for itself.")
    return _once(notes)


def _checks(start: str, found: list[Recipe]) -> Iterator[tuple[str, Check]]:
    builds = {recipe.root: recipe.build for recipe in found if recipe.build}
    for root, build in builds.items():
        yield _name(start, root, "build"), replace(build, run=_enter(start, root) + build.run)
    for recipe in found:
        for name, check in {**({recipe.name: recipe.check} if recipe.check else {}), **recipe.linters}.items():
            below = escaped(posixpath.relpath(recipe.folder or ".", start or "."))
            # Anchored, or a project's report would be taken for that of one above it.
            report = check.junit and (check.junit if below == "." else posixpath.normpath(f"{below}/{check.junit}"))
            report = f"./{report}" if report and "/" not in report and len(found) > 1 else report
            run = _enter(start, recipe.folder, recipe.programs) + check.run
            yield _name(start, recipe.folder, name), replace(check, run=run, junit=report)


def _name(start: str, folder: str, name: str) -> str:
    return f"{folder.removeprefix(start).strip('/')}/{name}" if len(folder) > len(start) else name


def _cross(start: str, found: list[Recipe]) -> str | None:
    """One line that gives each file to the runner of the innermost project that holds it."""
    lines = {}
    for recipe in sorted(found, key=lambda recipe: -len(recipe.folder)):
        build = f"({_enter(start, recipe.root)}{recipe.build.run}) && " if recipe.build else ""
        line = f"{build}{_enter(start, recipe.folder, recipe.programs)}{recipe.cross}"
        if len(found) == 1 and recipe.folder == start:
            return line
        prefix = "" if recipe.folder == start else shlex.quote(posixpath.relpath(recipe.folder, start or ".") + "/")
        files = "|".join(prefix + source for source in recipe.sources.split("|"))
        strip = f"file=${{file#{prefix}}}; " if prefix else ""
        lines[files] = strip + line.replace("{files}", '"$file"')
    cases = " ".join(f"{files}) ({line});;" for files, line in lines.items())
    return f'for file in {{files}}; do case "$file" in {cases} *) false;; esac || exit; done' if lines else None


def _enter(start: str, folder: str, programs: Iterable[str] = ()) -> str:
    """What takes a command from the start to a project's folder, with that project's programs on PATH."""
    if folder == start:
        return ""
    path = posixpath.relpath(folder or ".", start or ".")
    absent = [one for one in _once(programs) if Path(one) not in project_path(Path(), start)]
    added = "".join(f"$PWD/{posixpath.relpath(one, folder or '.')}:" for one in absent)
    move = f"cd {shlex.quote(f'./{path}' if path[0] == '-' else path)} && "
    return f'{move}export PATH="{added}$PATH" && ' if added else move


def _test_patterns(project: Survey, recipe: Recipe) -> Iterator[str]:
    """Those of a recipe's patterns that match a file which the gate's defaults do not."""
    defaults = GitIgnoreSpec.from_lines(DEFAULT_TESTS)
    for pattern in recipe.tests:
        if not all(defaults.match_file(project.from_top(path)) for path in project.matching(pattern)):
            yield project.pattern() + pattern if project.folder and pattern.startswith("/") else pattern


def _once(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))
