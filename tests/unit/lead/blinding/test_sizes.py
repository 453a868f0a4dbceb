"""One entry's size costs that entry alone."""

import tracemalloc

import pytest
from msgspec import structs

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_lead.fitting.fits import DEEPER_FITS
from fusion_lead.jury.packing import packets
from fusion_workspace import diffs
from support.contest import Contest, numbered

BASE = {"pay.py": numbered(100)}
SMALL = {"pay.py": numbered(100, line50="small = 1"), "uv.lock": "pinned 1.0\n"}
CODE = {"pay.py": numbered(100, line50="large = 1")}
ROOM = 30_000
BULK = {
    "a long file": {"out.txt": "debug output\n" * 4_000},
    "a huge file": {"out.txt": "debug output\n" * 100_000},
    "a long line": {"out.json": "[" + "1," * 200_000 + "]"},
    "many files": {f"out/{number}.txt": "x\n" for number in range(600)},
}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return Contest(tmp_path_factory.mktemp("alone"), BASE, {"small": SMALL}).play("packets").shown("small").diff


@pytest.mark.parametrize("bulk", BULK)
def test_what_is_not_code_is_cut_and_the_jury_is_told_whose(tmp_path, alone, bulk):
    contest = Contest(tmp_path, BASE, {"small": SMALL, "large": CODE | BULK[bulk]}, budgets=[ROOM]).play("packets")
    large = contest.shown("large")
    assert len(contest.raw_packet()) <= ROOM
    assert contest.shown("small").diff == alone
    assert "+large = 1" in large.diff
    assert all(cut.startswith(f"Entry {large.label}: ") for cut in contest.packet().cuts)
    assert any("other than code" in cut for cut in contest.packet().cuts)


def test_huge_evidence_is_cut_too(tmp_path, alone):
    contest = Contest(tmp_path, BASE, {"small": SMALL, "large": CODE}, budgets=[ROOM])
    names = [f"tests/test_{number}.py" for number in range(3_000)]
    checks = [CheckResult(f"unit{at}", "base", False, 1, log="noise\n" * 2_500, problems=names) for at in range(5)]
    noisy = {"checks": checks, "changed_tests": names, "excused": names}
    contest.evidence = lambda turn, entry: {} if entry and contest.run.authors(entry) == ["small"] else noisy
    assert contest.play("packets").shown("small").diff == alone
    assert "+large = 1" in contest.shown("large").diff
    assert len(contest.raw_packet()) <= ROOM


@pytest.mark.parametrize("lines", [2_500, 20_000])
def test_code_that_cannot_fit_is_set_aside_and_its_rival_keeps_its_letter(tmp_path, alone, lines):
    candidates = {"small": SMALL, "large": {"big.py": numbered(lines)}}
    contest = Contest(tmp_path, BASE, candidates, budgets=[ROOM, ROOM, 9_000_000]).play()
    turn = contest.run.rounds[0]
    assert list(turn.blinding.set_aside) == [contest.entry("large")]
    assert f"{ROOM} bytes" in turn.blinding.set_aside[contest.entry("large")]
    for seat in range(3):
        assert [(it.label, it.diff) for it in contest.packet(seat).entries] == [(*turn.labels[seat], alone)]
    assert (contest.run.state, contest.run.selected) == ("ready", contest.entry("small"))


@pytest.mark.parametrize("name", ["pay.elm", "pay.sql", "pay.html", "pay.scss", "pay.proto", "pay.new", "Makefile"])
def test_a_file_that_may_be_code_is_never_cut(name):
    assert DEEPER_FITS[-1].room_for(diffs.FileDiff(f"src/{name}")) is None


@pytest.mark.parametrize("name", ["run.log", "ROWS.CSV", "rows.jsonl", "notes.md", "output"])
def test_data_and_documents_are_cut_last(name):
    assert DEEPER_FITS[-1].room_for(diffs.FileDiff(f"v1.2/{name}")) == 0


def test_a_run_under_the_first_rules_sets_nothing_aside(tmp_path):
    contest = Contest(tmp_path, BASE, {"small": SMALL, "large": {"big.py": numbered(2_500)}}, budgets=[ROOM])
    contest.run.spec = structs.replace(contest.run.spec, rules=1)
    turn = contest.play("packets").run.rounds[0]
    assert (turn.blinding.set_aside, turn.packets[0].packet) == ({}, None)


def test_a_final_is_set_aside_before_the_control_even_if_it_is_smaller(tmp_path):
    contest = Contest(
        tmp_path, BASE, {"one": {"big.py": numbered(1_000)}}, budgets=[ROOM], views=["full"], integrate="always"
    )
    contest.integrate = lambda turn, seat: {"big.py": numbered(900)}
    turn = contest.play("packets", 1).run.rounds[1]
    assert list(turn.blinding.set_aside) == [turn.submissions[0].entry]
    assert turn.control == contest.entry("one")


def test_a_large_file_is_not_held_to_show_a_small_change(tmp_path):
    rows = numbered(250_000)
    contest = Contest(tmp_path, {"data.py": rows}, {"one": {"data.py": rows.replace("value_9000 ", "changed ")}})
    (file,) = diffs.parse(contest.play("packets").shown("one").diff)
    assert (file.hunks[0].header, len(file.lines)) == ("@@ -8980,41 +8980,41 @@ value_8979 = 8979", 42)
    tracemalloc.start()
    packets.build_packets(contest.run, contest.run.rounds[0], contest.archive)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) / 4
