import argparse
import json
import os
import re
from collections.abc import Mapping
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from fusion_cli.init.players import find_agents, find_judges, lacking
from fusion_cli.init.recipes import gate_for, notes_for, package_around
from fusion_cli.init.survey import Survey
from fusion_cli.repository.repository import Repository
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.text import printable

EXAMPLE = "fusion init && fusion doctor && fusion run task.md"
CANDIDATES, INTEGRATORS = 3, 2

_JURY = 3
_MORE_JUDGES = "For a second opinion, add another vendor's model under [judges], and its name to `jury`."
_WIDTH = 100
_TEMPLATES = files("fusion_cli.init") / "templates"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--repo",
        metavar="DIR",
        type=Path,
        default=Path(),
        help="the repository, or a package in it (default: here)",
    )
    add("--force", action="store_true", help="replace an existing fusion.toml; a task.md is never replaced")


def run(args: argparse.Namespace) -> None:
    repository = Repository.open(args.repo)
    config_file, task_file = repository.root / "fusion.toml", repository.root / "task.md"
    if os.path.lexists(config_file) and not args.force:
        raise BadInput(f"{config_file} already exists. Check it with `fusion doctor`, or replace it with --force.")
    agents = find_agents(os.environ)
    judges = find_judges(agents, os.environ)
    here = args.repo.resolve()
    folder = "/".join(here.relative_to(repository.root).parts) if here.is_relative_to(repository.root) else ""
    survey = package_around(Survey(repository, os.environ), folder)
    gate = gate_for(survey)
    text = config_text(agents, judges, gate)
    config_file.unlink(missing_ok=True)  # a link is replaced, and not written through
    config_file.write_text(text, "utf-8")
    lines = [
        f"Wrote {os.path.relpath(config_file)}.",
        f"  agents: {', '.join(agents)}",
        f"  judges: {', '.join(judge.model or judge.kind for judge in judges.values())}",
        *([f"  dir:    {gate.dir}"] if gate.dir else []),
        *(f"  check:  {check.run}" for check in gate.named_checks().values()),
        *(f"  note:   {note}" for note in notes_for(survey)),
    ]
    if len(judges) == 1:
        lines.append(f"  note:   One judge is both the jury and QA. {_MORE_JUDGES}")
    if not os.path.lexists(task_file):
        task_file.write_text((_TEMPLATES / "task.md").read_text("utf-8"), "utf-8")
        lines.append(f"Wrote {os.path.relpath(task_file)}, an example to replace with a task of your own.")
    to_do = [f"Agent {name}: {lack}." for name, agent in agents.items() if (lack := lacking(agent, os.environ))]
    to_do += [f"Judge {name}: {lack}." for name, judge in judges.items() if (lack := lacking(judge, os.environ))]
    to_do += [] if gate.checks else ["No test command was found in the last commit. Add yours under [gate.checks]."]
    lines += ["", "Before a run:", *(f"  - {step}" for step in to_do)] if to_do else []
    lines += ["", f"Next: `fusion doctor`, then `fusion run {os.path.relpath(task_file)}`."]
    print(printable("\n".join(lines)))


def config_text(agents: Mapping[str, AgentSettings], judges: Mapping[str, JudgeSettings], gate: GateSettings) -> str:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["toml"] = _toml
    environment.filters["key"] = lambda name: name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)
    return environment.from_string((_TEMPLATES / "fusion.toml.jinja").read_text("utf-8")).render(
        agents=agents,
        judges=judges,
        gate=gate,
        candidates=list(islice(cycle(agents), CANDIDATES)),
        jury=_jury(judges),
        more_judges=_MORE_JUDGES,
        integrators=[{"agent": name} for name in islice(cycle(agents), INTEGRATORS)],
    )


def _jury(judges: Mapping[str, JudgeSettings]) -> list[str]:
    """A lone judge sits once, since it would mostly repeat itself. Of two, the first sits again to break a tie."""
    return list(judges) if len(judges) == 1 else list(islice(cycle(judges), _JURY))


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        line = ", ".join(map(_toml, value))
        return f"[{line}]" if len(line) < _WIDTH else "[\n" + "".join(f"  {_toml(item)},\n" for item in value) + "]"
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
