"""`stats` and `gc`, over several runs in one home."""

import json

from support.project import FIXED, entry_by, writes


def answer(project, *args):
    return json.loads(project.fusion(*args, "--json").stdout)


def cast(project, rival, judge):
    project.agent("plain", writes({"calc.py": FIXED}))
    project.agent("rival", writes({"calc.py": FIXED + rival}))
    project.agent("merger", writes({"calc.py": FIXED + "# cited\n# merged\n"}) + "dispose()")
    project.judge("fair", judge)
    project.judge("contrary", "rules['prefer'] = ['# theirs']")
    project.tournament(
        candidates=["plain", "rival"], jury=["fair", "fair", "contrary"], integrators=["merger"], repairs=0
    )


def test_stats_count_past_runs_with_their_sample_sizes(project):
    assert answer(project, "stats")["runs"] == 0
    cast(project, "# theirs\n# cited\n", "rules.update(cite=['# cited'], prefer=['# merged'])")
    beaten = project.run()
    cast(project, "# theirs\n# cited\n", "rules.update(cite=['# cited'], need={'G1': '# theirs'})")
    refuted = project.run()

    stats = answer(project, "stats")
    rates = {name: (rate["count"], rate["of"]) for name, rate in stats.items() if name.startswith(("final", "grafts"))}
    assert rates == {
        "final_beat_control": (1, 2),
        "grafts_preserved": (1, 2),
        "grafts_refuted": (1, 2),
        "grafts_rejected": (0, 2),
    }
    agents = {one["agent"]: (one["wins"]["count"], one["wins"]["of"], one["mean_usd"]) for one in stats["agents"]}
    assert agents == {"plain": (2, 2, 0.25), "rival": (0, 2, 0.25), "merger": (1, 2, 0.25)}
    contrary, fair = stats["judges"]
    assert [(one["agreement"]["count"], one["agreement"]["of"]) for one in (contrary, fair)] == [(0, 3), (6, 6)]
    ballots = [ballot for view in (beaten, refuted) for jury in view["juries"][:2] for ballot in jury["ballots"]]
    firsts = sum(ballot["verdict"]["ranking"][0] == "A" for ballot in ballots if ballot["judge"] == "fair")
    assert fair["first_position"] == {"count": firsts, "of": 8, "expected": 0.5}
    assert "50% (1 of 2)" in project.fusion("stats").stdout


def test_stats_count_how_often_a_judge_prefers_its_own_vendors_entry(project):
    project.agent("one", writes({"calc.py": FIXED + "# first\n"}), model="claude-opus-5-5")
    project.agent("two", writes({"calc.py": FIXED + "# second\n"}), model="gpt-6.1-sol")
    models = {"loyal": "anthropic:claude-opus-5-5", "disloyal": "openai:gpt-6.1-sol", "unrelated": "google:gemini"}
    for name, model in models.items():
        project.judge(name, "rules['prefer'] = ['# first']", model=model)
    project.tournament(candidates=["one", "two"], jury=list(models))
    project.run()
    rates = {judge["judge"]: judge["own_vendor"] for judge in answer(project, "stats")["judges"]}
    counts = {name: (rate["count"], rate["of"]) for name, rate in rates.items()}
    assert (counts, rates["loyal"]["expected"]) == ({"loyal": (1, 1), "disloyal": (0, 1), "unrelated": (0, 0)}, 0.5)


def test_gc_frees_a_closed_runs_losers_and_nothing_that_an_open_run_or_a_receipt_needs(project):
    cast(project, "# only in the closed run\n", "")
    project.agent("shared", writes({"calc.py": FIXED + "# in both runs\n"}))
    project.tournament(candidates=["plain", "rival", "shared"], jury=["fair"])
    closed = project.run()
    project.tournament(candidates=["plain", "shared"])
    waiting = project.run()
    assert answer(project, "gc")["artifacts"] == 0, "a ready run waits for a person"

    project.fusion("reject", closed["run"], "--reason", "not this way")
    assert project.show(closed["run"])["reason"].endswith("not this way")
    assert answer(project, "gc")["runs"] == 1
    assert answer(project, "gc")["artifacts"] == 0
    assert "freed by `fusion gc`" in project.fusion("diff", closed["run"], "rival", status=None).stderr
    assert "+# in both runs" in project.fusion("diff", waiting["run"], entry_by(waiting, "shared")["id"]).stdout
    project.fusion("export", closed["run"], project.folder / "receipt")
    assert project.fusion("verify", project.folder / "receipt").stdout.startswith("VERIFIED")


def test_gc_spares_a_run_that_selected_nothing_until_a_person_closes_it(project):
    cast(project, "# rival\n", "print('Over quota today.')\nsys.exit()")
    project.tournament(jury=["fair"])
    assert project.run(status=3)["state"] == "inconclusive"
    assert answer(project, "gc")["artifacts"] == 0
    assert "+# rival" in project.fusion("diff", "last", "rival").stdout
    project.fusion("reject", "last", "--reason", "given up")
    assert answer(project, "gc")["runs"] == 1
