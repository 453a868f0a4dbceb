"""Logging in at an issuer and signing out, on two replicas that take requests in turn."""

import html
import itertools
import re
import time
from urllib.parse import urlsplit

import httpx2
import pytest
from playwright.sync_api import expect

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.server import Grant, LoginSettings, OidcSettings, ServerSettings
from fusion_lead.api.app import create_app
from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.api.auth.signed_in import Credential, SignedIn
from fusion_lead.service import Lead
from fusion_lead.storage.seal import Keys
from support import scenes
from support.issuer import AUDIENCE, CLIENT, CLIENT_SECRET, running_issuer

GROUPS = {
    "/payments/leads": Grant(["read", "approve"], ["payments"]),
    "search team": Grant(["read", "submit", "approve"], ["search"]),
    "submitters": Grant(["submit"], ["payments"]),
    "auditors": Grant(["read"], ["*"]),
}


def settings(issuer, url):
    login = LoginSettings(CLIENT, url, "CLIENT_SECRET")
    return ServerSettings(oidc=OidcSettings(issuer.url, AUDIENCE, projects_claim="groups", groups=GROUPS, login=login))


@pytest.fixture(scope="module")
def site(lead):
    """The page's address. To a browser it is another site than the issuer's."""
    return f"http://localhost:{lead.port}"


@pytest.fixture(scope="module")
def issuer(lead, site):
    """While it runs, the lead's port is served by two replicas, caught in the middle of a change of seal key."""
    own, other = lead.desk.keys.seal, b"n" * 32
    with running_issuer() as issuer:
        server, apps = settings(issuer, site), []
        for present, earlier in ((own, other), (other, own)):
            keys = Keys(present, lead.desk.keys.signing, (earlier,))
            desk = Lead(lead.desk.bus, lead.store, lead.project.folder / "cache", keys, lead.config, hosted=True)
            apps.append(create_app(desk, Authenticator(server, {"CLIENT_SECRET": CLIENT_SECRET}), server))
        turns = itertools.cycle(apps)

        def balance(first, scope, receive, send):
            for_site = dict(scope["headers"])[b"host"].startswith(b"localhost")
            return (next(turns) if for_site else first)(scope, receive, send)

        lead.intercept = balance
        yield issuer
        lead.intercept = None


@pytest.fixture
def client(site):
    with httpx2.Client(base_url=site, trust_env=False, headers={"Origin": site}) as client:
        yield client


def way_back(client, issuer, **person):
    issuer.person = person
    page = client.get("/sign-in/oidc", follow_redirects=True)
    return html.unescape(re.search(r'href="(.*?)"', page.text)[1])


def test_in_chromium_a_person_logs_in_approves_and_signs_out_and_the_old_cookie_is_refused(
    lead, site, issuer, finish, ready, client
):
    view = finish()
    issuer.person = {"sub": "reviewer-7", "groups": ["/payments/leads"]}
    with scenes.chromium() as browser, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{site}/runs/{view.run}")
        page.get_by_role("link", name="Log in with single sign-on").click()
        page.get_by_role("link", name="Continue").click()
        page.wait_for_url(f"{site}/runs/{view.run}")
        page.locator("#approve button").click()
        expect(page.locator("#approve")).to_have_count(0)
        approvals = lead.http("operator", "GET", f"/v1/runs/{view.run}").json()["approvals"]
        assert [each["by"] for each in approvals] == ["reviewer-7"]

        page.goto(f"{site}/runs/{ready.run}")
        form = {"proof": page.locator("#approve [name=proof]").input_value(), "commit": ready.selected.commit}
        [cookie] = context.cookies(site)
        client.headers["Cookie"] = f"{cookie['name']}={cookie['value']}"
        assert [client.get("/").status_code for _ in "ab"] == [200, 200]
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url(f"{site}/sign-in")
        context.add_cookies([cookie])
        page.goto(f"{site}/runs/{ready.run}")
        assert urlsplit(page.url).path == "/sign-in"
    for _ in "ab":
        answer = client.post(f"/runs/{ready.run}/approve", data=form)
        assert (answer.status_code, "Your approval was not recorded" in answer.text) == (401, True)
    assert lead.http("operator", "GET", f"/v1/runs/{ready.run}").json()["approvals"] == []


