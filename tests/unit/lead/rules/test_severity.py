"""A shown `high` defect bars an entry, what QA finds is repaired, and QA is not paid twice for one defect."""

import random

import pytest

from fusion_contracts.artifacts.inquiries import ProbeEvidence, ProbeRun
from fusion_contracts.log import events as ev
from fusion_lead.rules.counting.causes import causes
from fusion_lead.rules.fold import replay
from fusion_lead.rules.within import screening
from support.table import DIGEST, Probing


@pytest.mark.parametrize(
    ("severity", "probe", "citing", "rules", "selected"),
    [
        ("high", "p", [0, 1], 3, "b"),
        ("high", "p", [0], 3, "a"),
        ("high", None, [0, 1, 2], 3, "a"),
        ("medium", "p", [0, 1, 2], 3, "a"),
        ("high", "p", [0, 1, 2], 2, "a"),
    ],
)
def test_a_high_finding_that_most_judges_ran_outweighs_their_marks(severity, probe, citing, rules, selected):
    table = Probing(rules=rules)
    table.defects, table.probe, table.citing = {("a", "pass1"): severity}, probe, citing
    table.play()
    assert table.selected == selected


@pytest.mark.parametrize("stage", ["pass2", "qa"])
def test_it_bars_a_final_too(stage):
    table = Probing(seats={"integrate": "always", "repairs": 0})
    table.taste, table.defects = ["x"], {("x", stage): "high"}
    run = table.play()
    assert table.selected == "a"
    assert ["high defect" in why for why in run.barred.values()] == [True]


@pytest.mark.parametrize("tier", ["low", "high"])
def test_what_qa_finds_is_repaired_although_no_integrator_has_run(tier):
    table = Probing(candidates="a", tier=tier)
    table.defects = {("a", "qa"): "high"}
    run = table.play()
    assert [turn.purpose for turn in run.rounds] == ["candidates", "qa", "repair", "qa"]
    assert (table.selected, run.finals[0].control) == ("x", None)
    assert [cause.round.stage for cause in causes(run, run.finals[0])] == ["pass1", "qa"]


def test_such_a_repair_asks_for_no_graft_that_the_tier_did_not_pay_for():
    table = Probing(tier="medium")
    table.cited, table.claims, table.unmet = ["b"], {("x", 3): None}, {(tree, "qa"): ["C1"] for tree in "ab"}
    run = table.play()
    assert (len(run.grafts), table.selected) == (1, "x")
    assert "G1" not in [criterion.id for criterion in run.finals[0].criteria]


@pytest.mark.parametrize(
    "settings", [{"seats": {"repairs": 0}}, {"seats": {"integrate": "never"}}, {"integrators": ()}, {"rules": 2}]
)
def test_nothing_is_repaired_without_leave(settings):
    table = Probing(candidates="a", **settings)
    table.unmet = {("a", "qa"): ["C1"]}
    assert (table.play().state, table.stages) == ("rejected", ["pass1", "qa"])


@pytest.mark.parametrize("repairs", [1, 3])
def test_repairs_after_qa_are_counted(repairs):
    table = Probing(candidates="a", seats={"repairs": repairs})
    table.trees = {("x", number): f"x{number}" for number in range(9)}
    table.defects = {(tree, "qa"): "high" for tree in ("a", *table.trees.values())}
    assert (table.play().state, table.stages.count("pass2")) == ("rejected", repairs)


def test_an_entry_with_the_same_defect_goes_to_repair_and_not_to_a_judge():
    table = Probing(candidates="abc")
    table.defects, table.prints = {("a", "qa"): "high"}, dict.fromkeys("abc", "wrong")
    run = table.play()
    assert (table.paid_at_qa, table.selected) == (["a", "x"], "x")
    assert [turn.repeats for turn in run.rounds[2:4]] == [ev.DefectRepeated(1, "p")] * 2
    assert run.rounds[-1].cited_probes == [], "QA is shown nothing of an earlier verdict"


