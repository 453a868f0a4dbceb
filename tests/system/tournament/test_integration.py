"""Integration has to earn its place. Whole runs, with scripted agents and judges."""

import subprocess
import sys

import pytest

from support.project import BROKEN, FIXED, TASK, entry_by, selected_authors, writes

# One candidate adds lists, the other refuses None. The last check wants both.
WINNER = "def add(*terms):\n    return sum(terms)\n"
GUARD = "    if None in (a, b):\n        raise ValueError('no term may be None')\n"
DONOR = f"def add(a, b):\n{GUARD}    return a + b\n"
MERGED = (
    "def add(*terms):\n    if None in terms:\n        raise ValueError('no term may be None')\n    return sum(terms)\n"
)
BOTH = """
from calc import add
assert add(1, 2, 3) == 6
try:
    add(1, None)
except ValueError:
    pass
"""
TASTE = "rules.update(prefer=['None in terms', 'sum('], cite=['raise ValueError'], need={'G1': 'raise ValueError'})\n"


def leaves(source, disposition="dispose()"):
    return writes({"calc.py": source}) + disposition


def contest(project, *, judge="", **integrators):
    project.agent("winner", writes({"calc.py": WINNER}))
    project.agent("donor", writes({"calc.py": DONOR}))
    for name, source in integrators.items():
        project.agent(name, source)
    project.judge("fair", TASTE + judge)
    project.tournament(candidates=["winner", "donor"], jury=["fair"], integrators=list(integrators))


def passes_both(project, view, entry):
    folder = project.folder / entry
    folder.mkdir()
    (folder / "calc.py").write_text(BROKEN)
    subprocess.run(
        ["git", "apply"], input=project.fusion("diff", view["run"], entry).stdout, text=True, cwd=folder, check=True
    )
    return subprocess.run([sys.executable, "-c", BOTH], cwd=folder, capture_output=True).returncode == 0


def test_a_final_with_the_cited_graft_passes_a_check_that_neither_candidate_does(project):
    contest(project, merger=leaves(MERGED))
    view = project.run()
    winner, donor, final = (entry_by(view, name) for name in ("winner", "donor", "merger"))
    assert [passes_both(project, view, entry["id"]) for entry in (winner, donor, final)] == [False, False, True]
    assert view["selected"] == {"entry": final["id"], "commit": final["commit"]}
    assert [(g["id"], g["entry"], g["path"], g["line"]) for g in view["grafts"]] == [("G1", donor["id"], "calc.py", 3)]
    assert view["cost"] == {"candidates": 0.5, "jury": 0.2, "integrators": 0.25, "qa": 0.1}

    first, second, qa = view["juries"]
    assert (second["control"], sorted(second["entries"])) == (winner["id"], sorted([winner["id"], final["id"]]))
    assert [c["id"] for c in second["criteria"]] == ["C1", "C2", "baseline", "scope", "findings", "risk", "G1"]
    assert ([c["id"] for c in qa["criteria"]], qa["entries"]) == (["C1", "C2"], [final["id"]])
    evidence = [gate["evidence"] for jury in (first, second, qa) for gate in jury["gates"].values()]
    assert len(set(evidence)) == len(evidence) == 5, "no pass inherits evidence"

    [block] = [part for part in project.fusion("log", "last").stdout.split("#" * 100) if part.startswith("\nGRAFT G1")]
    rows = dict(line.strip().partition("  ")[::2] for line in block.splitlines())
    rows = {label: text.strip() for label, text in rows.items()}
    assert "donor" in rows["donor"]
    assert (rows["citation"], rows["judges"], rows["disposition"]) == ("calc.py:3", "fair", "preserved")
    assert (rows["re-gate"], rows["cost"], rows["isolation"]) == ("gate passed", "$0.25, 120 tokens", view["isolation"])
    assert rows["outcome"]


