"""What every answer of the review page has: its headers, its links, and errors as pages."""

import logging
import re
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from msgspec.structs import replace
from starlette.exceptions import HTTPException

from fusion_contracts.api.http import Problem
from fusion_contracts.errors import FusionError
from fusion_contracts.text import printable
from fusion_lead.api import bodies
from fusion_lead.api.problems import answer_as_json, problem_of
from fusion_lead.review import markup

log = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Response]]

_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}"
_OUR_PAGE = re.compile(rf"/(stats|runs/{_NAME}(/entries/{_NAME})?)?(\?[A-Za-z0-9%&=+*._~-]{{1,500}})?")
# By the last part of a form's address.
_ACTS = {
    "approve": "approval",
    "reject": "rejection",
    "cancel": "cancellation",
    "retry": "retry",
    "revise": "request",
    "pick": "choice",
}
_API = re.compile(r"/(v[0-9]+|healthz|readyz|metrics|openapi\.json)(/|$)")
_HEADERS = bodies.HEADERS | {
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def guarded(handler: Handler) -> Handler:
    """The handler, with the policy added and errors as pages."""

    async def answer(request: Request) -> Response:
        try:
            response = await handler(request)
        except FusionError as error:
            problem = problem_of(error)
            if problem.status >= 500:
                log.error("%s %s: %s", request.method, printable(request.url.path), problem.detail)
            # A form and the page's script are told why. Only a visit goes straight to signing in.
            if problem.status != 401 or request.method == "POST" or "fusion-script" in request.headers:
                return _error_page(request, problem)
            response = RedirectResponse(f"{root_of(request)}/sign-in?next={quote(_page_of(request))}", 303)
        return _with_policy(response)

    return answer


async def answer_stray(request: Request, error: Exception) -> Response:
    """An address that no route has. It gets a page, unless it is the API's or its caller is a program."""
    program = "authorization" in request.headers or "json" in request.headers.get("accept", "")
    if program or _API.match(request.url.path.removeprefix(root_of(request))):
        return await answer_as_json(request, error)
    detail = "There is no page at this address. The list of runs links to each one."
    response = _error_page(request, replace(problem_of(error), detail=detail))
    response.headers.update(error.headers or {} if isinstance(error, HTTPException) else {})
    return response


def _error_page(request: Request, problem: Problem) -> Response:
    posted = request.method == "POST"
    html = markup.render(
        "error.html",
        problem=problem,
        act=_ACTS.get(request.url.path.rpartition("/")[2]) if posted else None,
        page=_page_of(request),
        posted=posted,
        root=root_of(request),
        typed=getattr(request.state, "typed", ""),
        signed_in=getattr(request.state, "signed_in", False),
    )
    return _with_policy(HTMLResponse(html, problem.status))


def unchanged(request: Request, version: str) -> bool:
    return request.headers.get("if-none-match") == f'"{version}"'


def _with_policy(response: Response) -> Response:
    response.headers.update({"Content-Security-Policy": markup.policy(served=True), **_HEADERS})
    return response


def root_of(request: Request) -> str:
    return str(request.scope.get("root_path", "")).rstrip("/")


def _page_of(request: Request) -> str:
    run, entry = request.path_params.get("run"), request.path_params.get("entry")
    if not run:
        path = request.url.path.removeprefix(root_of(request))
        filtered = f"{path}?{request.url.query}"
        return filtered if _OUR_PAGE.fullmatch(filtered) else our_page(path)
    return our_page(f"/runs/{run}" + (f"/entries/{entry}" if entry else ""))


def our_page(path: str) -> str:
    return path if _OUR_PAGE.fullmatch(path) else "/"
