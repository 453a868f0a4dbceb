"""Reads `fusion.toml`, and refuses what could only fail later, once money is spent."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from fusion_contracts.errors import BadInput
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.config import Config, PromptName
from fusion_contracts.settings.judges import PROVIDER_KEYS, JudgeSettings
from fusion_contracts.text import clip
from fusion_runtime.system.shape import Key, Misfit, check_patterns, convert, did_you_mean, dotted
from fusion_runtime.system.text_files import expand_home, read_text
from fusion_workspace.project.secrets import is_token

Settings = TypeVar("Settings", AgentSettings, JudgeSettings)

_SCRIPTS = {".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".jar"}
_PART = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_NAME = rf"{_PART}(?:\s*\.\s*{_PART})*"
_TABLE = re.compile(rf"\s*(\[\[?)\s*({_NAME})\s*\]\]?\s*(?:#.*)?$")
_ASSIGNMENT = re.compile(rf"\s*({_NAME})\s*=")

# What the parser said, what the line holds, and the fix. The first that applies is given.
_ADVICE = (
    ("", r"[\u201c\u201d\u2018\u2019]", 'Replace the curly quotes with straight ones (").'),
    ("", r"[\xa0\u200b\u3000\ufeff]", "The line holds an invisible or non-breaking space: type it again."),
    ("twice|overwrite|Duplicate", "", "A key or a table may appear only once: merge the two."),
    ("Unescaped|hex", "", "Double each backslash, or put the value in 'single quotes'."),
    ("Expected '='", r"^\s*(//|;)", "Start a comment with #."),
    ("Expected '='", "", "Write `key = value`."),
    ("Invalid value", r"\b(True|False)\b", "Write true and false in lower case."),
    ("Invalid value|Expected newline", "", 'Put text in "quotes", and write numbers without a unit.'),
    ("Unclosed|Unterminated|Illegal character", "", "Look for a missing comma, bracket or quote here or just above."),
    ("", "", "Correct the line."),
)


def default_config(root: Path) -> Path:
    """The `fusion.toml` at the repository's root or, if there is none, one in the current folder."""
    at_root, here = root / "fusion.toml", Path("fusion.toml")
    return here if here.exists() and not at_root.exists() else at_root


def read_config(path: Path, *, check_names: bool = True) -> Config:
    """The configuration, with absolute paths and with each prompt's text in place of its file.

    Without `check_names`, the tournament may name agents and judges that only a server knows.
    """
    text = read_text(path, missing="Run `fusion init` to write one, or name one with --config.")
    folder = path.absolute().parent
    try:
        config = convert(parse_toml(text, path), Config)
        _check_gate(config)
        _check_tokens(config)
        if check_names:
            _check_settings(config)
            _check_seats(config)
        prompts = {name: _prompt(name, folder / expand_home(file)) for name, file in config.prompts.items()}
    except Misfit as misfit:
        line = line_of(misfit.key, text)
        raise BadInput(f"{path}, line {line}: {misfit}" if line else f"{path}: {misfit}") from None
    return replace(
        config,
        agents={name: _anchored(agent, folder) for name, agent in config.agents.items()},
        judges={name: _anchored(judge, folder) for name, judge in config.judges.items()},
        gate=replace(config.gate, read=[_absolute(item, folder) for item in config.gate.read]),
        prompts=prompts,
    )


def _players(config: Config) -> Iterator[tuple[Key, AgentSettings | JudgeSettings]]:
    yield from ((("agents", name), agent) for name, agent in config.agents.items())
    yield from ((("judges", name), judge) for name, judge in config.judges.items())


def _check_gate(config: Config) -> None:
    check_patterns(config.gate, "gate")
    check_patterns(config.server, "server")
    for name, check in config.gate.named_checks().items():
        if not check.run.strip():
            raise Misfit(("gate", "checks", name), f"the check `{name}` is empty. Give it a command, or remove it.")
    if config.gate.cross is not None and "{files}" not in config.gate.cross:
        raise Misfit(("gate", "cross"), '`gate.cross` needs `{files}` where the test files go: "pytest -q {files}".')


def _check_tokens(config: Config) -> None:
    def check(key: Key, values: Mapping[str, str], fix: str) -> None:
        for name, value in values.items():
            if is_token(name, value):
                problem = f"`{dotted((*key, name))}` seems to hold a secret, which every export of the run would hold."
                raise Misfit((*key, name), f"{problem} {fix}")

    by_name = 'Export it, and name the variable in `env = ["NAME"]`. For a test value, use plain words.'
    for key, settings in _players(config):
        check((*key, "headers"), settings.headers, 'Export it, and write "${NAME}" in its place.')
        check(key, {"base_url": settings.base_url or ""}, 'Export it, and write `key = "NAME"`.')
        check((*key, "vars"), settings.vars, by_name)
    for name, each in config.gate.named_checks().items():
        check(("gate", "checks", name, "vars"), each.vars, by_name)
    for name, service in config.gate.services.items():
        check(("gate", "services", name, "vars"), service.vars, "Use plain words, such as `postgres`.")


