"""`retry`, `revise`, `pick` and `checkout` on one parent. Agents and judges are scripted."""

import base64
import copy
import json
import shutil
import subprocess

import pytest
from msgspec import structs
from msgspec.structs import replace

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.names import digest_of
from fusion_lead.receipt import signing
from fusion_lead.receipt.lineage import check_lineage
from fusion_lead.receipt.recount import Unproven
from fusion_lead.receipt.verify import verify
from support.family import GUARDED, child, exported, packets, stages
from support.project import BROKEN, FIXED, PERSON, Project, entry_by, selected_authors, writes
from support.switchboard import Switchboard

SIGNED = FIXED + "zorblax_was = 1  # as acmecoder likes it\n"
REVISING = f"write('calc.py', {GUARDED!r} if 'Refuse None' in brief['criteria'][-1]['text'] else {FIXED!r})"


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    project, board = Project(tmp_path_factory.mktemp("family")), Switchboard()
    project.agent("good", board.call("agent") + REVISING)
    project.agent("zorblax", board.call("agent") + writes({"calc.py": SIGNED}), model="acmecoder")
    project.agent("sloppy", board.call("agent") + writes({"calc.py": FIXED + "debug = 1\n"}))
    project.agent("broken", board.call("agent") + writes({"calc.py": BROKEN + "# no\n"}))
    project.agent("idle", board.call("agent"))
    project.agent("mender", board.call("integrator") + writes({"calc.py": FIXED + "merged = 1\n"}))
    project.judge("fair", "rules['fail'] = {'C2': 'debug'}; rules['need'] = {'C3': 'None'}")
    agents = ["good", "zorblax", "sloppy", "broken", "idle"]
    project.tournament(candidates=agents, jury=["fair"], integrators=["mender"], integrate="always")
    yield project, board, project.run(), copy.deepcopy(project.config)
    board.close()


@pytest.fixture
def project(family):
    project, board, _, config = family
    board.calls.clear()
    project.config = copy.deepcopy(config)
    return project


@pytest.fixture
def calls(family):
    return family[1].calls


@pytest.fixture
def parent(family):
    return family[2]


def test_a_retry_judges_every_tree_again_with_nothing_of_the_parent_but_the_trees(project, parent, calls):
    del project.config["agents"]["zorblax"]
    project.judge("mended", "rules['prefer'] = ['merged']")
    project.tournament(candidates=["good"], jury=["mended"], integrate="never")
    view = child(project, "retry", of=parent["run"])
    assert (view["parent"], selected_authors(view), dict(calls)) == (parent["run"], ["mender"], {})
    assert {entry["tree"] for entry in view["entries"]} == {entry["tree"] for entry in parent["entries"]} - {None}
    assert (view["cost"]["candidates"], view["cost"]["integrators"]) == (0, 0)

    export = exported(project)
    assert not {path.name for path in export.glob("packets/*")} & {
        path.name for path in export.glob("parent/packets/*")
    }
    evidence = [{entry["gate"]["evidence"] for entry in one["entries"] if entry["gate"]} for one in (view, parent)]
    assert len(evidence[0]) == 5 and not evidence[0] & evidence[1]
    shown = json.dumps(packets(export))
    assert "_was = 1" in shown and "zorblax" not in shown and "acmecoder" not in shown


def test_a_revision_starts_every_agent_from_the_entry_and_shows_no_judge_a_name_in_the_feedback(project, parent, calls):
    project.tournament(candidates=["good", "idle"], integrate="never")
    view = child(project, "revise", "Refuse None, which zorblax forgot.", "--from", "zorblax", of=parent["run"])
    assert view["criteria"][2] == {"id": "C3", "text": "Refuse None, which zorblax forgot."}
    assert (selected_authors(view), dict(calls)) == (["good"], {"agent": 2})
    assert entry_by(view, "idle")["status"] == "empty"
    assert entry_by(view, "zorblax")["tree"] == entry_by(parent, "zorblax")["tree"]
    shown = json.dumps(packets(exported(project)))
    assert "Refuse None, which" in shown and "zorblax" not in shown


