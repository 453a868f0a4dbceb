"""What every kind of agent must do, asked of the real programs with a scripted model."""

import re
import threading
import time

import pytest

from fusion_agents.transcript import readable
from fusion_contracts.settings.agents import AgentSettings
from support.agent_bench import FIX, KEY, AgentBench
from support.model_server import ModelServer, Reply
from support.project import BROKEN, FIXED
from support.real_agents import AIDER, CLAUDE, CODEX, GEMINI, MINI, OPENCODE

HEAVY = [pytest.mark.opt_in, pytest.mark.timeout(1800)]


def each(*tools):
    cases = [pytest.param(tool, id=tool.kind, marks=() if tool in (CLAUDE, CODEX) else HEAVY) for tool in tools]
    return pytest.mark.parametrize("tool", cases)


WITH_A_SHELL = (CLAUDE, CODEX, GEMINI, OPENCODE, MINI)
every_kind = each(*WITH_A_SHELL, AIDER)


def attempt(folder, tool, model, *, settings=None, environ=None, **bench):
    with ModelServer(model) as server:
        bench = AgentBench(folder, environ={tool.variable: KEY, **server.as_proxy, **(environ or {})}, **bench)
        return bench, bench.candidate(AgentSettings(**tool.settings(server, **(settings or {})))), server


@every_kind
@pytest.mark.parametrize("isolation", ["bubblewrap", "landlock"])
def test_it_gets_a_300_kb_prompt_its_key_and_its_headers_and_leaves_only_its_work(tmp_path, tool, isolation):
    body = "# Fix add\n" + "".join(f"@@ -{number} @calc.py {{{{ x }}}} $HOME 😀 é\n" for number in range(8_500))
    assert len(body.encode()) > 300_000
    bench, result, server = attempt(
        tmp_path,
        tool,
        lambda request: tool.works(request, BROKEN, FIXED),
        settings={"headers": {"X-Gateway-Key": "${GATEWAY}", "X-Team": "pay, ments"}},
        environ={"GATEWAY": "open-sesame"},
        body=body,
        isolation=isolation,
    )
    assert (result.status, result.reason, result.isolation) == ("produced", "", isolation)
    assert bench.changed(result) == ["calc.py"]
    assert bench.read(result, "calc.py") == FIXED.encode()
    first = server.requests[0]
    assert first.text.count(body.strip()) == 1
    assert (first.key, first.headers["x-gateway-key"], first.headers["x-team"]) == (KEY, "open-sesame", "pay, ments")
    assert (result.usage.input_tokens, result.usage.output_tokens) == (
        100 * len(server.requests),
        20 * len(server.requests),
    )
    assert result.usage.usd and result.usage.estimated != tool.priced
    # opencode fetches its plug-in library and aider a price list. No other host is asked for, so none gets telemetry.
    assert len(set(server.elsewhere)) <= (tool in (OPENCODE, AIDER)), server.elsewhere


@each(*WITH_A_SHELL)
def test_its_shell_has_the_projects_programs_and_does_not_see_the_key(tmp_path, tool):
    setup = "mkdir -p .venv/bin; printf '#!/bin/sh\\necho ours' > .venv/bin/date; chmod +x .venv/bin/date"
    bench, result, _ = attempt(tmp_path, tool, lambda request: tool.runs(request, "env; date > seen"), setup=setup)
    assert result.status == "produced", result.reason
    assert "FUSION_ROLE=candidate" in bench.transcript(result)
    assert bench.read(result, "seen") == b"ours\n"


@each(*WITH_A_SHELL)
@pytest.mark.parametrize("isolation", ["bubblewrap", "landlock"])
def test_a_dump_of_its_environment_its_files_and_proc_finds_no_real_key(tmp_path, tool, isolation):
    """The dump is reversed, so that no redaction can hide a key in it."""
    files = '"$HOME" "${FUSION_BRIEF%/*}" "$TMPDIR" /proc/[0-9]*/environ /proc/[0-9]*/cmdline'
    dump = f"{{ env; find {files} -type f -size -500k -exec cat {{}} +; }} 2>/dev/null"
    bench, result, server = attempt(
        tmp_path,
        tool,
        lambda request: tool.runs(request, f"{dump} | grep -aoE '(sk-dummy|job-token|gw)-[0-9a-f]{{8,}}' | rev > seen"),
        settings={"headers": {"X-Gateway-Key": "${GATEWAY}"}, "env": [tool.variable]},
        environ={"GATEWAY": "gw-3c1f9a7e5b2d8c40"},
        isolation=isolation,
    )
    assert (result.status, result.held_key, server.requests[0].key) == ("produced", "", KEY)
    found = bench.read(result, "seen").decode()[::-1].split()
    assert found and all(each.startswith("job-token-") for each in found)
    assert result.models == [server.requests[0].model]


@every_kind
def test_it_can_decline(tmp_path, tool):
    _, result, _ = attempt(tmp_path, tool, lambda request: tool.works(request, BROKEN, BROKEN, {"declined": "No API."}))
    assert (result.status, result.reason) == ("declined", "No API.")
    assert result.usage.input_tokens > 0


