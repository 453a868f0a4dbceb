"""What a person reads in a terminal, and in a pipe. Agents and judges are scripted."""

import json
import re

from support import scenes
from support.project import FIXED, writes
from support.terminal import on_a_terminal

STYLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def test_a_pipe_gets_plain_progress_and_a_summary_that_says_what_to_do_next(tmp_path):
    project = scenes.contest(tmp_path)
    done = project.fusion(*project.run_args())
    view = project.show()
    assert not re.search("[\x1b\r]", done.stdout + done.stderr)
    assert re.search("3 candidates at work.*wins 2-1.*integrator at work.*unsealed", done.stderr, re.DOTALL)
    rows = {label: " ".join(text.split()) for label, text in re.findall(r"^(\w+) +(.*(?:\n .*)*)", done.stdout, re.M)}
    assert f"merger ({view['selected']['entry']}), commit {view['selected']['commit'][:12]}" in rows["Selected"]
    assert rows["Why"] == "it won pass 2 over the pass-1 winner and passed QA"
    assert "2-1, split dissent: careful preferred guarded" in rows["Jury"]
    assert rows["Grafts"].startswith("G1 from guarded")
    assert rows["Cost"] == "$1.70 (candidates $0.75, jury $0.60, integrators $0.25, qa $0.10)"
    assert f"fusion ship {view['run']}" in rows["Next"]
    assert project.fusion("show", view["run"][:5]).stdout == done.stdout


def test_judges_who_agree_are_quoted_once_and_log_prints_a_transcript_for_people(project):
    events = [{"type": "item.completed", "item": {"type": "agent_message", "text": "Half done."}}, {"type": "mine"}]
    project.agent("half", writes({"calc.py": FIXED}) + "".join(f"print({json.dumps(each)!r})\n" for each in events))
    reasons = {"terse": "It lacks a test.", "full": "It fixes the sum, and lacks a test.", "plain": "No test."}
    for name, reason in reasons.items():
        advice = {"recommendation": {"action": "salvage", "label": "A", "reason": reason}}
        project.judge(name, f"rules['fail']['C2'] = ''\nverdict = lambda honest=verdict: honest() | {advice}")
    project.tournament(candidates=["half"], jury=list(reasons))
    said = project.fusion(*project.run_args(), status=1).stdout
    assert "It fixes the sum, and lacks a test. (2 more judges agree.)" in said
    assert not re.search("It lacks|No test", said)
    assert '\nHalf done.\n\n{"type": "mine"}' in project.fusion("log", "last", "half").stdout
    assert json.dumps(events[0]) in project.fusion("log", "last", "half", "--raw").stdout


def test_a_terminal_gets_a_live_board_and_its_cursor_back(tmp_path):
    project = scenes.contest(tmp_path, lambda name: "__import__('time').sleep(0.5)\n")
    status, screen = on_a_terminal(project, *project.run_args(), columns=60)
    assert status == 0
    assert "\x1b[2K" in screen, "it redraws"
    assert screen.rfind("\x1b[?25h") > screen.rfind("\x1b[?25l")
    board = STYLE.sub("", screen).partition("READY")[0]
    assert all(re.search(part, board) for part in ("Pass 2", "gate passed", r"\$0\.\d\d", r"0:\d\d"))


def test_a_character_that_the_terminal_lacks_is_spelled_out(project):
    project.env["PYTHONIOENCODING"] = "ascii"
    project.git("clone", "-q", ".", "café")
    assert "caf\\xe9/fusion.toml" in project.fusion("init", "--repo", "café").stdout


def test_escape_codes_stay_text_in_every_command(tmp_path):
    project = scenes.hostile(tmp_path)
    screens = [on_a_terminal(project, *project.run_args())]
    commands = ["show last", "show last --json", "watch last", "list", "log last", "diff last", "ship last"]
    screens += [on_a_terminal(project, *command.split(), typed=b"n\n") for command in commands]
    assert [status for status, _ in screens] == [0] * 7 + [3]
    for _, screen in screens:
        assert "]0;title" in screen or "TITLE" in screen
        assert not re.search("\x1b\\]|\x1b\\[2J|\x07|\u202e", screen)
