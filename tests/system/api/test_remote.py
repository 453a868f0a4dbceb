"""`--server` behaves as a lead in this process does, also when the network does not."""

import asyncio
import json
import socket

import pytest
from fastapi import Response
from msgspec import structs

from fusion_cli.client import with_server
from fusion_cli.client.remote import remote_lead
from fusion_cli.commands import list as listing
from fusion_contracts.api.http import PROBLEMS, Unauthenticated
from fusion_contracts.errors import BadInput, CorruptArtifact, Forbidden, NotFound, Unavailable


def test_the_client_reads_what_the_desk_does(lead, ready):
    async def everything(client):
        run = await client.resolve(ready.run[:8])
        return [
            await client.view(run),
            await client.runs(state="ready"),
            await client.diff(run),
            await client.diff(run, "wordy", against="good"),
            await client.verdict_log(run),
            await client.transcript(run, "good"),
            await client.selected_pack(run),
            await client.export(run),
            await client.stats(projects=["payments"]),
            await client.gc(projects=["search"]),
        ]

    view, *rest = lead.call(everything(lead.desk))
    assert lead.remote("operator", everything) == [structs.replace(view, page=f"{lead.url}/runs/{view.run}"), *rest]


def test_a_list_longer_than_a_page_is_fetched_whole(lead, waiting, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_RUNS", 2)
    for _ in range(6):
        lead.remote("search", lambda client: client.submit(waiting, by="ignored"))
    fetched = lead.remote("operator", lambda client: listing.runs_since(client, None, 5))
    assert fetched == lead.call(lead.desk.runs(limit=5))


@pytest.mark.parametrize("command", ["ship 3f2a --to pr", "checkout 3f2a DIR", "draft --agent NAME", "watch 3f2a"])
def test_a_command_in_a_message_names_the_server(command):
    said = with_server(f"Try `fusion {command}`, or `fusion doctor`.", "https://lead.invalid")
    assert said == f"Try `fusion {command} --server https://lead.invalid`, or `fusion doctor`."


@pytest.mark.parametrize("error", [error for error in PROBLEMS if error is not Unavailable])
def test_an_error_comes_back_as_itself(lead, monkeypatch, error):
    async def fail(**_):
        raise error("the cause, and the fix")

    monkeypatch.setattr(lead.desk, "stats", fail)
    with pytest.raises(error) as raised:
        lead.remote("operator", lambda client: client.stats())
    assert (raised.type, str(raised.value)) == (error, "the cause, and the fix")


@pytest.mark.parametrize(
    ("token", "error", "words"),
    [
        (None, Unauthenticated, "Set FUSION_TOKEN"),
        ("wrong", Unauthenticated, "does not know the token"),
        ("payments-reader", Forbidden, "lacks the role `submit`"),
        ("two\nlines", BadInput, "line break"),
    ],
)
def test_the_first_call_of_a_run_says_what_is_wrong_with_the_token(lead, prepared, token, error, words):
    with pytest.raises(error, match=words):
        lead.remote(token, prepared.send)


@pytest.mark.parametrize("name", ["", "..", "last/diff", "last?project=x", "é"])
def test_a_runs_name_cannot_change_the_route(lead, ready, name):
    with pytest.raises(NotFound):
        lead.remote("operator", lambda client: client.resolve(name))


def test_an_unreachable_server_is_exit_2_with_the_cause_and_the_fix(lead):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        said = lead.project.fusion(*lead.project.run_args("--server", url), status=2).stderr
    assert f"Cannot reach the lead at {url}: connection refused. Check --server" in said


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://localhost", "http://", "http://localhost:x", "http://[::1"])
def test_what_is_no_address_is_refused_before_anything_is_sent(url):
    with pytest.raises(BadInput, match="not a lead's address"):
        asyncio.run(remote_lead(url, None).__aenter__())


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Response("<html>", 200), "does not answer as a Fusion lead"),
        (Response("<html>", 404), "HTTP 404"),
        (Response("", 502), "Cannot reach the lead .* HTTP 502"),
        (Response("", 308, {"Location": "/elsewhere"}), "redirects to /elsewhere"),
    ],
)
def test_some_other_server_is_bad_input(lead, monkeypatch, answer, words):
    monkeypatch.setattr(lead, "intercept", lambda _, *request: answer(*request))
    with pytest.raises(BadInput, match=words):
        lead.remote("operator", lambda client: client.runs())


