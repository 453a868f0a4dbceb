"""The text of a first `fusion.toml` and a first task."""

import json
from collections.abc import Mapping
from importlib.resources import files
from itertools import cycle, islice

from jinja2 import Environment, StrictUndefined

from fusion_contracts.agents import AgentSettings
from fusion_contracts.gate import GateSettings
from fusion_contracts.judging import JudgeSettings

CANDIDATES, JURY, INTEGRATORS = 3, 3, 2

_TEMPLATES = files(__package__) / "templates"


def config_text(agents: Mapping[str, AgentSettings], judges: Mapping[str, JudgeSettings], gate: GateSettings) -> str:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["toml"] = _toml
    return environment.from_string((_TEMPLATES / "fusion.toml.jinja").read_text("utf-8")).render(
        agents=agents,
        judges=judges,
        gate=gate,
        candidates=list(islice(cycle(agents), CANDIDATES)),
        jury=list(islice(cycle(judges), JURY)),
        integrators=[{"agent": name} for name in islice(cycle(agents), INTEGRATORS)],
    )


def task_text() -> str:
    return (_TEMPLATES / "task.md").read_text("utf-8")


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
