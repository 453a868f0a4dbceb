"""What the lead answers, from real trees. Judges and the gate's probes are scripted."""

import msgspec
import pytest

from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import Match, ProbeRun
from support.contest import Contest, label_of, numbered, verdict_on

BASE = {"calc.py": "x = 0\n", "lib/long.py": numbered(1000), "lib/café.py": "LIMIT = 7\n", "logo.png": b"\x89\0\0"}
CANDIDATES = {
    "zorblax": {"calc.py": "x = 1  # Written by zorblax\nzorblax_seed = 2\n", "zorblax_notes.md": "LIMIT\n"},
    "quillon": {"calc.py": "x = 2\n", "lib/café.py": None},
    "third": {"calc.py": "x = 3\n"},
}


def asked(tmp_path, inquiry, verdict=verdict_on, probed=None, **settings):
    """A pass 1 in which seat 0 makes one inquiry, given the letters of the first two candidates."""
    contest = Contest(tmp_path, BASE, CANDIDATES, **settings)

    def judge(packet, seat):
        if seat or packet.answers or packet.stage != "pass1":
            return verdict(packet) if packet.answers else verdict_on(packet)
        return {"inquiry": inquiry(label_of(packet, "x = 1"), label_of(packet, "x = 2"))}

    contest.judge, contest.probed = judge, probed or contest.probed
    return contest.play()


def test_reads_give_lines_of_the_base_or_an_entry_and_say_what_they_leave_out(tmp_path):
    def inquiry(first, second):
        reads = [("./calc.py", None), ("b/calc.py", second), ("lib/café.py", first), ("lib/café.py", second)]
        reads += [("lib/", second), ("lib/long.py", None), ("logo.png", None), ("../../etc/passwd", None), ("x", "Q")]
        ranges = [{"path": "lib/long.py", "start": start, "end": start + 1} for start in (999, 2000)]
        return {"reads": [{"path": path, "label": label} for path, label in reads] + ranges}

    reads = asked(tmp_path, inquiry).packet().answers[0].reads
    assert [read.text for read in reads[:5]] == ["x = 0", "x = 2", "LIMIT = 7", "", "long.py"]
    assert (reads[5].start, reads[5].end, reads[5].lines, reads[5].text.count("\n")) == (1, 400, 1000, 399)
    assert (reads[9].start, reads[9].text) == (999, "value_999 = 999\nvalue_1000 = 1000")
    told = {
        3: "no such file",
        5: "400 lines",
        6: "not text",
        7: "no such file",
        8: "no entry",
        10: "1000 lines",
    }
    assert all(words in reads[at].note for at, words in told.items())


def test_searches_are_literal_and_bounded(tmp_path):
    def inquiry(first, second):
        texts = [("LIMIT", None, None), ("LIMIT", second, None), ("value_", None, "lib"), ("x = .", None, None)]
        texts += [("a\nb", None, None), ("x = ", second, "calc.py")]
        return {"searches": [{"text": text, "label": label, "path": path} for text, label, path in texts]}

    base, deleted, many, pattern, lines, kept = asked(tmp_path, inquiry).packet().answers[0].searches
    assert (base.matches, kept.matches) == ([Match("lib/café.py", 1, "LIMIT = 7")], [Match("calc.py", 1, "x = 2")])
    assert (deleted.matches, pattern.matches, lines.matches) == ([], [], [])
    assert len(many.matches) == limits.MATCHES and "more than" in many.note and "one line" in lines.note


def test_no_answer_holds_a_name_or_confirms_a_guess_at_one(tmp_path):
    def inquiry(first, second):
        paths = ["calc.py", ".", "zorblax_notes.md", "redacted_notes.md"]
        return {
            "reads": [{"path": path, "label": first} for path in paths],
            "searches": [{"text": text, "label": first} for text in ("zorblax", "zorb", "Written", "LIMIT")],
            "probes": [{"run": "grep -c zorblax calc.py"}],
        }

    def probed(entry, probe):
        assert "zorblax" not in probe.run
        return ProbeRun(True, 0, f"# Written by zorblax\nz o r b l a x\n{entry}\n")

    contest = asked(tmp_path, inquiry, probed=probed, budgets=(400_000, 400_000))
    answers = contest.packet().answers[0]
    assert "zorblax" not in contest.raw_packet() and contest.entry("zorblax") not in contest.raw_packet()
    assert [read.text for read in answers.reads[2:]] == ["", "LIMIT"] and "redacted_notes.md" in answers.reads[1].text
    assert [len(search.matches) for search in answers.searches] == [0, 0, 0, 2]
    assert not contest.packet(seat=1).answers and "grep" not in contest.raw_packet(seat=1)


