"""What every bus must do, shown on the embedded one and on a real NATS with each service's own credentials."""

import asyncio
import secrets
import time
from contextlib import aclosing

import pytest
from nats.aio.client import Client

from fusion_contracts.errors import NotFound
from fusion_contracts.messages import subjects
from fusion_runtime.bus.jetstream import JetStreamBus
from fusion_runtime.bus.local import LocalBus
from fusion_runtime.process.provision import provision_queues
from support.servers import nats_as

pytestmark = pytest.mark.anyio

SOON = 60  # seconds to wait for what must come
BRIEFLY = 0.2  # and for what must not
EVERY_BYTE = bytes(range(256))


class Local:
    def __init__(self, request):
        self._bus = LocalBus(request.getfixturevalue("tmp_path"))

    def bus(self, _service):
        return self._bus

    async def queue(self, lease=600):
        self._bus.lease = lease
        return subjects.work("judge", secrets.token_hex(6))

    async def close(self):
        await self._bus.close()


class Nats:
    def __init__(self, request):
        self._servers, self._buses = request.getfixturevalue("servers"), []

    def bus(self, service):
        self._buses.append(JetStreamBus(nats_as(self._servers, service)))
        return self._buses[-1]

    async def queue(self, lease=600):
        pool = secrets.token_hex(6)
        await provision_queues(nats_as(self._servers, "provision"), {"judge": [pool]}, lease=lease)
        return subjects.work("judge", pool)

    async def close(self):
        for bus in self._buses:
            await bus.close()


@pytest.fixture(params=[Local, Nats])
def kind(request):
    return request.param(request)


@pytest.fixture
async def broker(kind):
    yield kind
    await kind.close()


@pytest.fixture
def lead(broker):
    return broker.bus("lead")


@pytest.fixture
def judge(broker):
    return broker.bus("judge")


@pytest.fixture
def log():
    return subjects.run_log(secrets.token_hex(6))


async def test_a_message_arrives_with_its_bytes_headers_and_time(broker, lead, judge):
    queue, before = await broker.queue(), time.time()
    await lead.send(queue, EVERY_BYTE, key="job", headers={"traceparent": "00-ab-cd-01"})
    taken = await judge.take(queue, SOON)
    assert (taken.subject, taken.data, taken.attempt) == (queue, EVERY_BYTE, 1)
    assert taken.headers["traceparent"] == "00-ab-cd-01"
    assert before - 1 <= taken.sent <= time.time() + 1


async def test_a_result_travels_back_to_the_lead(lead, judge):
    await judge.send(subjects.result("judge"), b"verdict")
    taken = await lead.take(subjects.result("judge"), SOON)
    await taken.ack()
    assert taken.data == b"verdict"


async def test_a_queue_keeps_its_order_and_its_own_messages(broker, lead, judge):
    queue, other = await broker.queue(), await broker.queue()
    for data in (b"1", b"", b"3"):
        await lead.send(queue, data)
    assert await judge.take(other, BRIEFLY) is None
    assert [(await judge.take(queue, SOON)).data for _ in range(3)] == [b"1", b"", b"3"]
    assert await judge.take(queue, BRIEFLY) is None


async def test_replicas_share_a_queue_and_each_message_goes_to_one(broker, lead):
    queue = await broker.queue()
    waiting = [asyncio.create_task(broker.bus("judge").take(queue, SOON)) for _ in range(8)]
    for number in range(8):
        await lead.send(queue, b"%d" % number)
    assert sorted(taken.data for taken in await asyncio.gather(*waiting)) == [b"%d" % number for number in range(8)]


async def test_a_repeated_key_is_dropped_whoever_repeats_it_and_even_once_it_is_done(broker, lead, judge):
    queue, other = await broker.queue(), await broker.queue()
    await lead.send(queue, b"first", key="job")
    await broker.bus("lead").send(queue, b"second", key="job")
    await (await judge.take(queue, SOON)).ack()
    await lead.send(queue, b"third", key="job")
    assert await judge.take(queue, BRIEFLY) is None
    await lead.send(other, b"elsewhere", key="job")
    assert (await judge.take(other, SOON)).data == b"elsewhere"


async def test_only_what_was_not_acknowledged_comes_again(broker, lead, judge):
    queue = await broker.queue(lease=2)
    await lead.send(queue, b"done")
    await (await judge.take(queue, SOON)).ack()
    await lead.send(queue, b"dropped")
    await judge.take(queue, SOON)
    again = await judge.take(queue, SOON)
    assert (again.data, again.attempt, judge.lease) == (b"dropped", 2, 2)


async def test_keeping_a_message_starts_its_lease_anew(broker, lead, judge):
    queue = await broker.queue(lease=3)
    await lead.send(queue, b"job")
    taken = await judge.take(queue, SOON)
    await asyncio.sleep(0.5)
    kept = time.monotonic()
    await taken.keep()
    assert (await judge.take(queue, SOON)).attempt == 2
    assert time.monotonic() - kept > 2.9


