"""A team's list of runs in headless Chromium, on a hosted lead with two projects that forbids self-approval."""

import json
import re
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from fusion_contracts.api.requests import Choices, FollowUp
from fusion_contracts.settings.config import Tournament
from fusion_lead.api.app import create_app
from fusion_lead.api.auth.authenticator import Authenticator
from support import scenes
from support.hosted import HostedLead, usual_players
from support.project import until

UNSERVED = Tournament(candidates=["unserved"], jury=["fair"])


def players(project):
    usual_players(project)
    project.agent("idle", "")


@dataclass
class Team:
    lead: HostedLead
    request: object

    def submit(self, title, agent, project="payments", by="payments"):
        seats = Tournament(candidates=[agent], jury=["fair"], escalate=True)
        asked = replace(self.request, task=replace(self.request.task, title=title), tournament=seats, project=project)
        return self.lead.call(self.lead.desk.submit(asked, by=by, via="token")).run

    def ended(self, run):
        until(lambda: self.lead.call(self.lead.desk.summary(run)).state != "running")
        return self.lead.call(self.lead.desk.view(run))

    @contextmanager
    def page(self, browser, token, path="/", **options):
        with scenes.opened(browser, self.lead.url + path, **options) as page:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()
            yield page


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """Four runs that wait, behind 56 newer ones that do not."""
    folder = tmp_path_factory.mktemp("team")
    with pytest.MonkeyPatch.context() as patch, closing(HostedLead(folder, players, self_approval=False)) as lead:
        patch.setenv("FUSION_HOME", str(lead.project.home))
        lead.project.env |= {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "both", "NO_PROXY": "127.0.0.1"}
        team = Team(lead, lead.call(lead.prepare().send(lead.desk)))
        team.own = team.ended(team.submit("Own", "good"))
        team.other = team.ended(team.submit("Other", "good", "search", "search"))
        team.failed, team.hopeless = (team.ended(team.submit(title, "idle")) for title in ("Failed", "Hopeless"))
        for number in range(56):
            project = "payments" if number < 53 else "search"
            lead.call(lead.desk.cancel(team.submit(f"Filler {number}", "unserved", project, "nightly"), by="nightly"))
        yield team


def titles(page, group):
    return expect(page.locator(f"#{group} .run b"))


def test_runs_that_an_earlier_release_listed_are_found_however_old(team):
    store = team.lead.store
    closed = team.ended(team.submit("Closed", "idle", "search", "search")).run
    team.lead.call(team.lead.desk.reject(closed, "Not worth it", by="search"))
    for key in ("catalog/v1/indexed", *store.note_keys("records", "catalog/v1/open/")):
        store.remove_note("records", key)
    for key in store.note_keys("records", "catalog/v1/runs/"):
        stored = json.loads(store.read_note("records", key))
        earlier = {name: stored[name] for name in ("run", "state", "title", "project", "created")}
        if stored["state"] == "rejected":
            store.write_note("records", key, json.dumps(earlier).encode())
    listed = team.lead.project.fusion("list", "--waiting").stdout
    assert re.findall(r"(?m)^\w{12} +(\w+) +(\w+) .* (\w+)$", listed) == [
        ("failed", "decision", "Hopeless"),
        ("failed", "decision", "Failed"),
        ("ready", "review", "Other"),
        ("ready", "review", "Own"),
    ]


def test_filters_outlast_signing_in_and_paging_and_show_nobody_another_project(browser, team):
    with team.page(browser, "both", "/?submitter=NIGHT", viewport={"width": 360, "height": 740}) as page:
        page.get_by_label("Project").select_option("payments")
        page.get_by_role("button", name="Show").click()
        page.wait_for_url("**project=payments*")
        expect(page.locator("#clear")).to_be_visible()
        titles(page, "earlier").to_have_count(50)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("link", name="Older runs").click()
        titles(page, "earlier").to_have_text(["Filler 2", "Filler 1", "Filler 0"])
    with team.lead.browser("search") as client:
        assert not re.search("payments|Own|Hopeless", client.get("/").text)
        assert client.get("/?project=payments").status_code == 403


def test_a_banner_says_why_the_page_has_stopped_and_an_approval_says_that_it_was_not_recorded(browser, team):
    lead, path = team.lead, f"/runs/{team.other.run}"
    with team.page(browser, "operator", path, errors=["401", "ERR_CONNECTION"]) as page:

        def refused(why):
            page.get_by_role("button", name="Approve").click()
            expect(page.locator("#approve .status")).to_contain_text("Your approval was not recorded")
            page.evaluate("refresh()")
            expect(page.locator("#offline")).to_contain_text(why)

        lead.hang_up()
        refused("may be restarting")
        app, settings = lead.app, lead.config.server
        lead.app = create_app(lead.desk, Authenticator(settings, {}), settings)
        lead.listen()
        refused("has been revoked")
        lead.app = app
        page.evaluate("refresh()")
        expect(page.locator("#offline")).to_be_hidden()
        page.request.post(f"{lead.url}/sign-out")
        refused("You are signed out")
        page.locator("#offline").get_by_role("link", name="Sign in").click()
        expect(page.locator("[name=next]")).to_have_value(path)
    assert lead.call(lead.desk.view(team.other.run)).approvals == []


def test_a_team_works_through_what_waits_and_nobody_approves_their_own(browser, team):
    lead, own = team.lead, f"/runs/{team.own.run}"
    with team.page(browser, "both") as inbox:
        titles(inbox, "undecided").to_have_text(["Other", "Own"])
        titles(inbox, "failed").to_have_text(["Hopeless", "Failed"])
        expect(inbox.locator(f"#run-{team.failed.run} .why")).to_contain_text(team.failed.reason[1:100])
        expect(inbox).to_have_title("(4) Runs · Fusion")
        inbox.get_by_label("Submitter").fill("pay")

        with team.page(browser, "payments", own) as page:
            expect(page.locator("#barred")).to_contain_text("nobody approve their own work")
            expect(page.get_by_role("button", name="Approve")).to_have_count(0)
        with team.page(browser, "payments-approver", own) as page:
            page.get_by_role("button", name="Approve").click()
            expect(page.locator("#heading .pill")).to_have_text("Approved")
        lead.call(lead.desk.reject(team.hopeless.run, "Out of scope", by="both"))
        revision = FollowUp("revise", text="Be strict.", config=Choices(tournament=UNSERVED))
        child = lead.call(lead.desk.follow_up(team.other.run, revision, by="both")).run

        titles(inbox, "running").to_have_text(["Other"])
        titles(inbox, "undecided").to_have_count(0)
        titles(inbox, "approved").to_have_text(["Own"])
        titles(inbox, "failed").to_have_text(["Failed"])
        inbox.get_by_role("button", name="Show").click()  # what was typed has outlasted the update
        expect(inbox.locator(".run .pill")).to_have_text(["Approved", "Failed", "Closed"])

        inbox.goto(f"{lead.url}/?project=search")
        expect(inbox.locator(f"#earlier #run-{team.other.run}")).to_contain_text(f"Taken up by {child}")
        lead.call(lead.desk.cancel(child, by="both"))
        inbox.evaluate("refresh()")
        titles(inbox, "undecided").to_have_text(["Other"])
        lead.call(lead.desk.reject(team.other.run, "Too clever", by="both"))
        inbox.evaluate("refresh()")
        expect(inbox.locator(f"#earlier #run-{team.other.run} .pill")).to_have_text("Rejected")
        expect(inbox).to_have_url(f"{lead.url}/?project=search")
