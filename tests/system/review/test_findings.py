"""Findings, probes and inquiries on the page, in the terminal and in the log. Agents and judges are scripted."""

import re

import pytest
from playwright.sync_api import expect

from support import scenes
from support.project import FILES, FIXED, Project, entry_by, writes

MARKUP = "<img src=x onerror=alert(1)>"
PROBE = {"run": "sh probe.sh", "files": {"probe.sh": f"if true; then\n    tail -n 1 calc.py; echo '{MARKUP}'\nfi\n"}}
JUDGE = f"""
rules.update(prefer=['merged'])
if packet['stage'] != 'pass2':
    inquire(reads=[{{'path': 'limits.py'}}], searches=[{{'text': {MARKUP!r}}}], probes=[{PROBE!r}])
scripted = verdict
def verdict():
    filed = scripted()
    for one in filed['assessments'] if packet['stage'] != 'pass2' else []:
        one['findings'] = [
            {{'path': 'limits.py', 'line': 1, 'severity': 'low', 'text': 'The limit is ignored.'}},
            {{'path': 'calc.py', 'line': 2, 'severity': 'medium', 'probe': 'P1', 'text': 'Seen in ' + packet['stage']}},
        ]
    return filed
"""


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("probed"), FILES | {"limits.py": "LIMIT = 9\n"})
    project.agent("right", writes({"calc.py": FIXED}))
    project.agent("merger", writes({"calc.py": FIXED.replace("a + b", "b + a  # merged")}))
    project.judge("curious", JUDGE)
    project.tournament(candidates=["right"], jury=["curious"], integrators=["merger"], integrate="always")
    project.view = project.run()
    return project


def test_the_page_sets_a_finding_beside_its_probe_and_lists_what_the_judge_asked(browser, probed):
    first = entry_by(probed.view, "right")["id"]
    with scenes.fusion_ui(probed, "last") as link, scenes.opened(browser, link) as page:
        ran = page.locator("#decision li", has_text="Seen in qa")
        expect(ran.locator(".tag")).to_have_text(["Medium severity", "Run"])
        ran.locator(".probe > summary").click()
        expect(ran.locator(".own")).to_contain_text("b + a")

        page.locator("#decision li", has_text="The limit is ignored.").locator(".citation").click()
        expect(page.locator(".outside :target .tag")).to_have_text(["Finding", "Low severity", "Read"])
        expect(page.locator(":target")).to_be_in_viewport()

        page.locator("#ballot-0-0 > summary", has_text="1 inquiry").click()
        expect(page.locator("#ballot-0-0 .inquiries li")).to_have_text(
            ["Read limits.py:1-1 in the base", f"Searched for {MARKUP} in the base"]
        )
        page.locator("#ballot-0-0 .citation", has_text="calc.py:2").click()
        before, again = page.locator(f"#entry-{first} .note", has_text="Seen in pass1").locator(".outcomes").all()
        expect(before.locator("pre")).to_have_text([f"return a - b {MARKUP}", f"return a + b {MARKUP}"])
        expect(again.locator("div", has_text="merger")).to_contain_text("b + a")
        expect(again).to_be_visible()


@pytest.mark.parametrize("command", ["show", "log"])
def test_the_terminal_and_the_log_have_each_finding_with_its_probes_outputs(probed, command):
    text = probed.fusion(command, "last").stdout
    for pattern in (
        r"finding at calc.py:2 \(medium, run\).*: Seen in pass1",
        r"limits.py:1 \(low, read\): The limit is ignored",
        r"on the base: exit 0\n +\|     return a - b\n",
        r"again in pass 2, on merger \(.*\): exit 0\n +\|     return b \+ a",
        "1 inquiry",
    ):
        assert re.search(pattern, text), text
