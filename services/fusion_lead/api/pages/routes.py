"""The review page's routes."""

from functools import partial

from fastapi import APIRouter

from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.api.pages.answers import guarded
from fusion_lead.api.pages.inbox import inbox_page
from fusion_lead.api.pages.runs import RunPages, Starter
from fusion_lead.api.pages.sign_in import SignIn
from fusion_lead.api.pages.stats import stats_page
from fusion_lead.review import markup
from fusion_lead.service import Lead


def router(lead: Lead, authenticator: Authenticator, start: Starter, *, local_user: str | None = None) -> APIRouter:
    """The routes. In `fusion ui`, the one token stands for `local_user` and may come in a link."""
    markup.compile_templates()
    sign_in = SignIn(lead, authenticator, local_user)
    pages = RunPages(lead, sign_in, start)
    routes = APIRouter(include_in_schema=False)
    for method, path, handler in (
        ("GET", "/", partial(inbox_page, sign_in)),
        ("GET", "/stats", partial(stats_page, sign_in)),
        ("GET", "/sign-in", sign_in.sign_in_page),
        ("POST", "/sign-in", sign_in.sign_in),
        ("GET", "/sign-in/oidc", sign_in.begin_login),
        ("GET", "/sign-in/callback", sign_in.finish_login),
        ("POST", "/sign-out", sign_in.sign_out),
        ("GET", "/runs/{run}", pages.run),
        ("GET", "/runs/{run}/entries/{entry}", pages.entry),
        ("GET", "/runs/{run}/entries/{entry}/diff", pages.plain_diff),
        ("POST", "/runs/{run}/approve", pages.approve),
        ("POST", "/runs/{run}/reject", pages.reject),
        ("POST", "/runs/{run}/cancel", pages.cancel),
        ("POST", "/runs/{run}/retry", pages.follow_up),
        ("POST", "/runs/{run}/revise", pages.follow_up),
        ("POST", "/runs/{run}/pick", pages.follow_up),
    ):
        routes.add_api_route(path, guarded(handler), methods=[method])
    return routes
