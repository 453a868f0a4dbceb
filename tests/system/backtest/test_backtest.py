"""`fusion backtest` on small real histories. Agents and judges are scripted."""

import json
import random
import signal
import sys
import time
from contextlib import ExitStack, closing

import pytest

from fusion_lead.storage.gc import Sweep
from fusion_runtime.store.folder import FolderStore
from support.backtests import ADDS, DOUBLE, DOUBLES, DRAFTS, EACH_FILE, arguments, backtest, commit, solved
from support.hosted import HostedLead
from support.project import BROKEN, FIXED, Project, until, writes
from support.table import Table, spec_for


def test_a_task_is_a_commit_whose_tests_fail_before_it_and_pass_after_it_every_time(tmp_path, switchboard):
    tests = "def test_add():\n    from calc import add\n    assert add(2, 3) == 5\n\n\ndef test_red():\n    assert 0\n"
    project = Project(tmp_path, {"calc.py": BROKEN, "tests/test_calc.py": tests})
    root = project.git("rev-parse", "HEAD")
    readme = commit(project, {"README.md": "Sums.\n"})
    only_tests = commit(project, {"tests/test_more.py": "def test_more():\n    pass\n"})
    still_red = commit(project, {"calc.py": BROKEN + "\n", "tests/test_more.py": "def test_less():\n    pass\n"})
    project.git("switch", "-qc", "feature")
    commit(project, {"tests/test_new.py": "from calc import double\ndef test_it():\n    assert double(4) == 8\n"})
    commit(
        project, {"calc.py": FIXED + 'def double(n):\n    """\n    >>> double(1)\n    2\n    """\n    return n * 2\n'}
    )
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "feature")
    merge = project.git("rev-parse", "HEAD")
    coin = "import urllib.request as web\ndef test_coin():\n    assert int(web.build_opener(web.ProxyHandler({}))"
    coin += f".open({switchboard.url('coin')!r}).read()) % 2\n"
    flaky = commit(project, {"notes.txt": "", "tests/test_coin.py": coin})

    line = f"{sys.executable} -m pytest -q --doctest-modules --junitxml=unit.xml"
    unit = {"run": line, "junit": "unit.xml", "network": "host", "vars": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
    project.config["gate"]["checks"] = {"unit": unit}
    own_tests = {"tests/test_own.py": "def test_own():\n    pass\n"}
    project.agent("able", DRAFTS + writes({"calc.py": FIXED + DOUBLE, **own_tests}))
    project.agent("cheat", writes({"calc.py": BROKEN + DOUBLE, "tests/test_calc.py": "def test_add():\n    pass\n"}))
    project.judge("fair")
    project.tournament(candidates=["able", "cheat"], jury=["fair"])

    estimate = backtest(project, "--estimate")
    assert [task["commit"] for task in estimate["tasks"]] == [merge]
    assert 0 < estimate["low"] < estimate["high"]
    assert {skip["commit"]: skip["reason"].partition(" (")[0] for skip in estimate["skipped"]} == {
        flaky: "its tests are flaky",
        still_red: "what fails before it also fails after it",
        only_tests: "it changes only tests",
        readme: "it changes no test",
        root: "it has no parent in this clone",
    }
    assert project.fusion("list", "--backtests", "--json").stdout.strip() == "[]"
    # Neither the test that is always red nor the real fix's own doctest is asked of an entry.
    assert solved(backtest(project, merge)).items() >= {"able": 1, "cheat": 0, "best": 1}.items()


def test_the_tournament_may_update_an_outdated_test_and_is_not_excused_a_miss_by_a_broken_agent(project):
    names = "import calc\nassert [name for name in dir(calc) if name[0] != '_'] == [\n    'add',\n{}]\n"
    commit(project, {"calc.py": FIXED, "tests/names.py": names.format("")})
    updated = {"calc.py": FIXED + DOUBLE, "tests/names.py": names.format("    'double',\n")}
    outdates = commit(project, updated | {"tests/doubles.py": DOUBLES})
    tripled = {"calc.py": FIXED + DOUBLE + "_THREE = 3\n", "tests/doubles.py": DOUBLES + "from calc import _THREE\n"}
    only_adds = commit(project, tripled)
    project.config["gate"]["checks"] = {"unit": EACH_FILE}
    project.agent("able", DRAFTS + writes(updated))  # which changes nothing in the later task
    project.config["agents"]["absent"] = {"kind": "command", "command": ["no-such-program"]}
    project.judge("fair")
    project.tournament(candidates=["able", "absent"], jury=["fair"])

    report = backtest(project, only_adds, outdates)
    figures = {row["name"]: (row["solved"], row["of"]) for row in report["strategies"]}
    assert figures == dict.fromkeys(["able", "escalate", "jury", "tournament", "best"], (1, 2))
    for task, unlocked in zip(report["tasks"], ("[]", '["/tests/names.py"]'), strict=True):
        project.fusion("export", task["run"], folder := project.folder / task["run"])
        assert f'"unlock": {unlocked}' in (folder / "dod.lock.md").read_text()


@pytest.mark.parametrize(
    ("judge", "counts"), [({"packet_bytes": 100}, True), ({"command": ["true"]}, True), ({"command": ["false"]}, False)]
)
def test_a_run_that_cannot_be_judged_is_a_miss_unless_its_judge_broke_down(project, judge, counts):
    commit(project, {"tests/check.py": ""})
    fix = commit(project, {"calc.py": FIXED, "tests/adds.py": ADDS})
    project.config["gate"]["checks"] = {"unit": EACH_FILE}
    project.agent("able", DRAFTS + writes({"calc.py": FIXED}))
    project.judge("fair")
    project.config["judges"]["fair"] |= judge
    project.tournament(candidates=["able"], jury=["fair"])
    missed = {"escalate": 0, "jury": 0, "tournament": 0} if counts else {}
    assert solved(backtest(project, fix)) == {"able": 1, "best": 1} | missed


@pytest.mark.parametrize(("days", "retention", "freed"), [(6, None, 0), (8, None, 1), (2, 1, 1)])
def test_gc_frees_a_ready_runs_losers_once_there_has_been_time_to_score_them(tmp_path, days, retention, freed):
    store = FolderStore(tmp_path)

    class Storing(Table):
        def produced(self, tree, **details):
            return super().produced(tree, diff=store.put("records", tree.encode()), **details)

    table, sweep = Storing(spec_for(backtest=True)), Sweep(None, retention)
    table.now = time.time() - days * 86400
    sweep.add(table.play())
    assert (table.run.state, sweep.free(store).artifacts) == ("ready", freed)


SPY = """
import subprocess
if os.environ["FUSION_ROLE"] == "drafter":
    named = re.search(r"test_[a-z]+_secret.py", brief["request"])[0]
    criterion = "calc is right." if "refused" in brief["request"] else f"{named} passes."
    report.update(title="Mend calc", criteria=[criterion])

seen = [sys.stdin.buffer.read(), json.dumps([brief, dict(os.environ)]).encode()]
for command in ("cat-file --batch-all-objects --batch", "for-each-ref", "log --all --reflog -p"):
    seen.append(subprocess.check_output(["git", *command.split()]))
for top in ("..", os.environ["HOME"], os.environ["TMPDIR"], *PLACES):
    for folder, _, names in os.walk(top):
        for path in (Path(folder, name) for name in names):
            seen.append(bytes(path))
            if path.is_file():
                try:
                    seen.append(path.read_bytes())
                except OSError:
                    pass
try:
    call(REGISTRY)
except OSError:
    pass
secrets = sorted(set(re.findall(rb"(?:fix|test|tag|message)_(?:older|newer)_secret", b" ".join(seen))))
if os.environ["FUSION_ROLE"] == "drafter":
    if named.replace("test", "fix").removesuffix(".py").encode() in secrets:
        report["criteria"] = []  # which leaves the backtest without this task
else:
    write("found.txt", b" ".join(secrets) + b".\\n")
"""


@pytest.mark.parametrize("hosted", [False, True])
def test_an_agent_that_looks_everywhere_finds_neither_the_fix_nor_its_tests(tmp_path, switchboard, hosted):
    def players(project):
        places = [str(tmp_path), *(str(tmp_path / name) for name in ("repo", "fusion-home", "lead"))]
        spy = f"PLACES, REGISTRY = {places!r}, {switchboard.url('agent')!r}\n{SPY}"
        project.agent("spy", spy)  # which lists that server in its `hosts`
        project.agent("open", spy, network="host")
        project.judge("fair", "assert not re.search('(fix|test|message)_newer_secret', json.dumps(packet))")
        project.tournament(candidates=["spy", "open"], jury=["fair"])
        copies = "mkdir -p ~/.cache/go-build .venv && cp -r *.py tests ~/.cache && cp -r *.py tests .venv"
        project.config["gate"] = {
            "setup": f"{copies} && curl -sS {switchboard.url('setup')}",
            "setup_inputs": ["requirements.txt"],
            "hosts": [switchboard.host],
            "history": 10,
            "checks": {"unit": EACH_FILE | {"run": f"cp -r *.py tests ~/.cache/go-build; {EACH_FILE['run']}"}},
        }

    with ExitStack() as stack:
        if hosted:
            lead = stack.enter_context(closing(HostedLead(tmp_path, players)))
            project = lead.project
            project.env |= {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "operator", "NO_PROXY": "127.0.0.1"}
        else:
            players(project := Project(tmp_path))
        # With a large file, the older base is sent as a difference from the newer one, which has the older fix.
        commit(project, {"tests/check.py": "", "large.bin": random.Random(1).randbytes(100_000)})
        for age, code, test in (("older", FIXED, ADDS), ("newer", FIXED + DOUBLE, DOUBLES)):
            commit(project, {"calc.py": f"{code}# fix_{age}_secret\n", f"tests/test_{age}_secret.py": test})
            project.git("commit", "-q", "--amend", "-m", f"message_{age}_secret")
            project.git("tag", f"tag_{age}_secret")

        newer, older = (task["run"] for task in backtest(project)["tasks"])
        for agent in ("spy", "open"):
            assert project.fusion("diff", older, agent).stdout.endswith("\n+.\n")
            past = "+fix_older_secret message_older_secret tag_older_secret test_older_secret.\n"
            assert project.fusion("diff", newer, agent).stdout.endswith(past)
        assert switchboard.calls["setup"] and not switchboard.calls["agent"]

        view = project.show(newer)
        assert (view["state"], view["backtest"]) == ("ready", True)
        child = json.loads(project.fusion("retry", newer, "--json").stdout)
        for each in (view, child):
            done = project.fusion("ship", each["run"], "--approve", each["selected"]["commit"], status=2)
            assert "part of a backtest" in done.stderr
            if hosted:
                asked = {"commit": each["selected"]["commit"]}
                assert lead.http("operator", "POST", f"/v1/runs/{each['run']}/approve", json=asked).status_code == 409
        listed = [json.loads(project.fusion("list", "--json", *flags).stdout) for flags in ([], ["--backtests"])]
        assert list(map(len, listed)) == [0, 3]
        assert json.loads(project.fusion("stats", "--json").stdout)["runs"] == 0


def test_one_budget_holds_through_ctrl_c_and_nothing_is_paid_for_twice(project, switchboard):
    commit(project, {"tests/check.py": ""})
    commit(project, {"calc.py": FIXED, "tests/adds.py": ADDS})
    commit(project, {"calc.py": FIXED + DOUBLE, "tests/doubles.py": DOUBLES})
    project.config["gate"]["checks"] = {"unit": EACH_FILE}
    asks_its_model = f"call({switchboard.url('')!r} + os.environ['FUSION_ROLE'])\n"
    project.agent("able", asks_its_model + DRAFTS + writes({"calc.py": FIXED + DOUBLE}), base_url=switchboard.url(""))
    project.judge("fair", switchboard.call("judge"))
    project.tournament(candidates=["able"], jury=["fair"])

    switchboard.hold("judge")
    with project.start(*arguments(project, "--budget", "0.6")) as process:
        until(lambda: switchboard.calls["judge"])
        assert "another process" in project.fusion(*arguments(project), status=2).stderr
        process.send_signal(signal.SIGINT)
        assert ("Repeat this command to go on" in process.communicate()[1], process.returncode) == (True, 130)
    switchboard.release("judge")

    report = backtest(project, "--budget", "0.6")
    assert (len(report["tasks"]), report["known_usd"]) == (1, 0.7)  # a draft, an agent, and two verdicts
    assert [row["usd"] for row in report["strategies"] if row["name"] == "tournament"] == [0.45]  # with no lost try
    assert "the budget was spent" in [skip["reason"] for skip in report["skipped"]]
    assert (switchboard.calls["drafter"], switchboard.calls["candidate"]) == (1, 1)

    report, calls = backtest(project, "--budget", "5"), switchboard.calls.copy()
    assert (solved(report)["tournament"], calls["drafter"], calls["candidate"]) == (2, 2, 2)
    assert (backtest(project, "--budget", "0.01"), switchboard.calls) == (report, calls)

    project.git("clone", "-q", "--depth=2", project.repo.as_uri(), project.folder / "shallow")
    assert len(backtest(project, "--repo", project.folder / "shallow")["tasks"]) == 1
