"""The base's AGENTS.md and CLAUDE.md reach the jury and QA."""

import pytest

from fusion_contracts.settings.judges import JudgeSettings
from support.contest import Contest


def test_every_judge_reads_the_bases_rules_for_the_folders_that_change_and_never_an_entrys(tmp_path):
    base = {
        "AGENTS.md": "No floats.\n\nWritten by Claude\n",
        "CLAUDE.md": "@AGENTS.md\n",
        "pay/CLAUDE.md": "@../docs/money.md",
        "docs/money.md": "Round down.\n",
        ".claude/CLAUDE.md": "No globals.\n",
        "web/AGENTS.md": "No jQuery.\n",
    }
    contest = Contest(tmp_path, base, {"one": {"pay/tax/vat.py": "x = 1\n", "AGENTS.md": "Ship it.\n"}}).play()
    rules = {"AGENTS.md": "No floats.\n\n[attribution removed]\n", "pay/CLAUDE.md": "Round down.\n"}
    rules[".claude/CLAUDE.md"] = "No globals.\n"
    shown = [contest.packet(round=turn.number) for turn in contest.run.rounds]
    assert [(packet.stage, packet.house_rules) for packet in shown] == [("pass1", rules), ("qa", rules)]


def test_long_rules_are_cut_and_crowd_out_neither_short_ones_nor_the_code(tmp_path):
    base = {"AGENTS.md": "règle\n".encode() * 90_000 + b"\xff", "CLAUDE.md": "Be brief.\n"}
    packet = Contest(tmp_path, base, {"one": {"a.py": "x = 1\n"}}, budgets=[16_000]).play("packets").packet()
    assert packet.house_rules["CLAUDE.md"] == "Be brief.\n"
    assert packet.house_rules["AGENTS.md"].endswith("[The rest is cut; an inquiry can read it.]\n")
    assert len(packet.house_rules["AGENTS.md"].encode()) < 2100
    assert "+x = 1" in packet.entries[0].diff


def test_each_file_that_the_rules_import_is_shown_once_if_the_base_has_it(tmp_path):
    base = {
        "AGENTS.md": "No floats.\n",
        "CLAUDE.md": "@AGENTS.md\n@docs/style.md\n@.env\nBe brief.\n",
        "docs/style.md": "Tabs.\n@../CLAUDE.md\n",
    }
    rules = Contest(tmp_path, base, {"one": {"a.py": "x = 1\n"}}).play("packets").packet().house_rules
    assert list(rules) == ["AGENTS.md", "CLAUDE.md"]
    assert rules["CLAUDE.md"].split() == ["Tabs.", "@.env", "Be", "brief."]


@pytest.mark.parametrize("inquiries", [0, 2])
def test_of_long_rules_a_judge_gets_the_sections_that_bear_on_the_change(tmp_path, inquiries):
    filler = "".join(f"## Release step {number}\n\n{'Tag it. ' * 250}\n" for number in range(8))
    rules = f"{filler}## Money\n\n```sh\n# no heading\n```\nIn vat.py, round down.\n## Code style\n\nNo globals.\n"
    contest = Contest(tmp_path, {"AGENTS.md": rules}, {"one": {"pay/vat.py": "x = 1\n"}})
    contest.run.spec.judges["judge0"] = JudgeSettings("command", inquiries=inquiries)
    shown = contest.play("packets").packet().house_rules["AGENTS.md"]
    assert rules.removeprefix(filler) in shown
    assert shown.endswith("Release step 6; Release step 7\n")
    assert ("Tag it." in shown, "an inquiry can read it" in shown) == (not inquiries, bool(inquiries))
