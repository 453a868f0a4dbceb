"""An agent that time, the budget or its vendor cuts off enters what it has, and our faults are never an entry's."""

import json
import threading

import pytest

from fusion_agents.program.ending import is_spent
from fusion_agents.program.preset import ApiError
from fusion_contracts.settings.agents import AgentSettings
from support.agent_bench import FIX, FIXED, KEY, AgentBench, shell
from support.project import until
from support.sandboxes import ISOLATING

both = pytest.mark.parametrize("isolation", ISOLATING)
WAIT = 'touch "$HOME/waiting"; sleep 300'
REVOKED = "sk-revoked-7d2e90b4c1a8f35e6b07"  # it stands in a command line, where another test looks for KEY


def spend_when_waiting(bench):
    def spend():
        until(lambda: [*bench.root.glob("*/*/home/waiting")])
        bench.finish.set()

    threading.Thread(target=spend).start()


@both
def test_work_left_at_the_time_limit_is_the_entry_and_an_integrator_is_measured_from_its_start(tmp_path, isolation):
    bench = AgentBench(tmp_path, isolation=isolation)
    result = bench.candidate(shell(f"{FIX}; {WAIT}", timeout=1.5))
    assert (result.status, result.cut_off, bench.read(result, "calc.py")) == ("produced", True, FIXED)
    assert "time limit of 1.5 s" in result.reason
    idle = bench.integrate(shell(WAIT, timeout=0.1), result.snapshot)
    assert (idle.status, idle.cut_off) == ("failed", True)


@both
@pytest.mark.parametrize(("work", "status"), [("echo more > notes", "produced"), ("true", "error")])
def test_the_budget_cuts_an_integrator_off_with_its_usage(tmp_path, isolation, work, status):
    bench = AgentBench(tmp_path, isolation=isolation)
    start = bench.candidate(shell(FIX)).snapshot
    spend_when_waiting(bench)
    result = bench.integrate(shell(f"""{work}; echo '{{"usage": {{"usd": 2}}}}' > "$FUSION_REPORT"; {WAIT}"""), start)
    assert (result.status, result.cut_off, result.usage.usd) == (status, True, 2)
    assert result.reason.startswith("the run's budget was spent")


def test_a_budget_spent_during_setup_starts_no_agent(tmp_path):
    bench = AgentBench(tmp_path, setup=WAIT)
    spend_when_waiting(bench)
    result = bench.candidate(shell(FIX))
    assert (result.status, result.cut_off, result.usage.usd, result.transcript) == ("error", True, 0, None)


def test_a_tree_that_is_cut_off_still_may_not_hold_a_secret(tmp_path):
    bench = AgentBench(tmp_path, environ={"ACME_KEY": KEY})
    spend_when_waiting(bench)
    result = bench.candidate(shell(f"echo $ACME_KEY > notes; {WAIT}", env=["ACME_KEY"]))
    assert result.status == "failed"
    assert not bench.holds(KEY, result)


@pytest.mark.parametrize(
    ("status", "text", "reason"),
    [
        (429, "Quota exceeded. Please retry in 7s.", "it stopped at an API error"),
        (400, "Your credit balance is too low", "the quota or credit is spent"),
        (401, f"{REVOKED} was revoked", "refused the credential"),
        (404, "no such model", "it stopped at an API error"),
    ],
)
def test_an_agent_that_its_vendor_stops_enters_its_work_or_is_an_error(tmp_path, status, text, reason):
    bench = AgentBench(tmp_path, environ={"ANTHROPIC_API_KEY": REVOKED})
    said = json.dumps({"type": "result", "is_error": True, "result": text, "api_error_status": status})
    for work, ending in ((FIX, "produced"), ("true", "error")):
        result = bench.candidate(AgentSettings("claude-code", command=["sh", "-c", f"{work}; echo '{said}'"]))
        assert (result.status, result.cut_off) == (ending, True)
        assert reason in result.reason
        assert REVOKED not in result.reason + bench.transcript(result)


@pytest.mark.parametrize(
    ("text", "spent"),
    [
        ("You exceeded your current quota, please check your plan and billing details.", True),
        ("You exceeded your current quota. Please retry in 23.5s.", False),
        ('You exceeded your current quota. "quotaId": "RequestsPerDayPerProject", "retryDelay": "23s"', True),
        ('You exceeded your current quota. "quotaId": "RequestsPerMinutePerProject"', False),
        ("You have exhausted your capacity on this model. Your quota will reset after 4s.", False),
        ("You have exhausted your capacity on this model. Your quota will reset after 14h3m2s.", True),
        ("Server is temporarily limiting requests (not your usage limit)", False),
        ("You've hit your rate limit.", False),
        ("You've hit your limit, resets 3pm", True),
        ("You've hit your usage limit. Try again in 4 days.", True),
        ("RateLimitError: insufficient_quota. Retry in 2s", True),
        ("Too Many Requests", False),
    ],
)
def test_a_429_that_passes_is_no_spent_quota(text, spent):
    assert is_spent(ApiError(text, 429)) == spent


@both
def test_a_missing_key_or_program_is_an_error_and_no_failed_or_empty_entry(tmp_path, isolation):
    bench = AgentBench(tmp_path, isolation=isolation)
    start = bench.candidate(shell(FIX)).snapshot
    for agent, named in (
        (shell("true", key="UNSET_KEY"), "UNSET_KEY"),
        (shell("true", env=["UNSET_KEY"]), "UNSET_KEY"),
        (AgentSettings("command", command=["no-such-agent"]), "no-such-agent"),
    ):
        for result in (bench.candidate(agent), bench.integrate(agent, start)):
            assert (result.status, named in result.reason) == ("error", True)
