"""The real `claude` and `codex` programs as judges. The model behind them is scripted."""

import json

import pytest

from support.judging import VALID, verdict
from support.model_server import ModelServer, Reply
from support.tools import npm_tool

KEY = "sk-judge-0123456789abcdefghij"
KINDS = {
    "claude-code": ("@anthropic-ai/claude-code@2.1.358", "claude", "", "ANTHROPIC_API_KEY"),
    "codex": ("@openai/codex@0.177.3", "codex", "/v1", "OPENAI_API_KEY"),
}
both = pytest.mark.parametrize("kind", KINDS)


def hear(court, kind, script, **more):
    package, program, suffix, variable = KINDS[kind]
    command = [str(npm_tool(package, program))]
    with ModelServer(script) as server:
        judged = court.hear(kind=kind, command=command, base_url=server.url + suffix, environ={variable: KEY}, **more)
    return judged, server.requests


def filing(request, **changes):
    """A verdict with every key, through the tool where the program offers one for it."""
    full = verdict(grafts=[], **changes)
    for assessment in full["assessments"]:
        assessment["findings"] = []
    return Reply(tool="StructuredOutput", arguments=full) if "StructuredOutput" in request.tools else json.dumps(full)


@both
def test_a_verdict_is_filed_under_the_schema_and_without_a_shell(court, kind):
    judged, [request] = hear(court, kind, filing, effort="max")
    assert request.body["reasoning" if kind == "codex" else "output_config"]["effort"] == "max"
    assert judged.abstention is None
    assert json.loads(court.replies(judged)[0])["ranking"] == ["A", "B"]
    assert (request.key, judged.usage.input_tokens) == (KEY, 100)
    assert "12 |+    return 1" in request.text
    assert '"enum": ["C1", "risk"]' in json.dumps(request.body)
    assert not request.tools & {"Bash", "Read", "WebFetch", "exec_command", "shell_command", "spawn_agent"}
    assert "tools.exec_command" not in request.text.replace("await tools.exec_command(...)", "")


@both
def test_a_verdict_with_an_unknown_letter_is_asked_for_again(court, kind):
    def script(request):
        return filing(request, ranking=["A", "B" if 'unknown entry "Z"' in request.text else "Z"])

    judged, _ = hear(court, kind, script)
    assert judged.abstention is None
    assert [json.loads(reply)["ranking"][1] for reply in court.replies(judged)] == ["Z", "B"]


@both
def test_a_reply_cut_off_at_the_token_limit_is_not_a_verdict(court, kind):
    judged, _ = hear(court, kind, lambda request: Reply(VALID, cut_off=True))
    assert "cut off at the token limit" in judged.abstention


@both
def test_a_spent_quota_is_reported_as_that(court, kind):
    judged, _ = hear(court, kind, lambda request: Reply(f"Your credit balance is too low for {KEY}", status=400))
    assert f"the quota or credit is spent ({KINDS[kind][3]})" in judged.abstention
    assert KEY not in judged.abstention


@both
def test_an_assistant_is_priced_by_the_judges_price_and_high_without_one(court, kind):
    usage = hear(court, kind, filing, price={"input": 1, "output": 10})[0].usage
    assert (usage.usd, usage.estimated) == (pytest.approx(0.0003), False)
    usage = hear(court, kind, filing, model="homemade")[0].usage
    assert (usage.usd, usage.estimated) == (pytest.approx(0.003), True)