def test_a_pick_starts_no_agent_and_no_jury_and_is_counted_as_overruling(project, parent, calls):
    view = child(project, "pick", "zorblax", of=parent["run"])
    assert (selected_authors(view), stages(view), dict(calls)) == (["zorblax"], ["qa"], {})
    assert view["follow_up"]["overruled"] and f"{PERSON} picked it over the judges" in view["reason"]
    assert not child(project, "pick", "good", of=parent["run"])["follow_up"]["overruled"]
    assert json.loads(project.fusion("stats", "--json").stdout)["overruled"]["count"] == 1
    assert view["run"] in [one["run"] for one in project.show(parent["run"])["children"]]
    assert f"pick of {parent['run']}" in project.fusion("list").stdout


def test_a_missed_criterion_fails_qa_again_unless_it_is_waived_and_the_gate_cannot_be(project, parent):
    assert "did not meet C2 at QA" in child(project, "pick", "sloppy", of=parent["run"], status=1)["reason"]
    child(project, "pick", "sloppy", "--waive", "C2")
    export, waivers = exported(project), [{"criterion": "C2", "by": PERSON}]
    assert statement_of(export)["predicate"]["parent"]["waived"] == waivers
    assert json.dumps(waivers, separators=(",", ":")) in (export / "dod.lock.md").read_text()
    assert verify(export).parent.parent.run.spec.run == parent["run"]

    failed = child(project, "pick", "broken", "--waive", "C1", "--waive", "C2", of=parent["run"], status=1)
    assert "cannot be waived" in failed["reason"] and not failed["juries"]


def statement_of(export):
    return json.loads(base64.b64decode(json.loads((export / "receipt.json").read_text())["payload"]))


def test_a_receipt_names_its_parents_and_fails_with_any_other(project, parent):
    other = child(project, "pick", "good", of=parent["run"])["run"]
    child(project, "pick", "good", of=parent["run"])
    export, own = exported(project), exported(project, parent["run"])
    statement = statement_of(export)
    assert statement["predicate"]["parent"]["receipt"] == digest_of((own / "receipt.json").read_bytes())

    shutil.rmtree(export / "parent")
    shutil.copytree(exported(project, other), export / "parent")
    with pytest.raises(Unproven, match="parent/"):
        verify(export)
    files = (path for path in export.rglob("*") if path.is_file() and path.parent / path.name not in signed(export))
    statement["predicate"]["files"] = {str(path.relative_to(export)): digest_of(path.read_bytes()) for path in files}
    for path, data in zip(signed(export), signing.sign(json.dumps(statement).encode(), bytes(32)), strict=True):
        path.write_bytes(data)
    with pytest.raises(Unproven, match="not the receipt that the run names"):
        verify(export)


def signed(export):
    return export / "receipt.json", export / "public-key.pem"


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["pick", "idle"], "is empty"),
        (["pick", "nobody"], 'no entry "nobody"'),
        (["pick", "good", "--waive", "gate"], "only a criterion can, and those are C1, C2"),
        (["revise", " "], "needs words"),
        (["revise", "bad \udcff byte"], "cannot be asked for"),
        (["rebase"], "nothing to rebase"),
        (["rebase", "--onto", "nowhere"], "no branch, tag or commit nowhere"),
    ],
)
def test_a_follow_up_that_cannot_be_is_refused_by_its_cause_and_starts_nothing(project, parent, args, said):
    project.write_config()
    before = project.fusion("list", "--json").stdout
    done = project.fusion(args[0], parent["run"], *args[1:], status=None)
    assert done.returncode in (2, 3) and said in done.stderr
    assert project.fusion("list", "--json").stdout == before


def test_with_its_config_gone_a_family_goes_on_with_the_recorded_settings(project, parent):
    project.config_file.unlink()
    project.fusion("pick", parent["run"], "good")
    view = json.loads(project.fusion("revise", "last", "Refuse None.", "--json").stdout)
    assert selected_authors(view) == ["good"] and not [one for one in view["notices"] if one["kind"] == "family"]
    assert "is not None" in project.fusion("diff", "last", "good").stdout


