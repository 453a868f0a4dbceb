"""A run that starts with its first seat alone."""

import pytest

from fusion_contracts.log import events as ev
from fusion_contracts.settings.config import Budget
from fusion_lead.rules.fold import replay
from fusion_lead.rules.within import budget
from fusion_lead.views import reading
from fusion_lead.views.timeline import timeline
from support.lottery import Lottery
from support.table import Probing, Table, spec_for


def small(**settings):
    return Probing(**{"candidates": "abc", "escalates": True, "tier": "low"} | settings)


def paid_agents(table):
    issued = [event.order for _, event in table.run.history if isinstance(event, ev.JobIssued)]
    return [table.run.rounds[order.round].seats[order.seat].author for order in issued if order.kind == "produce"]


@pytest.mark.parametrize(("severity", "probe"), [(None, "p"), ("low", "p"), ("medium", None), ("high", None)])
def test_an_entry_with_no_fault_that_was_run_costs_one_agent_and_one_judge(severity, probe):
    table = small()
    table.defects, table.probe = {"a": severity}, probe
    run = table.play()
    assert (run.state, table.selected, table.stages, paid_agents(table)) == ("ready", "a", ["pass1", "qa"], ["a"])
    assert run.reason.endswith("saved 2 more agents and a jury of 3")


@pytest.mark.parametrize("trouble", ["gate", "criterion", "high", "medium", "empty"])
def test_the_first_entry_joins_the_field_and_is_paid_for_once(trouble):
    table = small()
    table.taste = ["c"]
    table.gates = {"a": "failed"} if trouble == "gate" else {}
    table.unmet = {("a", "qa"): ["C1"]} if trouble == "criterion" else {}
    table.defects = {("a", "qa"): trouble} if trouble in ("high", "medium") else {}
    table.trees = {("a", 0): "base"} if trouble == "empty" else {}
    run = table.play()
    assert (table.selected, paid_agents(table), run.escalation.goes_on) == ("c", ["a", "b", "c"], True)
    assert len(run.first_jury.seated) == (2 if trouble == "empty" else 3)
    assert budget.by_line(run)["candidates"].usd == 3


def test_a_first_entry_that_passed_qa_and_wins_is_not_judged_there_again():
    table = small()
    table.defects = {("a", "qa"): "medium"}
    assert (table.play().state, table.selected, table.paid_at_qa) == ("ready", "a", ["a"])
    assert table.stages == ["pass1", "qa", "pass1"]


def test_a_first_entry_that_failed_qa_cannot_win_whatever_the_jury_says():
    table = small()
    table.unmet = {("a", "qa"): ["C1"]}
    assert (table.play().state, table.selected, table.paid_at_qa) == ("ready", "b", ["a", "b"])


def test_a_rival_with_the_same_tree_is_the_same_entry():
    table = small()
    table.gates, table.trees = {"a": "failed"}, {("b", 1): "a"}
    run = table.play()
    assert sorted(map(run.authors, run.entries)) == [["a", "b"], ["c"]]


def test_what_qa_found_in_the_first_entry_is_mended_when_nothing_else_is_eligible():
    table = small()
    table.unmet = {("a", "qa"): ["C1"], "b": ["C1"], "c": ["C1"]}
    assert (table.play().state, table.selected, table.run.finals[0].purpose) == ("ready", "x", "repair")


def test_no_more_agents_are_paid_while_no_judge_can_answer():
    table = Table(spec_for("abc", escalates=True))
    table.absent = {("qa", 0)}
    assert (table.play().state, paid_agents(table)) == ("inconclusive", ["a"])


def test_a_spent_budget_keeps_the_entry_that_passed():
    table = small(budget=Budget(usd=1))
    table.defects = {"a": "medium"}
    assert (table.play().state, table.stages) == ("ready", ["pass1", "qa"])


