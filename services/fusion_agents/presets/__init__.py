"""One preset for each kind of agent."""

from fusion_agents.presets import aider, claude_code, codex, command, gemini, mini_swe_agent, opencode
from fusion_agents.program.preset import Preset
from fusion_contracts.settings.agents import AgentKind

PRESETS: dict[AgentKind, Preset] = {
    "claude-code": claude_code.PRESET,
    "codex": codex.PRESET,
    "gemini": gemini.PRESET,
    "opencode": opencode.PRESET,
    "aider": aider.PRESET,
    "mini-swe-agent": mini_swe_agent.PRESET,
    "command": command.PRESET,
}
