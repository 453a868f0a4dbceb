"""One preset for each kind of agent."""

from fusion_contracts.agents import AgentKind
from fusion_runtime.agents.preset import Preset
from fusion_runtime.agents.presets import command

PRESETS: dict[AgentKind, Preset] = {"command": command.PRESET}
