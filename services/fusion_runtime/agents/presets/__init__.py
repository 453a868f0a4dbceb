"""One preset for each kind of agent."""

from fusion_contracts.agents import AgentKind
from fusion_runtime.agents.preset import Preset
from fusion_runtime.agents.presets import aider, claude_code, codex, command, gemini, mini_swe_agent, opencode

PRESETS: dict[AgentKind, Preset] = {
    "claude-code": claude_code.PRESET,
    "codex": codex.PRESET,
    "gemini": gemini.PRESET,
    "opencode": opencode.PRESET,
    "aider": aider.PRESET,
    "mini-swe-agent": mini_swe_agent.PRESET,
    "command": command.PRESET,
}
