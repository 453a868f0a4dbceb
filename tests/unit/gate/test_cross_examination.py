"""One candidate's tests, run on the others: evidence, and never a veto."""

import json
import sys
from urllib.parse import unquote

import pytest

from fusion_contracts.log.ballots import Graft, Quote
from fusion_contracts.settings.gate import Check
from fusion_gate.cross import details as cross_details
from fusion_lead.jury.packing.cross_rows import rows
from support.gating import Gate
from support.project import FIXED, entry_by, selected_authors, writes

BASE = {"value": "0\n", "tests/old.sh": "true\n"}


def test_only_a_test_that_fails_on_the_base_and_passes_on_its_writer_is_run_on_rivals(tmp_path):
    gate = Gate(tmp_path, BASE, cross="sh {files}")
    tests = {"tests/a b;.sh": "grep -q 1 value", "tests/idle.sh": "true", "tests/wrong.sh": "false"}
    writer, same, other = (gate.entry(files) for files in ({"value": "1", **tests}, {"value": "10"}, {"value": "2"}))
    found = {test.path: (test.informative, test.passes) for test in gate.cross(writer, list(tests), [same, other])}
    assert found == {
        "tests/a b;.sh": (True, {writer.commit: True, same.commit: True, other.commit: False}),
        "tests/idle.sh": (False, {writer.commit: True}),
        "tests/wrong.sh": (False, {writer.commit: False}),
    }


def test_a_rival_cannot_answer_with_a_test_of_its_own(tmp_path):
    gate = Gate(tmp_path, BASE, cross="sh tests/old.sh && sh {files}")
    writer = gate.entry({"value": "1", "tests/new.sh": "grep -q 1 value"})
    rival = gate.entry({"tests/new.sh": "true", "tests/old.sh": "echo 1 > value"})
    assert gate.cross(writer, ["tests/new.sh"], [rival])[0].passes[rival.commit] is False


def test_a_test_that_hangs_on_rivals_is_cut_off_and_counts_against_none(tmp_path):
    gate = Gate(tmp_path, BASE, cross="sh {files}", cross_timeout=3)
    writer = gate.entry({"value": "1", "tests/new.sh": "grep -q 2 value && sleep 60; grep -q 1 value"})
    rivals = [gate.entry({"value": value}) for value in ("2", "22")]
    assert set(gate.cross(writer, ["tests/new.sh"], rivals)[0].passes) <= {writer.commit}


STRICT = "def add(a, b):\n    return int(a) + int(b)\n"
TEXTS = "from calc import add\nprint('said by the test')\nassert add('1', '2') == 3  # takes texts\n"
REPORTS = """
from urllib.parse import quote
names = {entry['label']: 'strict' if 'int(a)' in entry['diff'] else 'plain' for entry in packet['entries']}
for test in packet['cross']:
    sides = [sorted({names[label] for label in test[side]}) for side in ('passed', 'failed')]
    who = [names[test['label']] if test['label'] else test['graft'], *sides]
    call(url + quote(json.dumps([packet['stage'], test['path'], *who])))
rules.update(cite=['takes texts'], prefer=['merged', 'a + b'])
"""


def test_the_jury_sees_who_passes_and_a_cited_test_is_run_on_the_finals(project, switchboard):
    project.config["gate"]["cross"] = f"PYTHONPATH=. {sys.executable} -S {{files}}"
    project.agent("simple", writes({"calc.py": FIXED}))
    project.agent("tester", writes({"calc.py": STRICT, "tests/test_texts.py": TEXTS}))
    blind = "assert 'cross_exam' not in json.dumps(brief) and 'said by' not in json.dumps(brief)\n"
    project.agent("merger", blind + writes({"calc.py": STRICT + "# merged\n"}) + "dispose()")
    project.judge("fair", f"url = {switchboard.url('')!r}\n{REPORTS}")
    integrators = [{"agent": "merger", "view": "citations"}]
    project.tournament(candidates=["simple", "tester"], jury=["fair"], integrators=integrators)
    view = project.run()
    assert [json.loads(unquote(call)) for call in switchboard.calls] == [
        ["pass1", "tests/test_texts.py", "strict", ["strict"], ["plain"]],
        ["pass2", "tests/test_texts.py", "G1", ["strict"], ["plain"]],
    ]
    assert view["juries"][0]["winner"] == entry_by(view, "simple")["id"], "failing a rival's test is no veto"
    assert selected_authors(view) == ["merger"]


