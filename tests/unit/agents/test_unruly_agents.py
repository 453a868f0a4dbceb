"""An agent that hangs, floods or leaves processes is ended with all its descendants, in either sandbox."""

import subprocess
import threading
import time
from uuid import uuid4

import pytest

from fusion_agents.runner import OUTPUT_BYTES
from fusion_contracts.settings.agents import AgentSettings
from fusion_runtime.system.retry import Stopped
from support.agent_bench import FIX, FIXED, AgentBench, shell


@pytest.fixture(params=["bubblewrap", "landlock"])
def bench(request, tmp_path):
    return AgentBench(tmp_path, isolation=request.param)


@pytest.fixture
def sleeper():
    """A command that no other process on the machine has."""
    return f"sleep 9{uuid4().int % 10**8}"


def running(command):
    return command in subprocess.check_output(["ps", "-eo", "args"], text=True).splitlines()


def test_a_command_agent_that_never_exits_is_ended_at_its_time_limit(bench, sleeper):
    result = bench.candidate(shell(f"echo done; setsid {sleeper} & {sleeper}", timeout=1))
    assert (result.status, result.reason) == ("failed", "it exceeded the time limit of 1 s")
    assert result.isolation == bench.isolation
    assert not running(sleeper)


def test_a_known_tool_that_prints_its_result_and_never_exits_keeps_its_entry(bench, sleeper):
    said = '{"type": "result", "total_cost_usd": 0.25, "modelUsage": {"m": {"inputTokens": 9, "outputTokens": 1}}}'
    script = f"{FIX}; echo '{said}'; {sleeper}"
    bench.environ["ANTHROPIC_API_KEY"] = "dummy"
    result = bench.candidate(AgentSettings("claude-code", command=["sh", "-c", script], timeout=300))
    assert (result.status, result.reason, result.usage.usd) == ("produced", "", 0.25)
    assert bench.read(result, "calc.py") == FIXED
    assert not running(sleeper)


def test_stdin_ends_after_the_prompt(bench):
    result = bench.candidate(shell(f"cat > /dev/null; read more || {FIX}", timeout=300))
    assert bench.read(result, "calc.py") == FIXED


def test_a_daemon_that_holds_the_output_open_is_ended(bench, sleeper):
    script = f'(setsid sh -c \'touch "$HOME/up"; exec {sleeper}\' &); until [ -e "$HOME/up" ]; do :; done; {FIX}'
    result = bench.candidate(shell(script, timeout=300))
    assert bench.read(result, "calc.py") == FIXED
    assert not running(sleeper)


def test_long_output_is_capped_and_keeps_both_ends(bench):
    result = bench.candidate(shell(f"echo first; yes | head -c 50000000; echo last; {FIX}"))
    transcript = bench.transcript(result)
    assert result.status == "produced"
    assert len(transcript) < OUTPUT_BYTES + 1000
    assert "first\n" in transcript
    assert transcript.endswith("last\n")


def test_an_agent_that_prints_gigabytes_is_ended(tmp_path):
    bench = AgentBench(tmp_path)
    result = bench.candidate(shell("yes 'a line of chatter'", timeout=300))
    assert result.status == "failed"
    assert "output limit" in result.reason
    assert len(bench.transcript(result)) < OUTPUT_BYTES + 1000


def test_a_prompt_of_300_kb_arrives_whole_and_need_not_be_read(tmp_path):
    body = "# Fix add\n" + "".join(f"Line {number} of a long task é.\n" for number in range(11_000))
    bench = AgentBench(tmp_path, body=body)
    assert len(body) > 300_000
    assert body.encode() in bench.read(bench.candidate(shell("cat > prompt")), "prompt")
    assert bench.read(bench.candidate(shell(FIX)), "calc.py") == FIXED


def test_a_withdrawn_job_ends_its_agent_and_files_nothing(bench, sleeper):
    def withdraw():
        deadline = time.monotonic() + 120
        while not running(sleeper) and time.monotonic() < deadline:
            time.sleep(0.02)
        bench.stop.set()

    threading.Thread(target=withdraw).start()
    with pytest.raises(Stopped):
        bench.candidate(shell(sleeper))
    assert not running(sleeper)
