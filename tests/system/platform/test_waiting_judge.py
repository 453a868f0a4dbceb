"""Inquiries through `fusion up`, by `model` judges. The model is scripted."""

import json
import re
import sys

import pytest
from msgspec.structs import replace

from fusion_contracts.artifacts.judging import PacketCriterion
from support.judging import PACKET, verdict
from support.model_server import ModelServer
from support.project import FIXED, selected_authors, until, writes
from support.servers import Cluster

PROBE = {"run": f"{sys.executable} -S -c 'import calc; print(calc.add(700, 40))'"}


def ruling(request):
    """An entry is right if the probe's answer in the prompt says so."""
    [right] = re.findall(r"On entry (\w): exit 0\n```\n740\n", request.text)
    criteria = [PacketCriterion(name, "") for name in ("C1", "C2")]
    entries = sorted(PACKET.entries, key=lambda entry: entry.label != right)
    return json.dumps(verdict(replace(PACKET, criteria=criteria, entries=entries)))


@pytest.mark.opt_in
def test_a_judge_that_waits_for_its_probe_holds_no_slot(project, switchboard):
    def script(request):
        if "# Answers to your inquiry 1" in request.text:
            return ruling(request)
        if len(server.requests) == 1:
            switchboard.hold("setup")  # which every probe needs
        return json.dumps({"inquiry": {"probes": [PROBE]}})

    project.commit({"wait.py": f"import urllib.request as r\nr.urlopen({switchboard.url('setup')!r})\n"})
    project.config["gate"]["setup"] = f"no_proxy='*' {sys.executable} -S wait.py"
    project.config["gate"]["hosts"] = [switchboard.host]
    project.agent("lucky", writes({"calc.py": "def add(a, b):\n    return 5\n"}))
    project.agent("right", writes({"calc.py": FIXED}))
    project.judge("checker")
    project.tournament(candidates=["lucky", "right"], jury=["openai", "anthropic"], qa="checker")
    with ModelServer(script) as server:
        for name, model in {"openai": "openai:gpt-5", "anthropic": "anthropic:claude-opus-4-5"}.items():
            project.config["judges"][name] = {"kind": "model", "model": model, "base_url": server.url + "/v1"}
        flags = ("--slots", "judge=1", "--scale", "judge=1", "--scale", "integrator=0")
        keys = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "sk-judge-0123456789abcdefghij")
        with Cluster(project, *flags, env=keys), project.start(*project.run_args("--json")) as run:
            until(lambda: len(server.requests) == 2 or run.poll() is not None, 300)
            # Both have been heard in the one slot, and neither has its answer.
            assert sorted(request.wire for request in server.requests) == ["anthropic", "chat"]
            switchboard.release("setup")
            view = json.loads(run.communicate(timeout=300)[0])
    assert (selected_authors(view), view["juries"][0]["tally"]) == (["right"], "2-0")
    assert [ballot["inquiries"] for ballot in view["juries"][0]["ballots"]] == [1, 1]
