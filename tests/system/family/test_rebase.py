"""`rebase`, and which red tests a child may have excused. Agents and judges are scripted."""

import json
import sys

import pytest

from support.family import child, exported, stages
from support.project import BROKEN, FIXED, Project, selected_authors, writes

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider --junitxml=unit.xml tests"
TESTS = "import calc\ndef test_add(): assert calc.add(2, 3) == 5\ndef test_fine(): pass\ndef test_old(): assert 0\n"
PADDING = "".join(f"VALUE_{number} = {number}\n" for number in range(20))


def played(project, switchboard, mends, entry=FIXED):
    project.agent("good", switchboard.call("agent") + writes({"calc.py": entry}))
    project.agent("mender", switchboard.call("mender") + mends)
    project.agent("spare", switchboard.call("spare"))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"], integrators=["mender", "spare"])
    project.run()
    switchboard.calls.clear()


def shipped(project, view, path="calc.py"):
    project.fusion("ship", view["run"], "--to", "merge", "--approve", view["selected"]["commit"])
    return (project.repo / path).read_text()


def test_a_clean_rebase_follows_a_moved_file_and_needs_qa_alone(project, switchboard):
    project.commit({"calc.py": BROKEN + PADDING})
    played(project, switchboard, "", FIXED + PADDING)
    project.git("mv", "calc.py", "sums.py")
    project.commit(
        {"sums.py": BROKEN + PADDING + "NEW = 1\n", "tests/check.py": "import sums\nassert sums.add(2, 3) == 5\n"}
    )
    view = child(project, "rebase")
    assert (view["base"], stages(view), dict(switchboard.calls)) == (project.git("rev-parse", "main"), ["qa"], {})
    exported(project)
    assert shipped(project, view, "sums.py") == FIXED + PADDING + "NEW = 1\n"


CONFLICTING = {"calc.py": "def add(a, b):\n    return int(a - b)\n"}
RESOLVED = "def add(a, b):\n    return int(a + b)\n"


def test_a_conflict_goes_to_one_integrator_and_then_to_the_jury(project, switchboard):
    told = "assert '<<<<<<< new base' in open('calc.py').read()\n"
    told += "assert brief['context_payload']['rebase'] == {'conflicts': ['calc.py']}\n"
    played(project, switchboard, told + writes({"calc.py": RESOLVED}))
    project.commit(CONFLICTING)
    view = child(project, "rebase")
    assert (selected_authors(view), stages(view), dict(switchboard.calls)) == (
        ["mender"],
        ["pass2", "qa"],
        {"mender": 1},
    )
    exported(project)
    mender = json.loads(project.fusion("stats", "--json").stdout)["agents"][-1]
    assert (mender["agent"], mender["eligible"]["count"], mender["wins"]["of"]) == ("mender", 1, 0)
    assert len(child(project, "retry")["entries"]) == 1
    assert shipped(project, view) == RESOLVED


@pytest.mark.parametrize("attribute", ["text eol=crlf conflict-marker-size=32", "-diff"])
def test_markers_never_ship_even_where_no_check_reads_them(project, switchboard, attribute):
    project.commit({"notes.txt": "one\n", ".gitattributes": f"notes.txt {attribute}\n"})
    played(project, switchboard, "", FIXED)
    project.agent("good", writes({"calc.py": FIXED, "notes.txt": "two\n"}))
    parent = project.run()["run"]
    project.commit({"notes.txt": "three\n"})
    view = child(project, "rebase", status=1)
    assert {entry["reason"] for entry in view["entries"][1:]} == {"it leaves conflict markers in notes.txt"}
    assert any("conflict marker fails" in brief.read_text() for brief in exported(project).glob("briefs/*"))
    assert "unresolved conflicts" in project.fusion("pick", "last", "good", status=2).stderr
    project.tournament(integrate="never")
    assert "conflicts with the new base in 1 file" in child(project, "rebase", of=parent, status=1)["reason"]


@pytest.mark.parametrize("path", ["notes.txt", "notes.txt/inside"])
def test_a_conflict_with_no_markers_may_be_settled_as_it_lies(project, switchboard, path):
    project.commit({"notes.txt": "one\n"})
    played(project, switchboard, "")
    project.agent("good", writes({"calc.py": FIXED, "notes.txt": "two\n"}))
    project.run()
    project.git("rm", "-q", "notes.txt")
    project.commit({path: "three\n"} if "/" in path else {})
    view = child(project, "rebase")
    assert view["follow_up"]["conflicts"] and selected_authors(view) == ["mender"]
    assert "+two" in project.fusion("diff", "last").stdout


def test_a_rewritten_base_is_no_obstacle_and_a_binary_change_that_conflicts_is_kept(project, switchboard):
    project.commit({"logo.bin": b"\0one"})
    played(project, switchboard, "")
    project.agent("good", writes({"calc.py": FIXED, "logo.bin": b"\0two"}))
    project.run()
    (project.repo / "logo.bin").write_bytes(b"\0three")
    project.git("commit", "-qam", "Rewritten", "--amend")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert "could not merge logo.bin, so the change's" in "".join(child(project, "rebase")["warnings"])
    assert "logo.bin" in project.fusion("diff", "last").stdout


def test_a_change_that_the_base_has_already_is_not_rebased(project, switchboard):
    played(project, switchboard, "")
    project.commit({"calc.py": FIXED})
    assert "has the change already" in project.fusion("rebase", "last", status=2).stderr


@pytest.fixture
def tested(tmp_path):
    project = Project(tmp_path, {"calc.py": BROKEN, "tests/test_calc.py": TESTS, ".gitignore": "__pycache__/\n"})
    check = {"run": PYTEST, "junit": "unit.xml", "retries": 0, "vars": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
    project.config["gate"] = {"checks": {"unit": check}, "read": [sys.prefix]}
    return project


@pytest.mark.parametrize("new", ["calc.add(1, 1) == 0", "calc.add(1, 1) == 7"], ids=["green there", "red there too"])
def test_a_new_test_that_the_change_fails_is_not_ready_and_an_old_red_one_stays_excused(tested, switchboard, new):
    played(tested, switchboard, "")
    tested.commit({"tests/test_new.py": f"import calc\ndef test_new(): assert {new}\n"})
    tested.tournament(repairs=0)
    view = child(tested, "rebase", status=1)
    (problem,) = view["entries"][0]["gate"]["problems"]
    assert "test_new" in problem and dict(switchboard.calls) == {"mender": 1}
    exported(tested)


def test_a_pick_is_not_excused_the_test_that_its_rival_passed(tested):
    tested.agent("good", writes({"calc.py": FIXED}))
    tested.agent("lazy", writes({"calc.py": BROKEN + "# later\n"}))
    tested.judge("fair")
    tested.tournament(candidates=["good", "lazy"], jury=["fair"])
    parent = tested.run()["run"]
    assert "test_add" in child(tested, "pick", "lazy", status=1)["reason"]
    assert "test_add" in child(tested, "pick", "lazy", status=1)["reason"]
    assert child(tested, "pick", "good", of=parent)["entries"][0]["gate"]["excused"] == ["tests.test_calc::test_old"]
