"""What a run says at its end, after it has escalated or been repaired."""

import pytest
from msgspec.structs import replace

from fusion_contracts.log import events as ev
from fusion_lead.review.page import run_page
from fusion_lead.rules import tournament
from fusion_lead.views.run import view_of
from fusion_lead.views.stats import Totals
from fusion_lead.views.words import wording
from fusion_lead.views.words.verdict_log import verdict_log
from support.contest import Contest, verdict_on

TWO = {"first": {"f.py": "x = 1\n"}, "second": {"f.py": "x = 2\n"}}


def low_tier(folder, candidates=TWO, *, spec=None, **settings):
    contest = Contest(folder, {"f.py": "x = 0\n"}, candidates, **{"escalate": True} | settings)
    contest.run, _ = tournament.open_run(replace(contest.run.spec, tier="low", **spec or {}), contest.run.secret, 0)
    return contest


def failing(packet, *texts, **more):
    """A verdict in which the entries that hold one of the texts miss C1."""

    def unmet(entry, criterion):
        return "It is wrong." if criterion == "C1" and any(text in entry.diff for text in texts) else None

    return verdict_on(packet, unmet=unmet, **more)


def doubting(packet):
    """A pass, with a `medium` finding that a probe showed."""
    if not packet.answers:
        return {"inquiry": {"probes": [{"run": "true"}]}}
    return verdict_on(packet, findings=[("A", {"path": "f.py", "severity": "medium", "probe": "P1", "text": "Rare."})])


def told(contest):
    """The view, once the log and the page have been made of it."""
    view = view_of(contest.play().run, contest.archive)
    assert verdict_log(view) and run_page(contest.run, view, contest.archive, None)
    return view


def steps(view, kind):
    return [step for step in view.next if step.kind == kind]


def test_a_graft_that_a_repair_was_not_asked_for_is_not_said_to_be_missing(tmp_path):
    contest = low_tier(tmp_path, views=["citations"], escalate=False)
    contest.integrate = lambda turn, seat: {"f.py": "x = 3\n"}
    contest.judge = lambda packet, seat: failing(
        packet,
        *(["x = 1", "x = 2"] if packet.stage == "qa" else []),
        grafts=[{"label": entry.label, "path": "f.py", "text": "Neat."} for entry in packet.entries],
    )
    view = told(contest)
    assert (view.state, [graft.in_selected for graft in view.grafts]) == ("ready", [None])


@pytest.mark.parametrize("against", ["jury", "gate"])
def test_a_first_entry_that_passed_qa_does_not_stand_once_it_is_ruled_out(tmp_path, against):
    contest = low_tier(tmp_path)
    wrong = ["x = 1", "x = 2"] if against == "jury" else []
    contest.judge = lambda packet, seat: doubting(packet) if packet.stage == "qa" else failing(packet, *wrong)
    if against == "gate":
        contest.evidence = lambda turn, entry: {"status": "failed", "problems": ["red"]} if turn.number == 2 else {}
    view = told(contest)
    assert all(step.accept or step.waive for step in steps(view, "pick")) and steps(view, "revise")
    assert (view.recommendation.action, wording.headline(view)) == ("salvage", "Nothing met the contract")


def test_what_qa_held_against_the_first_entry_outlives_a_kinder_jury(tmp_path):
    contest = low_tier(tmp_path)
    contest.judge = lambda packet, seat: failing(packet, "x = 1" if packet.stage == "qa" else "x = 2", prefer="x = 1")
    view = told(contest)
    assert wording.lacks(view, contest.entry("first")) == ["it misses C1: It works."]
    assert [step.waive for step in steps(view, "pick") if not step.accept] == [["C1"]]
    assert "It is wrong" in steps(view, "revise")[0].text


def test_with_the_jury_down_the_entry_to_pick_is_not_the_one_that_qa_failed(tmp_path):
    contest = low_tier(tmp_path, budgets=[400_000] * 3)

    def judge(packet, seat):
        return failing(packet, "x = 1") if packet.stage == "qa" else {} if seat else verdict_on(packet, prefer="x = 1")

    contest.judge = judge
    assert [step.entry for step in steps(told(contest), "pick")] == [contest.entry("second")]


