import json
import re

import pytest

from fusion_contracts.artifacts.evidence import CheckResult, CrossTest
from fusion_lead.integration import briefs
from support.contest import Contest, label_of, numbered, verdict_on

BASE = {"pay.py": numbered(60)}
ELEVEN = "owner scope action context_payload verify done termination_condition evidence write_boundary"
ELEVEN += " conflict_boundary source_restriction"
CANDIDATES = {
    "first": {"pay.py": numbered(60, line10="winning_line = 1")},
    "second": {"pay.py": numbered(60, line40="losing_line = claude_guard()"), "test_codex.py": "assert rival_test\n"},
}


def first_jury(packet, seat):
    winner, loser = label_of(packet, "winning_line"), label_of(packet, "losing_line")
    return verdict_on(
        packet,
        prefer="winning_line",
        reason=f"Entry {winner} is simplest.",
        unmet=lambda entry, criterion: f"Entry {loser} misses the point." if entry.label == loser else None,
        findings=[
            (winner, {"path": "pay.py", "line": 10, "text": f"Entry {winner} lacks the guard of candidate {loser}."}),
            (loser, {"path": "pay.py", "line": 40, "text": "Only a loser has this flaw."}),
        ],
        grafts=[{"label": loser, "path": "pay.py", "line": 40, "text": f"Entry {loser} guards, as ChatGPT would."}],
    )


def contest_of(folder, views, candidates=CANDIDATES):
    contest = Contest(folder, BASE, candidates, budgets=[9_000_000] * 3, views=views, cross="t {files}")

    def evidence(turn, entry):
        if entry is None or turn.stage != "pass1" or contest.run.authors(entry) != ["second"]:
            return {}
        return {"changed_tests": ["test_codex.py"], "checks": [CheckResult("unit", "own", True, 0, log="loser_log")]}

    contest.evidence = evidence
    contest.crossed = lambda turn, writer, paths: [CrossTest("test_codex.py", True)]
    contest.judge = lambda packet, seat: first_jury(packet, seat) if packet.stage == "pass1" else verdict_on(packet)
    return contest


@pytest.fixture(scope="module")
def briefed(tmp_path_factory):
    return contest_of(tmp_path_factory.mktemp("briefs"), ["full", "citations"] * 2).play("briefs", 1)


def test_a_brief_has_eleven_fields_and_the_same_view_gets_the_same_bytes(briefed):
    full, citations, full_again, citations_again = briefed.run.rounds[1].briefs
    assert (full, citations) == (full_again, citations_again)
    for seat, view in enumerate(["full", "citations"]):
        brief = json.loads(briefed.raw_brief(seat))
        assert all(brief[field] for field in ELEVEN.split())
        assert f"`{view}`" in brief["source_restriction"]
        assert ("restructure" in brief["termination_condition"]) == (view == "full")
        assert "It works." in brief["context_payload"]["contract"]


def test_the_full_view_tells_every_judges_words_in_one_set_of_letters(briefed):
    assert len({tuple(labels.items()) for labels in briefed.run.rounds[0].labels}) > 1
    brief = briefed.brief(0)
    payload = brief.context_payload
    winner, loser = payload["entries"]
    assert (winner["label"], payload["starting_entry"], payload["graft_sources"]) == ("A", "A", {"G1": "B"})
    assert "+winning_line" in winner["diff"]
    assert "+losing_line = redacted" in loser["diff"]
    assert [(check["status"], check["log"]) for check in loser["gate"]["checks"]] == [("passed", "")]
    assert "+losing_line = redacted" in brief.grafts[0].source and "test_redacted" not in brief.grafts[0].source
    assert not any(mark["satisfied"] for mark in payload["marks"])
    assert [(each.id, each.path, each.line, each.text) for each in brief.grafts] == [
        ("G1", "pay.py", 40, "Entry B guards, as Redacted would.")
    ]
    assert [each["text"] for each in payload["findings"]] == [
        "Entry A lacks the guard of candidate B.",
        "Only a loser has this flaw.",
    ]
    assert payload["recommendations"] == [
        {"action": "graft", "entry": "A", "reason": "Entry A is simplest.", "ranking": ["A", "B"]}
    ]
    assert payload["marks"][0] == {
        "entry": "B",
        "criterion": "C1",
        "satisfied": False,
        "judges": 3,
        "reason": "Entry B misses the point.",
    }
    assert [each["label"] for each in payload["cross_examination"]] == ["B"]


def test_the_citations_view_holds_only_what_the_jury_said(briefed):
    brief = briefed.brief(1)
    assert [each.text for each in brief.grafts] == ["another entry guards, as Redacted would."]
    assert [each["text"] for each in brief.context_payload["findings"]] == [
        "the starting entry lacks the guard of another entry."
    ]
    assert not re.search("losing_line|rival_test|loser_log|test_redacted|cross_exam|Only a loser", briefed.raw_brief(1))


@pytest.mark.parametrize("seat", [0, 1])
def test_no_brief_names_an_author_an_entry_or_a_digest(briefed, seat):
    text = briefed.raw_brief(seat)
    assert not re.search("(?i)claude|codex|chatgpt|sha256|own prose|⟦", text)
    for entry in briefed.run.entries.values():
        assert not any(name[:7] in text for name in (entry.id, entry.snapshot.commit, entry.snapshot.tree))


