"""Follow-ups from the review page, in headless Chromium. Agents and judges are scripted."""

import json
import re
import sys

import pytest
from playwright.sync_api import expect

from support import scenes
from support.project import FILES, FIXED, Project, entry_by, until, writes
from support.scenes import opened

GUARDED = "def add(a, b):\n    assert a is not None\n    return a + b\n"
WORDS = 'Refuse None, "é" & <b>all</b>'


def runs(project):
    return json.loads(project.fusion("list", "--json").stdout)


def test_a_person_comments_on_a_line_requests_changes_follows_the_child_and_approves_it(browser, tmp_path, switchboard):
    project = Project(tmp_path)
    revising = f"if 'Refuse None' in json.dumps(brief):\n    {switchboard.call('reviser').strip()}\n"
    project.agent("good", writes({"calc.py": FIXED}) + revising + "    " + writes({"calc.py": GUARDED}))
    project.judge("fair", "rules['need'] = {'C3': 'is not None'}")
    project.tournament(candidates=["good"], jury=["fair"])
    parent = project.run()["run"]
    switchboard.hold("reviser")
    with scenes.fusion_ui(project, "last") as link, opened(browser, link, errors=["400"]) as page:
        page.locator("#change .add i").last.click()
        page.keyboard.type(WORDS)
        page.locator("#change .code").focus()
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        page.keyboard.type("Good")

        # Neither an update, nor a reload, nor an error takes the words away.
        project.fusion("ship", parent, "--approve", project.show()["selected"]["commit"])
        expect(page.locator("#headline")).to_have_text("Shipped")
        page.keyboard.type(" riddance")
        page.reload()
        expect(page.get_by_label("Comment on calc.py:2 (deleted)")).to_have_value("Good riddance")
        page.get_by_role("link", name="Review and send").first.click()
        page.get_by_label("What should change").fill("Be strict.")
        project.config_file.write_text("[judges")
        page.get_by_role("button", name="Send to the agents").click()
        expect(page.locator("#actions [role=alert]")).to_contain_text("fusion.toml")

        project.write_config()
        page.get_by_role("button", name="Send to the agents").dblclick()
        expect(page.locator("#headline")).to_have_text("Pass 1: agents are at work")
        expect(page.locator("#family")).to_contain_text(re.compile(f"asked for changes to.*{parent}", re.DOTALL))
        page.evaluate("window.neverReloaded = true")
        switchboard.release("reviser")
        expect(page.locator("#change")).to_contain_text("assert a is not None")
        assert page.evaluate("window.neverReloaded")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#headline")).to_have_text("Approved, and ready to ship")

        child = project.show()
        page.locator("#family").get_by_role("link", name=parent).click()
        expect(page.locator("#family")).to_contain_text(f"Followed by a revise: run {child['run']}")
        expect(page.locator(".comment")).to_have_count(0)
        page.get_by_role("link", name="Runs").click()
        expect(page.locator(f"#run-{child['run']}")).to_contain_text(f"Revise of {parent}")
    assert child["criteria"][-1]["text"].split("\n") == [
        "Be strict.",
        "In calc.py, line 2 of the base: Good riddance",
        f"In calc.py, line 2 of the reviewed entry: {WORDS}",
    ]
    assert [each["commit"] for each in child["approvals"]] == [child["selected"]["commit"]]
    assert (len(runs(project)), switchboard.calls["reviser"]) == (2, 1)


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    """A run whose judge finds that nothing meets C2."""
    project = Project(tmp_path_factory.mktemp("refused"))
    project.agent("terse", writes({"calc.py": FIXED}))
    project.agent("wordy", writes({"calc.py": FIXED + "# " + "long " * 500 + "\n"}) + "print('I left the invoices.')")
    project.agent("puzzled", "print('Which add?')")
    project.judge("fair", "rules.update(need={'C2': 'the moon'}, find=['# long'])")
    project.tournament(candidates=["terse", "wordy", "puzzled"], jury=["fair"])
    project.view = project.run(status=1)
    with scenes.fusion_ui(project, project.view["run"]) as project.link:
        yield project


def test_a_person_picks_another_entry_waives_what_it_missed_and_sees_what_was_said_of_it(browser, refused):
    with opened(browser, refused.link) as page:
        for step in refused.view["next"]:
            expect(page.locator("#next").get_by_text(step["command"], exact=True)).to_be_visible()
        expect(page.locator("#advice")).to_contain_text("It misses C2: Nothing else changes.")
        expect(page.locator("#closing")).to_contain_text("Which add?")
        page.get_by_text("Pick another entry").click()
        page.locator("#rivals").get_by_role("link", name="wordy").click()
        form = page.locator(f"#pick-{entry_by(refused.view, 'wordy')['id']}")
        form.get_by_label("Waive C2").check()
        form.get_by_role("button", name="Pick wordy").click()
        expect(page.locator("#headline")).to_have_text("Ready for your decision")
        expect(page.locator("#family")).to_contain_text("waived C2: Nothing else changes.")
        expect(page.locator("#defects")).to_contain_text("calc.py:3")
        expect(page.locator("#closing")).to_contain_text("I left the invoices.")
        expect(page.locator("#change")).to_contain_text("# long")