def test_outputs_that_are_the_same_stand_once_and_a_lost_job_is_an_answer(tmp_path):
    seen = []

    def probed(entry, probe):
        seen.append(entry)
        return None if len(seen) == 2 else ProbeRun(True, 0, "new" if entry else "old")

    contest = asked(tmp_path, lambda *_: {"probes": [{"run": "try"}]}, probed=probed)
    (probe,) = contest.packet().answers[0].probes
    groups = sorted((one.ran, one.output, len(one.labels)) for one in probe.outputs)
    assert (probe.id, probe.base.output, groups) == ("P1", "old", [(False, "", 1), (True, "new", 2)])
    assert contest.run.state == "ready"


@pytest.mark.parametrize("budget", [12_000, 400_000])
def test_a_greedy_inquiry_is_cut_to_the_limits_and_to_the_judges_room(tmp_path, budget):
    def inquiry(*_):
        return {"reads": [{"path": "lib/long.py"}] * 30, "probes": [{"run": f"try {n}"} for n in range(9)]}

    contest = asked(tmp_path, inquiry, probed=lambda entry, _: ProbeRun(True, 0, "x" * 16_000), budgets=(budget,))
    (answers,) = contest.packet().answers
    assert (len(answers.reads), len(answers.probes), len(answers.notes)) == (limits.READS, limits.PROBES, 2)
    assert len(msgspec.json.encode(answers)) <= min(limits.ANSWER_BYTES, max(8000, budget))
    assert all(read.text.count("\n") == read.end - read.start and read.text for read in answers.reads)


def test_a_finding_may_cite_what_was_read_and_is_run_only_if_its_probe_ran(tmp_path):
    def verdict(packet):
        cited = [(5, None), (50, None), (700, "P1"), (6, "P9")]
        found = [{"path": "lib/long.py", "line": line, "probe": probe, "severity": "low"} for line, probe in cited]
        return verdict_on(packet, findings=[("A", one | {"text": "Wrong."}) for one in found])

    inquiry = {"reads": [{"path": "lib/long.py", "end": 10}], "probes": [{"run": "try"}]}
    turn = asked(tmp_path, lambda *_: inquiry, verdict).run.rounds[0]
    vote, (probe,) = turn.votes[0], turn.probes_of(0)
    assert [(one.line, one.probe, one.severity) for one in vote.findings] == [
        (5, None, "low"),
        (700, probe, "low"),
        (6, None, "low"),
    ]
    assert len(vote.set_aside) == 1 and ":50" in vote.set_aside[0]


def test_a_judge_that_only_asks_abstains_after_its_last_inquiry(tmp_path):
    contest, left = Contest(tmp_path, BASE, CANDIDATES), []
    contest.judge = lambda packet, _: left.append(packet.inquiries) or {"inquiry": {"probes": [{"run": "try"}]}}
    run = contest.play().run
    assert (left, run.state) == ([2, 1, 0], "inconclusive") and "none is left" in run.reason
    assert [probe.id for probe in contest.packet().all_probes()] == ["P1", "P2"]


def test_a_folder_that_blinding_renamed_is_searched_under_the_name_that_is_shown(tmp_path):
    files = {"zorblax_lib/a.py": "LIMIT = 1\n", "zorblax_lib/b.py": "LIMIT = 2\n", "c.py": "LIMIT = 3\n"}
    contest = Contest(tmp_path, BASE, {"zorblax": files})
    searches = [{"text": "LIMIT", "label": "A", "path": path} for path in ("redacted_lib", "zorblax_lib")]
    contest.judge = lambda packet, _: verdict_on(packet) if packet.answers else {"inquiry": {"searches": searches}}
    shown, real = contest.play().packet().answers[0].searches
    assert ([match.path for match in shown.matches], real.matches) == (["redacted_lib/a.py", "redacted_lib/b.py"], [])


def test_a_document_that_a_probe_prints_is_blinded_as_a_document(tmp_path):
    said = ProbeRun(True, 0, "Goose chose this, and Cursor that.\nconn.cursor()\n")
    contest = asked(tmp_path, lambda *_: {"probes": [{"run": "cat NOTES.md"}]}, probed=lambda *_: said)
    (output,) = contest.packet().answers[0].probes[0].outputs
    assert output.output == "Redacted chose this, and Redacted2 that.\nconn.cursor()\n"
