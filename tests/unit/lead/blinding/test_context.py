"""What stands around a change, in a packet and in a prompt."""

import pytest

from fusion_contracts.artifacts.judging import PacketEntry, PacketGate
from fusion_judge.prompting.listings import listings
from fusion_workspace import diffs
from fusion_workspace.diffs import Line, functions
from support.contest import Contest, label_of, verdict_on

SOURCES = {
    "python": "x = 1\n>@cached\n>def f(\n>    a,\n>):\n>  def g():\n>    if a(1):\n*      b\n>\n>  c\n\ndef h():",
    "method": "class A:\n    x = 1\n>    async def f(self):\n*        a\n># aside\n>        b\n    def g(self):",
    "go": "}\n>func (s *S) F() error {\n>\tfor x {\n*\t\ta()\n>\t}\n>}\nvar y",
    "java": "class A {\n>  public List<B> f(int a)\n>  {\n>    if (a) {\n*      b();\n>    }\n>  }\n  int c;\n}",
    "javascript": "let a\n>export const f = async (a) => {\n*  b()\n>}\nlet c",
    "ruby": "class A\n>  def f\n*    a\n>  end\n  def g",
    "rust": "impl A {\n>    pub(crate) fn f<T>(a: T) -> T {\n*        a\n>    }\n}",
    "no function": "def f():\n    a\nTABLE = dict(\n*    a=1,\n)",
}


@pytest.mark.parametrize("language", SOURCES)
def test_the_function_around_a_change_is_found(language):
    rows = SOURCES[language].split("\n")
    lines = [Line("+" if row[:1] == "*" else " ", row.lstrip(">*"), None, None) for row in rows]
    inside = [at for at, row in enumerate(rows) if row.startswith((">", "*"))]
    (change,) = diffs.Hunk(1, 1, lines=lines).changes
    assert functions.around(lines, change) == range(inside[0], inside[-1] + 1)


def long_function(**edits):
    body = "".join(f"    {edits.get(f'at{at}', f'step_{at}()')}\n" for at in range(80))
    return f"def before():\n    pass\ndef pay():\n{body}def after():\n    pass\n"


def test_a_prompt_shows_a_changed_function_whole_and_once_and_its_lines_can_be_cited(tmp_path):
    entries = {
        "one": {"pay.py": long_function(at3="early()")},
        "two": {"pay.py": long_function(at70="late()"), "tax.py": "def vat():\n    a\n    b\n    c\n    e\n"},
        "idle": {"reproduce.py": "print(1)\n"},
    }
    contest = Contest(
        tmp_path, {"pay.py": long_function(), "tax.py": "def vat():\n    a\n    b\n    c\n    d\n"}, entries
    )
    finding = {"path": "pay.py", "line": 80, "side": "old", "text": "This undoes it."}
    contest.judge = lambda packet, seat: verdict_on(packet, findings=[(label_of(packet, "early"), finding)])
    packet = contest.play("judge").packet()
    assert "step_79" in contest.shown("one").diff, "a command judge has it in each diff"
    listed = listings(packet.entries)
    text = "\n".join([listed.shared, *listed.own])
    assert [text.count(f"step_{at}()") for at in (0, 40, 79)] == [1, 1, 1]
    assert "44|    step_40()" in listed.shared
    assert "def after" not in text
    assert "1 | def vat():" in next(own for own in listed.own if "late" in own), "what one alone needs stays with it"
    for row in ("old 7 |-    step_3()", "7 |+    early()", "74 |+    late()", "1 |+print(1)"):
        assert row in text.split("\n")
    assert [cited.line for cited in contest.run.rounds[0].votes[0].findings] == [80]


def test_a_prompt_leaves_out_the_middle_of_a_long_docstring_unless_it_changes():
    def shown(mark):
        rows = [" def f():", '     """Pay.', *(f"{mark if at == 30 else ' '}    word {at}" for at in range(40))]
        lines = [Line(row[0], row[1:], 1, 1) for row in [*rows, '     """', "     a", "     b", "+    c"]]
        diff = diffs.render([diffs.FileDiff("a.py", hunks=[diffs.Hunk(1, 1, lines=lines)])])
        return listings([PacketEntry("A", diff, PacketGate("passed"))]).own[0]

    assert [words in shown(" ") for words in ("word 3", "word 20", "|     a")] == [True, False, True]
    assert "word 20" in shown("+")
