"""A tournament judged by a real model. The agents are scripted; the judges are not, and they judge badly."""

import json

import pytest

from support import local_model
from support.project import BROKEN, FIXED, Project, writes

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(3600)]

SEATS = 5


def test_a_real_models_verdicts_are_recorded_with_their_faults(tmp_path):
    # The gate cannot tell a sum from a product here, so the choice is the jury's.
    project = Project(tmp_path, {"calc.py": BROKEN, "tests/check.py": "import calc\n\nassert calc.add(2, 2) == 4\n"})
    project.task.write_text("# Adding works\n\n## Definition of Good\n\n- `add(a, b)` returns the sum of a and b.\n")
    project.agent("right", writes({"calc.py": FIXED}))
    project.agent("wrong", writes({"calc.py": FIXED.replace("+", "*")}))
    project.tournament(candidates=["right", "wrong"], jury=["small"] * SEATS)
    with local_model.served(tmp_path) as url:
        judge = {"kind": "model", "model": "smollm2", "base_url": url, "schema": "exact", "timeout": 1500}
        project.config["judges"]["small"] = judge
        with project.start(*project.run_args("--json")) as run:
            stdout, stderr = run.communicate()
    assert run.returncode in (0, 1, 3), stderr
    view = json.loads(stdout)
    print(project.fusion("log", "last").stdout)
    jury = view["juries"][0]
    valid = [ballot for ballot in jury["ballots"] if ballot["verdict"]]
    assert jury["quorum"] and view["usage"]["jury"]["output_tokens"] > 0
    assert any(ballot["set_aside"] for ballot in valid), "it cites files that do not exist"
    letters = [ballot["verdict"]["ranking"][0] for ballot in valid]
    assert len(set(letters)) == 1, "it prefers one letter, whatever stands behind it"
    # Once in sixteen runs every seat draws the same order, and only `stats` can tell.
    favourites = {ballot["labels"][letters[0]] for ballot in valid}
    assert any("position bias" in note for note in jury["notes"]) == (len(favourites) > 1)
    [judge] = json.loads(project.fusion("stats", "--json").stdout)["judges"]
    assert (judge["first_position"]["count"], judge["first_position"]["of"]) == (letters.count("A"), len(valid))
