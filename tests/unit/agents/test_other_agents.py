"""The other four programs play whole tournaments. Only the model is scripted."""

import pytest

from support.real_agents import AIDER, GEMINI, MINI, OPENCODE, play_tournament

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(1800)]


def test_gemini_and_opencode_compete_and_integrate(project):
    play_tournament(project, GEMINI, OPENCODE)


def test_aider_and_mini_swe_agent_compete_and_integrate(project):
    play_tournament(project, AIDER, MINI)
