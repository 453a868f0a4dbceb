"""The routes that start a child of a run, and those that hand out an entry to try."""

from fastapi import APIRouter, Request, Response
from msgspec.structs import replace

from fusion_contracts.api.family import FollowUpKind
from fusion_contracts.api.http import EntryTrees
from fusion_contracts.api.requests import FollowUp
from fusion_contracts.api.views import RunView
from fusion_lead.api import bodies
from fusion_lead.api.bodies import BYTES, operation
from fusion_lead.api.callers import OwnRun, Shipper, Submitter, TheLead
from fusion_lead.api.runs import Entry, Key
from fusion_lead.api.uploads import Digest, Uploads

router = APIRouter(prefix="/v1/runs/{run}", default_response_class=Response)

_PURPOSES: dict[FollowUpKind, str] = {
    "retry": "Judge the run's entries again, in a child run. No candidate's agent runs.",
    "revise": "Have the agents change one entry, in a child run. `text` and `comments` become a criterion.",
    "pick": "Send `entry` to QA, or `accept` it with its defects, in a child run. It takes the `approve` role too.",
    "rebase": "Move the selected change onto `base`, in a child run. Upload the base first.",
}


def _add(kind: FollowUpKind) -> None:
    @router.post(
        f"/{kind}", name=kind, description=_PURPOSES[kind], **operation(RunView, 404, 409, body=FollowUp, status=201)
    )
    async def route(
        caller: Submitter, view: OwnRun, lead: TheLead, request: Request, idempotency_key: Key = None
    ) -> Response:
        asked = replace(await bodies.read(request, FollowUp), kind=kind, landing=False)
        if kind == "pick":
            caller.require("approve", view.project)
        await Uploads(lead, caller).require(asked)
        child = await lead.follow_up(view.run, asked, by=caller.name, via=caller.via, key=idempotency_key)
        return bodies.json(child, 201, Location=f"/v1/runs/{child.run}")


for _kind in _PURPOSES:
    _add(_kind)


@router.post("/land", **operation(RunView, 404, 409, body=FollowUp, status=201))
async def land(caller: Shipper, view: OwnRun, lead: TheLead, request: Request, idempotency_key: Key = None) -> Response:
    """Rebase a run that is approved for landing. Other settings take a caller who may submit, and approve it."""
    asked = replace(await bodies.read(request, FollowUp), kind="rebase", landing=True)
    trusted = caller.may("submit", view.project) and caller.may("approve", view.project)
    if not trusted or await lead.bars_approval(await lead.load(view.run), caller.name):
        # Or the approval could be carried past a weaker gate or judge.
        base = asked.base and replace(asked.base, private=None)
        asked = FollowUp("rebase", base=base, branch=asked.branch, landing=True)
    await Uploads(lead, caller).require(asked)
    child = await lead.follow_up(view.run, asked, by=caller.name, via=caller.via, key=idempotency_key)
    return bodies.json(child, 201, Location=f"/v1/runs/{child.run}")


@router.get("/trees", **operation(EntryTrees, 404, 409))
async def trees(_: Submitter, view: OwnRun, lead: TheLead, entry: Entry = None) -> Response:
    """The packs that make up an entry, the selected one by default, once the run has ended."""
    return bodies.json(await lead.trees(view.run, entry))


@router.get("/packs/{digest}", **operation(BYTES, 404))
async def pack(_: Submitter, view: OwnRun, lead: TheLead, digest: Digest) -> Response:
    """One of those packs. The base's holds the whole source, so the `read` role is not enough."""
    return bodies.raw(await lead.pack(view.run, digest), BYTES)
