"""Every way that a run can end, the command that Fusion advises there, and that it helps."""

import contextlib
import errno
import json
import re
import shlex
import signal
import sys

import msgspec
import pytest

from fusion_cli.terminal.summary import summary
from fusion_contracts.api.views import RunView
from fusion_gate.assessing.evidence import Gating
from fusion_lead.views.words import wording
from fusion_runtime.worker import attempts
from support.hosted import HostedLead
from support.project import FIXED, until, writes
from support.recorded import unpack
from support.terminal import on_a_terminal

FIX = writes({"calc.py": FIXED})
ROUGH = writes({"calc.py": FIXED + "# rough\n"})
DOWN = "sys.exit('overloaded')"
MUTE = "sys.exit()"  # unlike a judge that is down, it is asked again with no pause
OLD_TEST = "from calc import add\n\nassert add(4, 1) == {}\n"


def learns(first, cue):
    """An agent that does `first`, and gets it right only when its orders hold `cue`."""
    return f"exec({FIX!r} if {cue!r} in json.dumps(brief) else {first!r})"


def check(project, name, script, **settings):
    project.config["gate"]["checks"][name] = {"run": f"{sys.executable} -S {script}", "vars": {"PYTHONPATH": "."}}
    project.config["gate"]["checks"][name] |= {"retries": 0, **settings}


# Each of these sets the scene, and may return what the person does about the cause before typing the command.


def jury_outage(project):
    project.judge("fair", DOWN)
    return lambda: project.judge("fair")


def qa_outage(project):
    project.judge("fair", f"if packet['stage'] == 'qa': {MUTE}")
    return lambda: project.judge("fair")


def pass_2_outage(project):
    project.agent("good", ROUGH)
    project.agent("merger", FIX)
    project.judge("fair", f"rules['fail'] = {{'C2': 'rough'}}\nif packet['stage'] == 'pass2': {MUTE}")
    project.tournament(integrators=["merger"], integrate="always")
    return lambda: project.judge("fair", "rules['fail'] = {'C2': 'rough'}")


def integrator_outage(project):
    project.agent("good", ROUGH)
    project.agent("merger", "", command=["no-such-agent"])
    project.judge("fair", "rules['fail'] = {'C2': '+# rough'}")
    project.tournament(integrators=["merger"])
    return lambda: project.agent("merger", FIX)


def tool_missing_at_qa(project):
    project.config["gate"]["checks"]["late"] = {"run": "no-such-linter", "stage": "qa", "retries": 0}
    return lambda: project.config["gate"]["checks"]["late"].update(run="true")


def outdated_test(project):
    project.commit({"tests/old [1].py": OLD_TEST.format(3)})
    check(project, "old", "'tests/old [1].py'")
    project.agent("good", FIX + writes({"tests/old [1].py": OLD_TEST.format(5)}))


def missed_criterion(project):
    project.agent("good", learns(ROUGH, "C2 is met. A judge found it unmet: by the script."))
    project.judge("fair", "rules['fail'] = {'C2': '+# rough'}")


def failed_gate(project):
    project.agent("good", learns(writes({"calc.py": "def add(a, b):\n    return 0\n"}), "The check `unit` passes."))


def failed_gate_at_qa(project):
    project.commit({"tests/slow.py": "assert 'rough' not in open('calc.py').read(), 'it is ' + 'unpolished'\n"})
    check(project, "slow", "tests/slow.py", stage="qa")
    project.agent("good", learns(ROUGH, "The check `slow` passes."))


def budget_spent_at_qa(project):
    project.agent("hasty", ROUGH)
    project.judge("fair", "rules['prefer'] = ['rough']\nif packet['stage'] == 'qa': rules['fail'] = {'C1': 'rough'}")
    project.tournament(candidates=["good", "hasty"])
    project.config["budget"] = {"usd": 0.55}


def findings_of_qa(project):
    project.agent("good", learns(ROUGH, "has this: # rough") + "\nprint('Working.\\n\\nI left the old invoices.')")
    project.judge("fair", "rules['find'] = ['rough']")


