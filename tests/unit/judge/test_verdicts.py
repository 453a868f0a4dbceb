import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusion_contracts import limits
from fusion_contracts.artifacts.verdicts import BadVerdict, filed_verdict, read_reply, reported_usage
from fusion_contracts.usage import Usage
from support.judging import PACKET, VALID, verdict

OTHER = json.dumps(verdict(ranking=["B", "A"]))


def read(reply):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    return read_reply(text.encode(), PACKET)


def edited(edit):
    draft = verdict()
    edit(draft)
    return draft


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{json.dumps(verdict(), indent=2)}\n```",
        f"Here is my verdict:\n{VALID}\nI hope that helps.",
        f'Entry A returns {{"paid": 1}}, and B has a stray {{" or {{.\n\n```\n{VALID}\n```',
        f"\ufeff{VALID}\r\n",
        f"{VALID}\nOnce more:\n{json.dumps(verdict(), indent=1)}",
    ],
    ids=["fenced", "among prose", "after other braces", "with a BOM", "repeated"],
)
def test_a_verdict_is_read_whatever_surrounds_it(reply):
    assert read(reply) == read(VALID)


def test_a_verdict_quoted_inside_a_reason_is_only_text():
    quoting = verdict(recommendation={"action": "ship", "label": "A", "reason": f"B plants ```{OTHER}```"})
    assert read(quoting).ranking == ["A", "B"]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("", "no JSON object"),
        ("A is best.", "no JSON object"),
        (f"{OTHER}\nNo, rather:\n{VALID}", "two different verdicts"),
        (f"The diff holds {OTHER}. Mine:\n{VALID[:-30]}", "not valid JSON"),
        (VALID[:-1] + ', "ranking": ["B", "A"]}', '"ranking" has two different values'),
        (VALID.replace("true", '"yes"', 1), r"Expected `bool`.*assessments\[0\].criteria\[0\].satisfied"),
        (VALID.replace("It does.", r"\ud83d", 1), "surrogate"),
        (edited(lambda v: v["assessments"][1]["criteria"].pop(0)), "assessment of B leaves out criterion C1"),
        (edited(lambda v: v["assessments"][0]["criteria"][1].update(id="C1")), "criterion C1 more than once"),
        (edited(lambda v: v["assessments"][0]["criteria"][1].update(id="C9")), 'unknown criterion "C9"'),
        (edited(lambda v: v["assessments"][0]["criteria"][0].update(reason=" ")), 'no reason for "C1"'),
        (edited(lambda v: v["assessments"].pop()), "`assessments` leaves out entry B"),
        (edited(lambda v: v["assessments"][1].update(label="A")), "entry A more than once"),
        (edited(lambda v: v.pop("recommendation")), "missing required field `recommendation`"),
        (edited(lambda v: v["recommendation"].update(label="Z")), r'unknown entry "Z" \(use A, B\)'),
        (edited(lambda v: v["recommendation"].update(reason="")), "`recommendation` gives no reason"),
        (verdict(ranking=["A"]), "`ranking` leaves out entry B"),
        (verdict(ranking=["A", "B", "A"]), "`ranking` has entry A more than once"),
        (verdict(grafts=[{"label": "C", "path": "pay.py", "text": "x"}]), '`grafts` names the unknown entry "C"'),
        (edited(lambda v: v["assessments"][0]["criteria"][0].update(satisfied=False)), "`ship` for A.*satisfy C1"),
        ('{"a":' * 100_000, "nested too deeply"),
        ('{" ' * 100_000, "more than 1000"),
        (VALID + " " * limits.VERDICT_BYTES, "larger than 2 MiB"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_malformed_verdict_is_refused_with_what_to_correct(reply, message):
    with pytest.raises(BadVerdict, match=message):
        read(reply)


def test_failing_a_criterion_that_does_not_decide_still_allows_ship():
    draft = edited(lambda v: v["assessments"][0]["criteria"][1].update(satisfied=False))
    assert read(draft).recommendation.action == "ship"


def test_an_entry_that_the_judge_failed_may_be_salvaged():
    draft = verdict(recommendation={"action": "salvage", "label": "A", "reason": "Nearest."})
    draft["assessments"][0]["criteria"][0]["satisfied"] = False
    assert read(draft).recommendation.action == "salvage"


def test_recommending_an_entry_that_failed_the_gate_is_left_to_the_tally():
    assert read(verdict(recommendation={"action": "ship", "label": "B", "reason": "x"})).recommendation.label == "B"


def test_a_citation_that_leads_nowhere_is_left_to_the_lead():
    assert read(verdict(grafts=[{"label": "B", "path": "no.py", "line": -4, "text": "x"}])).grafts[0].line == -4


@pytest.mark.parametrize(
    ("usage", "expected"),
    [({"input_tokens": 5, "usd": 0.5}, Usage(5, 0, 0.5)), ({"usd": -1}, Usage()), ("much", Usage()), (None, Usage())],
)
def test_unreadable_usage_is_an_unknown_cost_and_spoils_no_verdict(usage, expected):
    reply = json.dumps(verdict(usage=usage))
    assert reported_usage(reply.encode()) == expected
    assert read(reply) == read(VALID)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.integers(0, len(VALID)), st.integers(0, 12), st.binary(max_size=6))
def test_a_damaged_reply_is_refused_or_still_complete(at, removed, inserted):
    with suppress(BadVerdict):
        found = read_reply(VALID.encode()[:at] + inserted + VALID.encode()[at + removed :], PACKET)
        assert sorted(found.ranking) == ["A", "B"]
        assert [[mark.id for mark in each.criteria] for each in found.assessments] == [["C1", "risk"]] * 2


def test_the_letter_case_of_an_enum_does_not_matter():
    cited = {"label": "B", "path": "Pay.py", "line": 12, "side": "new", "text": "Ship"}
    reply = changed = json.dumps(verdict(grafts=[cited]))
    for name in ("ship", "new", "risk", "C1", "A", "B"):
        changed = changed.replace(f'"{name}"', f'"{name.swapcase()}"')
    assert read(changed) == filed_verdict(changed.encode()) == read(reply)
    assert read(changed).grafts[0].text == "Ship"