@pytest.mark.parametrize(
    ("person", "said"),
    [
        ({"nonce": "another"}, "not for this login"),
        ({"azp": "another"}, "not for this login"),
        ({"aud": AUDIENCE}, "Audience"),
        ({"exp": 1}, "expired"),
        ({"groups": ["/other/payments", "/other/auditors"], "roles": ["read"]}, "may read no project"),
        ({"groups": None, "projects": [], "_claim_names": {"groups": "src1"}}, "too many groups"),
        ({"groups": None, "projects": [], "hasgroups": True}, "too many groups"),
    ],
)
def test_an_id_token_that_does_not_fit_opens_no_session(client, issuer, person, said):
    answer = client.get(way_back(client, issuer, **{"groups": ["auditors"]} | person))
    assert (answer.status_code, said in answer.text, client.get("/").status_code) == (403, True, 303)


def test_a_login_ends_only_in_the_browser_that_began_it_and_only_once(client, issuer):
    stale, back = (way_back(client, issuer, groups=["auditors"]) for _ in "ab")
    assert "another tab" in client.get(stale).text
    assert "another tab" in httpx2.get(back, trust_env=False).text
    assert "access_denied" in client.get(back.replace("code=", "error=access_denied&x=")).text
    cookies = dict(client.cookies)
    assert client.get(back).status_code == client.get("/").status_code == 200
    assert "invalid_grant" in httpx2.get(back, cookies=cookies, trust_env=False).text


def test_a_refused_login_keeps_the_link_even_if_it_has_expired(client, issuer):
    issuer.person = {"groups": ["nobody"]}
    page = client.get("/sign-in/oidc?next=/runs/4f2a", follow_redirects=True)
    back = html.unescape(re.search(r'href="(.*?)"', page.text)[1])
    for answer in (client.get(back), httpx2.get(back, trust_env=False)):
        assert (answer.status_code, 'oidc?next=/runs/4f2a"' in answer.text) == (403, True)


def test_a_role_in_one_project_gives_nothing_in_another(lead, client, issuer, ready):
    groups, path = ["search team", "/auditors"], f"/runs/{ready.run}"
    client.get(way_back(client, issuer, groups=groups))
    page = client.get(path)
    assert (page.status_code, 'id="approve"' in page.text) == (200, False)
    bearer = {"Authorization": f"Bearer {issuer.token(groups=groups, roles=None)}"}
    body = {"commit": ready.selected.commit, "reason": "no", "to": "branch", "target": "main"}
    paths = client.get("/openapi.json", headers=bearer).json()["paths"]
    acts = [name for name, methods in paths.items() if "{run}" in name and "post" in methods]
    assert {client.post(act.format(run=ready.run), json=body, headers=bearer).status_code for act in acts} == {403}
    assert client.post("/v1/gc?project=payments", headers=bearer).status_code == 403
    assert client.get(f"/v1{path}", headers=bearer).status_code == 200

    client.get(way_back(client, issuer, groups=[*groups, "submitters"]))
    body["proof"] = re.search(r'name="proof" value="(\w+)"', client.get(path).text)[1]
    bearer = {"Authorization": f"Bearer {issuer.token(groups=[*groups, 'submitters'], roles=None)}"}
    answers = [client.post(f"{path}/{act}", data=body) for act in ("approve", "reject", "pick")]
    for answer in (*answers, client.post(f"/v1{path}/pick", json={"entry": "wordy"}, headers=bearer)):
        assert (answer.status_code, "in the project" in answer.text) == (403, True)


def test_keycloaks_path_of_a_group_names_a_project(client, issuer, ready):
    for group, status in (("/payments", 200), ("/other/payments", 404), ("/*", 404)):
        bearer = {"Authorization": f"Bearer {issuer.token(groups=[group])}"}
        assert client.get(f"/v1/runs/{ready.run}", headers=bearer).status_code == status


def test_a_session_expires_and_the_next_one_clears_its_note(lead, monkeypatch):
    sessions = SignedIn(lead.store)
    ticket = sessions.add(Credential("a-token"), 60)
    assert sessions.find(ticket).token == "a-token"
    [note, *_] = lead.store.note_keys("records", "sessions/v1/")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 62)
    with pytest.raises(Unauthenticated):
        sessions.find(ticket)
    sessions.add(Credential("another"), 60)
    assert lead.store.read_note("records", note) is None


def test_a_missing_client_secret_stops_the_lead(issuer, site):
    with pytest.raises(BadInput, match="CLIENT_SECRET is not set"):
        Authenticator(settings(issuer, site), {})
