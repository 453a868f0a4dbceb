"""Every error, as problem+json."""

import logging
import re
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fusion_contracts.api.http import PROBLEM_JSON, PROBLEMS, Problem
from fusion_contracts.errors import BadInput, Broken, FusionError, Unavailable
from fusion_contracts.text import clip, printable

log = logging.getLogger(__name__)

_ADDRESS = re.compile(r"://|[\w\]]:\d{2,5}\b")  # of the store or the broker, which is no caller's to know
_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="fusion"'}, 503: {"Retry-After": "1"}}


def problem_of(error: Exception) -> Problem:
    if isinstance(error, HTTPException):
        return _problem(error.status_code, "about:blank", str(error.detail))
    if isinstance(error, RequestValidationError):
        error = BadInput("; ".join(f"{' '.join(map(str, e['loc'][:2]))}: {e['msg']}" for e in error.errors()))
    elif isinstance(error, ClientDisconnect):
        error = BadInput("The request ended before its body did.")
    elif isinstance(error, Unavailable) and _ADDRESS.search(str(error)):
        log.error("%s", printable(str(error)))
        error = Unavailable("The lead cannot reach a server that it needs. Try again soon; its log says which.")
    elif not isinstance(error, FusionError):
        # Its words were not written for the caller, and may be about another project.
        error = Broken("The lead failed unexpectedly. Its log has the cause.")
    status, kind = next((PROBLEMS[cls] for cls in type(error).__mro__ if cls in PROBLEMS), PROBLEMS[Broken])
    return _problem(status, kind, str(error))


def _problem(status: int, kind: str, detail: str) -> Problem:
    return Problem(kind, HTTPStatus(status).phrase, status, printable(clip(detail, 4000)))


async def answer_as_json(request: Request, error: Exception) -> Response:
    problem = problem_of(error)
    if isinstance(error, Broken):
        log.error("%s %s: %s", request.method, printable(request.url.path), problem.detail)
    own = error.headers if isinstance(error, HTTPException) else None
    headers = {**_HEADERS.get(problem.status, {}), **(own or {})}
    return Response(msgspec.json.encode(problem), problem.status, headers, PROBLEM_JSON)


def answer_errors(app: FastAPI) -> None:
    for kind in (FusionError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer_as_json)
