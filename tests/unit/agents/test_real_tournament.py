"""The real Claude Code and Codex play a whole tournament. Only the model is scripted."""

from support.real_agents import CLAUDE, CODEX, play_tournament


def test_claude_code_and_codex_compete_and_integrate_before_model_judges(project):
    play_tournament(project, CLAUDE, CODEX)