def _check_settings(config: Config) -> None:
    for key, settings in _players(config):
        if settings.kind == "command" and not (settings.command and settings.command[0].strip()):
            raise Misfit(key, f'`{dotted(key)}` is of kind "command" and has none. Add `command = ["program", "arg"]`.')
        if settings.base_url is not None and not settings.base_url.startswith(("http://", "https://")):
            raise Misfit((*key, "base_url"), f"`{dotted(key)}.base_url` should begin with http:// or https://.")
        if isinstance(settings, JudgeSettings) and settings.kind == "model":
            provider, model = settings.provider_and_model()
            if provider not in PROVIDER_KEYS or not model:
                question = did_you_mean(provider, PROVIDER_KEYS) if model else ""
                advice = question or f"The providers are {', '.join(PROVIDER_KEYS)}; for any other, set `base_url`."
                problem = f'`{dotted(key)}` needs `model = "PROVIDER:NAME"`, such as "anthropic:claude-opus-5-5".'
                raise Misfit((*key, "model"), f"{problem} {advice}")


def _check_seats(config: Config) -> None:
    def check(key: Key, name: str, noun: str, known: Mapping[str, object]) -> None:
        if name not in known:
            others = f", or use one of {', '.join(known)}" if known else ""
            advice = did_you_mean(name, known) or f"Add a table [{noun}s.{name}]{others}."
            raise Misfit(("tournament", *key), f"`tournament.{key[0]}` names the unknown {noun} `{name}`. {advice}")

    for index, name in enumerate(config.tournament.candidates):
        check(("candidates", index), name, "agent", config.agents)
    for index, seat in enumerate(config.tournament.integrators):
        check(("integrators", index, "agent"), seat.agent, "agent", config.agents)
    for index, name in enumerate(config.tournament.jury):
        check(("jury", index), name, "judge", config.judges)
    if config.tournament.qa is not None:
        check(("qa",), config.tournament.qa, "judge", config.judges)


def _prompt(name: PromptName, path: Path) -> str:
    from fusion_agents import prompts

    try:
        text = read_text(path, missing="The path is relative to the configuration's folder.")
        prompts.check(name, text)
    except BadInput as error:
        where = "" if str(path) in str(error) else f" ({path})"
        raise Misfit(("prompts", name), f"`prompts.{name}`{where}: {error}") from None
    return text


def _anchored(settings: Settings, folder: Path) -> Settings:
    """The settings with absolute paths, since agents and judges start in a folder of their own."""
    command = list(settings.command)
    script = next((index for index, item in enumerate(command) if index and not item.startswith("-")), 0)
    for index, item in enumerate(settings.command):
        if index and command[index - 1] in ("-c", "-lc", "-ec", "-m"):  # code or a module's name, never a path
            continue
        spelled_as_path = item.startswith("~/") or (item.startswith(("./", "../")) and item != "./")
        is_path = spelled_as_path and (index == 0 or os.path.lexists(_absolute(item, folder)))
        if is_path or (index in (0, script) and _is_script(folder / item)):
            command[index] = _absolute(item, folder)
    return replace(settings, command=command, read=[_absolute(item, folder) for item in settings.read])


def _is_script(path: Path) -> bool:
    # `Path.is_file` raises for an argument too long to be a file's name.
    return os.path.isfile(path) and (path.suffix in _SCRIPTS or os.access(path, os.X_OK))  # noqa: PTH113


def _absolute(item: str, folder: Path) -> str:
    # Links stay as they are: a virtual environment's python is one, and works only under its own name.
    return os.path.normpath(folder / expand_home(item))


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """TOML, with errors that name the line."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadInput(f"{path}: its values are nested too deeply to be a configuration.") from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        lines = text.rstrip().split("\n")
        number = min(int(found[0]), len(lines)) if (found := re.findall(r"\d+", place)) else len(lines)
        line = lines[number - 1]
        advice = next(fix for said, held, fix in _ADVICE if re.search(said, cause) and re.search(held, line))
        excerpt = clip(line.strip(), 200)
        raise BadInput(f"{path}, line {number}: not valid TOML ({cause}). {advice}\n  {excerpt}") from None


def line_of(key: Key, text: str) -> int | None:
    """The line that sets the key, or the nearest table around it. The parser keeps no positions."""
    best, depth = None, 0
    table: Key = ()
    seen: dict[Key, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if header := _TABLE.match(line):
            table = _parts(header[2])
            if header[1] == "[[":
                seen[table] = seen.get(table, -1) + 1
                table = (*table, seen[table])
            here = table
        elif assignment := _ASSIGNMENT.match(line):
            here = (*table, *_parts(assignment[1]))
        else:
            continue
        shared = min(len(here), len(key))
        if shared > depth and here[:shared] == key[:shared]:
            best, depth = number, shared
    return best


def _parts(name: str) -> Key:
    return tuple(part.strip("\"'") for part in re.findall(_PART, name))