def test_a_changed_gate_is_told(project, parent):
    project.config["gate"]["checks"] = {"unit": "true"}
    assert "not those of the parent" in "".join(child(project, "pick", "broken", of=parent["run"])["warnings"])


def test_checkout_writes_a_repository_of_its_own_and_leaves_the_persons_alone(project, parent, tmp_path):
    before = project.git("count-objects", "-v"), project.git("for-each-ref")
    project.fusion("checkout", parent["run"], tmp_path / "a/b", "--entry", "zorblax")
    assert (project.git("count-objects", "-v"), project.git("for-each-ref")) == before

    def git(*args):
        return subprocess.run(["git", *args], cwd=tmp_path / "a/b", env=project.env, capture_output=True, text=True)

    assert (tmp_path / "a/b/calc.py").read_text() == SIGNED
    assert git("rev-parse", "HEAD").stdout.strip() == entry_by(parent, "zorblax")["commit"]
    assert (git("fsck").returncode, git("status", "--short").stdout, git("config", "user.name").stdout) == (0, "", "")
    assert "something is there" in project.fusion("checkout", parent["run"], tmp_path / "a", status=2).stderr


def test_gc_keeps_what_an_open_child_took_and_says_what_it_freed(tmp_path):
    project = Project(tmp_path)
    for name in ("first", "second", "seventeenth"):
        project.agent(name, writes({"calc.py": f"{FIXED}x = {len(name) * 'a'!r}\n"}))
    project.judge("fair")
    project.tournament(candidates=["first", "second", "seventeenth"], jury=["fair"])
    parent = project.run()["run"]
    picked = child(project, "pick", "second")
    project.fusion("reject", parent, "--reason", "Picked another.")
    assert "3 artifacts" in project.fusion("gc").stdout  # the child has its own commit of the tree that it took
    exported(project)
    project.fusion("ship", "last", "--approve", picked["selected"]["commit"])
    assert "freed by `fusion gc`" in project.fusion("pick", parent, "seventeenth", status=3).stderr
    assert "had freed 2 entries" in "".join(child(project, "retry", of=parent)["warnings"])


def test_a_lineage_that_does_not_follow_from_the_parent_is_unproven(project, parent):
    child(project, "pick", "sloppy", "--waive", "C2", of=parent["run"])
    export = exported(project)
    verified, change = verify(export), structs.replace
    ours, earlier = (Contract.parse((folder / "dod.lock.md").read_bytes()) for folder in (export, export / "parent"))
    spec = verified.run.spec
    credited = [change(spec.inheritance.entries[0], author="good")]
    for said, forged, contract in [
        ("did not have", change(spec, inheritance=change(spec.inheritance, entries=credited)), ours),
        ("not held to the tests", change(spec, inheritance=change(spec.inheritance, baseline=None)), ours),
        ("wrong entries", change(spec, parent=change(spec.parent, entry=None)), ours),
        ("waiver", change(spec, parent=change(spec.parent, kind="retry", entry=None)), ours),
        ("waiver", change(spec, parent=change(spec.parent, by="another")), ours),
        ("another base", spec, change(ours, base="0" * 40)),
        ("`scope`", spec, change(ours, scope=["docs/**"])),
        ("criteria", spec, change(ours, criteria=ours.criteria[:1])),
    ]:
        with pytest.raises(Unproven, match=said):
            check_lineage(replace(verified.run, spec=forged), contract, verified.parent.run, earlier)


def test_a_run_with_one_entry_and_no_verdict_is_revised_from_that_entry(project, parent):
    project.judge("down", "sys.exit(1)")
    project.tournament(candidates=["idle"], jury=["down"], integrate="never")
    child(project, "revise", "Refuse None.", "--from", "zorblax", of=parent["run"], status=3)
    project.tournament(candidates=["good"], jury=["fair"])
    assert entry_by(child(project, "revise", "Refuse None."), "zorblax")["tree"] == entry_by(parent, "zorblax")["tree"]
