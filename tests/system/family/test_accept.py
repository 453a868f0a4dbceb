"""Known defects, and `pick --accept`. Agents and judges are scripted."""

import base64
import json

import msgspec
import pytest
from msgspec import structs
from msgspec.structs import replace

from fusion_cli.shipping import summary
from fusion_contracts.api.views import RunView
from fusion_lead.receipt.lineage import check_defects
from fusion_lead.receipt.recount import Unproven
from fusion_lead.receipt.verify import verify
from support.family import child, exported
from support.project import BROKEN, FIXED, PERSON, Project, entry_by, writes
from support.switchboard import Switchboard

SLOPPY = FIXED.replace("a + b", "abs(a) + b")
PROBE = "python3 -c 'import calc; print(calc.add(-2, 3))'"
SAID = "It prints 5."


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    """A run whose two entries share a defect, which QA shows by a probe on the first."""
    project, board = Project(tmp_path_factory.mktemp("accept")), Switchboard()
    project.agent("terse", writes({"calc.py": SLOPPY}))
    project.agent("wordy", writes({"calc.py": SLOPPY + "# <b>more</b> @team\n"}))
    project.agent("broken", writes({"calc.py": BROKEN + "# no\n"}))
    project.judge("kind", board.call("judge") + "rules['find'] = ['more']")
    project.judge("strict", board.call("judge") + f"inquire(probes=[{{'run': {PROBE!r}}}]); rules['expect'] = '1'")
    project.tournament(candidates=["terse", "wordy", "broken"], jury=["kind"], qa="strict")
    yield project, board, project.run(status=1)
    board.close()


@pytest.fixture(scope="module")
def accepted(refused):
    project, board, parent = refused
    board.calls.clear()
    view = child(project, "pick", "wordy", "--accept", of=parent["run"])
    assert not board.calls
    return view


def test_a_rejected_run_opens_with_its_best_entry_its_defects_and_the_way_to_take_it(refused):
    project, _, view = refused
    best = entry_by(view, "terse")["id"]
    head = project.fusion("show", view["run"]).stdout.partition("\nEntries")[0]
    assert f"is terse ({best})" in head and f"calc.py:2 (high, run): {SAID}" in head
    assert f"fusion pick {view['run']} {best} --accept" in head
    assert [step["kind"] for step in view["next"] if step["waive"]] == []  # QA would fail it whatever is waived
    assert [(qa["outcome"], qa["same_defect_as"]) for qa in view["qa"]] == [("failed", None), ("failed", best)]


def test_an_accepted_entry_is_gated_again_and_has_every_defect_that_was_named(refused, accepted):
    parent = refused[2]
    assert (accepted["state"], accepted["juries"], accepted["cost"]["qa"]) == ("ready", [], 0)
    assert accepted["entries"][0]["gate"]["evidence"] != entry_by(parent, "wordy")["gate"]["evidence"]
    shown, read = accepted["known_defects"]
    assert (shown["text"], shown["severity"], shown["basis"], shown["judges"]) == (SAID, "high", "run", ["strict"])
    assert (read["line"], read["basis"], read["stage"], read["run"]) == (3, "read", "pass1", parent["run"])


def test_the_receipt_says_who_accepted_what(refused, accepted):
    export = exported(refused[0], accepted["run"])
    predicate = json.loads(base64.b64decode(json.loads((export / "receipt.json").read_text())["payload"]))["predicate"]
    assert predicate["known_defects"] == accepted["known_defects"]
    assert (predicate["parent"]["accepted"], predicate["parent"]["by"]) == (True, PERSON)
    said = refused[0].fusion("verify", export).stdout
    assert f"by {PERSON}, with its defects" in said and SAID in said


