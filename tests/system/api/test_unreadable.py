"""Seal keys that rotate, and runs that a lead cannot read."""

import os
import subprocess
import sys

import msgspec
import pytest

from fusion_contracts.errors import AbandonedRun, BadInput, UnreadableRun
from fusion_contracts.messages import jobs, subjects
from fusion_lead.rules.within.jobs import job_of
from fusion_lead.service import Lead
from fusion_lead.storage.seal import Keys
from support.project import until

OLD, NEW, SIGNING = "o" * 32, "n" * 32, "k" * 32


def replica(lead, keys):
    """Another lead on the same logs and store."""
    return Lead(lead.desk.bus, lead.store, lead.project.folder / "cache", keys, lead.config, hosted=True)


def test_an_earlier_key_opens_runs_and_seals_none(lead, waiting):
    old, only_new = (replica(lead, Keys.from_text(key, SIGNING)) for key in (OLD, NEW))
    rotated = replica(lead, Keys.from_text(NEW, SIGNING, f"{'x' * 32}, {OLD},\n"))
    before, after = (lead.call(each.submit(waiting, by="someone")).run for each in (old, rotated))
    for stranger, run in ((only_new, before), (old, after)):
        with pytest.raises(UnreadableRun, match=f"run {run} .* FUSION_SEAL_KEYS_EARLIER"):
            lead.call(stranger.view(run))
    assert lead.call(rotated.cancel(before, by="someone")).state == "cancelled"
    assert lead.call(only_new.cancel(after, by="someone")).state == "cancelled"
    with pytest.raises(BadInput, match="key 2 of FUSION_SEAL_KEYS_EARLIER needs 32"):
        Keys.from_text(NEW, SIGNING, f"{OLD},short")


def test_an_unreadable_run_is_named_and_holds_back_gc_until_it_is_abandoned(lead, waiting, finish):
    def fusion(*words):
        env = os.environ | {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "operator"}
        return subprocess.run([sys.executable, "-m", "fusion_cli", *words], env=env, capture_output=True, text=True)

    closed = finish("search").run
    lead.remote("search", lambda client: client.reject(closed, "no", by=""))
    run = lead.call(replica(lead, Keys.from_text(OLD, SIGNING)).submit(waiting, by="someone")).run

    refusal = lead.http("operator", "POST", f"/v1/runs/{run}/cancel")
    assert (refusal.status_code, f"`fusion abandon {run}`" in refusal.text) == (409, True)
    stats = lead.remote("operator", lambda client: client.stats())
    assert (stats.unreadable, stats.states["rejected"]) == ([run], 1)
    held = fusion("gc")
    assert (held.stdout, f"run {run} cannot be read" in held.stderr) == ("Nothing was freed.\n", True)
    elsewhere = f"--server {lead.url}/"
    assert f"`fusion abandon {run} {elsewhere}`" in fusion("stats", *elsewhere.split()).stderr
    foreign = lead.remote("search", lambda client: client.gc())
    assert (foreign.artifacts, foreign.unreadable, foreign.unreadable_elsewhere) == (0, [], 1)

    assert lead.http("search", "POST", f"/v1/runs/{run}/abandon").status_code == 404
    assert lead.http("operator", "POST", f"/v1/runs/{closed}/abandon").status_code == 409
    assert fusion("abandon", run[:8]).stdout == f"Run {run} is abandoned.\n"
    summary = lead.call(lead.desk.summary(run))
    assert (summary.state, summary.abandoned_by) == ("cancelled", "operator")
    with pytest.raises(AbandonedRun):
        lead.call(lead.desk.view(run))
    assert lead.remote("operator", lambda client: client.stats()).unreadable == []
    assert lead.remote("search", lambda client: client.gc()).artifacts > 0


def test_a_job_of_an_abandoned_run_is_withdrawn_when_its_worker_reports(lead, waiting):
    bus, heard, old = lead.desk.bus, [], replica(lead, Keys.from_text(OLD, SIGNING))
    run = lead.call(old.load(lead.call(old.submit(waiting, by="someone")).run))
    [order, *_] = (pending.order for pending in run.pending.values() if pending.order.kind == "produce")
    ticket = job_of(run, order).ticket
    lead.call(lead.desk.abandon(ticket.run, by="someone"))
    lead.call(bus.listen(subjects.CONTROL, heard.append))
    lead.call(bus.send(subjects.result("candidate-runner"), msgspec.json.encode(jobs.Started(ticket=ticket))))
    until(lambda: any(ticket.job.encode() in word for word in heard))
