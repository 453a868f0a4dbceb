"""The routes for runs. Each checks the caller, and leaves the rest to the lead."""

import asyncio
import logging
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import format_sse_event
from msgspec.structs import replace

from fusion_contracts.api.http import KEEP_ALIVE_SECONDS, PAGE_RUNS, Approve, Export, Reject
from fusion_contracts.api.reports import Freed, Stats
from fusion_contracts.api.requests import RunRequest, Shipment
from fusion_contracts.api.views import RunPage, RunSummary, RunView
from fusion_contracts.errors import Forbidden
from fusion_contracts.names import RunState
from fusion_lead.api import bodies
from fusion_lead.api.bodies import BYTES, EVENTS, TEXT, operation
from fusion_lead.api.callers import Approver, ListedRun, OwnRun, Projects, Reader, Shipper, Submitter, TheLead
from fusion_lead.api.problems import problem_of
from fusion_lead.api.uploads import Uploads

router = APIRouter(prefix="/v1", default_response_class=Response)

Key = Annotated[
    str | None,
    Header(
        pattern=r"^[!-~]{1,200}$",
        description="A repeat of the same request with the same key, in the same project, answers with the same run.",
    ),
]
Entry = Annotated[str | None, Query(max_length=200, description="A prefix of an entry's id or commit, or its author.")]
After = Annotated[str, Query(pattern=r"^[A-Za-z0-9_.-]{0,200}$", description="The `next` of the page before.")]
Moment = Annotated[datetime | None, Query(description="A bound on when runs began. With no offset, it is UTC.")]

log = logging.getLogger(__name__)


@router.post("/runs", **operation(RunView, 409, body=RunRequest, status=201))
async def submit(caller: Submitter, lead: TheLead, request: Request, idempotency_key: Key = None) -> Response:
    """Start a run, and answer at once. Upload the artifacts that it names first."""
    asked = await bodies.read(request, RunRequest)
    asked = replace(asked, project=caller.submits_to(asked.project))
    await Uploads(lead, caller).require(asked)
    view = await lead.submit(asked, by=caller.name, via=caller.via, key=idempotency_key)
    return bodies.json(view, 201, Location=f"/v1/runs/{view.run}")


@router.get("/runs", **operation(RunPage))
async def list_runs(
    _: Reader,
    lead: TheLead,
    projects: Projects,
    state: RunState | None = None,
    after: After = "",
    limit: Annotated[int, Query(ge=1, le=PAGE_RUNS)] = 50,
    backtests: bool = False,
    submitter: Annotated[str, Query(max_length=200, description="A part of the submitter's name.")] = "",
    waiting: Annotated[bool, Query(description="Only the runs that need a person.")] = False,
) -> Response:
    """The runs of the token's projects, newest first. Those of backtests are left out unless asked for."""
    page = await lead.runs(
        projects=projects,
        state=state,
        after=after,
        limit=limit,
        backtests=backtests,
        submitter=submitter,
        waiting=waiting,
    )
    return bodies.json(page)


@router.get("/runs/{run}", **operation(RunView, 404, 409))
async def get_run(view: OwnRun) -> Response:
    """A run. Until it is unsealed, nothing in it joins an author to an entry."""
    return bodies.json(view)


@router.get("/runs/{run}/events", **operation(EVENTS, 404, 409))
async def follow(view: OwnRun, lead: TheLead) -> Response:
    """A `run` event now and after each change, until the run has ended. A failure is a `problem` event."""
    headers = bodies.HEADERS | {"X-Accel-Buffering": "no"}
    return StreamingResponse(stream(lead.follow(view.run)), headers=headers, media_type=EVENTS)


@router.get("/runs/{run}/diff", **operation(BYTES, 404, 409))
async def diff(view: OwnRun, lead: TheLead, entry: Entry = None, against: Entry = None) -> Response:
    """An entry, the selected one by default, against the base or another entry. It is blinded until unsealing."""
    return bodies.raw(await lead.diff(view.run, entry, against=against), BYTES)


@router.get("/runs/{run}/log", **operation(TEXT, 404, 409))
async def verdict_log(view: OwnRun, lead: TheLead) -> Response:
    """The run as text: `verdict.log`."""
    return bodies.raw(await lead.verdict_log(view.run), TEXT)


@router.get("/runs/{run}/transcript", **operation(TEXT, 404, 409))
async def transcript(view: OwnRun, lead: TheLead, entry: Annotated[str, Query(max_length=200)]) -> Response:
    """What an entry's agents printed, once the run is unsealed."""
    return bodies.raw(await lead.transcript(view.run, entry), TEXT)


@router.get("/runs/{run}/pack", **operation(BYTES, 404, 409))
async def selected_pack(view: OwnRun, lead: TheLead) -> Response:
    """The git objects that the selected commit has and the base lacks."""
    return bodies.raw(await lead.selected_pack(view.run), BYTES)


