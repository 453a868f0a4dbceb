"""`/metrics` and `stats` on a hosted lead."""

import json
from datetime import UTC, datetime

import pytest

from support.monitoring import counts, samples
from support.project import FIXED, Project, until, writes


def test_metrics_take_a_token_that_reads_every_project(lead):
    tokens = (None, "both", "payments-blind", "operator")
    assert [lead.http(token, "GET", "/metrics").status_code for token in tokens] == [401, 403, 403, 200]


def test_a_pool_that_nobody_serves_has_a_depth_and_an_age_and_a_sealed_run_no_cost(lead, waiting):
    def gauge(name):
        return counts(samples(lead.http("operator", "GET", "/metrics").text), name, "role", "pool")

    run, pool = lead.remote("search", lambda client: client.submit(waiting, by="")).run, ("candidate-runner", "nobody")
    until(lambda: pool in gauge("fusion_queue_depth"))
    assert (gauge("fusion_queue_depth")[pool], gauge("fusion_queue_age_seconds")[pool] > 0) == (1, True)
    [search] = lead.remote("search", lambda client: client.stats()).projects
    assert (search.project, search.running, search.runs, search.tokens) == ("search", 1, 0, 0)
    lead.remote("search", lambda client: client.cancel(run, by=""))
    assert pool not in gauge("fusion_queue_depth")


def test_stats_total_a_projects_spending_over_the_runs_that_began_in_the_range(lead, ready):
    def spent(**bounds):
        stats = lead.remote("payments", lambda client: client.stats(**bounds))
        return [(each.project, each.runs, each.usd) for each in stats.projects]

    assert spent() == spent(since=ready.created - 1, until=ready.created + 1) == [("payments", 1, ready.known_usd)]
    assert spent(since=ready.created + 1) == spent(until=ready.created - 1) == []


@pytest.mark.parametrize("query", ["since=yesterday", "since=2026-02-01&until=2026-01-01"])
def test_a_range_that_makes_no_sense_is_refused(lead, query):
    answer = lead.http("operator", "GET", f"/v1/stats?{query}")
    assert (answer.status_code, "since" in answer.text) == (400, True)


def test_the_command_takes_dates_and_ages_and_an_unknown_cost_stays_unknown(tmp_path):
    project = Project(tmp_path)
    project.agent("silent", writes({"calc.py": FIXED}) + "del report['usage']\n")
    project.judge("fair")
    project.tournament(candidates=["silent"], jury=["fair"])
    known = project.run()["known_usd"]
    [spent] = json.loads(project.fusion("stats", "--since", "1h", "--json").stdout)["projects"]
    assert (spent["usd"], spent["known_usd"], spent["uncosted_runs"]) == (None, known, 1)
    text = project.fusion("stats", "--until", datetime.now(UTC).isoformat()).stdout
    assert f"Spent: at least ${spent['known_usd']:.2f} (not all is known of 1 run)" in text
    assert "No runs began" in project.fusion("stats", "--until", "2020-01-01").stdout
    assert "'soon' is no time" in project.fusion("stats", "--since", "soon", status=2).stderr
