"""A moved file is shown as moved, with its edits."""

import subprocess

from fusion_lead.jury.packing import packets
from fusion_lead.review import sources
from fusion_workspace import diffs
from support.contest import Contest, numbered, verdict_on, write_files

LEDGER = numbered(600)
MOVE = {"ledger.py": None, "lib/ledger.py": numbered(600, line300="value_300 = 731")}


def changed(file):
    return [line.kind + line.text for line in file.lines if line.kind != " "]


def test_judges_and_the_page_see_the_one_changed_line_and_the_tie_break_counts_as_before(tmp_path):
    contest = Contest(tmp_path, {"ledger.py": LEDGER}, {"one": MOVE})
    cited = [{"path": "lib/ledger.py", "line": 290}, {"path": "ledger.py", "line": 300, "side": "old"}]
    contest.judge = lambda packet, seat: verdict_on(packet, findings=[("A", one | {"text": "Odd."}) for one in cited])
    contest.play()
    entry = contest.entry("one")
    for (file,) in diffs.parse(contest.shown("one").diff), sources.read_diff(contest.run, entry, contest.archive, []):
        assert (file.source, file.path) == ("ledger.py", "lib/ledger.py")
        assert changed(file) == ["-value_300 = 300", "+value_300 = 731"]
    assert [finding.line for finding in contest.run.rounds[0].votes[0].findings] == [290, 300]
    assert contest.run.entries[entry].first.changed_lines == 1200


def test_odd_moves_still_apply_as_a_patch(tmp_path):
    base = {'a "b".py': numbered(20), "end.py": "x = 1\r\n" * 30 + "last", "logo.png": bytes(range(32)) * 9}
    moved = {'é/c\t"d".py': numbered(20), "lib/the end.py": "x = 1\r\n" * 30 + "final", "img.png": base["logo.png"]}
    contest = Contest(tmp_path, base, {"one": dict.fromkeys(base) | moved}).play("packets")
    diff = packets.blinded_diff(contest.run, contest.entry("one"), contest.archive)
    assert {file.source: file.path for file in diffs.parse(diff)} == dict(zip(base, moved, strict=True))
    write_files(tree := tmp_path / "tree", base)
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=tree, check=True)
    for path, content in moved.items():
        assert (tree / path).read_bytes() == (content if isinstance(content, bytes) else content.encode())


def test_a_new_name_is_blinded_and_text_that_becomes_code_is_shown_whole(tmp_path):
    base = {"ledger.py": LEDGER, "sample.txt": "run()\n" * 9, "old/__init__.py": ""}
    files = dict.fromkeys(base) | {"claude_ledger.py": LEDGER, "hook.py": base["sample.txt"], "new/__init__.py": ""}
    contest = Contest(tmp_path, base, {"one": files}).play("packets")
    shown = {file.path: file for file in diffs.parse(contest.shown("one").diff)}
    assert "claude" not in contest.raw_packet().lower()
    assert {path: file.source for path, file in shown.items() if file.source} == {"redacted_ledger.py": "ledger.py"}
    assert changed(shown["hook.py"]) == ["+run()"] * 9


def test_a_move_larger_than_the_packet_fits_and_two_different_moves_do_not_agree(tmp_path):
    moves = {name: {"ledger.py": None, f"{name}/ledger.py": LEDGER} for name in ("one", "two")}
    contest = Contest(tmp_path, {"ledger.py": LEDGER}, moves, budgets=[6000]).play("packets")
    assert (len(contest.packet().entries), contest.packet().agreement) == (2, [])
