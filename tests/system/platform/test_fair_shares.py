"""Projects take turns, over real NATS with the services' own permissions. The test stands in for the workers."""

import asyncio
from collections import Counter
from itertools import count

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusion_contracts.api.drafts import DraftRequest
from fusion_contracts.errors import Forbidden, Unavailable
from fusion_contracts.messages import jobs, subjects
from fusion_contracts.settings.config import Config
from fusion_contracts.usage import Usage
from fusion_lead.engine import loop, metrics
from fusion_lead.engine.sharing.dispatch import WINDOW
from fusion_lead.engine.sharing.turns import in_turn
from fusion_runtime.bus.jetstream import JetStreamBus
from fusion_runtime.bus.local import LocalBus
from fusion_runtime.cluster import streams
from support.servers import backend, nats_as
from support.sharing import AGENTS, Shared, eventually, shared_lead, take, tell

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    """Its own, since these tests count what is in a queue."""
    with backend(tmp_path_factory.mktemp("broker")) as servers:
        yield servers


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.setenv("FUSION_HOME", str(project.folder / "home"))
    project.agent("good", "")
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    return project


@pytest.fixture
async def buses(broker):
    lead, worker = (JetStreamBus(nats_as(broker, user)) for user in ("lead", "candidate-runner"))
    yield lead, worker
    await lead.close()
    await worker.close()


async def test_a_small_run_goes_ahead_of_another_projects_queue_and_cancelling_empties_it(project, buses):
    bus, worker = buses
    async with shared_lead(project, bus) as shared:
        big = await shared.submit("search", 24)
        await shared.depth_is(WINDOW)
        await take(worker)
        await shared.depth_is(WINDOW)
        small = await shared.submit("payments", 2)
        await shared.depth_is(WINDOW + 2)
        gauges = list(metrics.gauges(Config(), shared.lead.engine.runs()))
        assert ("fusion.queue.depth", 25, {"fusion.role": "candidate-runner", "fusion.pool": "default"}) in gauges
        taken = [await take(worker, start=False) for _ in range(3)]
        assert [ticket.run for ticket, _ in taken] == [small, small, big]
        moved = taken[2][1]
        assert moved.attempt == 1 and moved.sent < (await shared.lead.load(small)).created

        other = await shared.submit("payments", 1)
        await shared.lead.cancel(big, by="test")
        await shared.depth_is(1)
        await asyncio.sleep(0.3)
        await shared.depth_is(1)
        assert (await take(worker))[0].run == other
        assert await worker.take(AGENTS, 0.2) is None


async def test_two_leads_and_a_restart_send_each_job_once(project, buses, broker):
    bus, worker = buses
    other = JetStreamBus(nats_as(broker, "lead"))
    async with shared_lead(project, bus) as first:
        runs = [await first.submit("search", 20), await first.submit("payments", 12)]
        taken = [(await take(worker))[0] for _ in range(5)]
        async with shared_lead(project, other):
            taken += [(await take(worker))[0] for _ in range(12)]
    async with shared_lead(project, other):
        taken += [(await take(worker))[0] for _ in range(15)]
        assert await worker.take(AGENTS, 1.2) is None
    await other.close()
    assert Counter(ticket.run for ticket in set(taken)) == {runs[0]: 20, runs[1]: 12}


async def in_hand(bus, subject):
    """How many of a queue's messages wait for an acknowledgement, or else for their lease to run out."""
    return (await bus._info(streams.info_subject(*streams.queue_of(subject))))["num_ack_pending"]


@pytest.mark.parametrize("stop_at", [1, WINDOW], ids=["first", "last"])
async def test_a_lead_that_is_stopped_while_it_moves_jobs_leaves_each_in_the_queue_once(
    project, buses, monkeypatch, stop_at
):
    (bus, worker), send, copies, reached = buses, buses[0].send, count(1), asyncio.Event()

    async def slow_to_answer(subject, data, *, key=None, headers={}):  # noqa: B006
        await send(subject, data, key=key, headers=headers)
        if subject == AGENTS and key is None and next(copies) == stop_at:
            reached.set()
            await asyncio.sleep(0.2)

    monkeypatch.setattr(bus, "send", slow_to_answer)
    async with shared_lead(project, bus) as shared:
        big = await shared.submit("search", WINDOW)
        await shared.depth_is(WINDOW)
        submitting = asyncio.create_task(shared.submit("payments", 2))
        await asyncio.wait_for(reached.wait(), 60)
    small = await submitting
    assert (await bus.depth(AGENTS), await in_hand(bus, AGENTS)) == (WINDOW + 2, 0)
    taken = {(await take(worker, start=False))[0] for _ in range(WINDOW + 2)}
    assert Counter(ticket.run for ticket in taken) == {big: WINDOW, small: 2}


