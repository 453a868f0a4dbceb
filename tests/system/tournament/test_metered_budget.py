"""The budget stops agents that are at work behind the model proxy. The model is scripted."""

import base64
import json
from collections import Counter
from contextlib import closing

from fusion_contracts.log import events as ev
from fusion_contracts.settings.config import Budget
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.usage import Metered, Usage
from fusion_lead.rules.within import budget
from fusion_lead.views.notices import notices_of
from fusion_lead.views.run import _charged
from support.agent_bench import KEY
from support.hosted import HostedLead
from support.model_server import ModelServer, Reply, price_of
from support.project import FIXED, writes
from support.table import Table, spec_for

TOKENS = round(500 / price_of("claude-opus-4-5", input_tokens=1000))
HALF_A_DOLLAR = Reply("More.", input_tokens=TOKENS, output_tokens=0)
SPENDS = """
import urllib.request as http
for _ in range(20):
    body, key = b'{"model": "claude-opus-4-5"}', {"x-api-key": os.environ["FUSION_MODEL_KEY"]}
    http.urlopen(http.Request(os.environ["FUSION_MODEL_URL"] + "/v1/messages", body, key)).read()
"""


def test_three_agents_that_would_each_spend_ten_dollars_stop_at_six_and_their_work_is_judged(project):
    with ModelServer(lambda _: HALF_A_DOLLAR) as server:
        for name in "abc":
            work = writes({"calc.py": f"{FIXED}# {name}\n"}) + SPENDS
            project.agent(name, work, base_url=server.url, proxy=True, key="THE_KEY", headers={"X-Seat": name})
        project.agent("keyed", writes({"calc.py": f"{FIXED}# more\n"}), key="THE_KEY")
        project.env["THE_KEY"] = KEY
        project.judge("fair")
        project.tournament(candidates=[*"abc", "keyed"], jury=["fair"])
        project.config["budget"] = {"usd": 6}
        view = project.run()
    assert view["state"] == "ready" and "kept for the jury and QA" in view["overrun"]
    assert 4.5 <= len(server.requests) / 2 <= 5 + 3 * 0.5
    asked = Counter(request.headers["x-seat"] for request in server.requests)
    project.fusion("export", "last", export := project.folder / "export")
    project.fusion("verify", export)
    receipt = json.loads(base64.b64decode(json.loads((export / "receipt.json").read_text())["payload"]))
    seats = {seat["author"]: seat["submission"] for seat in receipt["predicate"]["rounds"][0]["seats"]}
    for name, requests in asked.items():
        seat = seats[name]
        assert (seat["status"], seat["cut_off"], round(seat["usage"]["usd"], 3)) == ("produced", True, requests / 2)
        assert (seat["models"], seat["held_key"]) == (["claude-opus-4-5"], "")
    assert "proxy = true" in seats["keyed"]["held_key"]


def test_a_projects_dollars_a_day_stop_an_agent_at_work_and_refuse_the_next_run(tmp_path):
    def players(project):
        project.agent("spender", writes({"calc.py": FIXED}) + SPENDS, base_url=server.url, proxy=True)
        project.judge("fair")
        project.tournament(candidates=["spender"], jury=["fair"])

    with (
        ModelServer(lambda _: HALF_A_DOLLAR) as server,
        closing(HostedLead(tmp_path, players, ceilings={"*": {"usd_per_day": 1.8}})) as lead,
    ):
        project = lead.project
        project.env |= {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "operator", "NO_PROXY": "127.0.0.1"}
        view = project.run()
        assert (view["state"], len(server.requests)) == ("ready", 4)
        assert "has spent its $1.8" in view["overrun"]
        assert "usd_per_day" in project.fusion(*project.run_args(), status=2).stderr


def test_a_dead_workers_spending_counts_a_late_reading_does_not_and_silence_is_told():
    table = Table(spec_for(budget=Budget(usd=100)))
    one, other = (order.job for order in table.orders("produce"))
    for job in (one, other):
        table.tell(ev.JobStarted(job))
    for meter, requests, usd in (("first", 4, 2.0), ("first", 3, 1.5), ("second", 1, 0.5)):
        table.tell(ev.JobMetered(one, Metered(meter, requests, Usage(requests, 0, usd))))
    assert budget.known_usd(table.run) == 2.5
    for _ in range(11):
        table.tell(ev.Ticked(), after=30)
    table.tell(ev.JobMetered(other, Metered("third", 1, Usage(1, 0, 1.0))))
    told = [notice.text for notice in notices_of(table.run, GateSettings(), None) if notice.kind == "silent"]
    assert told == ["no model request has come from 1 agent for 5 minutes"]

    last = Metered("second", 2, Usage(2, 0, 1.0))
    table.tell(ev.EntrySubmitted(one, ev.Submission(status="failed", usage=Usage(2), metered=last)))
    assert (budget.known_usd(table.run), budget.by_line(table.run)["candidates"]) == (4.0, Usage(7, 0, None))


def test_a_try_that_broke_is_charged_and_no_seats_price_shows_while_the_round_is_open():
    table = Table(spec_for(budget=Budget(usd=100)))
    one, _ = (order.job for order in table.orders("produce"))
    table.tell(ev.JobMetered(one, last := Metered("only", 3, Usage(30, 3, 3.0))))
    assert (budget.known_usd(table.run), budget.known_usd(_charged(table.run))) == (3, 0)
    table.tell(ev.EntrySubmitted(one, ev.Submission(status="failed", usage=Usage(10, 1, 1.0), metered=last)))
    assert (budget.by_line(table.run)["candidates"], budget.known_usd(_charged(table.run))) == (Usage(30, 3, 3.0), 0)