def too_large_for_the_jury(project):
    project.judge("fair", packet_bytes=100)
    return lambda: project.judge("fair")


def broken_setup(project):
    project.config["gate"]["setup"] = "echo no such package; exit 1"
    return lambda: project.config["gate"].pop("setup")


def agent_that(source, **settings):
    def scene(project):
        project.agent("good", source, **settings)
        return lambda: project.agent("good", FIX)

    return scene


ENDINGS = {  # the scene, the state, what the terminal says, and the commands that help, the first-named first
    "jury outage": (jury_outage, "inconclusive", ["no quorum", "once the judges can answer"], ["retry", "pick"]),
    "QA outage": (qa_outage, "inconclusive", ["got no verdict"], ["retry"]),
    "pass 2 outage": (pass_2_outage, "inconclusive", ["no quorum"], ["retry"]),
    "integrator outage": (integrator_outage, "inconclusive", ["no-such-agent", "integrators can work"], ["retry"]),
    "tool missing at QA": (tool_missing_at_qa, "inconclusive", ["no-such-linter", "the gate can run"], ["retry"]),
    "outdated test": (outdated_test, "rejected", [r"--unlock 'tests/old \[1\].py'"], ["retry"]),
    "missed criterion": (
        missed_criterion,
        "rejected",
        ["it misses C2: Nothing else changes.", "--waive C2"],
        ["revise", "pick"],
    ),
    "failed gate": (failed_gate, "rejected", ["it fails the gate: `unit` failed"], ["revise"]),
    "failed gate at QA": (failed_gate_at_qa, "rejected", ["the log of `slow`", "it is unpolished"], ["revise"]),
    "budget spent at QA": (budget_spent_at_qa, "rejected", ["still standing is good", "not C1"], ["pick"]),
    "findings of QA": (findings_of_qa, "ready", ["finding at calc.py:3", "| I left the old invoices."], ["revise"]),
    "too large": (too_large_for_the_jury, "inconclusive", ["packet_bytes"], ["retry"]),
    "broken setup": (broken_setup, "inconclusive", ["no such package", "`setup` and checks work"], ["run"]),
    "no change": (agent_that("print('Which add?')"), "rejected", ["| Which add?", "says more"], ["run"]),
    "declined": (agent_that("report['declined'] = 'It cannot be.'"), "rejected", ["objection"], ["run"]),
    "tampered": (agent_that(writes({"fusion.toml": ""})), "rejected", ["protected paths"], ["run"]),
    "no agent": (agent_that("", command=["no-such-agent"]), "inconclusive", ["once the agents can work"], ["run"]),
}


@pytest.fixture
def project(project):
    project.agent("good", FIX)
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    return project


def typed(view):
    return msgspec.convert(view, RunView)


def advised(view, kind):
    """The arguments of the advised command of that kind, as a shell would split them."""
    program, *words = shlex.split(next(step["command"] for step in view["next"] if step["kind"] == kind))
    assert program == "fusion"
    return words


def follow(project, view, kind):
    return json.loads(project.fusion(*advised(view, kind), "--json").stdout)


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_advised_command_leads_to_a_run_that_is_ready(project, ending):
    scene, state, told, kinds = ENDINGS[ending]
    mend = scene(project)
    view = project.run(status=None)
    said = summary(typed(view))
    assert view["state"] == state
    assert all(words in said for words in [*told, *(step["command"] for step in view["next"])]), said
    ways = [step["kind"] for step in view["next"] if step["kind"] not in ("diff", "ship")]
    assert (ways[: len(kinds)], ways[-1]) == (kinds, "reject")
    if mend:
        mend()
        project.write_config()
    for kind in kinds:
        after = follow(project, view, kind)
        assert after["state"] == "ready"
        assert after["follow_up"]["accepted"] if not after["qa"] else after["qa"][-1]["findings"] == []


