"""Tasks as people save them give the clean file's criteria, or a message that names the line."""

import codecs
import re
from pathlib import Path

import pytest

from fusion_cli.inputs.task import parse_task, read_task
from fusion_contracts.errors import BadInput

CRITERIA = ["A refund of 5 € is accepted.", "返金は残高を超えない。"]
LIST = "".join(f"- {criterion}\n" for criterion in CRITERIA)
HEADING = "## Definition of Good"
CLEAN = f"---\ntier: low\nscope: ['src/**']\n---\n# Refunds\n\nSome words.\n\n{HEADING}\n\n{LIST}"
HEADINGS = ["# DEFINITION OF DONE", "##### acceptance criteria:", "**Definition of Good**", "__Definition of Done:__"]
HEADINGS += ["Definition of Good\n------", "## 3. Definition of Done (DoD) ##", "Acceptance Criteria:"]
SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-16-le", "utf-32", "utf-32-be")},
    "no final newline": CLEAN.rstrip(),
    "wrapped": CLEAN.replace(" is accepted", "\n  is accepted"),
    "wrapped lazily": CLEAN.replace(" is accepted", "\nis accepted"),
    "non-breaking spaces": CLEAN.replace("# ", "#\xa0").replace("\n- ", "\n-\xa0"),
    "loose": CLEAN.replace("\n- ", "\n\n- "),
    "a look-alike in code": CLEAN.replace("Some words.", f"```md\n{HEADING}\n- Not this.\n```"),
    "a look-alike in indented code": CLEAN.replace("Some words.", f"Words.\n\n    {HEADING}\n    - Not this."),
    "a comment": CLEAN.replace(LIST, f"<!--\n- Not this.\n-->\n{LIST}"),
    "a later section": CLEAN + "\n## Notes\n\n- Not this.\n",
    **{heading: CLEAN.replace(HEADING, heading) for heading in HEADINGS},
    **{mark: CLEAN.replace("\n- ", f"\n{mark} ") for mark in ("*", "+", "1.", "2)", "- [ ]", "* [x]", "  -", "•")},
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "task.md").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_task(tmp_path / "task.md")[0]

    return read


@pytest.mark.parametrize("form", SAVED)
def test_each_form_gives_the_same_task(read, form):
    task = read(SAVED[form])
    assert (task.title, task.criteria, task.tier, task.scope) == ("Refunds", CRITERIA, "low", ["src/**"])


def test_sub_items_and_code_belong_to_their_criterion(read):
    task = read(f"{HEADING}\n- It refuses:\n  - zero\n  - a negative\n- It prints:\n  ```\n  # ok\n  - 1\n  ```\n")
    assert task.criteria == ["It refuses:\n  - zero\n  - a negative", "It prints:\n  ```\n  # ok\n  - 1\n  ```"]


@pytest.mark.parametrize(
    ("items", "first"),
    [
        ("- It prints:\n  ```\n# ok\n  ```\n- Two.", "It prints:\n  ```\n  # ok\n  ```"),
        ("- It prints:\n```\nok\n```\n  - and ends\n- Two.", "It prints:\n  ```\n  ok\n  ```\n  - and ends"),
        ("- One. <!-- such as\n- Not this.\n-->\n- Two.", "One."),
        ("1. One:\n  - zero\n2. Two.", "One:\n  - zero"),
        ("    - One.\n    - Two.", "One."),
    ],
)
def test_a_list_is_read_as_meant_where_commonmark_would_count_other_items(read, items, first):
    assert read(f"{HEADING}\n{items}\n").criteria == [first, "Two."]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN + "\n## Acceptance criteria\n- More.\n", "line 14: .* second heading"),
        (CLEAN + "\nAlso think of:\n\n- This.\n", "line 16: a second list"),
        (CLEAN + "\n> [!NOTE]\n> Mind this.\n\n- Three.\n", "line 17: a second list"),
        ("h2. Acceptance criteria\n||Given||Then||\n|a|b|\n", "line 1: there is no list.*fusion draft"),
        (CLEAN + "-glued\n", "line 13: this may be a criterion"),
        (CLEAN.replace("Some words.", "```") + "```\n", "line 9: .* opens on line 7"),
        (CLEAN.replace("Definition", "Defintion"), "line 9: .*Definition of Good"),
        (CLEAN.replace(LIST, "Be good.\n"), "line 9: there is no list"),
        (CLEAN.replace("tier", "teir"), "line 2: .*`tier`"),
        (CLEAN.replace("low", "lowish"), "line 2: .*low"),
        (CLEAN.replace("['src/**']", "**/*.py"), "line 3: .*quotes"),
        (CLEAN.replace("src/**", "[z-a].py"), "line 3: .*broken pattern"),
        (CLEAN.replace("tier: low", "hidden: nowhere"), "line 2: .*not a folder"),
        (CLEAN.encode("cp1252", "replace"), "line 11: byte 0x80 .* UTF-8"),
        (codecs.BOM_UTF8 + CLEAN.encode("cp1252", "replace"), "line 11: byte 0x80 is not UTF-8"),
        (CLEAN.replace("\n", "\r").encode("utf-16") + b"!", "line 13: byte 0x21 is not UTF-16"),
    ],
)
def test_an_unclear_task_is_refused_by_its_line(read, content, said):
    with pytest.raises(BadInput, match=f"task.md, {said}"):
        read(content)