@pytest.mark.parametrize(
    ("tier", "severity", "prints", "paid"),
    [
        ("high", "high", {"a": "wrong", "b": "right"}, "ab"),
        ("high", "high", {"a": "wrong", "b": None}, "ab"),
        ("high", "medium", {"a": "odd", "b": "odd"}, "ab"),
        ("critical", "medium", {"a": "odd", "b": "odd"}, "a"),
        ("critical", "low", {"a": "odd", "b": "odd"}, "ab"),
    ],
)
def test_only_a_probe_that_failed_the_last_entry_and_does_the_same_spares_qa(tier, severity, prints, paid):
    table = Probing(tier=tier, integrators=())
    table.unmet, table.defects, table.prints = {("a", "qa"): ["C1"]}, {("a", "qa"): severity}, prints
    table.play()
    assert table.paid_at_qa == list(paid)


def test_a_final_with_a_defect_that_qa_found_in_its_rival_is_repaired_for_that_defect():
    table = Probing(candidates="a", integrators="xy")
    table.unmet, table.trees = {"a": ["C1"]}, {("x", 4): "x2", ("y", 4): "y2"}
    table.defects, table.prints = {("x", "qa"): "high"}, dict.fromkeys("xy", "wrong")
    run = table.play()
    told = [(cause.round.stage, table.tree_of(cause.entry)) for cause in causes(run, run.finals[1])]
    assert (sorted(told), table.selected) == ([("pass2", "x"), ("pass2", "y"), ("qa", "x")], "x2")


def test_no_selected_entry_has_a_shown_high_defect_and_qa_never_meets_one_twice():
    spared = 0
    for seed in range(200):
        draw, trees = random.Random(seed), "abcxyz"
        table = Probing(candidates="abc", integrators="xy", seats={"repairs": draw.randint(0, 2)})
        table.prints = {tree: draw.choice(["right", "wrong", "wrong", "worse"]) for tree in trees}
        table.trees = {(author, number): draw.choice(trees) for author in "xy" for number in range(20)}
        seen = [(tree, stage) for tree in trees for stage in ("pass1", "pass2") if draw.random() < 0.2]
        seen += [(tree, "qa") for tree in trees]
        table.defects = {(tree, stage): "high" for tree, stage in seen if table.prints[tree] != "right"}
        run = table.play()
        met = [table.prints[tree] for tree in table.paid_at_qa]
        assert len(met) == len(set(met)), seed
        assert not table.selected or table.prints[table.selected] == "right", seed
        assert replay(run.secret, table.steps) == run
        spared += sum(bool(turn.repeats) for turn in run.rounds)
    assert spared > 50


@pytest.mark.parametrize(
    ("code", "one", "other", "same"),
    [
        (0, "<Cart object at 0x7f3a10>", "<Cart object at 0x7e0b98>", True),
        (1, 'File "calc.py", line 12, in add\nKeyError', 'File "calc.py", line 19, in add\nKeyError', True),
        (1, "at add (calc.js:4:9)\n1 failed in 0.03s", "at add (calc.js:7:2)\n1 failed in 0.11s", True),
        (1, "assert 4 == 5", "assert 6 == 5", False),
        (0, "error in a.toml:3", "error in a.toml:4", False),
        (0, "done in 12.0s", "done in 0.1s", False),
        (0, "0x1f", "0x2f", False),
    ],
)
def test_a_probe_does_the_same_whatever_the_addresses_and_a_crashs_line_numbers(code, one, other, same):
    runs = {"one": ProbeRun(True, code, one), "other": ProbeRun(True, code, other), "never": ProbeRun(False)}
    found = screening.behaviours(ProbeEvidence("job", DIGEST, "0" * 40, "none", runs))
    assert (found["one"] == found["other"], "never" in found) == (same, False)


@pytest.mark.parametrize(("defects", "repairs"), [({}, 0), ({("a", "pass1"): "medium"}, 1)])
def test_integrators_who_change_nothing_are_asked_again_only_if_there_was_something_to_mend(defects, repairs):
    table = Probing(candidates="a", seats={"integrate": "always"})
    table.defects, table.trees = defects, {("x", 1): "a", ("x", 2): "a"}
    run = table.play()
    assert (table.selected, sum(turn.purpose == "repair" for turn in run.rounds)) == ("a", repairs)


def test_a_repair_that_no_jury_could_judge_is_not_called_a_failure():
    table = Probing(candidates="a", tier="low")
    table.unmet, table.absent = {("a", "qa"): ["C1"]}, {("pass2", 0), ("pass2", 1)}
    assert (table.play().state, table.run.reason[:9]) == ("inconclusive", "no quorum")
