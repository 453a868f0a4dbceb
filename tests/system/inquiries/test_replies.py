"""A reply is a verdict or an inquiry, and what a model thought before it is neither."""

import json

import pytest

from fusion_contracts.artifacts.inquiries import Inquiry, Probe, Read, Search
from fusion_contracts.artifacts.judging import Packet, PacketCriterion, PacketEntry, PacketGate
from fusion_contracts.artifacts.verdicts import BadVerdict, filed_inquiry, filed_verdict, read_reply, reported_usage
from support.contest import verdict_on

ENTRIES = [PacketEntry(label, label, PacketGate("passed")) for label in "AB"]
PACKET = Packet("pass1", "", [PacketCriterion("C1", "It works.")], ENTRIES, inquiries=1)
LAST = Packet("pass1", "", PACKET.criteria, ENTRIES)
FINAL, DRAFT = (json.dumps(verdict_on(PACKET, prefer=label)) for label in "BA")
ASKS = '{"inquiry": {"reads": [{"path": "a.py"}]}}'


@pytest.mark.parametrize(
    "tags",
    [
        ("<think>", "</think>"),
        ("", "</think>"),
        ("<thinking>", "</thinking>"),
        ("<reasoning>", "</reasoning>"),
        ("[THINK]", "[/THINK]"),
        ("<seed:think>", "</seed:think>"),
        ("◁think▷", "◁/think▷"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
@pytest.mark.parametrize("thought", [DRAFT, ASKS, 'I need {"assessments": [...]} here.\n', '{"assessments": "so '])
def test_the_verdict_after_the_thinking_counts(tags, thought):
    reply = (thought.join(tags) + FINAL).encode()
    assert read_reply(reply, PACKET).ranking == filed_verdict(reply).ranking == ["B", "A"]


def test_thinking_that_is_never_closed_does_not_hide_the_verdict():
    assert read_reply(f"<think>So: {FINAL}".encode(), PACKET).ranking == ["B", "A"]


def test_a_tag_that_the_verdict_quotes_or_that_follows_it_ends_nothing():
    said = "It strips </think> from the text."
    reply = f"{json.dumps(verdict_on(PACKET, reason=said))}\nThe task is about </think>.".encode()
    assert read_reply(reply, PACKET).recommendation.reason == said


def test_a_draft_does_not_stand_in_for_a_broken_verdict():
    with pytest.raises(BadVerdict, match="not valid JSON"):
        read_reply(f"{DRAFT}</think>{FINAL[:-20]}".encode(), PACKET)


def test_an_inquiry_may_follow_a_draft():
    reply = f"<think>{DRAFT}</think>{ASKS}".encode()
    assert read_reply(reply, PACKET) == filed_inquiry(reply) == Inquiry([Read("a.py")])


def test_a_reply_that_a_schema_shaped_is_read_without_its_nulls():
    inquiry = {
        "reads": None,
        "searches": [{"text": "def a", "label": "base", "path": None}],
        "probes": [{"run": "sh p", "files": [{"path": "p", "text": "true"}]}],
    }
    shaped = {"inquiry": inquiry, "assessments": None, "ranking": [], "usage": {"usd": 0.5}}
    reply = json.dumps(shaped).encode()
    assert read_reply(reply, PACKET) == Inquiry([], [Search("def a")], [Probe("sh p", {"p": "true"})])
    assert reported_usage(reply).usd == 0.5
    assert read_reply(json.dumps(json.loads(FINAL) | {"inquiry": None}).encode(), LAST).ranking == ["B", "A"]


@pytest.mark.parametrize(
    ("reply", "packet", "told"),
    [
        (ASKS, LAST, "none is left"),
        ('{"inquiry": {}}', PACKET, "ask something"),
        ('{"inquiry": "what is a.py?"}', PACKET, "the inquiry has the wrong form"),
        ('{"inquiry": {"reads": [{"label": "A"}]}}', PACKET, "missing required field `path`"),
        ('{"inquiry": {"reads": [{"path": "\\ud800"}]}}', PACKET, "surrogate"),
        (ASKS[:-2], PACKET, "the inquiry is not valid JSON"),
    ],
)
def test_a_bad_inquiry_is_told_why(reply, packet, told):
    with pytest.raises(BadVerdict, match=told):
        read_reply(reply.encode(), packet)


@pytest.mark.parametrize(("given", "read"), [("High", "high"), ("nit", "low"), (3, None), ({"a": 1}, None)])
def test_no_severity_makes_a_verdict_invalid_and_a_judge_cannot_claim_a_run(given, read):
    finding = {"path": "a", "text": "Wrong.", "severity": given, "probe": "by hand", "basis": "run"}
    reply = json.dumps(verdict_on(PACKET, findings=[("A", finding)])).encode()
    (found,) = read_reply(reply, PACKET).assessments[0].findings
    assert (found.severity, found.probe, found.basis) == (read, None, "read")
