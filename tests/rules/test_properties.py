"""Whatever workers answer, in whatever order, however often and however late."""

import random
from collections import Counter
from contextlib import suppress

import msgspec
import pytest

from fusion_contracts import events as ev
from fusion_contracts.agents import Disposition
from fusion_contracts.ballots import Vote
from fusion_contracts.config import Budget
from fusion_contracts.errors import Conflict
from fusion_contracts.usage import Usage
from fusion_lead.rules import criteria
from fusion_lead.rules.state import replay
from support.table import Table, cite, spec_for

SEEDS = 600


class Lottery(Table):
    """Each job has one answer, drawn from the seed and the job alone, so that only its delivery can vary."""

    def __init__(self, seed, *, budget):
        draw = random.Random(seed)
        spec = spec_for(
            candidates=draw.choices("abc", k=draw.randint(1, 4)),
            judges=draw.randint(1, 4),
            integrators=draw.choices("xy", k=draw.randint(0, 3)),
            seats={"integrate": draw.choice(["cited", "cited", "always", "never"]), "repairs": draw.randint(0, 2)},
            budget=Budget(usd=draw.choice([None, None, 2, 5]) if budget else None),
            jobs=draw.choice([None, 1, 2]),
            junit=draw.random() < 0.5,
            cross=draw.random() < 0.5,
        )
        super().__init__(spec, secret=str(seed).encode())
        self.seed = seed

    def answer(self, order):
        self.draw = random.Random(f"{self.seed}/{order.job}")
        return super().answer(order)

    def submission(self, turn, seat):
        draw = self.draw
        if draw.random() < 0.15:
            return ev.Submission(status=draw.choice(["failed", "declined", "error"]), reason="no")
        said = ["preserved"] * 8 + ["modified", "rejected"]
        claims = [Disposition(graft.id, draw.choice(said), "why") for graft in self.run.grafts if draw.random() < 0.95]
        tree = draw.choice(["base", *"pqrstuvw"])
        return self.produced(tree, changed_lines=ord(tree[0]) % 3, dispositions=claims, usage=Usage(usd=1))

    def outcome(self, turn, entry):
        if entry is None:
            return super().outcome(turn, entry)
        status = self.draw.choices(["passed", "failed", "tampered", "error"], [16, 3, 1, 1])[0]
        commit = self.run.entries[entry].snapshot.commit
        return ev.GateOutcome(status=status, commit=commit, changed_tests=["t"] * self.draw.randint(0, 1))

    def vote(self, turn, seat):
        draw = self.draw
        if draw.random() < 0.08:
            return None
        ranking = draw.sample(turn.seated, len(turn.seated))
        asked = criteria.asked(self.run, turn.stage)
        met = {entry: [one for one in asked if draw.random() < 0.88] for entry in ranking}
        cited = [cite(entry, draw.randint(0, 1)) for entry in ranking if draw.random() < 0.4]
        return Vote(met, ranking, "ship", draw.choice(ranking), strengths=cited)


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
