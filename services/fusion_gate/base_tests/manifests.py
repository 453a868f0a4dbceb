"""Files that hold both dependencies and test settings. The entry keeps the first, and the base decides the second."""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

import tomli_w

from fusion_gate.base_tests.runners import RUNNERS

Key = tuple[str, ...]

NAMES = frozenset({"pyproject.toml", "Cargo.toml", "package.json", "setup.cfg", "tox.ini"})
TSCONFIG = re.compile(r"[tj]sconfig([.-].+)?\.json")
_STRING = r'("(?:[^"\\]|\\.)*")'

# Keys joined by slashes. A match covers everything below it too.
_TEST_SETTINGS = {
    "pyproject.toml": r"""
        tool/(pytest[^/]*|coverage|tox|nox|mypy|pyright|ruff|pylint|black|isort|poe|taskipy|pdm/scripts)
        | tool/hatch/envs/[^/]+/(scripts|env-vars)
        | (project/entry-points|tool/poetry/plugins)/pytest11
    """,
    "Cargo.toml": r"test | lints | package/autotests | lib/(test|doctest|harness)",
    "package.json": r"""
        jest | vitest | mocha | ava | tap | nyc | c8 | eslintConfig | eslintIgnore
        | scripts/((pre|post)?test[^/]*|(pre|post)?install|prepare)
    """,
    "tsconfig.jsonc": r"""
        exclude | compilerOptions/(strict\w*|alwaysStrict|no(Check|Implicit\w+|Unused\w+|Unchecked\w+|Fallthrough\w+
        | Property\w+|StrictGenericChecks)|allowUn\w+|suppress\w+|skipLibCheck|checkJs|exactOptional\w+|useUnknown\w+)
    """,
    "setup.cfg": r"(tool:)?pytest | coverage:[^/]* | tox:tox | testenv[^/]* | flake8 | mypy[^/]* | [^/]+/pytest11",
    "tox.ini": r"[^/]+/(?!(deps|extras|dependency_groups|requires)$)[^/]+ | pytest",
}
_PROGRAMS = (("project", "scripts"), ("tool", "poetry", "scripts"))


def with_base_settings(name: str, base: bytes | None, own: bytes | None, commands: Collection[str]) -> bytes | None:
    """The entry's file with the base's test settings: `own` itself if it changed none.

    `commands` are the words of the checks' command lines. A script of one of those names is a test setting too.
    """
    if TSCONFIG.fullmatch(name):
        name = "tsconfig.jsonc"
    parse, render = _FORMATS[name.rpartition(".")[2]]
    guarded = partial(_is_test_setting, name, commands)
    try:
        before = dict(_leaves(parse(base))) if base else {}
    except (ValueError, RecursionError, configparser.Error):
        return own  # such as a template, or a file that the task is to mend
    try:
        after = dict(_leaves(parse(own))) if own else {}
        settings = {key: value for key, value in before.items() if guarded(key)}
        if repr(sorted(settings.items())) == repr(sorted(item for item in after.items() if guarded(item[0]))):
            return own
        return render(_tree({key: value for key, value in after.items() if not guarded(key)} | settings)).encode()
    except (ValueError, TypeError, RecursionError, configparser.Error):
        return base


def scripts_in(package: bytes | None) -> dict[str, str]:
    """The scripts of a package.json."""
    try:
        scripts = _parse_json(package or b"{}").get("scripts")
    except (ValueError, RecursionError):
        return {}
    return {name: line for name, line in scripts.items() if isinstance(line, str)} if isinstance(scripts, dict) else {}


def _is_test_setting(name: str, commands: Collection[str], key: Key) -> bool:
    if key[:-1] == ("scripts",) and any(key[-1].removeprefix(hook) in commands for hook in ("", "pre", "post")):
        return True
    listed = re.match(f"({_TEST_SETTINGS[name]})(/|$)", "/".join(key), re.VERBOSE)
    return bool(listed) or (key[:-1] in _PROGRAMS and key[-1] in RUNNERS)


def _leaves(table: Mapping[str, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each value with its whole key. An empty table is one: pytest takes one as the mark of a project's root."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def _tree(leaves: Mapping[Key, Any]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for key, value in leaves.items():
        table = root
        for name in key[:-1]:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise ValueError(f"{name} is not a table")
        table.setdefault(key[-1], value)
    return root


def _parse_json(data: bytes) -> dict[str, Any]:
    document = json.loads(data)
    if not isinstance(document, dict):
        raise ValueError("not an object")
    return document


def _parse_jsonc(data: bytes) -> dict[str, Any]:
    """JSON with comments and trailing commas."""
    text = re.sub(rf"{_STRING}|//[^\n]*|/\*.*?\*/", r"\1", data.decode("utf-8-sig"), flags=re.DOTALL)
    return _parse_json(re.sub(rf"{_STRING}|,(?=\s*[]}}])", r"\1", text).encode())


def _ini() -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False, default_section="\n")
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    # pytest reads `[other] = 1` as a key, where configparser would see a new section and so miss what follows.
    parser.SECTCRE = re.compile(r"\[(?P<header>[^]]+)\]\s*([#;].*)?$")
    return parser


def _parse_ini(data: bytes) -> dict[str, Any]:
    parser = _ini()
    lines = data.decode("utf-8-sig").splitlines()
    if any(line[:1].isspace() and parser.SECTCRE.match(line.strip()) for line in lines):
        raise ValueError("parsers disagree on whether an indented line starts a section")
    parser.read_file(lines)
    return {section: dict(parser[section]) for section in parser.sections()}


def _render_ini(sections: Mapping[str, Any]) -> str:
    parser, text = _ini(), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    return text.getvalue()


_FORMATS: dict[str, tuple[Callable[[bytes], dict[str, Any]], Callable[[Mapping[str, Any]], str]]] = {
    "toml": (lambda data: tomllib.loads(data.decode()), tomli_w.dumps),
    "json": (_parse_json, lambda document: json.dumps(document, indent=2) + "\n"),
    "jsonc": (_parse_jsonc, lambda document: json.dumps(document, indent=2) + "\n"),
    "cfg": (_parse_ini, _render_ini),
    "ini": (_parse_ini, _render_ini),
}
