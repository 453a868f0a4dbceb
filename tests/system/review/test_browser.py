"""The review page in headless Chromium, served by `fusion ui`. Agents and judges are scripted."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from support import scenes
from support.project import FIXED, entry_by, until, writes
from support.scenes import opened


@pytest.fixture(scope="module")
def ready(tmp_path_factory):
    project = scenes.contest(tmp_path_factory.mktemp("ready"))
    project.view = project.run()
    with scenes.fusion_ui(project, "last") as project.link:
        yield project


def test_a_person_follows_a_live_run_opens_a_dissent_follows_a_citation_and_approves(browser, tmp_path, switchboard):
    project = scenes.contest(tmp_path, switchboard.call)
    switchboard.hold("candidates")
    switchboard.hold("integrator")
    with project.start(*project.run_args()):
        until(lambda: switchboard.calls["candidates"])
        with scenes.fusion_ui(project, "last") as link, opened(browser, link) as page:
            page.evaluate("window.neverReloaded = true")
            expect(page.locator("#headline")).to_have_text("Pass 1: agents are at work")
            page.wait_for_event("response", lambda reply: reply.status == 304)  # time passes with no step
            expect(page.locator("#elapsed")).not_to_have_text(page.locator("#elapsed").inner_text())
            switchboard.release("candidates")
            expect(page.locator("#headline")).to_have_text("Pass 2: agents are at work")
            expect(page.locator("#jury-0")).to_contain_text("2-1")
            assert not re.search("plainspoken|guarded|mistaken", page.content())
            switchboard.release("integrator")
            expect(page.locator("#headline")).to_have_text("Ready for your decision")
            expect(page.locator("#bracket")).to_contain_text("plainspoken")
            assert page.evaluate("window.neverReloaded")

            reason = page.locator("#jury-0 .dissent").get_by_text("Only one checks its input.")
            expect(reason).to_be_hidden()
            page.locator("#jury-0 .dissent summary").click()
            expect(reason).to_be_visible()
            page.locator("#jury-0 button.split").first.click()
            expect(page.locator(":popover-open")).to_contain_text("Dissent")
            page.keyboard.press("Escape")

            page.locator("#graft-G1 .citation").click()
            expect(page.locator(":target")).to_contain_text("assert isinstance(a, int)")
            expect(page.locator(":target")).to_be_in_viewport()

            page.get_by_role("button", name="Approve").click()
            expect(page.locator("#headline")).to_have_text("Approved, and ready to ship")
    view = project.show()
    assert [approval["commit"] for approval in view["approvals"]] == [entry_by(view, "merger")["commit"]]
    project.fusion("ship", "last")


def test_runs_that_wait_come_first_and_one_is_rejected_by_keyboard_alone(browser, tmp_path):
    project = scenes.contest(tmp_path)
    run = project.run()["run"]
    project.tournament(candidates=["mistaken"], integrate="never")
    project.run(status=1)
    with scenes.fusion_ui(project) as link, opened(browser, link) as page:

        def tab_to(selector):
            for _ in range(60):
                page.keyboard.press("Tab")
                if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                    return page.keyboard.press("Enter")
            raise AssertionError(f"the keyboard does not reach {selector}")

        expect(page.locator("a.run .pill")).to_have_text(["Ready", "Failed"])
        tab_to("a.run")
        expect(page.locator("#headline")).to_be_visible()
        tab_to("#reject summary")
        page.keyboard.press("Tab")
        page.keyboard.type("Too clever\nby half")
        tab_to("#reject button")
        expect(page.locator("#headline")).to_have_text("A person said no")
        assert "Too clever\nby half" in page.locator("#actions").inner_text()
    assert project.show(run)["reason"].endswith("Too clever\nby half")


def test_a_phone_needs_no_sideways_scrolling_in_either_theme(browser, ready):
    backgrounds = set()
    for theme in ("light", "dark"):
        with opened(browser, ready.link, viewport={"width": 360, "height": 740}, color_scheme=theme) as page:
            page.evaluate("document.querySelectorAll('details').forEach(box => box.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_the_policy_runs_no_script_that_slips_in(browser, ready):
    with browser.new_context() as context:
        page = context.new_page()
        policy = page.goto(ready.link).headers["content-security-policy"]
        assert all(part in policy for part in ("default-src 'none'", "frame-ancestors 'none'", "form-action 'self'"))
        assert "unsafe" not in policy
        page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
        assert page.evaluate("window.ran") is None


def test_approval_needs_our_own_page_and_the_commit_on_it(browser, ready, tmp_path):
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=site.serve_forever, daemon=True).start()
    with site, browser.new_context() as context:
        page = context.new_page()
        page.goto(ready.link)
        ours = page.url
        # Another port of this host gets the cookie sent, and this copy even has the form's proof.
        form = page.locator("#approve").evaluate("form => (form.action = form.action, form.outerHTML)")
        (tmp_path / "index.html").write_text(form)
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        page.get_by_role("button").click()
        expect(page.locator("main")).to_contain_text("came from another site")
        site.shutdown()

        for field, value, said in (("proof", "x", "not from your session"), ("commit", ready.view["base"], "selected")):
            page.goto(ours)
            page.locator(f"#approve [name={field}]").evaluate("(input, value) => input.value = value", value)
            page.get_by_role("button", name="Approve").click()
            expect(page.locator("#approve .status")).to_contain_text(re.compile(f"approval was not recorded.*{said}"))
        context.clear_cookies()
        page.goto(ours)
        assert "/sign-in" in page.url
    assert ready.show()["approvals"] == []


def test_markup_stays_text_on_the_page_and_in_the_export(browser, tmp_path):
    project = scenes.hostile(tmp_path)
    project.run()
    project.fusion("export", "last", tmp_path / "export")
    places = [
        "TITLE",
        "BODY",
        "CRITERION",
        "DIFF",
        "LOG",
        "DECLINED",
        "DISPOSITION",
        "REASON",
        "MARK",
        "FINDING",
        "GRAFT",
    ]
    with scenes.fusion_ui(project, "last") as link:
        for url in (link, (tmp_path / "export/review.html").as_uri()):
            with opened(browser, url) as page:
                text = page.locator("main").text_content()
                assert [place for place in places if f"{place} {scenes.MARKUP}" not in text] == []
                assert scenes.HOSTILE_PATH in text
                assert not re.search("[\x1b\u202e]", text)
                assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


# How far from the left each of these is drawn, in a line of code.
LEFTS = """(code, parts) => parts.map((part) => {
  const nodes = document.createTreeWalker(code, NodeFilter.SHOW_TEXT), range = new Range();
  while (!nodes.nextNode().data.includes(part));
  const at = nodes.currentNode.data.indexOf(part);
  range.setStart(nodes.currentNode, at);
  range.setEnd(nodes.currentNode, at + 1);
  return range.getBoundingClientRect().left;
})"""


def test_a_diff_and_a_log_keep_code_in_order_and_say_what_they_cannot_show(browser, project, tmp_path):
    code = FIXED + 'PRICES = {"שלום": 1, "عالم": 2}\n' + f"# {'long ' * 500}\n"
    project.agent("good", writes({"calc.py": code}) + "open('menu.txt', 'wb').write(b'caf\\xe9\\n')")
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    project.config["gate"]["checks"]["shown"] = "grep PRICES calc.py || true"
    project.run()
    project.fusion("export", "last", tmp_path / "export")
    with opened(browser, (tmp_path / "export/review.html").as_uri()) as page:
        page.locator("#gate summary").first.click()
        for place in ("#change .add code", "#gate .log"):
            # Each word's last letter is its leftmost.
            lefts = page.locator(place, has_text="PRICES").first.evaluate(
                LEFTS, ["{", "ם", "ש", "1", "م", "ع", "2", "}"]
            )
            assert lefts == sorted(lefts) and lefts[0] < lefts[-1]
        expect(page.locator("#change .file:has(.encoding) > summary code")).to_have_text(["menu.txt"])
        expect(page.locator("#change .add small")).to_contain_text("502 more characters: the export's selected.diff")
    assert b"long " * 500 in (tmp_path / "export/selected.diff").read_bytes()


def test_sixteen_entries_and_a_long_diff_stay_within_reach(browser, tmp_path):
    project = scenes.crowded(tmp_path, large=1)
    project.run()
    with scenes.fusion_ui(project, "last") as link, opened(browser, link) as page:
        expect(page.locator("#entries > .card > details")).to_have_count(16)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        expect(page.locator("#change")).to_contain_text("def rule_1200(")
        page.locator("#change .gap a").last.click()
        expect(page.locator("main")).to_contain_text("def rule_1249(")