def test_a_child_that_drops_a_defect_of_its_parent_is_not_verified(refused, accepted):
    export = exported(refused[0], accepted["run"])
    verified = verify(export)
    run, lineage = verified.run, verified.run.spec.parent
    forged = structs.replace(run.spec, parent=structs.replace(lineage, defects=lineage.defects[1:]))

    def replies(digest):
        return (export / "parent/verdicts" / f"{digest.removeprefix('sha256:')}.txt").read_bytes()

    with pytest.raises(Unproven, match="known defects are not those"):
        check_defects(replace(run, spec=forged), verified.parent.run, replies)
    older = structs.replace(run.spec, rules=2, parent=structs.replace(lineage, defects=[]))
    with pytest.raises(Unproven, match="rules that record no defects"):
        check_defects(replace(run, spec=older), verified.parent.run, replies)


def test_the_defects_stand_at_the_question_of_ship_and_in_the_pull_request(refused, accepted):
    asked = refused[0].fusion("ship", accepted["run"], status=2)
    assert "It has 2 known defects:" in asked.stderr and SAID in asked.stderr
    view = msgspec.convert(accepted, RunView)
    body = summary.body(view, view.selected.commit)
    assert body.index("### Known defects") < body.index(SAID) < body.index("### Contract")
    assert "@team" not in body and "Accepted with its known defects" in body
    assert "QA" not in summary.explanation(view, ["calc.py"])


def test_the_gate_cannot_be_accepted_away(refused):
    project, _, parent = refused
    assert "cannot be waived" in child(project, "pick", "broken", "--accept", of=parent["run"], status=1)["reason"]


def test_a_rebase_keeps_the_defects_though_its_own_qa_names_none(refused, accepted):
    project = refused[0]
    project.commit({"README": "Moved on.\n"})
    project.tournament(qa="kind")
    view = child(project, "rebase", of=accepted["run"])
    project.tournament(qa="strict")
    assert [defect["text"] for defect in view["known_defects"]][:1] == [SAID]
    exported(project)


def test_an_entry_that_no_judge_has_seen_cannot_be_accepted(tmp_path):
    project = Project(tmp_path)
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("down", "sys.exit(1)")
    project.tournament(candidates=["good"], jury=["down"])
    assert not any(step["accept"] for step in project.run(status=3)["next"])
    assert "its defects are not known" in project.fusion("pick", "last", "good", "--accept", status=2).stderr


TWO_FAULTS = """
inquire(probes=[{"run": f"python3 -c 'import calc; print(calc.add({a}, 3))'"} for a in (-2, -4)])
filed = verdict()
filed["assessments"][0]["findings"] = [
    {"path": "calc.py", "line": 2, "severity": "high", "probe": probe["id"], "text": text}
    for probe, text in zip(packet["answers"][0]["probes"], ["It prints 5.", "It gives 7."])
]
json.dump(filed, sys.stdout)
sys.exit()
"""


def test_an_entry_that_was_spared_qa_has_each_defect_that_a_probe_repeated(tmp_path):
    project = Project(tmp_path)
    project.agent("terse", writes({"calc.py": SLOPPY}))
    project.agent("wordy", writes({"calc.py": SLOPPY + "# more\n"}))
    project.judge("kind")
    project.judge("strict", TWO_FAULTS)
    project.tournament(candidates=["terse", "wordy"], jury=["kind"], qa="strict")
    project.run(status=1)
    view = child(project, "pick", "wordy", "--accept")
    assert [defect["text"] for defect in view["known_defects"]] == ["It prints 5.", "It gives 7."]
    exported(project)


def test_a_run_that_was_repaired_after_qa_does_not_say_that_no_integrator_ran(tmp_path):
    project = Project(tmp_path)
    project.agent("terse", writes({"calc.py": SLOPPY}))
    project.agent("mender", writes({"calc.py": FIXED}))
    project.judge("kind")
    project.judge("strict", f"inquire(probes=[{{'run': {PROBE!r}}}]); rules['expect'] = '1'")
    project.tournament(candidates=["terse"], jury=["kind"], qa="strict", integrators=["mender"])
    assert "integrators ran only after QA had failed an entry" in project.fusion(*project.run_args()).stdout
    assert "Integrators ran only after QA had failed an entry" in (exported(project) / "review.html").read_text()