def lose_the_first_answer(lead, monkeypatch):
    """As a proxy does when the lead dies after it has acted. Gives the POSTs that arrive."""
    posts = []

    async def proxy(app, scope, receive, send):
        if scope["method"] == "POST":
            posts.append(scope["path"])
            if len(posts) == 1:
                await app(scope, receive, lambda _: asyncio.sleep(0))
                app = Response(status_code=502)
        await app(scope, receive, send)

    monkeypatch.setattr(lead, "intercept", proxy)
    return posts


def test_a_submit_whose_answer_is_lost_starts_one_run(lead, prepared, waiting, monkeypatch):
    posts = lose_the_first_answer(lead, monkeypatch)

    async def submit(client):
        await prepared.send(client)
        view = await client.submit(structs.replace(waiting, project="retried"), by="ignored")
        return view.run, [summary.run for summary in (await client.runs(projects=["retried"])).runs]

    run, listed = lead.remote("operator", submit)
    assert (len(posts), listed) == (2, [run])


def test_an_action_whose_answer_is_lost_is_not_repeated_blindly(lead, waiting, monkeypatch):
    lead.remote("payments", lambda client: client.submit(waiting, by="ignored"))
    posts = lose_the_first_answer(lead, monkeypatch)

    async def cancel(client):
        await client.cancel(await client.resolve("last"), by="ignored")

    with pytest.raises(Unavailable, match="`fusion show` tells whether it was done"):
        lead.remote("payments", cancel)
    assert len(posts) == 1


def test_following_goes_on_through_a_restart_and_stays_with_its_run(lead, waiting):
    # JSON leaves these separators unescaped, and they must not end an event.
    request = structs.replace(waiting, task=structs.replace(waiting.task, title="one\u2028two\x85three"))

    async def follow(client):
        run = (await client.submit(request, by="ignored")).run
        views = client.follow("last")
        assert (await anext(views)).state == "running"
        await asyncio.to_thread(lead.hang_up)
        rest = asyncio.create_task(last_of(views))
        await asyncio.to_thread(lead.call, lead.desk.cancel(run, by="operator"))
        await asyncio.to_thread(lead.call, lead.desk.submit(waiting, by="operator"))
        await asyncio.sleep(0.3)  # so that some tries are refused
        await asyncio.to_thread(lead.listen)
        return run, await rest

    run, view = lead.remote("operator", follow)
    assert (view.run, view.state, view.title) == (run, "cancelled", request.task.title)


def test_a_view_is_followed_however_large_it_is(lead, ready, monkeypatch):
    large = structs.replace(lead.call(lead.desk.view(ready.run)), title="x" * (2 << 20))

    async def follow(run):
        yield large

    monkeypatch.setattr(lead.desk, "follow", follow)
    assert lead.remote("operator", lambda client: last_of(client.follow(ready.run))).title == large.title


async def last_of(views):
    return [view async for view in views][-1]


def test_a_lead_that_stays_away_is_given_up_on_and_is_not_the_users_fault(lead, waiting):
    async def follow(client):
        run = (await client.submit(waiting, by="ignored")).run
        await asyncio.to_thread(lead.hang_up)
        await last_of(client.follow(run))

    with pytest.raises(Unavailable, match=r"connection refused.*`fusion watch`"):
        lead.remote("operator", follow, patience=0.2)
    lead.listen()


@pytest.mark.parametrize("name", ["../outside", "/absolute", "a/../../b"])
def test_an_export_cannot_name_a_file_outside_its_folder(lead, ready, monkeypatch, name):
    monkeypatch.setattr(lead.desk, "export", lambda _: asyncio.sleep(0, {name: b""}))
    with pytest.raises(CorruptArtifact, match="outside its folder"):
        lead.remote("operator", lambda client: client.export(ready.run))


def test_detach_returns_while_the_run_goes_on(lead, monkeypatch):
    project = lead.project
    monkeypatch.setattr(project, "env", project.env | {"FUSION_SERVER": lead.url, "FUSION_TOKEN": "search"})
    monkeypatch.setitem(project.config, "tournament", {"candidates": ["unserved"], "jury": ["fair"]})
    view = json.loads(project.fusion(*project.run_args("--detach", "--json")).stdout)
    assert (view["state"], view["project"]) == ("running", "search")
    assert lead.call(lead.desk.view(view["run"])).state == "running"
