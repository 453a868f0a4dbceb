import msgspec
import pytest

from fusion_contracts import limits
from fusion_contracts.artifacts.judging import Verdict
from fusion_lead.jury import ballots, mentions
from support.contest import Contest, numbered, verdict_on

WIDE, NARROW = 0, 1


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    one = {"pay.py": numbered(200, line50="x = 1", line70="y = 2"), "claude_notes.md": "hi\n", "b/deep.py": "z = 3\n"}
    candidates = {"one": one, "two": {"old.py": None}}
    base = {"pay.py": numbered(200), "old.py": "gone = 1\n"}
    roomy = Contest(tmp_path_factory.mktemp("votes"), base, candidates).play("packets")
    budgets = [400_000, len(roomy.raw_packet()) - 600]
    return Contest(tmp_path_factory.mktemp("votes"), base, candidates, budgets=budgets).play("packets")


def verdict(contest, cited, seat=WIDE, author="one", **more):
    label = contest.shown(author, seat).label
    findings = [{"text": "Note this.", **each} for each in cited]
    filed = verdict_on(
        contest.packet(seat),
        findings=[(label, each) for each in findings],
        grafts=[{"label": label, **each} for each in findings],
        **more,
    )
    return msgspec.convert(filed, Verdict)


def vote(contest, cited, seat=WIDE, **more):
    filed = verdict(contest, cited, seat, **more)
    return ballots.vote_of(filed, contest.packet(seat), contest.run.rounds[0], seat)


@pytest.mark.parametrize(
    ("cited", "path", "hunk"),
    [
        ({"path": "pay.py", "line": 50}, "pay.py", 0),
        ({"path": "b/pay.py", "line": 70}, "pay.py", 1),
        ({"path": "./pay.py", "line": 72}, "pay.py", 1),
        ({"path": "a/pay.py", "line": 70, "side": "old"}, "pay.py", 1),
        ({"path": "pay.py"}, "pay.py", None),
        ({"path": "b/deep.py", "line": 1}, "b/deep.py", 0),
        ({"path": "redacted_notes.md", "line": 1}, "claude_notes.md", 0),
    ],
)
@pytest.mark.parametrize("seat", [WIDE, NARROW])
def test_a_citation_resolves_to_the_real_path_and_the_same_hunk_for_every_judge(contest, seat, cited, path, hunk):
    cast = vote(contest, [cited], seat)
    assert cast.findings == cast.strengths
    assert [(each.entry, each.path, each.hunk) for each in cast.findings] == [(contest.entry("one"), path, hunk)]


def test_a_line_counts_only_for_a_judge_who_was_shown_it(contest):
    assert [each.hunk for each in vote(contest, [{"path": "pay.py", "line": 31}], WIDE).findings] == [0]
    assert vote(contest, [{"path": "pay.py", "line": 31}], NARROW).findings == []


def test_a_deleted_line_is_cited_on_the_old_side(contest):
    cast = vote(contest, [{"path": "old.py", "line": 1, "side": side} for side in ("old", "new")], author="two")
    assert [(each.side, each.line) for each in cast.findings] == [("old", 1)]


@pytest.mark.parametrize(
    ("cited", "why"),
    [
        ({"path": "pay.py", "line": 150}, "pay.py:150: the packet does not show that line"),
        ({"path": "pay.py", "line": -1}, "pay.py:-1: the packet does not show that line"),
        ({"path": "old.py"}, "old.py: the packet shows no such file for that entry"),
        ({"path": "claude_notes.md"}, "claude_notes.md: the packet shows no such file for that entry"),
        ({"path": "\x1b[2J⟦x⟧"}, "\\x1b[2J[[x]]: the packet shows no such file for that entry"),
        ({"path": "pay.py", "text": " "}, "pay.py: it says nothing"),
    ],
)
def test_a_citation_that_does_not_resolve_is_set_aside_with_the_reason(contest, cited, why):
    cast = vote(contest, [cited])
    assert (cast.findings, cast.strengths) == ([], [])
    entry = contest.entry("one")
    assert [mentions.render(each) for each in cast.set_aside] == [
        f"{kind} on {entry} at {why}" for kind in ("finding", "graft")
    ]


def test_letters_become_entries_in_all_of_a_judges_words(contest):
    label, entry = contest.shown("one").label, contest.entry("one")
    said = f"A safer path is entry {label}'s."
    more = {"reason": said, "unmet": lambda entry, criterion: said}
    cited = [{"path": "b/redacted_notes.md", "text": said}]
    cast = vote(contest, cited, **more)
    turn = contest.run.rounds[0]
    told = ballots.translate(verdict(contest, cited, **more), turn.labels[WIDE], turn.blinding)
    texts = [mentions.render(text) for text in (cast.reason, cast.findings[0].text, cast.strengths[0].text)]
    texts += [told.recommendation.reason, told.grafts[0].text, told.assessments[0].criteria[0].reason]
    assert set(texts) == {f"A safer path is entry {entry}'s."}
    assert (told.grafts[0].label, told.grafts[0].path, told.ranking) == (entry, "claude_notes.md", cast.ranking)


@pytest.mark.parametrize("filler", ["B ", "\U0001f600", '"\n', "\x00"])
def test_a_vote_stays_small_whatever_the_judge_wrote(contest, filler):
    text = filler * 3000
    cited = [{"path": "pay.py", "line": 50, "text": text}] * 100 + [{"path": text}] * 100
    cast = vote(contest, cited, reason=text)
    assert limits.CITATIONS // 2 < len(cast.findings) <= limits.CITATIONS
    assert cast.set_aside[-1].endswith(" more")
    assert len(msgspec.json.encode(cast)) < 150_000
