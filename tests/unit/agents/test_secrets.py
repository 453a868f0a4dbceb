"""An agent gets only its own secrets, and one that it writes anywhere fails the entry and is stored nowhere."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusion_agents.presets import PRESETS
from fusion_agents.program.credentials import grant
from fusion_agents.program.preset import CannotStart
from fusion_contracts.settings.agents import AgentSettings
from fusion_workspace.project.secrets import Secrets, secrets_of
from support.agent_bench import FILES, FIX, KEY, AgentBench, shell

ESCAPED = "".join(f"\\u{ord(character):04x}" for character in KEY)


@pytest.mark.parametrize(
    "leak",
    [
        "echo $ACME_KEY > config.ini",
        "touch $ACME_KEY",
        "ln -s $ACME_KEY link",
        "echo $ACME_KEY | base64 > config.ini",
        "env",
        "echo $ACME_KEY >&2; exit 1",
        "echo $ACME_KEY | base64",
        """echo '{"declined": "'$ACME_KEY'"}' > "$FUSION_REPORT" """,
        f"""printf %s '{{"declined": "{ESCAPED}"}}' > "$FUSION_REPORT" """,
        """echo '{"dispositions": [{"graft": "G1", "status": "'$ACME_KEY'"}]}' > "$FUSION_REPORT" """,
    ],
)
def test_a_leaked_key_fails_the_entry_and_is_stored_nowhere(tmp_path, leak):
    bench = AgentBench(tmp_path, environ={"ACME_KEY": KEY})
    result = bench.candidate(shell(f"{FIX}; {leak}", env=["ACME_KEY"]))
    assert result.status == "failed"
    assert "secret" in result.reason
    assert not bench.holds(KEY, result)
    assert not bench.holds(ESCAPED, result)


def test_a_password_that_setup_was_given_cannot_leave_through_the_agent(tmp_path):
    index = {"INDEX": f"https://deploy:{KEY}@index.example.com/simple"}
    bench = AgentBench(tmp_path, environ=index, env=["INDEX"], setup='echo "$INDEX" > "$HOME/pip.conf"')
    assert bench.read(bench.candidate(shell('echo "[$INDEX]" > seen')), "seen") == b"[]\n"
    result = bench.candidate(shell('cat "$HOME/pip.conf"'))
    assert result.status == "failed"
    assert "INDEX" in result.reason
    assert not bench.holds(KEY, result)


def test_a_variable_of_setups_is_in_no_transcript_whatever_it_looks_like(tmp_path):
    bench = AgentBench(tmp_path, environ={"LICENCE": "plum-7-otter"}, env=["LICENCE"], setup="echo $LICENCE > ~/rc")
    result = bench.candidate(shell(f"{FIX}; cat ~/rc"))
    assert result.status == "produced" and "plum-7-otter" not in bench.transcript(result)


def test_only_named_variables_reach_an_agent_and_plain_values_may_be_written(tmp_path):
    plain = {"ACME_HOME": "/opt/acme/2.1", "ACME_URL": "https://acme.example.com/v1", "ACME_AUTH": "true"}
    bench = AgentBench(tmp_path, environ={**plain, "OPENAI_API_KEY": KEY, "FUSION_TOKEN": KEY, "OTHER": "x"})
    result = bench.candidate(shell("env | tee seen", env=list(plain), vars={"MODE": "fast"}))
    seen = dict(line.split("=", 1) for line in bench.read(result, "seen").decode().splitlines())
    assert seen.items() >= {**plain, "MODE": "fast"}.items()
    assert not seen.keys() & {"OPENAI_API_KEY", "FUSION_TOKEN", "OTHER"}
    assert seen["HOME"] != str(bench.user_home)


def test_a_placeholder_key_that_the_repository_holds_is_no_secret(tmp_path):
    files = {**FILES, "README": "Use the key not-a-real-key locally.\n"}
    bench = AgentBench(tmp_path, files=files, environ={"ACME_KEY": "not-a-real-key"})
    assert bench.candidate(shell("cat README; echo more >> README", env=["ACME_KEY"])).status == "produced"


@pytest.mark.parametrize(
    ("name", "value", "secrets"),
    [
        ("ACME_KEY", "hunter2hunter2", ["hunter2hunter2"]),
        ("AWS_SECRET_ACCESS_KEY", "/x9QeL2mB7cV4nZ8kR1tY6/wP3s", ["/x9QeL2mB7cV4nZ8kR1tY6/wP3s"]),
        ("Authorization", "Bearer abc.def.ghi", ["abc.def.ghi"]),
        ("ACME", "a81f0c9d2b7e4f6a9c3d5e7f", ["a81f0c9d2b7e4f6a9c3d5e7f"]),
        ("UV_INDEX", "https://deploy:correct-horse@example.com/simple", ["correct-horse"]),
        ("REMOTE", "https://ghp_abcdefgh@example.com/x.git", ["ghp_abcdefgh"]),
        ("ENDPOINT", "https://example.com/v1?api-key=abcdefgh&version=2025-01-01", ["abcdefgh"]),
        ("ACME_KEY", "dummy", []),
        ("ACME_KEY_FILE", "/run/secrets/acme-key.json", []),
        ("TOKEN_URL", "https://example.com/oauth/token", []),
        ("MAX_OUTPUT_TOKENS", "10000000", []),
        ("AUTH_MODE", "disabled", []),
        ("GIT_AUTHOR_NAME", "Release Robot", []),
        ("ACME_MODEL", "acme-coder-2-20251101", []),
        ("X-Team", "payments-platform", []),
    ],
)
def test_what_counts_as_a_secret(name, value, secrets):
    assert secrets_of(name, value) == secrets


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text('abcXYZ019-_/+="\\', min_size=24, max_size=60), st.text(), st.integers(20, 23))
def test_redaction_leaves_neither_a_secret_nor_a_long_end_of_it(secret, around, cut):
    secrets = Secrets({secret: "KEY"})
    text = f"{around} {secret} {json.dumps(secret)} {secret[:cut]} {secret[-cut:]}"
    redacted = secrets.redact(text)
    assert secrets.found_in(text) == "KEY"
    assert secrets.found_in(redacted) is None
    assert secret[:cut] not in redacted
    assert secret[-cut:] not in redacted


ALL_KEYS = {name: f"value-of-{name}" for preset in PRESETS.values() for name in preset.keys} | {"GATEWAY": KEY}


@pytest.mark.parametrize(
    ("agent", "variable"),
    [
        (AgentSettings("claude-code"), "ANTHROPIC_API_KEY"),
        (AgentSettings("claude-code", env=["CLAUDE_CODE_OAUTH_TOKEN"]), "CLAUDE_CODE_OAUTH_TOKEN"),
        (AgentSettings("codex", key="GATEWAY"), "GATEWAY"),
        (AgentSettings("gemini"), "GEMINI_API_KEY"),
        (AgentSettings("aider", model="openrouter/anthropic/claude-opus-4-5"), "OPENROUTER_API_KEY"),
        (AgentSettings("mini-swe-agent", model="gpt-5"), "OPENAI_API_KEY"),
    ],
)
def test_an_agent_is_granted_one_key(agent, variable):
    assert grant(PRESETS[agent.kind], agent, ALL_KEYS).secrets == {ALL_KEYS[variable]: variable}


@pytest.mark.parametrize(
    ("agent", "named"),
    [
        (AgentSettings("claude-code"), "ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN or CLAUDE_CODE_OAUTH_TOKEN"),
        (AgentSettings("codex"), "OPENAI_API_KEY"),
        (AgentSettings("opencode", model="deepseek/deepseek-chat"), "DEEPSEEK_API_KEY"),
        (AgentSettings("gemini", key="MINE", base_url="http://localhost"), "MINE"),
        (AgentSettings("gemini", base_url="http://localhost", headers={"X-Key": "${GATEWAY}"}), "GATEWAY"),
        (AgentSettings("gemini", base_url="http://localhost", headers={"X-A": "1\nX-B: 2"}), "X-A"),
    ],
)
def test_a_missing_key_or_a_bad_header_is_named_before_anything_runs(agent, named):
    with pytest.raises(CannotStart, match=named):
        grant(PRESETS[agent.kind], agent, {"ANTHROPIC_API_KEY": " "})


def test_a_headers_secret_is_watched_for_and_its_plain_value_is_not():
    headers = {"Authorization": "Bearer ${GATEWAY}", "X-Api-Key": "written-in-the-file", "X-Team": "payments-platform"}
    agent = AgentSettings("gemini", base_url="http://localhost", headers=headers)
    access = grant(PRESETS["gemini"], agent, {"GATEWAY": "open-sesame"})
    assert access.headers["Authorization"] == "Bearer open-sesame"
    assert access.secrets == {"open-sesame": "GATEWAY", "written-in-the-file": "the header X-Api-Key"}
