"""The lead's FastAPI apps: the whole API, and the review page alone."""

from collections.abc import Awaitable, Callable
from functools import cache

from fastapi import FastAPI, Response
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware

from fusion_contracts.api.http import Health
from fusion_contracts.errors import Forbidden, Unavailable
from fusion_contracts.settings.server import ServerSettings
from fusion_lead.api import bodies, drafts, follow_ups, runs, uploads
from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.api.bodies import document, operation
from fusion_lead.api.callers import Caller, Reader
from fusion_lead.api.pages import routes as pages
from fusion_lead.api.pages.answers import answer_stray
from fusion_lead.api.pages.runs import Starter
from fusion_lead.api.problems import answer_errors
from fusion_lead.service import Lead
from fusion_runtime.telemetry import SCRAPE_TYPE


def create_app(
    lead: Lead,
    authenticator: Authenticator,
    settings: ServerSettings,
    *,
    ready: Callable[[], Awaitable[bool]] | None = None,
) -> FastAPI:
    app = FastAPI(
        openapi_url=None,  # FastAPI would serve it without a token
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.lead, app.state.authenticator, app.state.settings = lead, authenticator, settings
    answer_errors(app)
    app.add_exception_handler(HTTPException, answer_stray)
    described = cache(lambda: document(app))

    @app.get("/healthz", response_class=Response, **operation(Health, guarded=False))
    async def alive() -> Response:
        """The process answers."""
        return bodies.json(Health())

    @app.get("/readyz", response_class=Response, **operation(Health, 503, guarded=False))
    async def is_ready() -> Response:
        """The lead can take work."""
        if ready and not await ready():
            raise Unavailable("The lead is stopping, or cannot reach the broker or the store.")
        return bodies.json(Health())

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi(_: Caller) -> Response:
        return bodies.json(described())

    @app.get("/metrics", include_in_schema=False)
    async def metrics(caller: Reader) -> Response:
        if caller.projects is not None:
            raise Forbidden(f"/metrics covers every project, and {caller.name} does not. Use a token that does.")
        return Response(lead.metrics(), media_type=SCRAPE_TYPE, headers=bodies.HEADERS)

    app.include_router(runs.router)
    app.include_router(follow_ups.router)
    app.include_router(uploads.router)
    app.include_router(drafts.router)
    app.include_router(pages.router(lead, authenticator, lead.follow_up), include_in_schema=False)
    return app


def local_app(lead: Lead, token: str, user: str, start: Starter) -> FastAPI:
    """The review page alone, for one person on this machine. `start` begins a follow-up, and has it served."""
    app = FastAPI(openapi_url=None, exception_handlers={HTTPException: answer_stray})
    # A site that points its own name at this machine sends that name as the host.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False)
    authenticator = Authenticator(ServerSettings(), {"FUSION_TOKEN": token})
    app.include_router(pages.router(lead, authenticator, start, local_user=user))
    return app
