"""What a family remembers, and the page's ways to act on it, in headless Chromium."""

import json

from playwright.sync_api import expect

from support import scenes
from support.project import FIXED, Project, writes
from support.scenes import opened

SIGNED = "# Written by Claude\n" + FIXED
GUARDED = SIGNED.replace("    return", "    assert a is not None\n    return")


def test_a_revision_withdraws_the_approval_shows_what_it_changed_and_replaces_its_parent(browser, tmp_path):
    project = Project(tmp_path)
    revising = "if 'Refuse None' in json.dumps(brief):\n    " + writes({"calc.py": GUARDED})
    project.agent("good", writes({"calc.py": SIGNED}) + revising)
    project.judge("fair", "rules['need'] = {'C3': 'is not None'}")
    project.tournament(candidates=["good"], jury=["fair"])
    parent = project.run()
    assert any("Written by Claude" in defect["text"] for defect in parent["known_defects"])
    with scenes.fusion_ui(project, "last") as link, opened(browser, link, errors=["not sent"]) as page:
        page.locator("#change .add i").last.click()
        page.keyboard.type("Refuse None")
        page.get_by_role("button", name="Approve").click()  # the warning is dismissed
        assert project.show()["approvals"] == []
        page.evaluate("window.confirm = () => true; undefined")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#headline")).to_have_text("Approved, and ready to ship")
        page.get_by_role("link", name="Review and send").first.click()
        page.get_by_role("button", name="Send to the agents").click()
        expect(page.locator("#since-review .add")).to_contain_text(["assert a is not None"], timeout=60_000)

    child = project.show()
    project.fusion("ship", child["run"], "--approve", child["selected"]["commit"])
    project.fusion("export", child["run"], tmp_path / "receipt")
    assert "Written by Claude" in project.fusion("verify", tmp_path / "receipt").stdout
    before = json.loads(project.fusion("show", parent["run"], "--json").stdout)
    assert (before["approvals"], before["replaced_by"]) == ([], child["run"])
    assert [run["replaced_by"] for run in json.loads(project.fusion("list", "--json").stdout)] == [None, child["run"]]


def test_a_failed_run_shows_its_log_at_the_top_and_can_be_closed_there(browser, tmp_path):
    project = Project(tmp_path)
    project.agent("bad", writes({"calc.py": "def add(a, b):\n    return 0\n"}))
    project.judge("fair")
    project.tournament(candidates=["bad"], jury=["fair"])
    project.run(status=1)
    with scenes.fusion_ui(project, "last") as link, opened(browser, link) as page:
        expect(page.locator("#decision #failure pre")).to_contain_text("Error")
        page.locator("#reject summary").click()
        page.get_by_role("button", name="Reject and close").click()
        expect(page.locator("#headline")).to_have_text("A person closed it")