async def test_a_lead_that_is_stopped_hands_back_the_results_that_it_has_not_logged(project, monkeypatch):
    bus, reached = LocalBus(project.folder / "runs"), asyncio.Event()

    async def never(*_, **__):
        reached.set()
        await asyncio.Future()

    async with shared_lead(project, bus) as shared:
        await shared.submit("search")
        ticket, _ = await take(bus, start=False)
        monkeypatch.setattr(bus, "append", never)
        await tell(bus, jobs.Produced(ticket, "failed"))
        await asyncio.wait_for(reached.wait(), 60)
    again = await bus.take(subjects.result("candidate-runner"), bus.lease / 10)
    assert again and jobs.ticket_in(again.data) == ticket


async def test_a_replica_neither_sends_nor_keeps_the_jobs_of_a_run_that_another_cancelled(project, buses, monkeypatch):
    monkeypatch.setattr(loop, "_ADOPT_EVERY", 3600)
    (bus, worker), withdrawn = buses, []
    await worker.listen(subjects.CONTROL, lambda data: withdrawn.extend(msgspec.json.decode(data)["jobs"]))
    async with shared_lead(project, bus) as shared:
        other = Shared(project, bus).lead
        small = await shared.submit("search")
        ticket, _ = await take(worker, start=False)
        await other.cancel(small, by="test")
        await tell(worker, jobs.Started(ticket))

        async def told_again():
            return withdrawn.count(ticket.job) == 2

        await eventually(told_again)
        big = await shared.submit("search", WINDOW + 4)
        await shared.depth_is(WINDOW)
        await other.cancel(big, by="test")
        for _ in range(WINDOW):
            await take(worker, start=False)
        assert await worker.take(AGENTS, 1.5) is None


async def test_an_outage_that_hides_a_queues_length_does_not_end_the_turns(project, monkeypatch):
    bus, outage = LocalBus(project.folder / "runs"), [Unavailable("no leader")]
    depth = bus.depth

    async def failing_once(subject):
        if subject == AGENTS and outage:
            raise outage.pop()
        return await depth(subject)

    async def filled():
        return await depth(AGENTS) >= WINDOW

    monkeypatch.setattr(bus, "depth", failing_once)
    async with shared_lead(project, bus) as shared:
        await shared.submit("search", 20)
        await eventually(filled)
        await asyncio.sleep(0.2)
        assert (outage, await depth(AGENTS)) == ([], WINDOW)


async def test_a_projects_agents_wait_for_its_others(project):
    project.config["server"] = {"ceilings": {"*": {"agents_at_once": 2}}}
    bus = LocalBus(project.folder / "runs")
    async with shared_lead(project, bus) as shared:
        run, other = await shared.submit("search", 3), await shared.submit("payments", 1)
        taken = [(await take(bus))[0] for _ in range(3)]
        assert Counter(ticket.run for ticket in taken) == {run: 2, other: 1}
        assert await bus.take(AGENTS, 0.3) is None
        await tell(bus, jobs.Produced(next(ticket for ticket in taken if ticket.run == run), "failed"))
        assert (await take(bus))[0].run == run


async def test_runs_at_once_are_refused_by_name_and_a_repeat_is_not(project):
    project.config["server"] = {"ceilings": {"search": {"runs_at_once": 1}}}
    async with shared_lead(project, LocalBus(project.folder / "runs")) as shared:
        tries = await asyncio.gather(*(shared.submit("search", key=key) for key in "ab"), return_exceptions=True)
        (key, run), (_, refusal) = sorted(zip("ab", tries, strict=True), key=lambda it: isinstance(it[1], Exception))
        assert isinstance(refusal, Forbidden) and "server.ceilings.search.runs_at_once" in str(refusal)
        assert await shared.submit("search", key=key) == run
        await shared.submit("payments")
        await shared.lead.cancel(run, by="test")
        await shared.submit("search")


