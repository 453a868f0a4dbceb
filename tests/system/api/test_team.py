"""A team that leaves its settings to the operator, under ceilings and with narrow tokens. All seats are scripted."""

import json
import random
from contextlib import closing

import pytest

from fusion_contracts.names import digest_of
from fusion_lead.api.auth.principal import Principal
from support.backtests import DRAFTS
from support.hosted import HostedLead, usual_players
from support.project import FIXED, writes


def players(project):
    usual_players(project)
    project.agent("wordy", DRAFTS + writes({"calc.py": FIXED}))
    project.agent("wrong", writes({"calc.py": "def add(a, b):\n    return a * b\n"}))


@pytest.fixture(scope="module")
def lead(tmp_path_factory):
    ceilings = {"search": {"agents": ["wordy"]}}
    with closing(HostedLead(tmp_path_factory.mktemp("team"), players, ceilings)) as lead:
        lead.project.env |= {"FUSION_SERVER": lead.url, "NO_PROXY": "127.0.0.1"}
        yield lead


def fusion(lead, token, *words, config=None, status=0):
    lead.project.env["FUSION_TOKEN"] = token
    if config:
        (file := lead.project.folder / "own.toml").write_text(config)
        words = (*words, "--config", file)
    return lead.project.fusion(*words, status=status)


def run(lead, token, *words, **options):
    return json.loads(fusion(lead, token, "run", lead.project.task, "--json", *words, **options).stdout)


def test_a_table_with_no_checks_or_no_jury_changes_only_its_own_keys(lead):
    config = "[gate]\ndisk_mb = 30000\n[tournament]\nescalate = true\n"
    view = run(lead, "payments", "--agent", "wrong", "--agent", "good", config=config)
    assert view["escalation"] == {"went_on": True, "reason": "the first agent's entry did not pass the gate"}
    assert lead.desk.archive.contract(view["contract"]).gate.disk_mb == 30000


def test_a_ceiling_on_agents_bars_only_a_follow_up_that_seats_another(lead):
    view, config = run(lead, "search", "--agent", "wordy"), "[budget]\nusd = 3\n"
    fusion(lead, "search", "pick", view["run"], "wordy", "--accept", config=config)
    assert 'the agent "good"' in fusion(lead, "search", "revise", view["run"], "More.", config=config, status=2).stderr


@pytest.mark.parametrize("submits_elsewhere", [False, True])
def test_the_role_ship_lands_with_no_config_file(lead, submits_elsewhere, monkeypatch):
    grants = [(["ship", "read"], ["payments"])]
    if submits_elsewhere:
        grants.append((["submit"], ["search"]))
    tokens = lead.app.state.authenticator._static
    monkeypatch.setitem(tokens, digest_of(b"lander").removeprefix("sha256:"), Principal.granted("lander", grants))
    lead.project.git("reset", "-q", "--hard", lead.project.git("rev-list", "--max-parents=0", "HEAD"))
    view = run(lead, "payments", "--agent", "good")
    approval = {"commit": view["selected"]["commit"], "landing": True}
    lead.http("payments-approver", "POST", f"/v1/runs/{view['run']}/approve", json=approval)
    lead.project.commit({"large": random.Random(submits_elsewhere).randbytes(100_000)})
    fusion(lead, "lander", "land", view["run"])
    pack = lead.call(lead.desk.trees(lead.call(lead.desk.resolve("last")))).base.pack
    assert lead.http("search", "HEAD", f"/v1/uploads/trees/{pack}").status_code == 404


def test_an_estimate_does_not_take_a_refusal_for_a_server_with_no_runs(lead):
    assert "does not know the token" in fusion(lead, "wrong", "run", lead.project.task, "--estimate", status=2).stderr


def test_a_refusal_after_something_is_spent_does_not_exit_as_bad_input(lead):
    config = '[tournament]\ncandidates = ["wordy", "good"]\n'
    said = fusion(lead, "search", "run", "--draft", "Mend it.", config=config, status=3).stderr
    assert 'the agent "good"' in said and "To go on: `fusion run " in said
    assert "goes on at the server" in fusion(lead, "payments-blind", "run", lead.project.task, status=3).stderr


def test_approving_everywhere_does_not_let_a_submitter_use_what_others_uploaded(lead, monkeypatch):
    reviewer = Principal.granted("reviewer", [(["approve", "read"], ["*"]), (["submit"], ["search"])])
    tokens = lead.app.state.authenticator._static
    monkeypatch.setitem(tokens, digest_of(b"reviewer").removeprefix("sha256:"), reviewer)
    path = f"/v1/uploads/hidden/{digest_of(b'tests')}"
    lead.http("operator", "PUT", path, content=b"tests")
    assert [lead.http(token, "HEAD", path).status_code for token in ("operator", "reviewer")] == [200, 404]
