"""Webhooks, from a real store to a receiver on loopback."""

import asyncio
import json
from contextlib import asynccontextmanager

import msgspec
import pytest
from msgspec.structs import replace
from standardwebhooks import Webhook

from fusion_contracts.api.requests import Shipment
from fusion_contracts.api.views import Approval, RunSummary
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.server import ServerSettings, WebhookSettings
from fusion_lead.storage.catalog import Catalog
from fusion_lead.webhooks import chat, delivery
from fusion_runtime.store.folder import FolderStore
from support.monitoring import SECRET, webhook_receiver
from support.project import until

pytestmark = pytest.mark.anyio
RUNNING = RunSummary(run="0123456789ab", state="running", title="Add", project="payments", created=1.0, submitter="ci")
READY = replace(RUNNING, state="ready")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "_LOOK_EVERY", 0.01)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return FolderStore(tmp_path)


def sender(store, url, pauses=(0,), projects=("*",)):
    return delivery.Webhooks(server(url, "HOOK", list(projects)), {"HOOK": SECRET}, store, pauses)


def server(*settings, **more):
    return ServerSettings(webhooks={"chat": WebhookSettings(*settings, **more)}, url="https://fusion.example/")


def owed(store):
    return store.note_keys("records", "webhooks/v1/chat/")


@asynccontextmanager
async def serving(lead):
    task = asyncio.create_task(lead.serve())
    yield
    task.cancel()
    await asyncio.wait([task])


async def test_what_one_lead_could_not_deliver_the_next_does_under_the_same_id(store, monkeypatch):
    monkeypatch.setattr(delivery, "_ANSWER", 1.0)
    with webhook_receiver(503) as hook:
        first = sender(store, hook.url, [0.05] * 10_000)
        first.owe(None, READY)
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
        lead.owe(None, READY)
        async with serving(lead):
            await asyncio.to_thread(until, lambda: not owed(store))
    assert [path for path, *_ in hook.calls] == ["/hook"] * 3
    assert (caplog.records[-1].getMessage(), caplog.records[-1].fields["cause"]) == ("webhook dropped", "HTTP 307")


async def test_the_end_the_approval_and_the_shipping_are_each_told_once(store):
    approved = replace(READY, approvals=[Approval("0" * 40, "reviewer", 2.0, "token")])
    shipped = replace(approved, state="shipped", shipments=[Shipment("merge", "main", "0" * 40)])
    with webhook_receiver(204) as hook:
        lead = sender(store, hook.url)
        catalog = Catalog(store, lead.owe)
        for summary in (RUNNING, RUNNING, READY, READY, approved, approved, shipped, shipped):
            catalog.update(summary)
        async with serving(lead):
            await asyncio.to_thread(until, lambda: not owed(store))
    told = [Webhook(SECRET).verify(body, headers) for _, headers, body, _ in hook.calls]
    assert [each["type"] for each in told] == ["run.ended", "run.approved", "run.shipped"]
    assert len({headers["webhook-id"] for _, headers, *_ in hook.calls}) == 3
    said = {(each["data"]["title"], each["data"]["submitter"], each["data"]["url"]) for each in told}
    assert said == {("Add", "ci", "https://fusion.example/runs/0123456789ab")}


@pytest.mark.parametrize(("was", "news"), [("shipped", []), ("ready", ["shipped_1"])])
def test_what_an_earlier_release_recorded_is_no_news_when_its_run_is_listed_anew(store, was, news):
    acts = {"approvals": [Approval("0" * 40, "reviewer", 2.0)], "shipments": [Shipment("merge", "main", "0" * 40)]}
    listed = replace(READY, state=was, submitter=None)
    sender(store, "http://127.0.0.1/unused").owe(listed, replace(READY, state="shipped", **acts))
    assert [key.partition("_")[2] for key in owed(store)] == news


async def test_a_chat_message_keeps_a_title_as_text(store):
    title = "` <!channel> @all [a](https://x.invalid) <https://x.invalid|b>\n# c"
    with webhook_receiver(200) as hook:
        lead = delivery.Webhooks(server(format="slack", url_env="ADDRESS"), {"ADDRESS": hook.url}, store)
        lead.owe(RUNNING, replace(READY, title=title))
        async with serving(lead):
            await asyncio.to_thread(until, lambda: not owed(store))
    [text] = [json.loads(body)["text"] for _, _, body, _ in hook.calls]
    ours = "Run 0123456789ab is ready for review: , submitted by  in \nhttps://fusion.example/runs/0123456789ab"
    assert ("".join(text.split("`")[::2]), "<" in text, "@all" in text) == (ours, False, True)


def test_a_landings_rebase_asks_for_no_review():
    text = chat.message("ended", replace(READY, parent="ba9876543210", landing=True), None)["text"]
    assert text.startswith("Run 0123456789ab has rebased run ba9876543210 for landing, and passed the gate and QA:")


def test_an_address_hears_only_of_its_projects(store):
    sender(store, "http://127.0.0.1/unused", projects=["search"]).owe(None, READY)
    assert owed(store) == []
    sender(store, "http://127.0.0.1/unused", projects=["search", "payments"]).owe(None, READY)
    assert len(owed(store)) == 1


@pytest.mark.parametrize(("value", "said"), [("", "is not set"), ("whsec_YWJj", "24 bytes"), ("pass wörd", "base64")])
def test_a_missing_or_weak_secret_is_refused_at_the_start(store, value, said):
    with pytest.raises(BadInput, match=f"server.webhooks.chat: the variable HOOK .*{said}"):
        delivery.Webhooks(server("http://127.0.0.1/unused", "HOOK"), {"HOOK": value}, store)


def test_an_address_in_the_clear_is_refused_beyond_loopback():
    with pytest.raises(msgspec.ValidationError, match="url"):
        msgspec.convert({"url": "http://hooks.example.invalid/", "secret_env": "HOOK"}, WebhookSettings)


@pytest.mark.parametrize("url", ["http://127.0.0.1:99999/hook", "https://[::1/hook", "https://:443/hook"])
def test_an_address_that_can_never_be_reached_is_refused_at_the_start(store, url):
    with pytest.raises(BadInput, match=r"server\.webhooks\.chat\.url"):
        sender(store, url)


async def test_a_backtests_run_is_no_news(store):
    sender(store, "http://127.0.0.1:1/").owe(None, replace(READY, backtest=True))
    assert owed(store) == []