async def test_drafts_at_once_are_limited_too(project):
    project.config["server"] = {"ceilings": {"*": {"runs_at_once": 1}}}
    bus = LocalBus(project.folder / "runs")
    async with shared_lead(project, bus) as shared:
        await shared.prepared.send(shared.lead)
        asked = DraftRequest("Fix it.", shared.prepared.request.base)
        first = await shared.lead.draft(asked, by="test", key="k")
        assert (await shared.lead.draft(asked, by="test", key="k")).draft == first.draft
        with pytest.raises(Forbidden, match="1 draft at once"):
            await shared.lead.draft(asked, by="test")
        await tell(bus, jobs.Failed((await take(bus))[0], "no"))

        async def ended():
            return (await shared.lead.drafted(first.draft)).state == "ended"

        await eventually(ended)
        assert (await shared.lead.draft(asked, by="test")).state == "queued"


async def test_a_draft_counts_toward_the_day_beside_a_run_of_its_key_and_is_still_found_by_that(project):
    project.config["server"] = {"ceilings": {"*": {"usd_per_day": 5}}}
    bus = LocalBus(project.folder / "runs")
    async with shared_lead(project, bus) as shared:
        await shared.prepared.send(shared.lead)
        asked = DraftRequest("Fix it.", shared.prepared.request.base)
        await shared.lead.draft(asked, by="test", key="k")
        await shared.submit("default", key="k")
        for _ in range(2):
            await tell(bus, jobs.Produced((await take(bus))[0], "failed", usage=Usage(usd=3)))
        await eventually(lambda: shared.lead.engine.allowance.spent("default"))
        assert (await shared.lead.draft(asked, by="test", key="k")).state == "ended"
        with pytest.raises(Forbidden, match="usd_per_day"):
            await shared.lead.draft(asked, by="test")


async def test_the_days_dollars_end_running_agents_and_refuse_the_next_run_even_after_a_restart(project):
    project.config["server"] = {"ceilings": {"*": {"usd_per_day": 5}}}
    bus = LocalBus(project.folder / "runs")
    async with shared_lead(project, bus) as shared:
        runs = [await shared.submit("search", 2) for _ in range(2)]
        tickets = {ticket.run: ticket for ticket, _ in [await take(bus) for _ in range(4)]}
        spared = await shared.submit("payments")
        for ticket in tickets.values():
            await tell(bus, jobs.Produced(ticket, "failed", usage=Usage(usd=3)))

        async def stopped():
            return all([(await shared.lead.load(run)).overrun for run in runs])

        await eventually(stopped)
        assert "has spent its $5" in (await shared.lead.load(runs[0])).overrun
        assert not (await shared.lead.load(spared)).overrun
        for run in runs:
            await shared.lead.cancel(run, by="test")
    async with shared_lead(project, bus) as shared:
        with pytest.raises(Forbidden, match=r'server\.ceilings\."\*"\.usd_per_day'):
            await shared.submit("search")


@pytest.mark.parametrize(
    ("limit", "refused"), [("agents", 'agent "good"'), ("judges", 'judge "fair"'), ("pools", 'pool "default"')]
)
async def test_a_project_names_only_what_it_is_allowed(project, limit, refused):
    project.config["server"] = {"ceilings": {"search": {limit: ["other"]}}}
    async with shared_lead(project, LocalBus(project.folder / "runs")) as shared:
        with pytest.raises(Forbidden, match=rf"{refused}, only: other.*server\.ceilings\.search\.{limit}"):
            await shared.submit("search", tournament=None)
        await shared.submit("payments")


@given(st.lists(st.sampled_from("abc")), st.lists(st.sampled_from("abc"), max_size=6))
def test_no_project_gets_a_turn_while_one_with_fewer_in_hand_waits(waiting, running):
    in_hand, left = Counter(running), Counter(waiting)
    turns = list(in_turn([(project, at) for at, project in enumerate(waiting)], Counter(running), {}))
    assert sorted(turns) == list(range(len(waiting)))
    for at in turns:
        assert in_hand[waiting[at]] == min(in_hand[project] for project in +left)
        assert waiting[:at].count(waiting[at]) == waiting.count(waiting[at]) - left[waiting[at]]
        in_hand[waiting[at]] += 1
        left[waiting[at]] -= 1
