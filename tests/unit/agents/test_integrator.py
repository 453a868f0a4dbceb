"""An integrator starts from the tree that it is given, with its brief, and files dispositions."""

import json

import msgspec
import pytest

from fusion_contracts.artifacts.briefs import Disposition
from support.agent_bench import FIX, FIXED, AgentBench, brief, shell

FILED = '{"dispositions": [{"graft": "G1", "status": "modified", "reason": "shorter"}]}'


def test_it_builds_on_its_starting_tree_and_files_dispositions(tmp_path):
    bench = AgentBench(tmp_path)
    start = bench.candidate(shell(FIX)).snapshot
    script = f"""echo $FUSION_ROLE > role; cp "$FUSION_BRIEF" brief; git diff HEAD~1 > diff
        echo '{FILED}' > "$FUSION_REPORT" """
    result = bench.integrate(shell(script), start)
    assert bench.read(result, "calc.py") == FIXED
    assert bench.read(result, "role") == b"integrator\n"
    assert b"+    return a + b" in bench.read(result, "diff")
    assert json.loads(bench.read(result, "brief")) == msgspec.to_builtins(brief())
    assert result.dispositions == [Disposition("G1", "modified", "shorter")]


@pytest.mark.parametrize(("script", "status"), [("true", "produced"), ("false", "failed")])
def test_changing_nothing_is_measured_against_its_starting_tree(tmp_path, script, status):
    bench = AgentBench(tmp_path)
    start = bench.candidate(shell(FIX)).snapshot
    result = bench.integrate(shell(script), start)
    assert (result.status, result.snapshot) == (status, start if status == "produced" else None)


def test_it_may_salvage_a_tree_whose_setup_fails_and_is_shown_why(tmp_path):
    bench = AgentBench(tmp_path, setup="! cat broken")
    start = bench.candidate(shell(f"{FIX}; echo no such package > broken")).snapshot
    result = bench.integrate(shell("grep -q 'no such package' && rm broken"), start)
    assert bench.changed(result) == ["calc.py"]
