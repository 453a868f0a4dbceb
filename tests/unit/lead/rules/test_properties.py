"""Whatever workers answer, in whatever order, however often and however late."""

import random
from collections import Counter
from contextlib import suppress

import msgspec
import pytest

from fusion_contracts.errors import Conflict
from fusion_contracts.log import events as ev
from fusion_lead.rules.fold import replay
from support.lottery import Lottery

SEEDS = 600


def unruly(table, order_seed, *, hostile):
    """Deliver answers shuffled and repeated. A hostile network also loses jobs, delays them for hours and cancels."""
    network, sent = random.Random(order_seed), []
    for _ in range(5000):
        if not table.run.pending:
            break
        order, luck = network.choice(table.orders()), network.random()
        if luck < 0.25 and sent:
            assert table.tell(network.choice(sent)) is None, "only the first result for a job counts"
        elif luck < 0.4:
            table.tell(ev.JobStarted(order.job))
        elif hostile and luck < 0.42:
            sent.append(table.answer(order))
            table.tell(ev.JobFailed(order.job, "lost"))
        elif hostile and luck < 0.43:
            late = {order.job: table.answer(order) for order in table.orders()}
            for _ in range(40):
                table.tell(ev.Ticked(), after=100)
            sent += [fact for job, fact in late.items() if job not in table.run.pending]
        elif hostile and luck < 0.435:
            sent += map(table.answer, table.orders())
            table.tell(ev.Cancelled("someone"))
        elif hostile and luck < 0.46:
            with suppress(Conflict):
                table.tell(ev.Approved("0" * 40, "someone"))
        else:
            sent.append(table.answer(order))
            table.tell(sent[-1])
    assert table.run.state != "running", "the run ends, and has jobs out until it does"
    for fact in sent:
        assert table.tell(fact) is None, "nothing is taken once the run is unsealed"
    return table


@pytest.fixture(scope="module")
def played():
    return [unruly(Lottery(seed, budget=True), seed, hostile=seed % 2) for seed in range(SEEDS)]


def events(table):
    return [event for step in table.steps for event in step.events]


def of_kind(table, kind):
    return [event for event in events(table) if isinstance(event, kind)]


def test_the_draws_reach_every_way_through_the_bracket(played):
    states = Counter(table.run.state for table in played)
    assert min(states[state] for state in ("ready", "rejected", "inconclusive", "cancelled")) >= 10
    assert sum(table.stages.count("pass2") > 1 for table in played) >= 10
    assert sum(table.stages.count("qa") > 1 for table in played) >= 10
    assert sum(bool(table.run.selected and table.run.entries[table.run.selected].round) for table in played) >= 10
    assert sum(bool(table.run.overrun) for table in played) >= 10


def test_a_commit_is_selected_only_on_its_own_fresh_evidence_and_a_qa_verdict(played):
    for table in played:
        run = table.run
        assert (run.state == "ready") == (run.selected is not None)
        if not run.selected:
            continue
        orders = {event.order.job: event.order for event in of_kind(table, ev.JobIssued)}
        entry, last = run.entries[run.selected], len(run.rounds) - 1
        gated = {
            orders[e.job].round: e.outcome for e in of_kind(table, ev.EntryGated) if orders[e.job].entry == entry.id
        }
        assert run.rounds[last].stage == "qa"
        assert gated[entry.round].status == gated[last].status == "passed"
        assert all(outcome.status in ("passed", "error") for outcome in gated.values())
        assert {outcome.commit for outcome in gated.values()} == {entry.snapshot.commit}
        [qa] = [event.ballot.vote for event in of_kind(table, ev.BallotCast) if orders[event.job].round == last]
        assert qa.ranking == [entry.id]
        assert set(qa.met[entry.id]) == {"C1", "C2"}
        assert entry.snapshot.tree not in run.barred


def test_a_selected_final_answered_for_every_graft(played):
    for run in (table.run for table in played if table.run.selected):
        entry = run.entries[run.selected]
        if entry.round:
            answers = (run.rounds[entry.round].submissions[seat].dispositions for seat in entry.seats)
            assert {graft.id for graft in run.grafts} in [{one.graft for one in answer} for answer in answers]


def test_a_run_is_unsealed_once_and_only_after_its_last_verdict(played):
    for table in played:
        log = events(table)
        assert of_kind(table, ev.RunEnded) == log[-1:]
        if table.run.state != "cancelled":
            asked = [event.order.job for event in of_kind(table, ev.JobIssued) if event.order.kind == "judge"]
            answered = [event.job for event in of_kind(table, ev.BallotCast)]
            assert sorted(asked) == sorted(answered) == sorted(set(asked))


def test_replaying_the_stored_log_gives_the_same_state(played):
    for table in played:
        stored = msgspec.json.decode(msgspec.json.encode(table.steps), type=list[ev.Step])
        assert replay(table.run.secret, stored) == table.run


def test_a_lead_that_takes_over_at_any_step_decides_the_same():
    for seed in range(40):
        steady, relay = Lottery(seed, budget=True), Lottery(seed, budget=True)
        while steady.run.pending:
            relay.run = replay(relay.run.secret, relay.steps)
            for table in (steady, relay):
                table.tell(table.answer(table.orders()[0]))
        assert relay.steps == steady.steps


def test_the_order_in_which_results_arrive_changes_no_outcome():
    for seed in range(150):
        runs = [unruly(Lottery(seed, budget=False), order, hostile=False).run for order in range(3)]
        outcomes = [(run.state, run.selected, run.grafts, [turn.tally for turn in run.rounds]) for run in runs]
        assert outcomes[0] == outcomes[1] == outcomes[2], seed


def test_a_spent_budget_starts_no_agent(played):
    for table in played:
        spent = False
        for event in events(table):
            spent = spent or isinstance(event, ev.BudgetSpent)
            assert not (spent and isinstance(event, ev.JobIssued) and event.order.kind == "produce")