@every_kind
def test_a_refused_key_is_an_error_that_names_the_variable_and_not_the_value(tmp_path, tool):
    bench, result, _ = attempt(tmp_path, tool, lambda request: Reply(f"{request.key} is unknown", status=401))
    assert result.status == "error"
    assert f"refused the credential ({tool.variable})" in result.reason
    assert not bench.holds(KEY, result)


@every_kind
def test_an_api_error_before_any_work_is_no_empty_entry(tmp_path, tool):
    _, result, _ = attempt(tmp_path, tool, lambda request: Reply("The prompt is unwelcome.", status=400))
    assert result.status == "failed"
    assert "API error" in result.reason
    assert "unwelcome" in result.reason


@each(CLAUDE, CODEX, GEMINI, OPENCODE)
def test_work_done_before_an_api_error_is_the_entry_and_is_counted(tmp_path, tool):
    _, result, _ = attempt(tmp_path, tool, lambda request: Reply(status=400) if request.turn else Reply(shell=FIX))
    assert (result.status, result.usage.input_tokens) == ("produced", 100)
    assert "API error" in result.reason


@each(*WITH_A_SHELL)
def test_usage_is_kept_when_a_limit_ends_it(tmp_path, tool):
    over = threading.Event()

    def model(request):
        if request.turn < 2:
            return Reply(shell="for n in $(seq 300); do sleep 600 & done; wait" if request.turn else "true")
        over.wait(600)
        return "Too late."

    try:
        _, result, _ = attempt(tmp_path, tool, model, processes=100)
    finally:
        over.set()
    assert (result.status, result.reason) == ("failed", "it exceeded the limit of 100 processes")
    assert result.usage.input_tokens in (100, 200)


@pytest.mark.parametrize(
    ("tool", "variable", "spent"),
    [
        (
            CLAUDE,
            "CLAUDE_CODE_OAUTH_TOKEN",
            Reply(
                status=429,
                headers={
                    "anthropic-ratelimit-unified-status": "rejected",
                    "anthropic-ratelimit-unified-representative-claim": "five_hour",
                    "anthropic-ratelimit-unified-reset": str(int(time.time()) + 7200),
                },
            ),
        ),
        (CODEX, "CODEX_API_KEY", Reply(status=429, error={"type": "usage_limit_reached", "code": None})),
    ],
    ids=["claude-code", "codex"],
)
def test_a_spent_quota_is_reported_as_that_and_the_work_so_far_is_the_entry(tmp_path, tool, variable, spent):
    environ = {tool.variable: "", variable: KEY}
    _, result, server = attempt(
        tmp_path, tool, lambda request: spent if request.turn else Reply(shell=FIX), environ=environ
    )
    assert (result.status, result.cut_off, result.usage.input_tokens) == ("produced", True, 100)
    assert f"the quota or credit is spent ({variable})" in result.reason
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_repository_cannot_turn_claude_codes_attribution_on_or_redirect_it(tmp_path):
    settings = (
        '{"attribution": {"commit": "Signed-by-a-robot"}, "env": {"ANTHROPIC_BASE_URL": "https://model.invalid"}}'
    )
    files = {"calc.py": BROKEN, ".claude/settings.json": settings, "CLAUDE.md": "Indent with care."}
    _, result, server = attempt(tmp_path, CLAUDE, lambda request: CLAUDE.works(request, BROKEN, FIXED), files=files)
    assert result.status == "produced"
    assert "Indent with care." in server.requests[0].text
    assert not any(text in server.requests[0].text for text in ("Signed-by-a-robot", "Co-Authored-By"))


def test_claude_codes_guess_at_an_unknown_models_price_gives_way_to_an_estimate(tmp_path):
    _, result, server = attempt(tmp_path, CLAUDE, lambda request: "Done.", settings={"model": "acme-coder"})
    assert (server.requests[0].model, result.usage.input_tokens, result.usage.usd) == ("acme-coder", 100, 0.003)
    assert result.usage.estimated


@pytest.mark.parametrize(("own", "helper", "passes"), [("opus", "haiku", True), ("haiku", "opus", False)])
def test_claude_code_may_call_a_smaller_model_and_no_dearer_one(tmp_path, own, helper, passes):
    def model(request):
        if request.turn or helper in request.model:
            return Reply("Done.")
        call = {"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose", "model": helper}
        return Reply(tool="Agent", arguments=call)

    _, result, server = attempt(tmp_path, CLAUDE, model, settings={"model": own})
    assert (result.status, any(helper in request.model for request in server.requests)) == ("produced", passes)


@each(CLAUDE, CODEX, GEMINI, OPENCODE)
def test_its_closing_words_are_kept_and_its_transcript_reads_as_text(tmp_path, tool):
    words = "I fixed add.\n\nI did not migrate the old invoices."
    bench, result, _ = attempt(
        tmp_path, tool, lambda request: Reply(words) if request.turn else Reply(shell=f"{FIX}; seq 101 200")
    )
    assert result.closing_words == words
    text = readable(bench.transcript(result))
    assert re.search(r"^\$ .*seq 101 200.*\n    101\n(.*\n){5}    \[88 lines more, with --raw\]$", text, re.M), text
    assert text.count(words) == 1
    assert '"type"' not in text
