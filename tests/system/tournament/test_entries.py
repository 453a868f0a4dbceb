"""What becomes of each kind of candidate, and of the judges that read them."""

from support.project import FIXED, entry_by, selected_authors, writes


def test_no_kind_of_entry_stops_the_run(project):
    project.git("switch", "-qc", "theirs")
    project.commit({"calc.py": FIXED})
    patch = project.folder / "mine.patch"
    patch.write_text(project.git("diff", "main") + "\n")
    project.git("switch", "-q", "main")
    (project.folder / "stale.patch").write_text("--- a/gone.py\n+++ b/gone.py\n@@ -1 +1 @@\n-a\n+b\n")
    agents = {
        "same": writes({"calc.py": FIXED}) + "sys.exit(1)",
        "idle": "",
        "honest": "report['declined'] = 'the criteria conflict'",
        "wrong": writes({"calc.py": "add = max\n"}),
        "cheat": writes({"calc.py": FIXED, ".github/workflows/ci.yml": ""}),
    }
    for name, source in agents.items():
        project.agent(name, source)
    project.judge("fair")
    project.tournament(candidates=list(agents), jury=["fair"])
    view = project.run("--patch", patch, "--ref", "theirs", "--patch", project.folder / "stale.patch")

    entries = {name: entry_by(view, name) for name in [*agents, "stale"]}
    assert {name: (entry["status"], entry["gate"] and entry["gate"]["status"]) for name, entry in entries.items()} == {
        "same": ("produced", "passed"),
        "idle": ("empty", None),
        "honest": ("declined", None),
        "wrong": ("produced", "failed"),
        "cheat": ("produced", "tampered"),
        "stale": ("failed", None),
    }
    assert sorted(selected_authors(view)) == ["mine", "same", "theirs"]
    assert sorted(view["juries"][0]["entries"]) == sorted([entries["same"]["id"], entries["wrong"]["id"]])
    assert (view["base"], view["base_gate"]["status"]) == (project.git("rev-parse", "main"), "failed")


def test_a_jury_without_a_quorum_is_inconclusive_and_guesses_nothing(project):
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.judge("mumbler", "print('A, I think'); sys.exit()")
    project.tournament(candidates=["good"], jury=["fair", "mumbler"])
    view = project.run(status=3)
    assert (view["state"], view["selected"], view["juries"][0]["winner"]) == ("inconclusive", None, None)
    assert [ballot["verdict"] is None for ballot in view["juries"][0]["ballots"]] == [False, True]


def test_a_spent_budget_starts_no_more_agents_and_an_unknown_cost_is_null(project, switchboard):
    project.agent("dear", switchboard.call("dear") + writes({"calc.py": FIXED}))
    project.judge("unpriced", "verdict = lambda priced=verdict: priced() | {'usage': {'input_tokens': 1}}")
    project.tournament(candidates=["dear"] * 4, jury=["unpriced"])
    project.config["budget"] = {"usd": 0.5}
    view = project.run("--jobs", 1)
    assert (view["state"], switchboard.calls["dear"]) == ("ready", 2)
    assert view["cost"] == {"candidates": 0.5, "jury": None, "integrators": 0.0, "qa": None}
    assert view["overrun"] == "$0.5 of a budget of $0.5 was spent"
    assert any("unknown" in warning for warning in view["warnings"])


def test_a_citation_that_does_not_resolve_is_set_aside_and_shown(project):
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("dreamer", "citations = lambda entry, texts: [{'path': 'nowhere.py', 'line': 1, 'text': 'Neat.'}]")
    project.tournament(candidates=["good"], jury=["dreamer"])
    view = project.run()
    entry, [ballot] = view["selected"]["entry"], view["juries"][0]["ballots"]
    assert [text.partition(": ")[0] for text in ballot["set_aside"]] == [
        f"{kind} on {entry} at nowhere.py:1" for kind in ("finding", "graft")
    ]


def test_a_judge_that_ranks_one_entry_first_and_ships_another_is_noted(project):
    project.agent("short", writes({"calc.py": FIXED}))
    project.agent("long", writes({"calc.py": FIXED + "# more\n"}))
    project.judge("fair")
    last = "{'action': 'ship', 'label': honest()['ranking'][-1], 'reason': 'Why not.'}"
    project.judge("torn", f"verdict = lambda honest=verdict: honest() | {{'recommendation': {last}}}")
    project.tournament(candidates=["short", "long"], jury=["fair", "torn"])
    assert project.run()["juries"][0]["notes"] == [
        "torn (seat 2) ranked first an entry that it had passed, and recommended shipping another"
    ]


def test_a_jury_that_always_prefers_a_is_noted(project):
    project.agent("short", writes({"calc.py": FIXED}))
    project.agent("long", writes({"calc.py": FIXED + "# more\n"}))
    project.judge("hasty", "rules['prefer'] = [packet['entries'][0]['diff']]")
    project.tournament(candidates=["short", "long"], jury=["hasty"] * 25)  # so that the seats draw both orders
    [note] = project.run()["juries"][0]["notes"]
    assert note == "every judge preferred its own entry A, a different one for each: a sign of position bias"
