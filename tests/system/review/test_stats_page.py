"""The page of stats in headless Chromium, on a hosted lead with two projects."""

from contextlib import closing

from playwright.sync_api import expect

from support import scenes
from support.hosted import HostedLead


def test_a_person_sees_what_their_own_projects_spent_and_narrows_it_on_a_phone(browser, tmp_path):
    with closing(HostedLead(tmp_path)) as lead:
        project = lead.project
        project.env |= {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "both", "NO_PROXY": "127.0.0.1"}
        shipped = project.run("--project", "payments", "--agent", "good", "--escalate")
        project.fusion("ship", shipped["run"], "--approve", shipped["selected"]["commit"])
        project.run("--project", "search", "--agent", "wordy", "--escalate")

        def sign_in(page, token):
            page.locator("[name=token]").fill(token)
            page.keyboard.press("Enter")

        with scenes.opened(browser, lead.url, viewport={"width": 360, "height": 740}) as page:
            sign_in(page, "both")
            page.get_by_role("link", name="Stats").click()
            expect(page.locator("#headlines b")).to_have_text(["$0.70", "$0.70", "100%"])
            expect(page.locator("#spend rect").last).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            page.get_by_label("Project").select_option("search")
            page.get_by_role("button", name="Show").click()
            expect(page.locator("#candidates tbody th")).to_have_text(["wordy"])
            page.get_by_label("From").fill("2020-01-01")
            page.get_by_label("To", exact=True).fill("2020-01-31")
            page.get_by_role("button", name="Show").click()
            expect(page.locator("main")).to_contain_text("No run has ended in this range")

        with scenes.opened(browser, f"{lead.url}/stats", errors=["403", "400"]) as page:
            sign_in(page, "payments-reader")
            expect(page.locator("#headlines b")).to_have_text(["$0.35", "$0.35", "100%"])
            assert "search" not in page.locator("main").inner_html() and "wordy" not in page.content()
            queries = ("project=search", "from=soon", "from=2026-02-01&to=2026-01-01", "from=0001-01-01&to=9999-12-31")
            assert [page.goto(f"{lead.url}/stats?{query}").status for query in queries] == [403, 400, 400, 200]
