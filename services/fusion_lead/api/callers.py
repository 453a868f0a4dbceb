"""What a route depends on: the lead, a caller with a role, and a run that the caller may see."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import StringConstraints

from fusion_contracts.api.views import RunSummary, RunView
from fusion_contracts.errors import NotFound
from fusion_contracts.settings.server import ApiRole
from fusion_contracts.text import clip
from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.api.auth.principal import Principal
from fusion_lead.service import Lead

NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"

_bearer = HTTPBearer(scheme_name="token", description="A static token or an OIDC JWT.", auto_error=False)


async def _lead(request: Request) -> Lead:
    lead: Lead = request.app.state.lead
    return lead


async def _caller(
    request: Request, sent: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Principal:
    authenticator: Authenticator = request.app.state.authenticator
    return await authenticator.identify(sent.credentials if sent else None)


TheLead = Annotated[Lead, Depends(_lead)]
Caller = Annotated[Principal, Depends(_caller)]


async def _needed() -> list[ApiRole]:
    return []


# The roles that this request has asked for so far. A route names its role before its run or its projects.
_Needed = Annotated[list[ApiRole], Depends(_needed)]


def _with(role: ApiRole) -> Callable[[Principal, list[ApiRole]], Awaitable[Principal]]:
    async def check(caller: Caller, needed: _Needed) -> Principal:
        needed.append(role)
        return caller.holding(role)

    return check


Reader = Annotated[Principal, Depends(_with("read"))]
Submitter = Annotated[Principal, Depends(_with("submit"))]
Approver = Annotated[Principal, Depends(_with("approve"))]
Shipper = Annotated[Principal, Depends(_with("ship"))]


_Named = Annotated[
    list[Annotated[str, StringConstraints(pattern=NAME)]],
    Query(alias="project", default_factory=list, max_length=100, description="Only these of the token's projects."),
]


async def _projects(caller: Caller, needed: _Needed, named: _Named) -> list[str] | None:
    return caller.holding(*needed).among(named)


Projects = Annotated[list[str] | None, Depends(_projects)]


async def _listed(
    caller: Reader,
    lead: TheLead,
    needed: _Needed,
    named: _Named,
    run: Annotated[str, Path(pattern=NAME, description="A run's id, a unique prefix of it, or `last`.")],
) -> RunSummary:
    """The named run, without its log. An action answers with the run, so takes `read` too."""
    return await permitted_run(lead, caller, run, needed, named)


async def permitted_run(
    lead: Lead, caller: Principal, run: str, roles: Sequence[ApiRole], projects: Sequence[str] = ()
) -> RunSummary:
    """The run of that name, if the caller has these roles in its project."""
    with suppress(NotFound):
        summary = await lead.summary(await lead.resolve(run, projects=caller.among(projects)))
        if summary and caller.sees(summary.project):
            for role in roles:
                caller.require(role, summary.project)
            return summary
    # One answer for both, so that nobody learns which runs another project has.
    raise NotFound(f"There is no run `{clip(run, 80)}` in your projects. `fusion list` shows those that there are.")


ListedRun = Annotated[RunSummary, Depends(_listed)]


async def _run(listed: ListedRun, lead: TheLead) -> RunView:
    return await lead.view(listed.run)


OwnRun = Annotated[RunView, Depends(_run)]
