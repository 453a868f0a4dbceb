"""Runs that start with one agent, through the real command."""

import json

from support.family import exported
from support.project import FIXED, TASK, selected_authors, writes


def test_a_run_goes_on_only_if_its_first_agent_falls_short_and_stats_count_that_seat_once(project):
    project.agent("good", writes({"calc.py": FIXED}))
    project.agent("sloppy", writes({"calc.py": FIXED + "# extra\n"}))
    project.judge("fair", "rules['fail'] = {'C2': 'extra'}")
    project.tournament(candidates=["good", "sloppy"], jury=["fair"], escalate=False)
    project.task.write_text("---\nescalate: true\n---\n" + TASK)
    done = project.fusion(*project.run_args("--budget", "3"))
    assert "good starts alone" in done.stderr and "saved 1 more agent and a jury of 1" in done.stdout
    assert (project.show()["known_usd"], project.show()["budget"]["usd"]) == (0.35, 3)

    project.task.write_text("---\nescalate: false\n---\n" + TASK)
    view = project.run("--escalate", "--agent", "sloppy", "--agent", "good")
    assert (selected_authors(view), view["escalation"]["went_on"]) == (["good"], True)
    assert "the run went on: the first agent's entry failed QA" in project.fusion("show", "last").stdout
    project.fusion("export", "last", project.folder / "out")
    project.fusion("verify", project.folder / "out")

    stats = json.loads(project.fusion("stats", "--json").stdout)
    assert (stats["one_agent_enough"]["count"], stats["one_agent_enough"]["of"]) == (1, 2)
    counts = {it["agent"]: (it["seats"], it["passed"]["count"], it["eligible"]["count"]) for it in stats["agents"]}
    assert counts == {"good": (2, 2, 2), "sloppy": (1, 1, 0)}
    assert [it["known_usd"] for it in stats["agents"] + stats["judges"] + stats["projects"]] == [0.5, 0.25, 0.4, 1.15]
    assert "need one" in project.fusion(*project.run_args("--escalate", "--ref", "main"), status=2).stderr


def test_an_entry_that_passed_qa_is_ready_and_verifies_although_the_jury_is_down(project):
    project.agent("first", writes({"calc.py": FIXED}))
    project.agent("second", writes({"calc.py": FIXED + "# extra\n"}))
    doubts = """
        inquire(probes=[{"run": "echo rare"}])
        def disproof(entry):
            probe = packet["answers"][0]["probes"][0]["id"]
            return [{"path": "calc.py", "line": 2, "severity": "medium", "probe": probe, "text": "A rare fault."}]
        meets = lambda entry, criterion: True
    """
    project.judge("prober", doubts)
    project.judge("down", "sys.exit(1)")
    project.tournament(candidates=["first", "second"], jury=["down"], qa="prober")
    view = project.run("--escalate")
    assert (selected_authors(view), view["escalation"]["went_on"]) == (["first"], True)
    assert "no quorum" in view["reason"]
    assert [defect["severity"] for defect in view["known_defects"]] == ["medium"]
    project.fusion("export", "last", project.folder / "out")
    project.fusion("verify", project.folder / "out")


def test_the_advice_to_run_it_again_keeps_the_flags(project):
    project.agent("idle", "")
    project.judge("fair")
    project.tournament(jury=["fair"])
    flags = "--agent idle --agent idle --budget 2.5 --no-escalate"
    assert project.run(*flags.split(), status=1)["next"][0]["command"].endswith(flags)


def test_a_patch_is_no_seat_of_the_agent_that_it_is_named_after_and_a_follow_up_keeps_the_budget(project):
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"], integrators=["good"], repairs=0)
    patch = project.folder / "good.patch"
    patch.write_text("--- /dev/null\n+++ b/note.txt\n@@ -0,0 +1 @@\n+note\n")
    project.run("--patch", patch, "--budget", "4")
    [agent] = json.loads(project.fusion("stats", "--json").stdout)["agents"]
    assert (agent["seats"], agent["mean_usd"], agent["wins"]["of"]) == (1, 0.25, 1)
    project.task.write_text("---\ntier: low\nescalate: false\n---\n" + TASK)
    estimate = project.run("--estimate")
    assert (estimate["low"], estimate["high"]) == (0.45, 0.45)  # no integrator can run at this tier
    assert json.loads(project.fusion("retry", "last", "--json").stdout)["budget"]["usd"] == 4


def test_a_first_entry_that_is_probed_again_is_selected_with_one_verdict_and_verifies(project):
    project.agent("first", writes({"calc.py": FIXED}))
    project.agent("second", writes({"calc.py": FIXED + "# extra\n"}))
    doubts = """
        inquire(probes=[{"run": "cat calc.py"}])
        def disproof(entry):
            severity = "high" if "extra" in entry["diff"] else "medium"
            return [{"path": "calc.py", "line": 2, "severity": severity, "probe": "P1", "text": "A fault."}]
        meets = lambda entry, criterion: True
    """
    project.judge("prober", doubts)
    project.judge("fair", "rules['prefer'] = ['extra']")
    project.tournament(candidates=["first", "second"], jury=["fair"], qa="prober")
    view = project.run("--escalate")
    assert (selected_authors(view), [qa["outcome"] for qa in view["qa"]]) == (["first"], ["passed", "failed"])
    assert "no probe shows" in view["reason"] and view["cost"]["qa"] == 0.26
    exported(project)