AC = "## Acceptance criteria\n"
STEPS = "Given a\nWhen b\nThen c"
TWO = ["One.", "Two."]


@pytest.mark.parametrize(
    ("text", "criteria", "note"),
    [
        ("**Acceptance criteria**\n\n- One.\n\n**API**\n- Two.", TWO, 'line 5: the list under "API" is read'),
        ("**Acceptance criteria**\n- One.\n- Two.\n\n**Notes**\n- No.", TWO, 'line 5: the list under "Notes" is not'),
        (AC + "- One.\n### API\nSome words.\n- Two.", TWO, "line 4: this is not read"),
        (AC + "|a|b|\n|-|-|\n|c|d|\n\n- One.\n- Two.", TWO, "line 2: this is not read"),
        (AC + "All of these:\n- One.\n- Two.\n\n**Add no dependency.**", TWO, "line 6: this is not read"),
        (AC + "- One.\n- Two.\nOut of scope\n- No.", TWO, '"Out of scope" is not'),
        (AC + "- One.\n- Two.\n### Not in this ticket\n- No.", TWO, '"Not in this ticket" is not'),
        (f"<description>\n{AC}- One.\n- Two.\n</description>\n<team/>", TWO, None),
        ("h3. Acceptance criteria\n(/) One.\n(x) Two.", TWO, None),
        ("# Refunds\n\n*Acceptance criteria:*\n# One.\n# Two.\n\n*Notes*\n* No.", TWO, '"Notes" is not'),
        (AC + "- One.\n\n---\n\n- Two.", TWO, None),
        (AC + "- One.\n* * *\n- Two.", TWO, None),
        (AC + "- One.\n- Two.\n\n---\n\nFiled from:\n- No.", TWO, 'line 7: the list under "Filed from:" is not'),
        (AC + "- One.\n  # comment\n  f()\n- Two.", ["One. # comment f()", "Two."], None),
        (AC + "• One.\n  # comment\n• Two.", ["One. # comment", "Two."], None),
        (AC + "- One.\n\n**Out of scope**\n- No.\n\n**UI**\n- Two.", TWO, '"Out of scope" is not'),
        (AC + "- One.\n### Non-goals\n#### API\n- No.\n### UI\n- Two.", TWO, '"API" is not'),
        (AC + "- One.\n- Two.\nOut of scope:\n- No.", TWO, '"Out of scope:" is not'),
        (AC + "- One.\n- Two.\n\n## Definition of Done\n- Merged", TWO, 'line 5: .* not under "Definition of Done"'),
        ("# Definition of Done\n- Merged\n\nAcceptance criteria:\n- One.\n- Two.", TWO, "line 1: the criteria are"),
        (AC + f"{STEPS}\n\n### Links\n- PAY-3", [STEPS], '"Links" is not'),
        (AC + f"{STEPS}\nAnd d\n\n{STEPS}\n\n- Two.", [STEPS + "\nAnd d", STEPS, "Two."], None),
        (AC + "- One.\n- Two.\n\nGiven a\nWhen b\nThan c", TWO, "line 5: this is not read"),
        (AC + "- Given a\n- When b\n- Then c\n- Two.", [STEPS, "Two."], None),
        (AC + "- Given a, it is b.\n- When c, it is d.", ["Given a, it is b.", "When c, it is d."], None),
        (AC + "Given a, when b, then c.\n\nGiven d then e.", ["Given a, when b, then c.", "Given d then e."], None),
        (
            AC + f"### Scenario 1: x\n{STEPS}\n**Scenario: y**\n{STEPS}",
            [f"Scenario 1: x\n{STEPS}", f"Scenario: y\n{STEPS}"],
            None,
        ),
        (
            AC + f"```gherkin\nBackground:\n Given z\n Scenario: x\n{STEPS}\n@a\nScenario: y\n{STEPS}\n```",
            [f"Scenario: x\n{STEPS}", f"Scenario: y\n{STEPS}"],
            None,
        ),
        ("h2. Acceptance Criteria\n# One.\n## zero\n# Two.\nh2. Links\n* No.", ["One.\n  - zero", "Two."], None),
        ("{code}\n## Definition of Good\n{code}\nh3. Acceptance criteria\n* One.\n----\n* Two.", TWO, None),
        ("{panel:title=Acceptance criteria|bgColor=#fff}\n* One.\n* Two.\n{panel}\n* No.", TWO, None),
        ("h2. Report\n# A step\n\n## Definition of Good\n- One.\n- Two.", TWO, None),
    ],
)
def test_a_ticket_gives_the_criteria_that_its_writer_meant_and_says_what_was_chosen(text, criteria, note):
    read = parse_task(text, Path("task.md"))
    assert read.task.criteria == criteria
    assert [bool(re.search(note or "$^", said)) for said in read.notes] == [True] * bool(note), read.notes


def test_a_task_without_criteria_points_to_draft(read):
    with pytest.raises(BadInput, match=r"no criteria.*`fusion draft"):
        read("# Refunds\n\nThey should work.\n")