def test_a_test_that_time_ran_out_for_on_its_writer_is_unfinished(tmp_path):
    gate = Gate(tmp_path, BASE, cross="sh {files}", cross_timeout=0.5)
    (test,) = gate.cross(gate.entry({"tests/new.sh": "sleep 60"}), ["tests/new.sh"], [])
    assert (test.informative, test.unfinished) == (False, True)


CASES = """from calc import add
def test_old():
    assert add(0, 0) == 0
def test_numbers():
    assert add(1, 1) == 2
    assert add(2, 3) == 5
# Its writer's own idea.
def test_texts():
    assert add('1', '2') == 3
"""


def test_with_a_report_a_graft_answers_only_for_the_case_that_it_cites(tmp_path):
    line = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q --junitxml=out.xml {{files}}"
    base = {"calc.py": "def add(a, b):\n    return a - b\n"}
    gate = Gate(tmp_path, base, cross=line, checks={"unit": Check("true", junit="out.xml")}, read=[sys.prefix])
    writer, final = gate.entry({"calc.py": STRICT, "tests/test_add.py": CASES}), gate.entry({"calc.py": FIXED})
    (test,) = gate.cross(writer, ["tests/test_add.py"], [final])

    def told(line, text=""):
        graft = Graft(id="G1", entry="e", path=test.path, shown=test.path, line=line, quotes=[Quote(0, text)])
        return list(rows(test, writer.commit, {"A": final.commit}, str.upper, graft))

    def results(*cited):
        return [(row.cases[0].rpartition(":")[2], row.failed) for row in told(*cited)]

    assert results(6) == results(None, "Take test_numbers.") == [("TEST_NUMBERS", [])]
    assert results(7) == [("TEST_TEXTS", ["A"])]
    assert results(1) == [("TEST_NUMBERS", []), ("TEST_TEXTS", ["A"])]
    assert "ASSERT '12' == 3" in told(9)[0].failures[0].assertion


def test_without_a_report_a_failure_shows_its_assertion_within_bounds(tmp_path):
    gate = Gate(tmp_path, BASE, cross="sh {files}")
    script = 'seq 9000; grep -q 1 value || { echo "expected 1, got $(cat value) in $PWD"; seq 99; exit 1; }'
    writer, rival = gate.entry({"value": "1", "tests/new.sh": script}), gate.entry({"value": "2"})
    (test,) = gate.cross(writer, ["tests/new.sh"], [rival])
    assert [(one.commits, one.assertion) for one in test.failures] == [
        ([rival.commit], "expected 1, got 2 in <checkout>")
    ]
    assert cross_details.within([test], 50)[0].failures == []


@pytest.mark.parametrize(
    ("output", "told"),
    [
        (
            "test_assert_x ok\n  File 'a.py'\n    assert f(1) == 2\nAssertionError\n1 failed",
            "assert f(1) == 2\nAssertionError",
        ),
        ("--- FAIL: TestAdd\n    a_test.go:9: got 1, want 2\nFAIL", "a_test.go:9: got 1, want 2"),
        ("Segmentation fault", "Segmentation fault"),
        ("x " * 98 + "Claude", "x " * 98 + "…"),
    ],
)
def test_the_assertion_is_picked_out_of_a_runners_output(output, told):
    assert cross_details.assertion(output) == told
