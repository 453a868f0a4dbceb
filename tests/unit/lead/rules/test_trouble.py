"""What the rules make of red tests, outages, spent budgets and second thoughts."""

import itertools

import pytest
from msgspec import structs

from fusion_contracts.errors import Conflict
from fusion_contracts.log import events as ev
from fusion_contracts.settings.config import Budget
from fusion_contracts.settings.judges import JudgeSettings
from fusion_lead.rules.within import deadlines, jobs
from support.table import DIGEST, Table, spec_for


class Troubled(Table):
    """`facts` replaces fields of a tree's gate outcome (the base's, under None). Authors in `broken` meet our fault."""

    def __init__(self, spec=None, facts=None, broken=(), aside=()):
        super().__init__(spec)
        self.facts, self.broken, self.aside = facts or {}, broken, aside

    def outcome(self, turn, entry):
        facts = self._about(self.facts, turn, entry, {}) if entry else self.facts.get(None, {})
        outcome = structs.replace(super().outcome(turn, entry), **facts)
        return structs.replace(
            outcome, if_excused=structs.replace(outcome, status="passed") if outcome.shared else None
        )

    def submission(self, turn, seat):
        broken = turn.seats[seat].author in self.broken
        return ev.Submission(status="error", reason="it has no key") if broken else super().submission(turn, seat)

    def answer(self, order):
        seated = self.run.rounds[order.round].seated or ()
        if order.kind == "packets" and (
            aside := {one: "too large" for one in seated if self.tree_of(one) in self.aside}
        ):
            return ev.PacketsBuilt(order.job, [ev.SeatPacket(DIGEST)] * 3, ev.Blinding(set_aside=aside))
        return super().answer(order)

    def statuses(self):
        return {self.tree_of(entry): gate.status for entry, gate in self.run.first_jury.gates.items()}


def red(fixed, shared):
    return {"status": "failed", "fixed": fixed, "shared": shared}


def test_a_failure_is_excused_unless_a_candidate_passes_that_test():
    facts = {("b", "pass1"): red([0], [1]), ("a", "pass1"): red([], [0, 1])}
    table = Troubled(spec_for(junit=True), facts)
    table.play(until=lambda: table.stages[-1] == "qa")
    assert table.statuses() == {"a": "failed", "b": "passed"}
    assert jobs.job_of(table.run, table.orders("gate")[0]).message().required == [0]
    assert table.play().state == "ready"


def test_an_entry_that_tampered_cannot_make_a_test_count_for_its_rivals():
    facts = {("b", "pass1"): red([], [0]), "a": {"status": "tampered", "fixed": [0]}}
    table = Troubled(spec_for(junit=True), facts)
    table.play()
    assert table.selected == "b"


def test_no_integrator_is_spent_on_tests_that_only_a_person_can_unlock():
    outdated = {"status": "failed", "unlock": ["tests/a b.py"], "broken_tests": ["tests/old.py"]}
    table = Troubled(facts={"a": outdated, "b": outdated})
    run = table.play()
    assert (run.state, table.stages) == ("rejected", ["pass1"])
    assert '`unlock: ["tests/a b.py"]`' in run.reason
    assert "left alone, in `tests/old.py`" in run.reason


def test_nor_is_a_repair():
    failed = {"status": "failed"}
    table = Troubled(facts={"a": failed, "b": failed, "x": failed | {"unlock": ["tests/a.py"]}})
    assert "tests/a.py" in table.play().reason
    assert table.stages == ["pass1", "pass2"]


@pytest.mark.parametrize(("others", "told"), [(["unit"], True), ([], False)])
def test_a_check_without_junit_that_fails_everywhere_is_named_with_the_remedy(others, told):
    opaque = {"status": "failed", "opaque_failures": ["unit"]}
    facts = {None: opaque, "a": opaque, "b": opaque | {"opaque_failures": others}}
    assert ("--junitxml" in Troubled(spec_for(integrators=()), facts).play().reason) == told


@pytest.mark.parametrize("excusable", [["lint"], []])
def test_an_ending_advises_known_failures_only_where_that_would_help(excusable):
    opaque = {"status": "failed", "opaque_failures": ["lint"]}
    facts = {None: opaque | {"excusable": excusable}, "a": opaque, "b": opaque}
    assert ("known_failures" in Troubled(spec_for(integrators=()), facts).play().reason) == bool(excusable)


