"""The OpenAPI document. FastAPI describes the parameters, and msgspec the bodies that it also decodes."""

from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from fusion_contracts.api import PROBLEM_JSON, Approve, Export, Health, Problem, Reject, Uploaded
from fusion_contracts.reports import Freed, Stats
from fusion_contracts.requests import RunRequest, Shipment
from fusion_contracts.views import RunPage, RunView
from fusion_lead.api.bodies import BYTES, JSON

Shape = type | str  # a struct sent as JSON, or the media type of anything else

_STRUCTS = (Approve, Export, Freed, Health, Problem, Reject, RunPage, RunRequest, RunView, Shipment, Stats, Uploaded)
_REF = "#/components/schemas/{name}"
_ANY_CALL = (400, 401, 403, 410, 500, 503)


def operation(
    answer: Shape | None, *errors: int, body: Shape | None = None, status: int = 200, guarded: bool = True
) -> dict[str, Any]:
    """A route's keywords, from what it answers, its own errors and what it takes."""
    problem = {PROBLEM_JSON: _content(Problem)[JSON]}
    codes = sorted({*errors, *(_ANY_CALL if guarded else ()), *((413,) if body else ())})
    responses: dict[int, dict[str, Any]] = {status: {"content": _content(answer)} if answer else {}}
    responses |= {code: {"description": HTTPStatus(code).phrase, "content": problem} for code in codes}
    extra = {"requestBody": {"required": True, "content": _content(body)}} if body else None
    return {"status_code": status, "responses": responses, "openapi_extra": extra}


def _content(shape: Shape) -> dict[str, Any]:
    if isinstance(shape, str):
        return {shape: {"schema": {"type": "string", "format": "binary"}} if shape == BYTES else {}}
    return {JSON: {"schema": {"$ref": _REF.format(name=shape.__name__)}}}


def document(app: FastAPI) -> dict[str, Any]:
    described = get_openapi(
        title="Fusion",
        version=version("fusion-tournament"),
        summary="Submit, follow and approve tournaments.",
        routes=app.routes,
    )
    # FastAPI adds its own answer to a bad parameter, which this API gives as a 400 problem.
    for path in described["paths"].values():
        for method in path.values():
            method["responses"].pop("422", None)
    described["components"]["schemas"] = msgspec.json.schema_components(_STRUCTS, ref_template=_REF)[1]
    return described
