"""Webhooks, from a real store to a receiver on loopback."""

import asyncio
from contextlib import asynccontextmanager

import msgspec
import pytest
from msgspec.structs import replace
from standardwebhooks import Webhook

from fusion_contracts.api.views import RunSummary
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.server import WebhookSettings
from fusion_lead.engine import webhooks
from fusion_lead.storage.catalog import Catalog
from fusion_runtime.store.folder import FolderStore
from support.monitoring import SECRET, webhook_receiver
from support.project import until

pytestmark = pytest.mark.anyio
RUNNING = RunSummary(run="0123456789ab", state="running", title="Add", project="payments", created=1.0)
READY = replace(RUNNING, state="ready")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(webhooks, "_LOOK_EVERY", 0.01)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return FolderStore(tmp_path)


def sender(store, url, pauses=(0,), projects=("*",)):
    return webhooks.Webhooks({"chat": WebhookSettings(url, "HOOK", list(projects))}, {"HOOK": SECRET}, store, pauses)


def owed(store):
    return store.note_keys("records", "webhooks/v1/chat/")


@asynccontextmanager
async def serving(lead):
    task = asyncio.create_task(lead.serve())
    yield
    task.cancel()
    await asyncio.wait([task])


async def test_what_one_lead_could_not_deliver_the_next_does_under_the_same_id(store, monkeypatch):
    monkeypatch.setattr(webhooks, "_ANSWER", 1.0)
    with webhook_receiver(503) as hook:
        first = sender(store, hook.url, [0.05] * 10_000)
        first.owe(READY)
        async with serving(first):
            await asyncio.to_thread(until, lambda: len(hook.calls) >= 2)
        hook.status = 204
        async with serving(sender(store, hook.url, [0.05] * 10_000)):
            await asyncio.to_thread(until, lambda: not owed(store))
    assert [status for *_, status in hook.calls][-2:] == [503, 204]
    assert len({(headers["webhook-id"], body) for _, headers, body, _ in hook.calls}) == 1
    assert {Webhook(SECRET).verify(body, headers)["data"]["state"] for _, headers, body, _ in hook.calls} == {"ready"}


async def test_a_redirect_is_not_followed_and_the_tries_come_to_an_end(store, caplog):
    with webhook_receiver(307) as hook:
        lead = sender(store, hook.url, (0, 0))
        lead.owe(READY)
        async with serving(lead):
            await asyncio.to_thread(until, lambda: not owed(store))
    assert [path for path, *_ in hook.calls] == ["/hook"] * 3
    assert (caplog.records[-1].getMessage(), caplog.records[-1].fields["cause"]) == ("webhook dropped", "HTTP 307")


def test_only_a_runs_end_is_told_and_not_what_people_do_afterwards(store):
    told = []
    catalog = Catalog(store, told.append)
    for summary in (RUNNING, RUNNING, READY, READY, replace(READY, state="shipped")):
        catalog.update(summary)
    assert told == [READY]


def test_an_address_hears_only_of_its_projects(store):
    sender(store, "http://127.0.0.1/unused", projects=["search"]).owe(READY)
    assert owed(store) == []
    sender(store, "http://127.0.0.1/unused", projects=["search", "payments"]).owe(READY)
    assert len(owed(store)) == 1


@pytest.mark.parametrize(("value", "said"), [("", "is not set"), ("whsec_YWJj", "24 bytes"), ("pass wörd", "base64")])
def test_a_missing_or_weak_secret_is_refused_at_the_start(store, value, said):
    with pytest.raises(BadInput, match=f"server.webhooks.chat: the variable HOOK .*{said}"):
        webhooks.Webhooks({"chat": WebhookSettings("http://127.0.0.1/unused", "HOOK")}, {"HOOK": value}, store)


def test_an_address_in_the_clear_is_refused_beyond_loopback():
    with pytest.raises(msgspec.ValidationError, match="url"):
        msgspec.convert({"url": "http://hooks.example.invalid/", "secret_env": "HOOK"}, WebhookSettings)


@pytest.mark.parametrize("url", ["http://127.0.0.1:99999/hook", "https://[::1/hook", "https://:443/hook"])
def test_an_address_that_can_never_be_reached_is_refused_at_the_start(store, url):
    with pytest.raises(BadInput, match=r"server\.webhooks\.chat\.url"):
        sender(store, url)