@pytest.mark.parametrize("trouble", [{"broken": ["x"]}, {"facts": {"x": {"status": "error"}}}])
def test_our_fault_in_a_final_uses_no_repair_and_rejects_nothing(trouble):
    table = Troubled(**trouble)
    table.unmet = {"a": ["C1"], "b": ["C1"]}
    assert (table.play().state, table.stages) == ("inconclusive", ["pass1", "pass2"])


def test_a_run_in_which_a_candidate_never_had_its_chance_is_inconclusive():
    table = Troubled(spec_for(integrators=()), broken=["b"])
    table.unmet = {"a": ["C1"]}
    run = table.play()
    assert (run.state, "it has no key" in run.reason) == ("inconclusive", True)


def test_an_entry_that_is_set_aside_leaves_its_rivals_to_be_judged():
    table = Troubled(aside=["a"])
    table.play()
    assert (table.selected, len(table.run.first_jury.seated)) == ("b", 1)


class QaOutage(Table):
    down = ()

    def vote(self, turn, seat):
        return None if turn.stage == "qa" and turn.judges[seat] in self.down else super().vote(turn, seat)


@pytest.mark.parametrize(("down", "asked", "state"), [("q", "qj", "ready"), ("qjk", "qjk", "inconclusive")])
def test_another_juror_is_asked_when_qas_judge_cannot_answer(down, asked, state):
    spec = spec_for()
    seating = structs.replace(spec.tournament, jury=["j", "j", "k"], qa="q")
    table = QaOutage(structs.replace(spec, tournament=seating, judges=dict.fromkeys("jkq", JudgeSettings("command"))))
    table.down = down
    run = table.play()
    assert (run.state, "".join(turn.judges[0] for turn in run.rounds[1:])) == (state, asked)


class Divided(Table):
    orders_of = ()

    def ranking(self, turn, seat):
        if turn.stage != "pass2":
            return super().ranking(turn, seat)
        return sorted(turn.seated, key=lambda entry: self.orders_of[seat].index(self.tree_of(entry)))


def test_whatever_the_rankings_only_a_final_that_a_majority_puts_above_the_control_is_selected():
    rankings = list(itertools.permutations("axyz"))
    for orders in itertools.product(rankings[::5], rankings[1::4], rankings[2::3]):
        table = Divided(spec_for(integrators="xyz", seats={"integrate": "always"}))
        table.orders_of = orders
        table.play()
        better = {final for final in "xyz" if sum(order.index(final) < order.index("a") for order in orders) >= 2}
        assert table.selected in (better or {"a"}), orders


def test_a_control_that_our_fault_kept_from_the_jury_was_not_beaten():
    table = Troubled(spec_for(seats={"integrate": "always"}), {("a", "pass2"): {"status": "error"}})
    assert "no final beat it" in table.play().reason
    assert table.selected == "a"


def test_time_in_a_queue_is_not_charged_to_the_budget():
    table = Table(spec_for(budget=Budget(minutes=1)))
    for _ in range(10):
        table.tell(ev.Ticked(), after=30)
    assert table.run.overrun is None


def test_a_job_behind_a_busy_worker_is_not_given_up():
    table = Table(spec_for(queue_timeout=100))
    for order in (table.orders("gate")[0], table.orders("produce")[0]):
        table.tell(ev.JobStarted(order.job))
    for _ in range(10):
        waiting = deadlines.long_queued(table.run, table.run.elapsed + 30)
        busy = deadlines.busy_pools([table.run])
        table.tell(ev.Ticked([order.job for order in waiting if jobs.queue(table.run, order) in busy]), after=30)
    assert (len(table.run.pending), table.run.failures) == (3, [])


def test_an_agent_that_had_begun_unknown_to_the_lead_still_enters_after_the_budget_is_spent():
    table = Table(spec_for(budget=Budget(usd=1)))
    first, second = table.orders("produce")
    table.tell(table.answer(first))
    assert second.job not in table.run.pending
    table.tell(ev.JobStarted(second.job))
    run = table.play()
    assert (len(run.first_jury.seated), run.first_jury.skipped) == (2, set())


def test_a_delivery_holds_off_a_rejection_until_it_fails_or_grows_stale():
    for end, after in ((ev.ShipAttempted("ann", False, ""), 1), (ev.Ticked(), 400)):
        table = Table()
        commit = table.play().commit(table.run.selected)
        table.tell(ev.ShipAttempted("ann", True, commit))
        with pytest.raises(Conflict, match="ann is shipping"):
            table.tell(ev.Rejected("no", "bob"))
        table.tell(end, after)
        table.tell(ev.Rejected("no", "bob"))
        with pytest.raises(Conflict, match="is rejected"):
            table.tell(ev.ShipAttempted("ann", True, commit))