@pytest.mark.parametrize("delay", [0, 0.5])
async def test_a_message_that_is_handed_back_comes_again_after_the_delay(broker, lead, judge, delay):
    queue = await broker.queue()
    await lead.send(queue, b"job")
    taken = await judge.take(queue, SOON)
    handed_back = time.monotonic()
    await taken.retry(delay)
    assert (await judge.take(queue, SOON)).attempt == 2
    assert time.monotonic() - handed_back > delay - 0.05


@pytest.mark.parametrize("turns", [0, 3, 10, 100])
async def test_a_taker_that_gives_up_holds_no_message(broker, lead, judge, turns):
    queue = await broker.queue()
    assert await judge.take(queue, 0.01) is None
    taking = asyncio.create_task(judge.take(queue, SOON))
    for _ in range(turns):
        await asyncio.sleep(0)
    taking.cancel()
    await lead.send(queue, b"job")
    assert (await broker.bus("judge").take(queue, SOON)).data == b"job"


async def test_an_announcement_reaches_all_who_listen_now(broker, lead):
    first, second = asyncio.Queue(), asyncio.Queue()
    await broker.bus("judge").listen(subjects.CONTROL, first.put_nowait)
    await lead.announce(subjects.CONTROL, b"early")
    assert await asyncio.wait_for(first.get(), SOON) == b"early"
    await broker.bus("gate").listen(subjects.CONTROL, second.put_nowait)
    await lead.announce(subjects.CONTROL, b"late")
    assert await asyncio.wait_for(asyncio.gather(first.get(), second.get()), SOON) == [b"late", b"late"]


async def test_a_first_listen_returns_only_once_announcements_reach_it(broker, lead, monkeypatch):
    subscribe, sending = Client._send_subscribe, []

    async def later(client, subscription):
        """Holds the subscription back, as a busy machine may, though never past a ping of that client."""
        if subscription.subject != subjects.CONTROL:
            return await subscribe(client, subscription)
        return sending.append((client, subscription))

    async def flush(client, flush=Client.flush):
        while sending:
            await subscribe(*sending.pop())
        await flush(client)

    monkeypatch.setattr(Client, "_send_subscribe", later)
    monkeypatch.setattr(Client, "flush", flush)
    heard = asyncio.Queue()
    await broker.bus("judge").listen(subjects.CONTROL, heard.put_nowait)
    assert not sending
    await lead.announce(subjects.CONTROL, b"at once")
    assert await asyncio.wait_for(heard.get(), SOON) == b"at once"


async def test_a_log_gives_back_its_own_records_from_any_position(lead, log):
    assert await lead.read(log) == []
    records, positions = [EVERY_BYTE, b"", b"line\nbreak", b"x" * (2 << 20)], [0]
    for data in records:
        await lead.append(log + secrets.token_hex(2), b"another run", after=0)
        positions.append(await lead.append(log, data, after=positions[-1]))
    for skipped, after in enumerate(positions):
        found = [(record.position, record.data) for record in await lead.read(log, after=after)]
        assert found == list(zip(positions[1:], records, strict=True))[skipped:]


async def test_an_append_that_is_not_at_the_end_changes_nothing(lead, log):
    assert await lead.append(log, b"ahead", after=7) is None
    first = await lead.append(log, b"first", after=0)
    await lead.append(log, b"second", after=first)
    assert await lead.append(log, b"behind", after=0) is None
    assert await lead.append(log, b"behind", after=first) is None
    assert [record.data for record in await lead.read(log)] == [b"first", b"second"]


async def test_of_rival_appends_exactly_one_wins(broker, lead, log):
    outcomes = await asyncio.gather(*(broker.bus("lead").append(log, b"%d" % n, after=0) for n in range(6)))
    winners = [(position, b"%d" % n) for n, position in enumerate(outcomes) if position]
    assert len(winners) == 1
    assert [(record.position, record.data) for record in await lead.read(log)] == winners


async def test_a_watcher_is_told_of_an_append_without_polling(broker, lead, log, monkeypatch):
    monkeypatch.setattr("fusion_runtime.bus.jetstream._LOOK_ANYWAY", 10 * SOON)
    monkeypatch.setattr("fusion_runtime.bus.local._POLL", 10 * SOON)
    async with aclosing(broker.bus("lead").changes(log)) as changes:
        await anext(changes)
        news = asyncio.ensure_future(anext(changes))
        assert not (await asyncio.wait([news], timeout=BRIEFLY))[0]
        await lead.append(log, b"step", after=0)
        await asyncio.wait_for(news, SOON)


@pytest.mark.parametrize("run", ["*", ">", "a b", "../../x", "a\r\nPUB x", "x" * 300])
async def test_a_name_that_could_reach_other_logs_names_none(lead, run):
    with pytest.raises(NotFound):
        await lead.read(subjects.run_log(run))
    with pytest.raises(NotFound):
        await lead.append(subjects.run_log(run), b"step", after=0)