@pytest.mark.parametrize("trouble", ["no quorum", "broken gate", "no verdict on the winner", "no second QA"])
def test_trouble_in_the_field_leaves_the_first_entry_that_passed_qa(trouble):
    table = small(budget=Budget(usd=3))
    table.defects, table.taste = {("a", "qa"): "medium"}, ["c"]
    table.play(until=lambda: table.run.escalation)
    table.absent = {"no quorum": {("pass1", 0), ("pass1", 1)}, "no verdict on the winner": {("qa", 0)}}.get(trouble, ())
    table.gates = dict.fromkeys("abc", "error") if trouble == "broken gate" else {}
    table.unmet = {("c", "qa"): ["C1"]}
    assert (table.play().state, table.selected) == ("ready", "a")
    assert 0 in table.run.first_jury.seat_seconds


@pytest.mark.parametrize("against", ["gate", "jury", "probe"])
def test_a_first_entry_that_the_field_rules_out_is_not_fallen_back_on(against):
    table = small(integrators=())
    table.defects = {("a", "qa"): "medium", ("a", "pass1"): "high" if against == "probe" else None}
    table.play(until=lambda: table.run.escalation)
    table.absent = set() if against == "jury" else {("pass1", 0), ("pass1", 1)}
    table.gates = {"a": "failed"} if against == "gate" else {}
    table.unmet = {tree: ["C1"] for tree in "abc"}
    assert table.play().selected is None


def test_while_sealed_nothing_names_the_first_agents_entry():
    table = small()
    table.defects = {("a", "qa"): "medium"}
    run = table.play(until=lambda: table.run.escalation)
    [entry] = run.entries
    assert reading.visible(run) == []
    sealed = timeline(run)
    assert not [moment for moment in sealed if entry in moment.text]
    assert timeline(table.play())[: len(sealed)] == sealed, "a terminal would print a reworded line again"


def test_every_run_ends_replays_and_selects_only_what_passed_qa():
    runs = []
    for seed in range(300):
        table = Lottery(seed, budget=True, escalates=True)
        runs.append(run := table.play())
        assert run.unsealed
        assert replay(run.secret, table.steps) == run
        assert run.state != "ready" or run.passed_qa(run.selected)
        assert sum(name in "abc" for name in paid_agents(table)) <= len(run.spec.tournament.candidates)
    assert sum(run.first_jury.number > 0 and run.state == "ready" for run in runs) >= 20
    assert sum(run.first_jury.number == 0 and run.state == "ready" for run in runs) >= 20


@pytest.mark.parametrize(
    ("settings", "ending"),
    [
        ({"candidates": "a"}, "x"),
        ({"candidates": "aa"}, "x"),
        ({"candidates": "a", "seats": {"repairs": 0}}, None),
        ({"budget": Budget(usd=1)}, None),
    ],
)
def test_no_jury_is_paid_for_a_first_entry_that_failed_qa_and_has_no_rival(settings, ending):
    table = small(**settings)
    table.unmet = {("a", "qa"): ["C1"]}
    run = table.play()
    assert (run.first_jury.ballots, table.selected, table.tree_of(run.foundation)) == ({}, ending, "a")
    assert run.state == ("ready" if ending else "rejected")


@pytest.mark.parametrize(("tier", "best", "finals"), [("high", "a", 2), ("high", "b", 2), ("low", "b", 1)])
def test_starting_small_costs_no_repair_whichever_entry_is_salvaged(tier, best, finals):
    table = small(tier=tier, seats={"repairs": 1})
    table.taste, table.unmet = [best], {tree: ["C1"] for tree in "abcx"}
    assert len(table.play().finals) == finals


@pytest.mark.parametrize("usd", [None, 3])
@pytest.mark.parametrize(("prints", "selected"), [("right", "a"), ("wrong", None)])
def test_a_first_entry_that_passed_qa_meets_the_probe_that_failed_a_later_one(usd, prints, selected):
    table = small(candidates="abb", integrators=(), budget=Budget(usd=usd))
    table.taste, table.prints = ["b"], {"a": prints, "b": "wrong"}
    table.defects = {("a", "qa"): "medium", ("b", "qa"): "high"}
    table.play()
    assert (table.selected, table.paid_at_qa) == (selected, ["a", "b"])


def test_a_spent_budgets_one_qa_is_not_used_up_by_an_entry_that_no_judge_saw():
    table = small(budget=Budget(usd=3))
    table.defects, table.prints = {("a", "qa"): "high"}, dict.fromkeys("ab", "wrong")
    assert (table.play().state, table.paid_at_qa) == ("ready", ["a", "c"])