def test_a_cancelled_run_recommends_the_first_entry_that_passed_qa(tmp_path):
    contest = low_tier(tmp_path)
    contest.judge = lambda packet, seat: doubting(packet)
    tournament.step(contest.play("produce", 2).run, ev.Cancelled("me"), 0)
    advice = told(contest).recommendation
    assert (advice.entry, [defect.text for defect in advice.defects]) == (contest.entry("first"), ["Rare."])


def test_a_run_that_ended_with_its_first_agent_promises_no_others(tmp_path):
    contest = low_tier(tmp_path)
    contest.judge = lambda packet, seat: {}
    assert told(contest).escalation.went_on is False


def test_a_first_entry_that_is_too_large_to_judge_costs_that_entry_alone(tmp_path):
    large = {"f.py": "".join(f"value_{number} = {number}\n" for number in range(2000))}
    view = told(low_tier(tmp_path, TWO | {"first": large}, budgets=[20_000]))
    assert (view.state, view.escalation.reason) == ("ready", "the first agent's entry was too large to judge")


@pytest.mark.parametrize("gate", ["failed", "passed"])
def test_agents_that_the_budget_kept_out_are_not_at_work_and_no_rivals(tmp_path, gate):
    contest = low_tier(tmp_path, views=["full"])
    contest.evidence = lambda turn, entry: {"status": gate if turn.number else "failed", "problems": ["red"]}
    tournament.step(contest.play("produce", 0).run, ev.BudgetSpent("spent"), 0)
    view, totals = told(contest), Totals(None, None)
    totals.add(contest.run)
    assert not [moment for moment in view.timeline if "more candidate" in moment.text]
    assert view.escalation.reason.endswith("the budget allowed no other agent")
    assert [agent.wins.of for agent in totals.stats().agents] == [0]
    if gate == "failed":  # at this tier a retry would only pay the jury again
        assert not steps(view, "retry") and "larger" in steps(view, "run")[0].why


def test_a_seat_that_was_cancelled_has_an_unknown_cost_in_stats(tmp_path):
    run, totals = low_tier(tmp_path).run, Totals(None, None)
    for job in list(run.pending):
        tournament.step(run, ev.JobStarted(job), 0)
    tournament.step(run, ev.Cancelled("me"), 0)
    totals.add(run)
    assert [(agent.seats, agent.costed_seats) for agent in totals.stats().agents] == [(1, 0)]


def test_a_tree_keeps_its_defects_when_an_integrator_hands_it_in_again(tmp_path):
    contest = low_tier(tmp_path, views=["full"], escalate=False, integrate="always")
    contest.integrate = lambda turn, seat: TWO["second"]

    def judge(packet, seat):
        if packet.stage != "pass1":
            return verdict_on(packet, prefer="x = 2")
        found = {"path": "f.py", "line": 1, "severity": "medium", "text": "Rare."}
        return verdict_on(packet, prefer="x = 1", findings=[(it.label, found) for it in packet.entries])

    contest.judge = judge
    view = told(contest)
    assert (view.selected.entry, [it.text for it in view.known_defects]) == (contest.entry("merger"), ["Rare."])


def test_a_revision_asks_for_the_excused_test_that_the_task_wants(tmp_path):
    contest = low_tier(tmp_path, spec={"junit": True}, escalate=False)
    run = contest.play("gate", 0).run
    run.base_gate = replace(run.base_gate, red={0: "test_sum"})
    contest.judge = lambda packet, seat: verdict_on(packet, unmet=lambda entry, name: name == "excused" and "It does.")
    view = told(contest)
    assert "does not ask" not in steps(view, "revise")[0].text
    assert [step.accept for step in steps(view, "pick")] == [True]  # QA would ask it again, and it cannot be waived
