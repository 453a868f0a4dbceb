"""What an API user can learn before a run is unsealed. Agents and judges are scripted, and held at each stage."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import pytest

from support.hosted import HostedLead
from support.project import FIXED, until, writes
from support.switchboard import Switchboard

AUTHORS = ("quokka", "narwhal", "pangolin", "axolotl")
PROSE = "words-of-an-agent"
STAGES = ("one candidate done", "pass 1", "one integrator done", "pass 2", "qa")
USD = {"quokka": 0.125, "narwhal": 2.0, "pangolin": 0.5, "axolotl": 8.0}


def agent(name, files):
    """It signs all that it can."""
    usage = {"input_tokens": int(USD[name] * 8000), "output_tokens": 0, "usd": USD[name]}
    return (
        writes(files)
        + f"print('{name}: {PROSE}')\nreport['usage'] = {usage}\n"
        + f"'grafts' in brief and dispose('modified', '{name}: {PROSE}')\n"
    )


@dataclass
class Watched:
    answers: dict  # by stage, then by address
    events: list
    after: dict  # the same addresses, once unsealed

    def view(self, stage):
        return self.answers[stage]["/v1/runs/{run}"].json()


def ask_everything(lead, run):
    """Every route that reads, for every entry and every author's name. So too the review page."""
    paths = lead.http("operator", "GET", "/openapi.json").json()["paths"]
    routes = [path for path, methods in paths.items() if "get" in methods and not path.endswith("/events")]
    entries = [entry["id"] for entry in lead.http("operator", "GET", f"/v1/runs/{run}").json()["entries"]]
    addresses = [*routes, "/", "/runs/{run}"]
    for name in (*entries, *AUTHORS, "nobody"):
        addresses += [f"/v1/runs/{{run}}/{route}?entry={name}" for route in ("diff", "transcript")]
        addresses += [f"/runs/{{run}}/entries/{name}{rest}" for rest in ("", "/diff")]
        addresses += [f"/v1/runs/{{run}}/diff?entry={name}&against={other}" for other in entries[:1]]
        addresses += [f"/runs/{{run}}/entries/{name}?against={other}" for other in entries[:1]]
    with lead.browser("operator") as browser:
        bearer = {"Authorization": "Bearer operator"}
        return {
            address: browser.get(address.format(run=run, draft=run, digest="sha256:" + "0" * 64), headers=bearer)
            for address in addresses
        }


