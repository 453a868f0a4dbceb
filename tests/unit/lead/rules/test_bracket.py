import pytest

from fusion_contracts.api.requests import Shipment
from fusion_contracts.errors import Conflict
from fusion_contracts.log import events as ev
from fusion_contracts.settings.config import Budget
from fusion_lead.rules.within import budget
from fusion_lead.views.jury import round_name
from support.table import Table, spec_for


def grafting(**settings):
    """The jury picks a and cites b, and then prefers the final x."""
    table = Table(spec_for(**settings))
    table.cited, table.taste = ["b"], ["x2", "x", "y"]
    return table


def test_an_entry_is_gated_as_soon_as_it_exists_and_the_base_is_checked():
    table = Table()
    table.tell(table.answer(table.orders("produce")[0]))
    table.tell(table.answer(table.orders("gate")[0]))
    assert [order.entry is None for order in table.orders("gate")] == [False]
    assert table.orders("produce"), "its rivals are still at work"
    assert len(table.orders("produce")) == 1


def test_identical_trees_are_gated_and_judged_once():
    table = Table(spec_for("aab"))
    run = table.play()
    assert (len(run.rounds[0].gates), len(run.rounds[0].seated)) == (2, 2)
    assert run.authors(run.selected) == ["a", "a"]


def test_a_tampered_entry_takes_no_further_part_and_a_failed_one_is_still_judged():
    table = Table(spec_for("abc"))
    table.gates = {"a": "tampered", "b": "failed"}
    run = table.play()
    assert sorted(map(table.tree_of, run.rounds[0].seated)) == ["b", "c"]
    assert table.selected == "c"


def test_no_jury_sits_without_an_entry():
    table = Table()
    table.trees = {("a", 0): "base", ("b", 0): "base"}
    run = table.play()
    assert (run.state, run.rounds[0].ballots) == ("rejected", {})
    assert [entry.first.status for entry in run.entries.values()] == ["empty", "empty"]


def test_a_gate_that_broke_is_not_the_entrys_fault():
    table = Table(spec_for("a"))
    table.gates = {"a": "error"}
    run = table.play()
    assert (run.state, run.barred) == ("inconclusive", {})


def test_a_broken_base_ends_the_run_while_the_agents_work():
    table = Table()
    outcome = ev.GateOutcome(status="failed", commit="", broken="pytest: not found")
    table.tell(ev.EntryGated(table.orders("gate")[0].job, outcome))
    assert (table.run.state, table.orders()) == ("inconclusive", [])
    assert "pytest: not found" in table.run.reason


@pytest.mark.parametrize(
    ("settings", "cited", "runs"),
    [
        ({}, ["b"], True),
        ({}, ["a"], False),
        ({"tier": "critical"}, ["b"], True),
        ({"tier": "medium"}, ["b"], False),
        ({"tier": "low", "seats": {"integrate": "always"}}, [], True),
        ({"seats": {"integrate": "never"}}, ["b"], False),
        ({"integrators": ()}, ["b"], False),
    ],
)
def test_integrators_run_only_with_cause(settings, cited, runs):
    table = Table(spec_for(**settings))
    table.cited = cited
    assert table.play().integration.runs == runs
    assert table.stages == (["pass1", "pass2", "qa"] if runs else ["pass1", "qa"])


def test_without_a_quorum_pass_1_is_inconclusive():
    table = Table()
    table.absent = {("pass1", 0), ("pass1", 1)}
    assert (table.play().state, table.stages) == ("inconclusive", ["pass1"])


def test_without_a_quorum_the_finals_are_dropped_and_not_repaired():
    table = grafting()
    table.absent = {("pass2", 0), ("pass2", 1)}
    table.play()
    assert (table.selected, table.stages) == ("a", ["pass1", "pass2", "qa"])


@pytest.mark.parametrize(("unmet", "selected"), [("baseline", "a"), ("scope", "a"), ("findings", "x"), ("risk", "x")])
def test_baseline_and_scope_decide_in_pass_2_and_findings_and_risk_do_not(unmet, selected):
    table = grafting()
    table.unmet = {"x": [unmet]}
    table.play()
    assert table.selected == selected


def test_a_tree_stands_while_any_submission_of_it_does():
    table = grafting(integrators="xy")
    table.trees, table.claims = {("y", 1): "x"}, {("x", 1): None}
    run = table.play()
    assert (table.selected, list(run.rounds[1].refuted)) == ("x", [0])


def test_a_graft_may_be_rejected_with_a_reason():
    table = grafting()
    table.claims, table.unmet = {("x", 1): "rejected"}, {"x": ["G1"]}
    table.play()
    assert table.selected == "x"


def test_a_repair_starts_from_the_integrators_own_final():
    table = grafting(integrators="xy")
    table.gates, table.trees = {"x": "failed", "y": "failed"}, {("x", 2): "x2"}
    run = table.play()
    assert [table.tree_of(seat.start) for seat in run.rounds[2].seats] == ["x", "y"]
    assert table.selected == "x2"


