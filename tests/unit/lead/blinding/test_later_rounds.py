"""A later jury is shown what is new: finals from their starting tree, and the findings that caused the round."""

import random
import re
from types import SimpleNamespace

import pytest

from fusion_contracts.messages.jobs import JudgePacket, Ticket
from fusion_contracts.settings.judges import JudgeSettings
from fusion_judge.prompting.prompt import prompt_for
from fusion_judge.request import Request
from support.contest import Contest, label_of, numbered, verdict_on

MODEL = JudgeSettings("model", "openai:any")
BASE = {"pay.py": numbered(300), "old.py": numbered(9)}
FEATURE = "".join(f"def feature_{number}():\n    return {number}\n" for number in range(30))
START = {
    "pay.py": numbered(300, line20="mended = 1\nalso = 2", line250="far = 1"),
    "new.py": FEATURE,
    "old.py": "replaced = 1\n",
}


def contest_of(folder, finals, judge=MODEL):
    contest = Contest(folder, BASE, {"one": START}, views=["full" for _ in finals], integrate="always")
    contest.run.spec.judges["judge0"] = judge
    contest.integrate = lambda turn, seat: finals[seat]
    return contest


def prompt(contest, packet):
    job = JudgePacket(Ticket("run", "job", contest.run.spec.contract), MODEL, "")
    context = SimpleNamespace(store=contest.store, cache=contest.folder / "cache")
    return prompt_for(Request(job, context, packet, b"", None, None, 0), None)


def rows_for(label, text):
    """The path, number and text of each line that a prompt shows as that entry's."""
    for section in text.split("\n## "):
        version = re.match(r"Version \d, from which entries (.*) are told", section)
        labels = version[1].split(", ") if version else re.findall(r"^Entry (\w)\n", section)
        path = None
        for row in section.splitlines() if label in labels else ():
            if header := re.match(r"(?:diff --git a/|--- )([\w.]+)", row):
                path = header[1]
            elif line := re.match(r"([\dx,]+) \|[ +](.*)", row):
                numbers = line[1].split(",")
                number = numbers[labels.index(label)] if len(numbers) > 1 else numbers[0]
                if number != "x":
                    yield path, int(number), line[2]


def edited(text, draw, name):
    lines = text.splitlines(keepends=True)
    for count in range(4):
        at = draw.randrange(len(lines))
        lines[at : at + draw.randrange(3)] = [f"{name}_{count}_{more} = 0\n" for more in range(draw.randrange(1, 4))]
    return "".join(lines)


@pytest.mark.parametrize("seed", range(3))
def test_shared_lines_stand_once_and_each_number_is_true_of_its_entry_and_can_be_cited(tmp_path, seed):
    draw = random.Random(seed)
    undone = numbered(300, line20="\n".join(f"longer_{number} = 1" for number in range(60)))
    finals = [
        {"pay.py": edited(START["pay.py"], draw, "first"), "new.py": edited(FEATURE, draw, "first")},
        {"pay.py": edited(undone, draw, "second"), "old.py": BASE["old.py"]},
    ]
    contest = contest_of(tmp_path, finals).play("packets", 1)
    packet = contest.packet(round=1)
    text = prompt(contest, packet)
    assert len(re.findall(r"\|\+def feature_", text)) == 30

    trees = {label_of(packet, name): START | final for name, final in zip(["first_", "second_"], finals, strict=True)}
    cited = []
    for entry in packet.entries:
        tree, rows = trees.get(entry.label, START), list(rows_for(entry.label, text))
        assert [row for row in rows if tree[row[0]].splitlines()[row[1] - 1] != row[2]] == []
        assert set(re.findall(r"(?m)^\+(?!\+)(.+)", entry.diff)) <= {said for _, _, said in rows}
        cited += [(entry.label, {"path": path, "line": line, "text": "Bad."}) for path, line, _ in rows]
    # The start's own number for `far`, which is 60 lines off in the second final.
    mistaken = (label_of(packet, "second_"), {"path": "pay.py", "line": 251, "text": "Bad."})
    contest.judge = lambda packet, seat: verdict_on(packet, findings=[mistaken, *cited])
    vote = contest.play("judge", 1).run.rounds[1].votes[0]
    assert [why for why in vote.set_aside if "the packet" in why] == []


def test_a_line_of_the_base_that_a_final_puts_back_can_be_cited(tmp_path):
    longer = numbered(300, line20="\n".join(f"longer_{number} = 1" for number in range(90)))
    contest = contest_of(tmp_path, [{"pay.py": longer}]).play("packets", 1)
    finding = {"path": "pay.py", "line": 339, "text": "It is back."}
    contest.judge = lambda packet, seat: verdict_on(packet, findings=[(label_of(packet, "longer_"), finding)])
    assert [one.line for one in contest.play("judge", 1).run.rounds[1].votes[0].findings] == [339]


def test_a_rewrite_is_shown_whole(tmp_path):
    rewrite = {"pay.py": BASE["pay.py"], "new.py": "other = 1\n", "old.py": BASE["old.py"]}
    contest = contest_of(tmp_path, [rewrite]).play("packets", 1)
    assert "## Version" not in prompt(contest, contest.packet(round=1))


def test_a_start_is_blinded_and_a_command_judge_gets_none(tmp_path):
    start = START | {"claude_notes.py": "# Written by Claude\n"}
    packets = []
    for judge in (MODEL, JudgeSettings("command")):
        contest = contest_of(tmp_path, [{"more.py": "x = 1\n"}], judge)
        contest.candidates = {"one": start}
        packets.append(contest.play("packets", 1).packet(round=1))
    (shown,) = packets[0].starts
    assert "feature_7" in shown and "claude" not in shown.lower()
    assert packets[1].starts == []
    assert all("feature_7" in entry.diff for packet in packets for entry in packet.entries)


def test_each_later_jury_is_told_what_caused_its_own_round(tmp_path):
    def found(label, **texts):
        return [(label, {"path": "pay.py", "text": text, "severity": severity}) for severity, text in texts.items()]

    def judge(packet, seat):
        if packet.stage == "pass1":
            findings = found(label_of(packet, "mended"), medium="Zero is taken.", low="A poor name.")
            findings += found(label_of(packet, "rival"), high="The rival crashes.")
            return verdict_on(packet, prefer="mended", findings=findings)
        final = label_of(packet, "attempt")
        reasons = {"C1": "No refund is made at all.", "baseline": "Totals now lose half a cent.", "risk": "Too clever."}
        return verdict_on(
            packet,
            findings=found(final, high="Totals lose half a cent."),
            unmet=lambda entry, criterion: reasons.get(criterion),
        )

    candidates = {"one": START, "two": {"pay.py": numbered(300, line5="rival = 1")}}
    contest = Contest(tmp_path, BASE, candidates, views=["full"], integrate="always")
    contest.judge = judge
    contest.play("packets", 2)
    told = [
        next(each.text for each in contest.packet(round=number).criteria if each.id == "findings").splitlines()[1:]
        for number in (1, 2)
    ]
    assert told == [
        ["- pay.py: Zero is taken."],
        ["- pay.py: Totals lose half a cent.", "- C1 was not met: No refund is made at all."],
    ]
