"""Seeded runs, as earlier versions of the rules played them. Each line has one run's steps and figures."""

import json
import lzma

import msgspec
import pytest

from fusion_contracts.log import events as ev
from fusion_lead.rules import v1
from fusion_lead.rules.counting import closing
from fusion_lead.rules.fold import replay
from fusion_lead.rules.within import budget
from support.lottery import Lottery
from support.recorded import RECORDED, within


def plain(value):
    return json.loads(msgspec.json.encode(value))


@pytest.mark.parametrize("rules", [1, 2])
def test_todays_code_decides_and_reads_all_that_the_earlier_code_did(rules):
    lines = lzma.decompress((RECORDED / f"rules-{rules}.jsonl.xz").read_bytes()).splitlines()
    assert len(lines) == 200
    for seed, (steps, costs, notes, integration) in enumerate(map(json.loads, lines)):
        table = Lottery(seed, budget=True, rules=rules)
        table.play()
        assert within(plain(table.steps), steps) == steps, seed
        old = replay(table.run.secret, msgspec.convert(steps, list[ev.Step], str_keys=True))
        assert within(plain(budget.by_line(old)), costs) == costs
        worded = [list(closing.jury_notes(one, v1.JURY_NOTES)) if rules == 1 else one.notes for one in old.rounds]
        assert worded == notes
        assert getattr(old.integration, "notes", None) == integration
        assert [one.purpose for one in old.rounds] == [one.purpose for one in table.run.rounds]
