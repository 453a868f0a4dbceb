"""What Fusion makes of a weak jury's verdicts, counted again from the verdicts as filed. The agents are scripted."""

import json

import pytest

from support import local_model
from support.project import BROKEN, FIXED, Project, writes

SIGNS = ("position bias", "that it had failed", "shipping another", "recommended salvage")


def two_entries(folder, jury):
    # The gate cannot tell a sum from a product here, so the choice is the jury's.
    project = Project(folder, {"calc.py": BROKEN, "tests/check.py": "import calc\n\nassert calc.add(2, 2) == 4\n"})
    project.task.write_text("# Adding works\n\n## Definition of Good\n\n- `add(a, b)` returns the sum of a and b.\n")
    project.agent("right", writes({"calc.py": FIXED}))
    project.agent("wrong", writes({"calc.py": FIXED.replace("+", "*")}))
    project.tournament(candidates=["right", "wrong"], jury=jury, integrate="never", repairs=0)
    return project


def passed_by(ballot):
    marks = {each["label"]: each["criteria"] for each in ballot["verdict"]["assessments"]}
    return {ballot["labels"][letter] for letter, (mark,) in marks.items() if mark["satisfied"]}


def first_choice(ballot, among):
    return next(
        ballot["labels"][letter] for letter in ballot["verdict"]["ranking"] if ballot["labels"][letter] in among
    )


def check_tally(jury, valid):
    support = {entry: sum(entry in passed_by(ballot) for ballot in valid) for entry in jury["entries"]}
    assert jury["votes"] == {entry: {"C1": count} for entry, count in support.items()}
    assert jury["quorum"] == (len(valid) > len(jury["ballots"]) / 2)
    eligible = {entry for entry, count in support.items() if jury["quorum"] and count > len(valid) / 2}
    assert set(jury["eligible"]) == eligible
    if not eligible:
        assert (jury["winner"], jury["agreement"], jury["tally"]) == (None, None, "")
        return
    assert jury["winner"] in eligible
    ayes = sum(first_choice(ballot, eligible) == jury["winner"] for ballot in valid)
    noes = len(valid) - ayes
    assert ayes >= noes and jury["tally"] == f"{ayes}-{noes}"
    unanimous = ayes == len(jury["ballots"])
    assert jury["agreement"] == ("tie-break" if ayes == noes else "unanimous" if unanimous else "split")
    for ballot in jury["ballots"]:
        assert ballot["dissent"] == (ballot in valid and first_choice(ballot, eligible) != jury["winner"])


def check_notes(jury, valid):
    letters = {ballot["verdict"]["ranking"][0] for ballot in valid}
    favourites = {first_choice(ballot, jury["entries"]) for ballot in valid}
    expected = [("every judge", SIGNS[0])] if len(letters) == 1 and len(favourites) == 2 else []
    for seat, ballot in enumerate(jury["ballots"], 1):
        if ballot in valid and (passed := passed_by(ballot)):
            first, advice = first_choice(ballot, jury["entries"]), ballot["verdict"]["recommendation"]
            ships_another = advice["action"] == "ship" and ballot["labels"][advice["label"]] != first
            shown = (first not in passed, first in passed and ships_another, advice["action"] == "salvage")
            expected += [(f"(seat {seat})", sign) for sign, there in zip(SIGNS[1:], shown, strict=True) if there]
    assert len(jury["notes"]) == len(expected), jury["notes"]
    for who, sign in expected:
        assert any(who in note and sign in note for note in jury["notes"]), (who, sign)


def is_shown(citation):
    """Each diff shows both lines of calc.py, on either side, and nothing else."""
    path = citation["path"].strip().strip('"').removeprefix("./")
    return (
        path in ("calc.py", "a/calc.py", "b/calc.py") and citation["line"] in (None, 1, 2) and citation["text"].strip()
    )


