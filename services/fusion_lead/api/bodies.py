"""Bodies in and out, and the OpenAPI document that describes them. No body is read past its limit."""

from collections.abc import AsyncIterator
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, TypeVar

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi

from fusion_contracts import limits
from fusion_contracts.api.http import PROBLEM_JSON, Problem, TooLarge
from fusion_contracts.errors import BadInput

T = TypeVar("T")

JSON = "application/json"
TEXT = "text/plain"
BYTES = "application/octet-stream"
EVENTS = "text/event-stream"

JSON_BYTES = 8 * limits.TASK_BYTES  # the largest task, escaped, with its criteria repeated

# A diff or a transcript is somebody else's text, which no browser may take for a page.
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

Shape = type | str  # a struct sent as JSON, or the media type of anything else

_STRUCTS: dict[str, type] = {}  # those that a route has named
_REF = "#/components/schemas/{name}"
_ANY_CALL = (400, 401, 403, 410, 500, 503)


async def chunks(request: Request, most: int, advice: str) -> AsyncIterator[bytes]:
    refusal = TooLarge(f"The body is over the limit of {most / limits.MIB:.10g} MiB. {advice}")
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > most:
            raise refusal
        yield chunk


async def read(request: Request, shape: type[T]) -> T:
    data = b"".join([chunk async for chunk in chunks(request, JSON_BYTES, "Send less text.")])
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"The body is not a valid {shape.__name__}: {error}. See /openapi.json.") from error


def json(value: object, status: int = 200, **headers: str) -> Response:
    return Response(msgspec.json.encode(value), status, HEADERS | headers, JSON)


def raw(content: str | bytes, media: str) -> Response:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return Response(data, 200, HEADERS, media)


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
    _STRUCTS[shape.__name__] = shape
    return {JSON: {"schema": {"$ref": _REF.format(name=shape.__name__)}}}


def document(app: FastAPI) -> dict[str, Any]:
    """The document. FastAPI describes the parameters, and msgspec the bodies that it also decodes."""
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
    described["components"]["schemas"] = msgspec.json.schema_components(_STRUCTS.values(), ref_template=_REF)[1]
    return described
