"""Idempotency, paging, problems, health and events, as any HTTP client meets them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from msgspec import structs

from fusion_contracts.errors import Unavailable
from fusion_lead.api import bodies, runs
from support.project import until


def submit(lead, token, request, key=None):
    headers = {"Idempotency-Key": key} if key else {}
    return lead.http(token, "POST", "/v1/runs", headers, content=msgspec.json.encode(request))


def test_one_key_starts_one_run_in_each_project(lead, waiting):
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda _: submit(lead, "payments", waiting, "build-17"), range(4)))
    (run,) = {answer.json()["run"] for answer in answers}
    assert answers[0].headers["location"] == f"/v1/runs/{run}"
    assert submit(lead, "payments", structs.replace(waiting, jobs=3), "build-17").status_code == 409
    others = [submit(lead, "search", waiting, "build-17"), *(submit(lead, "payments", waiting) for _ in range(2))]
    assert len({run, *(answer.json()["run"] for answer in others)}) == 4


def test_pages_give_every_run_once_newest_first_while_more_arrive(lead, waiting):
    request = structs.replace(waiting, project="paged")
    runs = [submit(lead, "operator", request).json()["run"] for _ in range(5)]
    pages, after = [], ""
    while after is not None:
        page = lead.http("operator", "GET", "/v1/runs", params={"project": "paged", "limit": 2, "after": after}).json()
        pages.append([summary["run"] for summary in page["runs"]])
        after = page["next"]
        submit(lead, "operator", request)
    assert pages == [[runs[4], runs[3]], [runs[2], runs[1]], [runs[0]]]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "/v1/runs?limit=0", None, 400, "query limit"),
        ("GET", "/v1/runs?state=done", None, 400, "'running'"),
        ("GET", "/v1/runs?after=yesterday", None, 400, "`next`"),
        ("GET", "/v1/runs/a%0Ab", None, 400, "path run"),
        ("GET", "/v1/nothing", None, 404, "Not Found"),
        ("DELETE", "/v1/stats", None, 405, "Not Allowed"),
        ("POST", "/v1/runs", b"", 400, "RunRequest"),
        ("POST", "/v1/runs", b'{"task": {"title": 7}}', 400, "$.task.title"),
        ("POST", "/v1/runs", b'{"task": {"title": "\xff"}}', 400, "RunRequest"),
        ("POST", "/v1/runs", b'{"task": {"title": "\\ud800"}}', 400, "RunRequest"),
        ("POST", "/v1/runs", b'{"x": ' + b"[" * 100_000, 400, "RunRequest"),
        ("POST", "/v1/runs", b" " * (bodies.JSON_BYTES + 1), 413, "8 MiB"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_every_error_is_a_problem_that_says_what_is_wrong(lead, method, path, body, status, words):
    answer = lead.http("operator", method, path, content=body)
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json")
    assert answer.json().keys() == {"type", "title", "status", "detail"}
    assert (answer.json()["status"], words in answer.json()["detail"]) == (status, True)


def test_a_bug_is_a_problem_that_keeps_its_words_to_itself(lead, monkeypatch):
    async def bug(**_):
        raise KeyError("something of another project")

    monkeypatch.setattr(lead.desk, "runs", bug)
    answer = lead.http("operator", "GET", "/v1/runs", {"Connection": "close"})
    assert (answer.status_code, answer.json()["type"]) == (500, "urn:fusion:broken")
    assert "another project" not in answer.text


def test_a_lead_that_is_not_ready_is_still_alive(lead, monkeypatch):
    assert lead.http(None, "GET", "/readyz").status_code == 200
    monkeypatch.setattr(lead, "ready", False)
    assert [lead.http(None, "GET", path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


def test_agents_text_is_never_served_as_a_page(lead, ready):
    for path in ("diff", "log", "transcript"):
        headers = lead.http("payments", "GET", f"/v1/runs/{ready.run}/{path}", params={"entry": "good"}).headers
        assert headers["content-type"].partition(";")[0] in ("text/plain", "application/octet-stream")
        assert headers["x-content-type-options"] == "nosniff"


def test_a_quiet_stream_sends_keep_alives_and_a_failure_ends_it_as_a_problem():
    async def listen():
        go_on = asyncio.Event()

        async def views():
            yield {"state": "running"}
            await go_on.wait()
            raise Unavailable("the broker is away")

        heard = []
        async for event in runs.stream(views(), quiet=0.01):
            heard.append(event)
            if len(heard) > 3:
                go_on.set()
        return heard

    heard = asyncio.run(listen())
    first, last = (event for event in heard if event != b": keep-alive\n\n")
    assert len(heard) >= 5
    assert first == b'event: run\ndata: {"state":"running"}\n\n'
    assert last.startswith(b'event: problem\ndata: {"type":"urn:fusion:unavailable"')


def test_a_listener_who_leaves_leaves_nothing_following(lead, waiting, monkeypatch):
    run, following, follow = submit(lead, "payments", waiting).json()["run"], [], lead.desk.follow

    async def counted(run):
        following.append(run)
        try:
            async for view in follow(run):
                yield view
        finally:
            following.remove(run)

    async def glance(client):
        await anext(views := client.follow(run))
        assert following == [run]
        await views.aclose()

    monkeypatch.setattr(lead.desk, "follow", counted)
    lead.remote("payments", glance)
    until(lambda: not following)