def test_a_patch_that_does_not_apply_is_run_again_once_it_is_mended(project):
    patch = project.folder / "my fix.patch"
    patch.write_text("--- a/calc.py\n+++ b/calc.py\n@@ -2 +2 @@\n-    return a * b\n+    return a + b\n")
    project.tournament(candidates=[])
    view = project.run("--patch", patch, status=1)
    patch.write_text(patch.read_text().replace("*", "-"))
    assert wording.gate_count(typed(view)) == "No entry was checked"
    assert follow(project, view, "run")["state"] == "ready"


def test_a_rebase_that_conflicts_is_tried_again_from_its_parent(project):
    parent = project.run()["run"]
    project.commit({"calc.py": "def add(a, b):\n    return b - a\n"})
    view = json.loads(project.fusion("rebase", parent, "--json", status=1).stdout)
    project.agent("merger", FIX)
    project.tournament(integrators=["merger"])
    project.write_config()
    after = follow(project, view, "rebase")
    assert (after["state"], after["parent"], after["base"]) == ("ready", parent, view["base"])


def test_a_stopped_run_shows_as_stopped_and_goes_on_by_resume_or_after_cancel_by_retry(project, switchboard):
    project.judge("fair", switchboard.call("fair"))
    switchboard.hold("fair")
    views = []
    for calls in (1, 2):
        with project.start(*project.run_args()) as process:
            until(lambda calls=calls: switchboard.calls["fair"] == calls)
            assert calls == 2 or project.show()["next"][0]["kind"] == "watch"
            process.send_signal(signal.SIGINT)
            process.communicate()
        views.append(project.show())
    assert [(view["state"], view["stopped"]) for view in views] == [("running", True)] * 2
    assert summary(typed(views[0])).startswith("STOPPED")
    assert project.fusion("list").stdout.count("stopped") == 2
    switchboard.release("fair")
    assert follow(project, views[0], "resume")["state"] == "ready"
    project.fusion(*advised(views[1], "cancel"))
    assert follow(project, project.show(), "retry")["state"] == "ready"


def test_every_reviewers_objection_is_kept_and_becomes_the_revision_which_ships(project):
    project.agent("good", learns(ROUGH, "it's $rough; and untested"))
    run = project.run()["run"]
    project.fusion("reject", run, "-m", "it's $rough")
    assert "it's $rough" in project.fusion("reject", run, "-m", "and untested").stdout
    view = project.show()
    assert [each["reason"] for each in view["rejections"]] == ["it's $rough", "and untested"]
    assert "$rough; rejected by" in view["reason"]
    assert wording.headline(typed(view)) == "A person said no"
    project.fusion(*advised(view, "export"))
    assert "is rejected" in project.fusion("verify", f"receipt-{run}").stdout

    child = follow(project, view, "revise")
    status, screen = on_a_terminal(project, *advised(child, "ship"), typed=b"y\n")
    assert (status, project.git("show", f"fusion/{child['run']}:calc.py")) == (0, FIXED.strip())
    assert f"follows run {run}" in screen


def test_a_servers_broken_gate_worker_is_named_and_every_hint_names_the_server(tmp_path, monkeypatch):
    def on_a_full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with contextlib.closing(HostedLead(tmp_path)) as lead:
        project = lead.project
        project.env |= {"FUSION_TOKEN": "operator", "NO_PROXY": "127.0.0.1"}
        with monkeypatch.context() as broken:
            broken.setattr(attempts, "RETRY_PAUSES", ())
            broken.setattr(Gating, "_read", on_a_full_disk)
            view = project.run("--server", lead.url, status=3)
        assert "disk is full" in view["reason"]
        assert view["next"][0]["why"].endswith("once the gate can run")
        after = follow(project, view, "retry")
        assert f'"..." --server {lead.url}' in summary(typed(after))
        refusal = project.fusion(*advised(after, "ship"), status=2).stderr
        hinted = re.search("`fusion (diff .*?)`", refusal)[1]
        assert "+    return a + b" in project.fusion(*hinted.split()).stdout


def test_runs_that_the_release_stored_get_advice(project):
    shown = unpack("format-1-endings", project.folder)
    first = {name: project.show(shown[name]["run"])["next"][0]["kind"] for name in ("inconclusive", "killed in pass 1")}
    assert first == {"inconclusive": "retry", "killed in pass 1": "resume"}