@router.get("/runs/{run}/export", **operation(Export, 404, 409))
async def export(view: OwnRun, lead: TheLead) -> Response:
    """The signed receipt and its evidence, once the run has ended."""
    return bodies.json(Export(await lead.export(view.run)))


@router.post("/runs/{run}/approve", **operation(RunView, 404, 409, body=Approve))
async def approve(caller: Shipper, view: OwnRun, lead: TheLead, request: Request) -> Response:
    """Approve the selected commit. The record names the token's identity."""
    asked = await bodies.read(request, Approve)
    if not caller.may("approve", view.project) and (asked.shipping is None or not view.approvals):
        raise Forbidden(
            f"{caller.name} lacks the role `approve`, so it can only ship what a person has approved on the lead. "
            f"`fusion ship {view.run} --wait MINUTES` waits for that."
        )
    if asked.shipping is not None:
        return bodies.json(await lead.shipping(view.run, asked.commit, by=caller.name, begun=asked.shipping))
    approved = await lead.approve(view.run, asked.commit, by=caller.name, via=caller.via, landing=asked.landing)
    return bodies.json(approved)


@router.post("/runs/{run}/carry", **operation(RunView, 404, 409))
async def carry(_: Shipper, view: OwnRun, lead: TheLead) -> Response:
    """Have the lead carry the parent's approval over to a child of `land`, if it finds the change to be the same."""
    return bodies.json(await lead.carry(view.run))


@router.post("/runs/{run}/shipments", **operation(RunView, 404, 409, body=Shipment))
async def record_shipment(caller: Shipper, view: OwnRun, lead: TheLead, request: Request) -> Response:
    """Record where an approved commit was shipped. The lead itself touches no repository."""
    return bodies.json(await lead.shipped(view.run, await bodies.read(request, Shipment), by=caller.name))


@router.post("/runs/{run}/reject", **operation(RunView, 404, 409, body=Reject))
async def reject(caller: Approver, view: OwnRun, lead: TheLead, request: Request) -> Response:
    """Close a run without shipping it."""
    asked = await bodies.read(request, Reject)
    return bodies.json(await lead.reject(view.run, asked.reason, by=caller.name, commit=asked.commit))


@router.post("/runs/{run}/cancel", **operation(RunView, 404, 409))
async def cancel(caller: Submitter, view: OwnRun, lead: TheLead) -> Response:
    """End a run and its agents."""
    return bodies.json(await lead.cancel(view.run, by=caller.name))


@router.post("/runs/{run}/abandon", **operation(RunSummary, 404, 409))
async def abandon(caller: Approver, listed: ListedRun, lead: TheLead) -> Response:
    """Give up a run whose log cannot be read, so that `gc` need not keep what it may name."""
    return bodies.json(await lead.abandon(listed.run, by=caller.name))


@router.post("/runs/{run}/resume", **operation(RunView, 404, 409))
async def resume(_: Submitter, view: OwnRun, lead: TheLead) -> Response:
    """Issue a run's outstanding jobs again. Finished jobs do not run again."""
    return bodies.json(await lead.resume(view.run))


@router.get("/stats", **operation(Stats))
async def stats(_: Reader, lead: TheLead, projects: Projects, since: Moment = None, until: Moment = None) -> Response:
    """What the past runs of the token's projects say about agents, judges, integration and spending."""
    first, last = (at.replace(tzinfo=at.tzinfo or UTC).timestamp() if at else None for at in (since, until))
    return bodies.json(await lead.stats(projects=projects, since=first, until=last))


@router.post("/gc", **operation(Freed))
async def gc(_: Approver, lead: TheLead, projects: Projects) -> Response:
    """Free the losing trees of the closed runs of the token's projects."""
    return bodies.json(await lead.gc(projects=projects))


async def stream(views: AsyncIterator[RunView], quiet: float = KEEP_ALIVE_SECONDS) -> AsyncIterator[bytes]:
    """A server-sent event for each view. Each is whole, so a client that reconnects has missed nothing."""
    try:
        while True:
            coming = asyncio.ensure_future(anext(views, None))
            while not (await asyncio.wait([coming], timeout=quiet))[0]:
                yield format_sse_event(comment="keep-alive")  # or a proxy would close the stream while the agents work
            if (view := coming.result()) is None:
                return
            yield _event("run", view)
    except Exception as error:  # the status line has gone, so it travels as an event
        log.exception("an event stream failed")
        yield _event("problem", problem_of(error))
    finally:
        coming.cancel()


def _event(name: str, value: object) -> bytes:
    return format_sse_event(event=name, data_str=msgspec.json.encode(value).decode())