def cast(board):
    def configure(project):
        signed = {"calc.py": FIXED + "# A worthy remark\n", "by-narwhal.txt": "Written by narwhal\n"}
        project.agent("quokka", agent("quokka", {"calc.py": FIXED}))
        project.agent("narwhal", board.call("narwhal") + agent("narwhal", signed))
        project.agent("pangolin", agent("pangolin", {"calc.py": FIXED + "# A worthy remark, by pangolin\n"}))
        project.agent("axolotl", board.call("axolotl") + agent("axolotl", {"calc.py": "print('axolotl'); 1 / 0\n"}))
        project.judge("fair", f"rules['cite'] = ['worthy']\ncall({board.url('')!r} + packet['stage'])")
        project.tournament(candidates=["quokka", "narwhal"], integrators=["pangolin", "axolotl"], jury=["fair"])

    return configure


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sealed")
    with (
        pytest.MonkeyPatch.context() as patch,
        ThreadPoolExecutor(1) as listener,
        closing(Switchboard()) as board,
        closing(HostedLead(folder, cast(board))) as lead,
    ):
        patch.setenv("FUSION_HOME", str(lead.project.home))
        patch.setenv("NO_PROXY", "127.0.0.1")
        holds = dict(zip(STAGES, ("narwhal", "pass1", "axolotl", "pass2", "qa"), strict=True))
        for name in holds.values():
            board.hold(name)
        prepared = lead.prepare()
        lead.remote("operator", prepared.send)
        run = lead.remote("operator", lambda client: client.submit(prepared.request, by="ignored")).run
        stream = listener.submit(lead.http, "operator", "GET", f"/v1/runs/{run}/events")

        def arrived(name):
            progress = lead.http("operator", "GET", f"/v1/runs/{run}").json()["progress"]
            return board.calls[name] and (name not in AUTHORS or progress["gated"] >= progress["produced"] == 1)

        answers = {}
        for stage, name in holds.items():
            until(lambda name=name: arrived(name))
            answers[stage] = ask_everything(lead, run)
            board.release(name)
        lines = stream.result().text.split("\n")
        events = [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: ")]
        return Watched(answers, events, ask_everything(lead, run))


def given_away(text, address=""):
    """A refusal may repeat the name that it was asked for."""
    return {word for word in (*AUTHORS, PROSE) if word in text.lower() and word not in address}


@pytest.mark.parametrize("stage", STAGES)
def test_no_route_names_an_author_or_quotes_an_agent(watched, stage):
    answers = watched.answers[stage]
    assert {address: found for address, answer in answers.items() if (found := given_away(answer.text, address))} == {}
    assert all(answer.status_code < 500 for answer in answers.values())
    assert answers["/runs/{run}"].status_code == 200


def test_the_same_routes_name_them_all_once_it_is_unsealed(watched):
    for address in ("/v1/runs/{run}", "/v1/runs/{run}/log", "/runs/{run}"):
        assert given_away(watched.after[address].text) == {*AUTHORS, PROSE}, address


@pytest.mark.parametrize("stage", STAGES)
def test_asking_by_an_authors_name_is_as_asking_for_nobody(watched, stage):
    answers = watched.answers[stage]
    for address in (address for address in answers if "nobody" in address):
        for author in AUTHORS:
            named = answers[address.replace("nobody", author)]
            assert named.status_code == answers[address].status_code >= 400
            assert named.text.replace(author, "nobody") == answers[address].text


def test_counts_come_first_then_a_rounds_entries_at_once_then_its_verdicts(watched):
    views = [watched.view(stage) for stage in STAGES]
    assert [(len(view["entries"]), len(view["juries"])) for view in views] == [(0, 0), (2, 0), (2, 1), (4, 1), (4, 2)]
    assert [view["progress"]["produced"] for view in views[:4]] == [1, 2, 1, 2]
    for view in views:
        places = [(entry["round"], entry["id"]) for entry in view["entries"]]
        assert places == sorted(places)  # ids are drawn
        assert all(ballot["labels"] is None for jury in view["juries"] for ballot in jury["ballots"])
    entry = next(entry["id"] for entry in views[1]["entries"] if entry["changed_lines"] > 2)
    assert "by-redacted.txt" in watched.answers["pass 1"][f"/v1/runs/{{run}}/diff?entry={entry}"].text


def test_a_cost_moves_by_whole_rounds_since_a_seats_price_and_tokens_would_name_it(watched):
    for view in (*watched.events, *map(watched.view, STAGES)):
        for line, seats in (("candidates", AUTHORS[:2]), ("integrators", AUTHORS[2:])):
            whole = sum(USD[seat] for seat in seats)
            assert (view["cost"][line], view["usage"][line]["input_tokens"]) in (
                (0, 0),
                (None, 0),
                (whole, whole * 8000),
            )
        assert view["known_usd"] == pytest.approx(sum(filter(None, view["cost"].values())))


def test_the_event_stream_keeps_the_seal_until_its_last_event(watched):
    *sealed, last = watched.events
    assert {(view["state"], view["unsealed"]) for view in sealed} == {("running", False)}
    assert not given_away(json.dumps(sealed))
    assert {len(view["entries"]) for view in sealed} <= {0, 2, 4}
    assert (last["state"], given_away(json.dumps(last))) == ("ready", {*AUTHORS, PROSE})