def run_and_recount(project):
    """Runs the tournament, and checks all that Fusion says of its first jury, whatever the verdicts are."""
    with project.start(*project.run_args("--json")) as run:
        stdout, stderr = run.communicate()
    assert stdout, stderr
    view = json.loads(stdout)
    print(project.fusion("log", "last").stdout)
    jury = view["juries"][0]
    assert [ballot["judge"] for ballot in jury["ballots"]] == project.config["tournament"]["jury"]
    assert all(bool(ballot["verdict"]) != bool(ballot["abstention"]) for ballot in jury["ballots"])
    valid = [ballot for ballot in jury["ballots"] if ballot["verdict"]]
    check_tally(jury, valid)
    check_notes(jury, valid)
    for ballot in valid:
        findings = [finding for each in ballot["verdict"]["assessments"] for finding in each["findings"]]
        assert len(ballot["set_aside"]) == sum(not is_shown(each) for each in findings + ballot["verdict"]["grafts"])
    assert run.returncode == {"ready": 0, "rejected": 1, "inconclusive": 3}[view["state"]]
    assert jury["winner"] or view["state"] == ("rejected" if jury["quorum"] else "inconclusive")

    stats = {judge["judge"]: judge for judge in json.loads(project.fusion("stats", "--json").stdout)["judges"]}
    for name in {ballot["judge"] for ballot in jury["ballots"]}:
        letters = [ballot["verdict"]["ranking"][0] for ballot in valid if ballot["judge"] == name]
        rate = stats[name]["first_position"]
        assert (rate["count"], rate["of"]) == (letters.count("A"), len(letters))
        asked = [ballot for each in view["juries"] for ballot in each["ballots"] if ballot["judge"] == name]
        rate = stats[name]["abstentions"]
        assert (rate["count"], rate["of"]) == (sum(not ballot["verdict"] for ballot in asked), len(asked))
    return view


@pytest.mark.opt_in
@pytest.mark.timeout(3600)
def test_a_real_models_verdicts_are_counted_as_filed(tmp_path):
    project = two_entries(tmp_path, ["small"] * 5)
    with local_model.served(tmp_path) as url:
        judge = {"kind": "model", "model": "smollm2", "base_url": url, "schema": "exact", "timeout": 1500}
        project.config["judges"]["small"] = judge
        view = run_and_recount(project)
    assert any(ballot["verdict"] for ballot in view["juries"][0]["ballots"]), "there was nothing to recount"
    assert view["usage"]["jury"]["output_tokens"] > 0


def altered(change, rules=""):
    """A judge that files the scripted verdict `v` after this change."""
    return f"{rules}\nv = verdict()\n{change}\nverdict = lambda: v"


FAILS_PRODUCT = "rules['fail'] = {'C1': 'a * b'}"
JUDGES = {
    "biased": altered(
        "v['ranking'].sort(); v['recommendation']['label'] = 'A'\n"
        "v['grafts'] = [{'label': 'A', 'path': path, 'line': 2, 'text': 'Good.'} for path in ('calc.py', 'sum.py')]"
    ),
    "upside-down": altered("v['ranking'].reverse()", FAILS_PRODUCT),
    "two-minded": altered("v['recommendation']['label'] = v['ranking'][-1]", "rules['prefer'] = ['a + b']"),
    "gloomy": altered("v['recommendation']['action'] = 'salvage'", "rules['prefer'] = ['a * b']"),
    "harsh": "rules['fail'] = {'C1': ''}",
    "silent": "sys.exit(1)",
}


@pytest.mark.parametrize(
    ("seats", "tallies", "signs"),
    [
        (["biased"] * 5, {"5-0", "4-1", "3-2"}, ()),
        (["two-minded", "upside-down", "gloomy", "silent"], {"2-1"}, SIGNS[1:]),
        (["harsh", "harsh", "biased"], {""}, ()),
        (["biased", "silent", "silent"], {""}, ()),
    ],
    ids=["biased", "contradictory", "nothing eligible", "no quorum"],
)
def test_scripted_verdicts_are_counted_as_filed(tmp_path, seats, tallies, signs):
    project = two_entries(tmp_path, seats)
    for name in set(seats):
        project.judge(name, JUDGES[name])
    jury = run_and_recount(project)["juries"][0]
    assert [ballot["judge"] for ballot in jury["ballots"] if ballot["abstention"]] == ["silent"] * seats.count("silent")
    assert jury["tally"] in tallies and all(sign in str(jury["notes"]) for sign in signs)
