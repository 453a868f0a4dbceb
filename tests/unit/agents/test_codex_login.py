"""Runs borrow Codex's log-in and cannot renew it, so they never log the user out. The log-ins here are made up."""

import json
import time
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

from fusion_agents.presets import PRESETS
from fusion_agents.program.credentials import grant
from fusion_agents.program.preset import CannotStart
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.judges import JudgeSettings
from fusion_judge.request import access_of
from support.agent_bench import KEY, AgentBench
from support.model_server import ModelServer
from support.real_agents import CODEX

REFRESH = "rt-works-only-once"


def jwt(**claims):
    parts = ({"alg": "none"}, claims, "signature")
    return ".".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


def log_in(home, seconds=86400):
    token = jwt(exp=int(time.time()) + seconds)
    identity = jwt(**{"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"}})
    tokens = {"id_token": identity, "access_token": token, "refresh_token": REFRESH, "account_id": "account"}
    (home / ".codex").mkdir()
    (home / ".codex/auth.json").write_text(json.dumps({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}))
    return token


def test_parallel_runs_use_the_log_in_and_never_hold_its_refresh_token(tmp_path):
    look = """grep -c '"refresh_token": ""' "$CODEX_HOME/auth.json" > seen"""
    with ModelServer(lambda request: CODEX.runs(request, look)) as server:
        bench = AgentBench(tmp_path, environ=server.as_proxy)
        token = log_in(bench.user_home)
        before = (bench.user_home / ".codex/auth.json").read_bytes()
        agent = AgentSettings(**CODEX.settings(server, env=["CODEX_HOME"]))
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(bench.candidate, [agent] * 2))
    assert [bench.read(result, "seen") for result in results] == [b"1\n"] * 2
    assert {request.key for request in server.requests} == {token}
    assert (bench.user_home / ".codex/auth.json").read_bytes() == before


def granted(home, environ=None, **settings):
    return grant(PRESETS["codex"], AgentSettings("codex", **settings), {"HOME": str(home), **(environ or {})})


def test_the_log_in_is_used_without_a_key_and_its_token_is_a_secret(tmp_path):
    token = log_in(tmp_path)
    access = granted(tmp_path)
    assert token in access.secrets
    assert token in access.login.decode()
    assert REFRESH not in access.login.decode()


def test_a_key_goes_first_and_another_server_is_not_sent_the_log_in_unasked(tmp_path):
    log_in(tmp_path)
    assert granted(tmp_path, {"OPENAI_API_KEY": KEY}).login is None
    assert granted(tmp_path, base_url="http://localhost/v1").login is None
    assert granted(tmp_path, {"OPENAI_API_KEY": KEY}, env=["CODEX_HOME"]).key is None


def test_an_expired_log_in_says_how_to_renew_it(tmp_path):
    log_in(tmp_path, seconds=-60)
    with pytest.raises(CannotStart, match="expired: start `codex` once"):
        granted(tmp_path)


def test_a_key_that_codex_keeps_is_used(tmp_path):
    (tmp_path / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": KEY}))
    assert granted(tmp_path / "elsewhere", {"CODEX_HOME": str(tmp_path)}).key.value == KEY


def test_a_log_in_that_would_expire_during_the_job_is_refused_before_it_starts(tmp_path):
    bench = AgentBench(tmp_path, setup="false", setup_timeout=600)
    log_in(bench.user_home, seconds=1000)
    assert granted(bench.user_home, timeout=600).login
    result = bench.candidate(AgentSettings("codex", command=["true"], timeout=600))
    assert result.status == "error"
    assert "its log-in expires in 16 min, and the job may take 20 min: run `codex login`" in result.reason
    assert access_of(JudgeSettings("codex", timeout=400), bench.environ).login
    with pytest.raises(CannotStart, match="the job may take 20 min"):
        access_of(JudgeSettings("codex", timeout=600), bench.environ)