@pytest.mark.parametrize(
    ("front_matter", "judge", "reason"),
    [("", "rules['cite'] = ['sum(']", "cited nothing"), ("---\ntier: low\nescalate: false\n---\n", "", "tier is low")],
)
def test_without_a_citation_or_at_a_low_tier_no_integrator_starts(project, switchboard, front_matter, judge, reason):
    contest(project, judge=judge, merger=switchboard.call("merger") + leaves(MERGED))
    project.task.write_text(front_matter + TASK)
    view = project.run()
    assert not switchboard.calls
    assert view["selected"]["commit"] == entry_by(view, "winner")["commit"]
    assert not view["integration"]["ran"]
    assert reason in view["integration"]["reason"]


def hopeless(project, rescuer):
    project.agent("near", writes({"calc.py": "def add(a, b):\n    return a * b  # close\n"}))
    project.agent("far", writes({"calc.py": "def add(a, b):\n    return 0\n"}))
    project.agent("rescuer", "assert '# close' in Path('calc.py').read_text()\n" + leaves(rescuer))
    project.judge("fair", "rules.update(prefer=['# close'], need={'C1': 'a + b'})")
    project.tournament(candidates=["near", "far"], jury=["fair"], integrators=["rescuer"], repairs=0)


def test_an_integrator_rescues_the_salvage_base(project):
    hopeless(project, FIXED)
    view = project.run()
    first, second, _ = view["juries"]
    assert (first["winner"], first["salvage"], second["control"]) == (None, entry_by(view, "near")["id"], None)
    assert selected_authors(view) == ["rescuer"]


def test_a_run_that_no_one_rescues_is_rejected_and_keeps_the_recommendation(project):
    hopeless(project, "def add(a, b):\n    return 1\n")
    view = project.run(status=1)
    near = entry_by(view, "near")["id"]
    assert (view["state"], view["selected"]) == ("rejected", None)
    assert (view["recommendation"]["action"], view["recommendation"]["entry"]) == ("salvage", near)
    assert near in view["recommendation"]["reasons"][0], "the judge's letter is translated"


def test_finals_that_break_the_gate_keep_silent_or_claim_falsely_are_refuted_and_a_repair_wins(project):
    repair = f"""
        if "# dropped" in Path("calc.py").read_text():
            told = json.dumps(brief)
            assert "did not find" in told and "# breaks" not in told and "# silent" not in told, told
            write("calc.py", {MERGED!r})
        else:
            write("calc.py", {WINNER + "# dropped"!r})
        dispose()
    """
    breaker, silent = leaves(MERGED.replace("sum(terms)", "0  # breaks")), leaves(MERGED + "# silent\n", "")
    contest(project, breaker=breaker, silent=silent, liar=repair)
    view = project.run()
    assert {name: entry_by(view, name, round=1)["refuted"] for name in ("breaker", "silent", "liar")} == {
        "breaker": "it failed the gate in pass 2",
        "silent": "it gave no valid disposition for G1",
        "liar": "it claimed G1, which the jury did not find",
    }
    assert view["selected"]["entry"] == entry_by(view, "liar", round=2)["id"]


def test_the_control_wins_when_every_final_is_worse(project):
    dislike = "rules['prefer'] = ['sum(']"  # and then the shorter diff
    contest(project, judge=dislike, one=leaves(MERGED), two=leaves(MERGED + "# more\n"))
    view = project.run()
    assert len(view["juries"][1]["eligible"]) == 3
    assert view["selected"]["commit"] == entry_by(view, "winner")["commit"]
    assert view["reason"] == "no final beat the pass-1 winner, which passed QA"


@pytest.mark.parametrize("by", ["judge", "check"])
def test_qa_fails_the_first_choice_and_the_second_is_selected(project, by):
    contest(project)
    if by == "judge":
        project.judge("strict", "assert len(packet['entries']) == 1\nrules['fail'] = {'C2': 'sum('}")
        project.tournament(qa="strict")
    else:
        project.config["gate"]["checks"]["slow"] = {"run": "! grep sum calc.py", "stage": "qa"}
    view = project.run()
    assert view["juries"][0]["winner"] == entry_by(view, "winner")["id"]
    assert entry_by(view, "winner")["barred"].endswith("at QA")
    assert selected_authors(view) == ["donor"]