def test_a_person_accepts_the_best_entry_and_sees_its_defects_beside_the_approval(browser, refused):
    with opened(browser, refused.link) as page:
        expect(page.locator("#advice")).to_contain_text("C2 is not met. by the script")
        page.locator("#actions").get_by_text("Accept with its defects").click()
        page.locator("#actions").get_by_role("button", name="Accept it").click()
        expect(page.locator("#headline")).to_have_text("Ready for your decision")
        expect(page.locator("#family")).to_contain_text("accepted")
        expect(page.locator("#defects")).to_contain_text(f"by the script Named by fair in run {refused.view['run']}")
        expect(page.get_by_role("button", name="Approve")).to_be_in_viewport()
        expect(page.locator("#defects")).to_be_in_viewport()


def test_a_retry_unlocks_the_ticked_test_and_uses_the_config_as_it_is_now(browser, tmp_path):
    old, test = "tests/old [1].py", "from calc import add\n\nassert add(4, 1) == {}\n"
    project = Project(tmp_path, FILES | {old: test.format(3)})
    project.config["gate"]["checks"]["unit"] |= {"run": f"{sys.executable} -S '{old}'", "retries": 0}
    project.agent("good", writes({"calc.py": FIXED, old: test.format(5)}) + "print('I left the invoices.')")
    project.judge("fair", "rules['prefer'] = ['# merged']")
    project.tournament(candidates=["good"], jury=["fair"])
    project.run(status=1)
    project.agent("merger", writes({"calc.py": FIXED + "# merged\n"}) + "print('Merged.')")
    project.tournament(integrators=["merger"], integrate="always")
    project.write_config()
    with scenes.fusion_ui(project, "last") as link, opened(browser, link) as page:
        expect(page.locator("#advice")).to_contain_text("It fails the gate")
        page.get_by_text("Retry…").click()
        page.get_by_label(f"Let entries change {old}").check()
        page.get_by_role("button", name="Judge them again").click()
        expect(page.locator("#headline")).to_have_text("Ready for your decision")
        expect(page.locator("#decision")).to_contain_text("final by merger")
        # What the final was built on is part of it, so its maker's words count too.
        expect(page.locator("#closing blockquote")).to_have_text(["Merged.", "I left the invoices."])


def test_an_export_says_where_the_rest_of_a_long_line_is_and_offers_no_form(refused, tmp_path):
    refused.fusion("export", refused.view["run"], tmp_path / "export")
    html = (tmp_path / "export/review.html").read_text()
    [command] = re.findall(r"and 502 more characters: <code>fusion ([^<]*)</code> prints them", html)
    assert "long " * 500 in refused.fusion(*command.split()).stdout
    assert re.search(r"more characters are in the export&#39;s run\.json", html)
    assert "long " * 499 in (tmp_path / "export/run.json").read_text()
    assert "I left the invoices." in html
    assert "<form" not in html


def test_a_stopped_run_and_then_a_cut_off_entry_that_fails_a_check_at_qa_say_so(browser, tmp_path, switchboard):
    project = Project(tmp_path)
    project.agent("slow", writes({"calc.py": FIXED + "# rough\n"}) + "import time; time.sleep(600)", timeout=2)
    project.judge("fair", switchboard.call("judge"))
    project.tournament(candidates=["slow"], jury=["fair"])
    project.config["gate"]["checks"]["late"] = {"run": "! grep rough calc.py", "stage": "qa"}
    switchboard.hold("judge")
    with project.start(*project.run_args()) as process:
        until(lambda: switchboard.calls["judge"])
        process.terminate()
    switchboard.release("judge")
    with scenes.fusion_ui(project, "last") as link, opened(browser, link) as page:
        expect(page.locator("#headline")).to_have_text("Stopped")
        resume = page.locator("#next .command").first.inner_text().split()
        project.fusion(*resume[1:], status=1)
        expect(page.locator("#headline")).to_have_text("Nothing passed QA")
        expect(page.locator("#decision")).to_contain_text("The check late failed")
        expect(page.locator("#decision .log")).to_contain_text("# rough")
        expect(page.locator("#closing")).to_contain_text("slow was cut off")
        expect(page.locator("#next")).to_contain_text("fusion revise")
