"""The report of `fusion demo --backtest`: its figures, and its page in Chromium."""

import tomllib
from itertools import combinations

import msgspec
import pytest
from msgspec import structs

from fusion_cli.backtest.records import Playing
from fusion_cli.backtest.reporting import chance
from fusion_cli.backtest.reporting.page import page
from fusion_cli.backtest.reporting.report import Report
from fusion_cli.backtest.strategies import attempts_of
from fusion_contracts.api.reports import Rate
from fusion_contracts.api.views import JuryView
from support import scenes
from support.project import Project

HOSTILE = '<img src=x onerror="alert(1)"></svg>' + "long" * 40
BOXES = "texts => texts.map(text => text.getBBox()).map(({x, y, width, height}) => ({x, y, width, height}))"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"))
    project.text = project.fusion("demo", "--backtest").stdout
    [project.page] = project.home.rglob("report.html")
    project.report = msgspec.json.decode(project.page.with_suffix(".json").read_bytes(), type=Report)
    return project


def test_one_run_a_task_gives_every_strategy_and_judge(demo):
    figures = {it.name: (it.solved, it.usd, it.defects, it.estimated) for it in demo.report.strategies}
    assert figures == {
        "quick": (3, 1.8, 2, False),
        "steady": (5, 9.6, 1, False),
        "bold": (4, 6.6, 1, False),
        # Four times `quick` and one verdict, of which one lets a wrong entry by. Twice a verdict and the whole run.
        "escalate": (5, pytest.approx(4 * 0.55 + 2 * 3.85), 0, True),
        "jury": (6, 20.1, 0, False),
        "tournament": (6, 21.6, 0, False),
        "best": (6, 21.6, 0, True),
    }
    assert [(it.name, it.usd, it.passed_wrong, it.failed_right.count) for it in demo.report.judges] == [
        ("prober", 3.0, Rate(1, 4), 0),
        ("reader", 0.6, Rate(4, 4), 0),
    ]
    assert demo.report.usd == 21.9
    assert "too few to tell it apart from: quick, steady" in demo.text
    advised = tomllib.loads(demo.text[demo.text.rindex("[tournament]") :])["tournament"]
    assert (len(advised["candidates"]), advised["integrate"], advised["escalate"]) == (3, "never", False)


def test_an_entry_has_no_more_defects_because_more_juries_saw_it(demo):
    counted = 0
    for record in demo.home.rglob("backtests/runs/*/????????????????*.json"):
        view = msgspec.json.decode(record.read_bytes(), type=Playing).view
        elsewhere = msgspec.json.encode(view.juries[0]).replace(b'"text.py"', b'"other.py"')
        twice = structs.replace(view, juries=[*view.juries, msgspec.json.decode(elsewhere, type=JuryView)])
        counted += attempts_of(twice, set())["quick"].defects
    assert counted == 2


def test_the_page_fits_a_phone_and_keeps_other_peoples_text_as_text(demo, tmp_path):
    report = demo.report
    hostile = structs.replace(
        report,
        tasks=[structs.replace(task, title=HOSTILE) for task in report.tasks],
        skipped=[structs.replace(skip, reason=HOSTILE) for skip in report.skipped],
        strategies=[structs.replace(report.strategies[0], name=HOSTILE), *report.strategies[1:]],
    )
    (tmp_path / "hostile.html").write_text(page(hostile))
    with scenes.chromium() as browser:
        for path, width in ((demo.page, 1280), (demo.page, 360), (tmp_path / "hostile.html", 360)):
            with scenes.opened(browser, path.as_uri(), viewport={"width": width, "height": 740}) as shown:
                for summary in shown.locator("summary").all():
                    summary.click()
                assert shown.evaluate("document.documentElement.scrollWidth") == width
                assert (shown.locator("#plot circle").count(), shown.locator("img").count()) == (7, 0)
                assert (HOSTILE in shown.inner_text("#tasks")) == (path != demo.page)
                labels = shown.locator("#plot .point text").evaluate_all(BOXES)
                assert not any(overlap(one, other) for one, other in combinations(labels, 2))


def overlap(one, other):
    return all(
        one[start] < other[start] + other[size] and other[start] < one[start] + one[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_intervals_are_wilsons_and_six_tasks_must_differ_to_tell_two_strategies_apart():
    assert [chance.wilson(*share) for share in ((0, 10), (5, 10), (81, 263))] == [
        (0.0, 0.2775),
        (0.2366, 0.7634),
        (0.2553, 0.3662),
    ]
    assert [chance.sign_test(*split) for split in ((0, 0), (5, 0), (0, 6), (3, 3))] == [1, 1 / 16, 1 / 32, 1]
