"""Each real program works with the seat that `fusion init` writes for it, before a vendor that is strict."""

import json

import pytest
from msgspec import structs

from fusion_lead.config import read_config
from support.agent_bench import KEY, AgentBench
from support.model_server import ModelServer, Reply
from support.project import BROKEN, FIXED
from support.real_agents import AIDER, CLAUDE, CODEX, GEMINI, MINI, OPENCODE
from support.sandboxes import environ_for

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(1800)]

# A vendor's key, the variable for its address, what that address ends in, and how its routes begin.
VENDORS = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "", "/v1/messages"),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1", ("/v1/responses", "/v1/chat/completions")),
    "google": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "", "/v1beta/models/"),
}
SEATS = [(CLAUDE, "anthropic"), (CODEX, "openai"), (GEMINI, "google")]
SEATS += [(tool, vendor) for tool in (OPENCODE, AIDER, MINI) for vendor in VENDORS]


def play(project, tool, vendor, script, **changes):
    key, address, ending, routes = VENDORS[vendor]
    (programs := project.folder / "bin").mkdir()
    (programs / tool.program).symlink_to(tool.installed())
    with ModelServer(script) as server:
        project.env = {"PATH": environ_for("", path=[programs])["PATH"], "HOME": str(project.folder)}
        project.env |= {"FUSION_HOME": str(project.home), key: KEY, address: server.url + ending}
        project.fusion("init", "--force")
        seat = read_config(project.repo / "fusion.toml").agents[tool.program]
        bench = AgentBench(project.folder / "bench", environ={key: KEY, **server.as_proxy})
        result = bench.candidate(structs.replace(seat, command=[str(tool.installed())], **changes))
    assert (result.status, result.reason) == ("produced", "")
    assert [request.path for request in server.requests if not request.path.startswith(routes)] == []
    assert (result.held_key, result.usage.input_tokens) == ("", 100 * len(server.requests))
    assert result.usage.usd > 0
    return bench.read(result, "calc.py").decode(), server.requests[0].body


def effort_in(body):
    thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
    option = body.get("output_config") or body.get("reasoning") or {}
    return (option.get("effort") or body.get("reasoning_effort") or thinking.get("thinkingLevel", "")).lower()


@pytest.mark.parametrize("changes", [{}, {"effort": "medium"}], ids=["as-written", "with-effort"])
@pytest.mark.parametrize(("tool", "vendor"), SEATS, ids=lambda value: getattr(value, "kind", value))
def test_the_vendor_takes_its_requests(project, tool, vendor, changes):
    written, body = play(project, tool, vendor, lambda request: tool.works(request, BROKEN, FIXED), **changes)
    assert written == FIXED
    assert body.get("max_tokens", 32_000) >= 32_000
    if changes:
        assert effort_in(body) == "medium", json.dumps(body)[-500:]


def test_aider_without_a_model_takes_one_that_is_served(project):
    _, body = play(project, AIDER, "anthropic", lambda request: AIDER.works(request, BROKEN, FIXED), model=None)
    assert body["model"] == "claude-opus-5-5"


def test_gemini_writes_escapes_as_they_are(project):
    source = FIXED + 'LINE = "one\\ntwo\\t\\"three\\""\n'
    write = Reply(tool="write_file", arguments={"file_path": "calc.py", "content": source})
    written, _ = play(project, GEMINI, "google", lambda request: "Done." if request.turn else write)
    assert written == source