@pytest.mark.parametrize("repairs", [0, 1, 3])
def test_repairs_are_counted(repairs):
    table = grafting(seats={"repairs": repairs})
    table.claims = {("x", number): None for number in range(9)}
    table.play()
    assert (table.stages.count("pass2"), table.selected) == (1 + repairs, "a")


def test_a_tree_that_failed_qa_is_barred_for_good():
    table = grafting(candidates="abc")
    table.trees, table.unmet = {("x", 1): "b"}, {("b", "qa"): ["C1"], ("a", "qa"): ["C2"]}
    table.cited, table.taste = ["c"], []
    run = table.play()
    assert [table.tree_of(turn.carried) for turn in run.rounds if turn.stage == "qa"] == ["a", "b", "c"]


def test_a_control_that_pass_2_finds_wanting_is_not_tried_at_qa():
    table = grafting(seats={"repairs": 0})
    table.unmet = {"x": ["C1"], ("a", "pass2"): ["C1"]}
    table.play()
    assert table.selected == "b"


def test_qa_that_gives_no_verdict_selects_nothing():
    table = Table()
    table.absent = {("qa", 0)}
    assert (table.play().state, table.selected) == ("inconclusive", None)


def test_a_spent_budget_still_gates_judges_and_gives_one_qa():
    table = grafting(candidates="abc", jobs=1, budget=Budget(usd=2))
    run = table.play()
    assert (run.rounds[0].skipped, table.stages, table.selected) == ({2}, ["pass1", "qa"], "a")
    assert run.overrun == "$2 of a budget of $2 was spent"

    table = grafting(budget=Budget(tokens=30))
    table.unmet = {("a", "qa"): ["C1"]}
    assert (table.play().state, table.stages) == ("rejected", ["pass1", "qa"])


def test_a_spent_budget_takes_back_the_agents_that_were_issued_and_had_not_started():
    table = Table(spec_for("abcd", budget=Budget(usd=1)))
    first, second, *_ = table.orders("produce")
    table.tell(ev.JobStarted(second.job))
    table.tell(table.answer(first))
    assert (table.orders("produce"), table.run.first_jury.skipped) == ([second], {2, 3})
    assert budget.by_line(table.play())["candidates"].usd == 2


def test_rounds_are_named_by_purpose_however_many_came_before():
    table = grafting()
    table.unmet, table.trees = {(tree, "qa"): ["C1"] for tree in "xab"}, {("x", 5): "x2"}
    run = table.play()
    assert [turn.purpose for turn in run.rounds] == ["candidates", "integration", "qa", "qa", "qa", "repair", "qa"]
    assert [round_name(run, turn) for turn in run.finals] == ["Pass 2", "Repair 1"]


def test_an_unknown_cost_is_not_zero():
    table = grafting()
    table.play(until=lambda: len(table.stages) > 1)
    table.usd = None
    spent = budget.by_line(table.play())
    assert {line: usage.usd for line, usage in spent.items()} == {
        "candidates": 2,
        "jury": 0,
        "integrators": None,
        "qa": 0,
    }


def test_time_while_stopped_does_not_count():
    table = Table(spec_for(budget=Budget(minutes=1)))
    table.tell(ev.JobStarted(table.orders("produce")[0].job), after=0)
    table.tell(ev.Ticked(), after=30)
    table.tell(ev.Resumed(), after=100)
    table.tell(ev.Ticked(), after=86400)
    assert (table.run.elapsed, table.run.overrun) == (30, None)
    table.tell(ev.Ticked(), after=30)
    assert table.run.overrun


@pytest.mark.parametrize(("settings", "at_once"), [({}, 4), ({"jobs": 3}, 3), ({"agent": {"concurrency": 1}}, 2)])
def test_jobs_and_concurrency_bound_the_agents_at_work(settings, at_once):
    table, busy = Table(spec_for("aaab", **settings)), []
    run = table.play(until=lambda: busy.append(len(table.orders("produce"))))
    assert (max(busy), len(run.rounds[0].submissions)) == (at_once, 4)


def test_a_job_that_no_worker_takes_is_reported_with_its_pool():
    table = Table(spec_for("a", agent={"pool": "gpu"}, queue_timeout=50))
    table.tell(table.answer(table.orders("gate")[0]))
    table.tell(ev.Ticked(), after=60)
    assert table.run.state == "inconclusive"
    assert 'no candidate-runner in pool "gpu" took the job' in table.run.reason


def test_only_the_selected_commit_can_be_approved_and_only_then_shipped():
    table = Table()
    with pytest.raises(Conflict, match="is running"):
        table.tell(ev.Approved("0" * 40, "me"))
    run = table.play()
    commit = run.entries[run.selected].snapshot.commit
    shipped = ev.Shipped(Shipment("branch", "fusion/r", commit), "me")
    with pytest.raises(Conflict, match="no approval"):
        table.tell(shipped)
    with pytest.raises(Conflict, match=f"selected {commit}"):
        table.tell(ev.Approved("0" * 40, "me"))
    assert table.tell(ev.Approved(commit, "me"))
    assert table.tell(shipped)
    assert table.tell(shipped) is None
    with pytest.raises(Conflict, match="is shipped"):
        table.tell(ev.Rejected("no", "me"))
