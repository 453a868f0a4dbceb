"""The routes for drafts. Both take the role `submit`."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from msgspec.structs import replace

from fusion_contracts.api.drafts import DraftRequest, DraftView
from fusion_contracts.errors import NotFound
from fusion_lead.api import bodies
from fusion_lead.api.bodies import operation
from fusion_lead.api.callers import NAME, Submitter, TheLead
from fusion_lead.api.runs import Key
from fusion_lead.api.uploads import Uploads

router = APIRouter(prefix="/v1/drafts", default_response_class=Response)


@router.post("", **operation(DraftView, 409, body=DraftRequest, status=201))
async def draft(caller: Submitter, lead: TheLead, request: Request, idempotency_key: Key = None) -> Response:
    """Have one agent propose a task, and answer at once. Upload the base first."""
    asked = await bodies.read(request, DraftRequest)
    asked = replace(asked, project=caller.submits_to(asked.project))
    await Uploads(lead, caller).require(asked.as_run())
    view = await lead.draft(asked, by=caller.name, key=idempotency_key)
    return bodies.json(view, 201, Location=f"/v1/drafts/{view.draft}")


@router.get("/{draft}", **operation(DraftView, 404))
async def get_draft(caller: Submitter, lead: TheLead, draft: Annotated[str, Path(pattern=NAME)]) -> Response:
    """A draft. Ask again until its `state` is `ended`."""
    with suppress(NotFound):
        view = await lead.drafted(draft)
        if caller.sees(view.project):
            return bodies.json(view)
    raise NotFound(f"There is no draft `{draft}` in this token's projects.")
