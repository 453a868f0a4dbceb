"""A run's stated cost, when tries are lost to stops. Seeded."""

import random

import pytest

from fusion_contracts.log import events as ev
from fusion_contracts.settings.config import Budget
from fusion_contracts.usage import Metered, Usage, total
from fusion_lead.rules.within import budget
from support.table import Table, spec_for


def stated(run):
    return total(budget.by_line(run).values()).usd


@pytest.mark.parametrize("seed", range(60))
def test_a_stated_cost_is_the_whole_bill_or_is_unknown(seed):
    chance, table = random.Random(seed), Table(spec_for(budget=Budget(usd=1000)))
    lost, untold = 0.0, False
    while table.run.pending:
        order = table.orders()[0]
        table.tell(ev.JobStarted(order.job))
        for attempt in range(chance.choice([0, 0, 0, 1, 2]) if order.kind == "produce" else 0):
            spent, orderly = chance.randint(1, 9), chance.random() < 0.8
            table.tell(ev.JobMetered(order.job, Metered(str(attempt), 1, Usage(1, 1, spent / 2))))
            if orderly:
                table.tell(ev.JobMetered(order.job, Metered(str(attempt), 2, Usage(2, 2, spent), final=True)))
            lost, untold = lost + spent, untold or not orderly
            table.tell(ev.JobStarted(order.job))
        table.tell(table.answer(order))
    finished = sum(one.usage.usd for turn in table.run.rounds for one in turn.submissions.values())
    assert stated(table.run) == (None if untold else finished + lost)


@pytest.mark.parametrize(("kind", "rules", "known"), [("judge", 3, False), ("gate", 3, True), ("judge", 2, True)])
def test_only_a_paid_job_that_starts_again_makes_the_cost_unknown(kind, rules, known):
    table = Table(spec_for(rules=rules))
    table.play(until=lambda: table.orders(kind))
    for _ in range(2):
        table.tell(ev.JobStarted(table.orders(kind)[0].job))
    assert (stated(table.play()) is not None) == known
