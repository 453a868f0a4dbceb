"""The entry is the tree that the agent leaves, whatever it printed, committed or exited with."""

import json

import pytest

from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.usage import FREE, Usage
from support.agent_bench import FIX, FIXED, AgentBench, shell

PATCH = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
USED = """echo '{"usage": {"input_tokens": 7, "output_tokens": 3, "usd": 0.5}}' > "$FUSION_REPORT"; """


@pytest.fixture
def bench(tmp_path):
    return AgentBench(tmp_path, checks={"unit": "pytest -q"})


def test_the_same_tree_is_the_same_commit_however_it_was_made(bench):
    results = [
        bench.candidate(shell(FIX)),
        bench.candidate(shell(f"{FIX} && git checkout -qb mine && git commit -qam 'Made by Acme' && echo I failed")),
        bench.candidate(shell(f"{FIX} && rm -rf .git")),
        bench.patch(PATCH),
    ]
    assert [(result.status, result.reason) for result in results] == [("produced", "")] * 4
    assert len({result.snapshot.commit for result in results}) == 1
    assert bench.read(results[0], "calc.py") == FIXED


@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [
        (f"{FIX}; exit 3", "produced", "exited with status 3; the tree that it left is the entry"),
        (f"{FIX}; no-such-program", "produced", "exited with status 127"),
        ("echo out of ideas >&2; exit 3", "failed", "exited with status 3 and changed nothing: out of ideas"),
        (f"{FIX}; kill -SEGV $$", "failed", "ended by SIGSEGV"),
        (f"{FIX}; mkdir sub; cd sub; echo x > .GIT", "failed", ".GIT"),
    ],
)
def test_how_it_ended_decides_the_status_and_usage_is_kept(bench, script, status, reason):
    result = bench.candidate(shell(USED + script))
    assert (result.status, result.snapshot is not None) == (status, status == "produced")
    assert reason in result.reason
    assert result.usage == Usage(7, 3, 0.5)


def test_an_agent_that_exits_0_having_done_nothing_leaves_the_base_tree_at_an_unknown_cost(bench):
    result = bench.candidate(shell("echo All done, the tests pass."))
    assert (result.status, result.snapshot.tree) == ("produced", bench.base.tree)
    assert result.usage.usd is None
    assert "All done" in bench.transcript(result)


def test_declining_outranks_the_tree(bench):
    result = bench.candidate(shell(f"""{FIX}; echo '{{"declined": "C1 contradicts a test"}}' > "$FUSION_REPORT" """))
    assert (result.status, result.reason, result.snapshot) == ("declined", "C1 contradicts a test", None)


def test_a_candidate_is_told_its_role_the_contract_and_the_rules(bench):
    result = bench.candidate(
        shell('cat > prompt; cp "$FUSION_BRIEF" brief; echo $FUSION_ROLE $1 > role', args=["0", "one"])
    )
    told = json.loads(bench.read(result, "brief"))
    assert bench.read(result, "role") == b"candidate one\n"
    assert told["contract"] == bench.contract.render().decode()
    assert told["checks"] == {"unit": "pytest -q"}
    assert any("fusion.toml" in rule for rule in told["rules"])
    prompt = bench.read(result, "prompt").decode()
    assert all(text in prompt for text in [bench.contract.criteria[0].text, "fusion.toml", "pytest -q"])


def test_what_setup_leaves_is_there_for_the_agent_and_is_not_its_work(tmp_path):
    setup = "mkdir -p .venv/bin; printf '#!/bin/sh\\necho ready' > .venv/bin/tool; chmod +x .venv/bin/tool; date > lock"
    bench = AgentBench(tmp_path, setup=setup, discard=["*.log"])
    result = bench.candidate(shell("tool > seen; date > run.log"))
    assert bench.changed(result) == ["seen"]
    assert bench.read(result, "seen") == b"ready\n"


def test_a_setup_that_fails_is_not_the_agents_fault(tmp_path):
    result = AgentBench(tmp_path, setup="echo no index; exit 9").candidate(shell(FIX))
    assert (result.status, result.usage) == ("error", FREE)
    assert "`setup` exited with status 9: no index" in result.reason


@pytest.mark.parametrize("program", ["acme-agent", "/opt/none/acme-agent", "./acme-agent"])
def test_a_missing_program_is_an_error_that_names_it(bench, program):
    result = bench.candidate(AgentSettings("command", command=[program]))
    assert result.status == "error"
    assert f"the program {program} was not found" in result.reason


def test_a_checkout_cannot_shadow_the_agents_program(tmp_path):
    bench = AgentBench(tmp_path, setup="mkdir -p .venv/bin; ln -s /bin/false .venv/bin/sh")
    assert bench.read(bench.candidate(shell(FIX)), "calc.py") == FIXED


def test_a_failure_with_a_named_variable_unset_points_at_the_variable(bench):
    agent = shell('test -n "$ACME_KEY"', env=["ACME_KEY"])
    result = bench.candidate(agent)
    assert result.status == "error"
    assert "ACME_KEY" in result.reason
    assert bench.candidate(shell(FIX, env=["ACME_KEY"])).status == "produced"


def test_a_patch_that_does_not_apply_fails_and_costs_nothing(bench):
    result = bench.patch(PATCH.replace("a - b", "a * b"))
    assert (result.status, result.snapshot, result.usage) == ("failed", None, FREE)
    assert "calc.py" in result.reason
