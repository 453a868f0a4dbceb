"""Tokens, roles and projects, tried on every route that the app has."""

import msgspec
import pytest
from msgspec import structs

from fusion_contracts.api.requests import Shipment
from fusion_contracts.errors import Forbidden
from fusion_contracts.settings.config import Budget
from fusion_contracts.settings.gate import GateSettings

UNKNOWN_RUN = "0" * 12
FOLLOW_UPS = {"retry", "revise", "pick", "rebase", "trees", "pack"}
NEEDS = {
    "submit": {"submit", "draft", "get_draft", "cancel", "resume", *FOLLOW_UPS},
    "approve": {"approve", "record_shipment", "land", "carry", "reject", "abandon", "gc", "pick"},
    "submit or ship": {"has_upload", "stored_bases", "upload"},
}


@pytest.fixture(scope="module")
def operations(lead):
    paths = lead.http("operator", "GET", "/openapi.json").json()["paths"]
    return {op["operationId"]: (method, path) for path, methods in paths.items() for method, op in methods.items()}


def attempt(lead, token, operation, ready, run=None):
    """A call that would succeed, and change the run, if it were let through."""
    method, path = operation
    commit = ready.selected.commit
    path = path.format(run=run or ready.run, draft=UNKNOWN_RUN, bucket="trees", digest="sha256:" + "0" * 64)
    body = {"commit": commit, "reason": "no", "to": "branch", "target": "main"} if method == "post" else None
    return lead.http(token, method, path, params={"entry": ready.selected.entry}, json=body)


def untouched(lead, ready):
    return lead.remote("operator", lambda client: client.view(ready.run)) == ready


@pytest.mark.parametrize("token", [None, "not-a-token"])
def test_no_route_but_health_is_open(lead, operations, ready, token):
    everything = operations | {"document": ("get", "/openapi.json")}
    answers = {name: attempt(lead, token, operation, ready) for name, operation in everything.items()}
    assert {name for name, answer in answers.items() if answer.status_code != 401} == {"alive", "is_ready"}
    assert answers["get_run"].headers["www-authenticate"].startswith("Bearer")
    assert untouched(lead, ready)


def test_the_review_page_is_mounted_and_shows_nothing_without_a_token(lead, ready):
    for path in ("/", f"/runs/{ready.run}"):
        page = lead.http(None, "GET", path, follow_redirects=True)
        assert 'name="token"' in page.text
        assert ready.title not in page.text
    assert [lead.http(None, "GET", path).status_code for path in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize(
    ("token", "lacks"),
    [
        ("payments-reader", list(NEEDS)),
        ("payments-submitter", ["approve"]),
        ("payments-approver", ["submit"]),
    ],
)
def test_a_token_is_refused_what_its_roles_do_not_cover(lead, operations, ready, token, lacks):
    for name in set().union(*(NEEDS[role] for role in lacks)):
        assert attempt(lead, token, operations[name], ready).status_code == 403, name
    assert untouched(lead, ready)


def test_read_is_enough_to_read_and_nothing_else_is(lead, operations, ready):
    guarded = {name: op for name, op in operations.items() if op[1].startswith("/v1/")}
    reads = guarded.keys() - set().union(*NEEDS.values())
    assert {attempt(lead, "payments-reader", guarded[name], ready).status_code for name in reads} == {200}
    # Acting on a run answers with its view.
    viewing = reads | {name for name, (_, path) in guarded.items() if "{run}" in path}
    assert {attempt(lead, "payments-blind", guarded[name], ready).status_code for name in viewing} == {403}


def test_another_projects_run_is_exactly_as_one_that_does_not_exist(lead, operations, ready):
    on_runs = [operation for operation in operations.values() if "{run}" in operation[1]]
    assert len(on_runs) >= 12
    for operation in on_runs:
        foreign, unknown = (attempt(lead, "search", operation, ready, run) for run in (ready.run, UNKNOWN_RUN))
        assert foreign.status_code == unknown.status_code == 404, operation
        assert foreign.text.replace(ready.run, UNKNOWN_RUN) == unknown.text
    assert untouched(lead, ready)


def test_lists_prefixes_last_and_stats_hold_only_the_tokens_projects(lead, waiting, ready):
    own = lead.remote("search", lambda client: client.submit(waiting, by="ignored")).run
    newer = lead.remote("payments", lambda client: client.submit(waiting, by="ignored")).run

    def get(token, path, **query):
        return lead.http(token, "GET", path, params=query)

    assert {run["project"] for run in get("search", "/v1/runs").json()["runs"]} == {"search"}
    assert {run["project"] for run in get("search", "/v1/runs", state="running").json()["runs"]} == {"search"}
    assert get("search", "/v1/runs/last").json()["run"] == own
    assert get("both", "/v1/runs/last").json()["run"] == newer
    assert get("both", "/v1/runs/last", project="search").json()["run"] == own
    assert [get(token, f"/v1/runs/{ready.run[:8]}").status_code for token in ("search", "both")] == [404, 200]
    assert ['"good"' in get(token, "/v1/stats").text for token in ("search", "payments")] == [False, True]
    for path in ("/v1/runs", "/v1/stats", "/v1/runs/last"):
        assert get("search", path, project="payments").status_code == 403
    assert lead.http("search", "POST", "/v1/gc", params={"project": "payments"}).status_code == 403


def test_a_team_cancels_only_its_own_runs(lead, waiting):
    run = lead.remote("payments", lambda client: client.submit(waiting, by="ignored")).run
    assert lead.http("search", "POST", f"/v1/runs/{run}/cancel").status_code == 404
    assert lead.http("payments", "GET", f"/v1/runs/{run}").json()["state"] == "running"
    assert lead.http("payments-submitter", "POST", f"/v1/runs/{run}/cancel").json()["state"] == "cancelled"


@pytest.mark.parametrize(
    ("token", "named", "project"),
    [
        ("payments", "default", "payments"),
        ("payments", "search", None),
        ("both", "search", "search"),
        ("both", "default", None),
        ("operator", "default", "default"),
    ],
)
def test_a_token_submits_only_to_its_projects_and_need_not_name_its_only_one(lead, waiting, token, named, project):
    body = msgspec.json.encode(structs.replace(waiting, project=named))
    answer = lead.http(token, "POST", "/v1/runs", content=body)
    assert (answer.status_code, answer.json().get("project")) == (201 if project else 403, project)


def test_the_operators_policy_holds_for_the_project_that_the_run_lands_in(lead, waiting):
    lavish = structs.replace(waiting, budget=Budget(usd=1000))
    assert lead.remote("search", lambda client: client.submit(lavish, by="ignored")).budget.usd == 7
    nosy = structs.replace(waiting, gate=GateSettings(env=["NOT_ALLOWED"]))
    with pytest.raises(Forbidden, match="gate_env"):
        lead.remote("search", lambda client: client.submit(nosy, by="ignored"))


def test_the_approver_in_the_record_is_the_token_whatever_the_client_says(lead, finish):
    view = finish()
    commit = view.selected.commit

    async def ship(client):
        await client.approve(view.run, commit, by="somebody else")
        return await client.shipped(view.run, Shipment("branch", "fusion/x", commit), by="somebody else")

    shipped = lead.remote("payments-approver", ship)
    assert (shipped.state, [approval.by for approval in shipped.approvals]) == ("shipped", ["payments-approver"])
    assert lead.call(lead.desk.load(view.run)).spec.submitter == "payments"