def test_a_repair_is_told_about_its_own_final_alone(tmp_path):
    contest = contest_of(tmp_path, ["full", "citations", "citations", "citations"])
    contest.integrate = lambda turn, seat: (
        "failed" if seat == 2 else {f"final{seat}.py": f"mark_{seat} = {turn.number}\n"}
    )

    def evidence(turn, entry):
        if turn.number != 1 or entry == turn.control:
            return {}
        (seat,) = contest.run.entries[entry].seats
        status = {0: "failed", 1: "passed", 3: "tampered"}[seat]
        return {"status": status, "checks": [CheckResult("unit", "base", seat == 1, 0, log=f"log_{seat} of Gemini")]}

    def judge(packet, seat):
        if packet.stage == "pass1":
            return first_jury(packet, seat)
        zero, one = label_of(packet, "mark_0"), label_of(packet, "mark_1")
        return verdict_on(
            packet,
            unmet=lambda entry, name: (
                f"Entry {one} dropped it; entry {zero} did not." if (entry.label, name) == (one, "G1") else None
            ),
            findings=[(zero, {"path": "final0.py", "line": 1, "text": "flaw_0"})],
        )

    contest.evidence, contest.judge = evidence, judge
    contest.play("briefs", 2)
    broke, dropped, crashed, tampered = (contest.brief(seat, 2).context_payload["repair"] for seat in range(4))
    assert broke["why"] == ["Your final fell: it failed the gate in pass 2."]
    assert broke["pass2"]["gate"]["checks"][0]["log"] == "log_0 of Redacted"
    assert [each["text"] for each in broke["pass2"]["findings"]] == ["flaw_0"]
    assert dropped["why"] == ["Your final fell: it claimed G1, which the jury did not find."]
    assert dropped["pass2"]["unmet_criteria"] == [
        {"criterion": "G1", "reason": "your final dropped it; another entry did not."}
    ]
    assert list(crashed) == ["why", "from_starting_entry"]
    assert "gave no final" in crashed["why"][0]
    assert "protected path" in tampered["why"][0]
    for seat in range(4):
        assert set(re.findall(r"(?:log|flaw|mark)_(\d)", contest.raw_brief(seat, 2))) <= {str(seat)}
        assert "own prose" not in contest.raw_brief(seat, 2)
        assert [graft.id for graft in contest.brief(seat, 2).grafts] == ["G1"]


def test_a_repair_after_qa_is_told_what_qa_found(tmp_path):
    contest = contest_of(tmp_path, ["citations"])
    scripted = contest.judge
    contest.judge = lambda packet, seat: (
        verdict_on(packet, unmet=lambda entry, name: "It loses cents.")
        if packet.stage == "qa"
        else scripted(packet, seat)
    )
    contest.play("briefs", 4)
    assert [turn.stage for turn in contest.run.rounds] == ["pass1", "pass2", "qa", "qa", "pass2"]
    repair = contest.brief(0, 4).context_payload["repair"]
    assert repair["why"] == ["Your final fell: it did not meet C1 at QA."]
    assert repair["qa"]["unmet_criteria"] == [{"criterion": "C1", "reason": "It loses cents."}]


def test_a_low_finding_is_not_an_integrators_work(tmp_path):
    contest = contest_of(tmp_path, ["full", "citations"])

    def judge(packet, seat):
        winner, loser = label_of(packet, "winning_line"), label_of(packet, "losing_line")
        found = [(winner, {"path": "pay.py", "text": f"Is {it}.", "severity": it}) for it in ("low", "medium", "high")]
        return verdict_on(
            packet, prefer="winning", findings=found, grafts=[{"label": loser, "path": "pay.py", "text": "G"}]
        )

    contest.judge = judge
    contest.play("briefs", 1)
    for seat in (0, 1):
        assert [row["text"] for row in contest.brief(seat).context_payload["findings"]] == ["Is high.", "Is medium."]


def test_a_repair_that_qa_alone_has_caused_is_told_what_it_found_and_asked_for_no_graft(tmp_path):
    contest = contest_of(tmp_path, ["full"])
    contest.judge = lambda packet, seat: verdict_on(
        packet, unmet=lambda entry, name: "It loses cents." if packet.stage == "qa" else None
    )
    brief = contest.play("briefs", 3).brief(0, 3)
    assert ([turn.purpose for turn in contest.run.rounds], brief.grafts) == (["candidates", "qa", "qa", "repair"], [])
    told = brief.context_payload["repair"]["starting_entry_qa"]
    assert told["unmet_criteria"] == [{"criterion": "C1", "reason": "It loses cents."}]


def test_an_entry_too_large_for_a_brief_keeps_the_files_that_grafts_cite_and_costs_no_other(tmp_path):
    big = {"big.py": numbered(30_000)}
    candidates = CANDIDATES | {"second": CANDIDATES["second"] | big, "third": big}
    contest = contest_of(tmp_path, ["full"], candidates).play("briefs", 1)
    payload = contest.brief().context_payload
    assert len(contest.raw_brief()) < briefs.BRIEF_BYTES
    assert sorted(cut.partition(": ")[2] for cut in payload["cuts"]) == [
        "Only the files that grafts cite are shown.",
        "The diff is too large for a brief, and is left out.",
    ]
    winner, donor = payload["entries"]
    assert "-value_10 = 10\n+winning_line = 1\n" in winner["diff"]
    assert "+losing_line" in donor["diff"]
