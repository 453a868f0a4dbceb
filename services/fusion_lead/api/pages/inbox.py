"""The list of runs: all that wait for a person, and then the rest, a page at a time."""

import time

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from fusion_lead.api.pages.answers import unchanged
from fusion_lead.api.pages.sign_in import SignIn
from fusion_lead.queries import submitted_by
from fusion_lead.review import markup
from fusion_lead.views.words import inbox

_EARLIER = 50  # on a page


async def inbox_page(sign_in: SignIn, request: Request) -> Response:
    caller, query = await sign_in.caller(request), request.query_params
    project, submitter, after = (query.get(name, "").strip() for name in ("project", "submitter", "after"))
    projects = caller.among([project] if project else [])
    every = await sign_in.lead.open_runs(caller.projects)
    earlier = await sign_in.lead.runs(
        projects=projects, submitter=submitter, after=after, limit=_EARLIER, without={run.run for run in every}
    )
    reader = sign_in.reader(request, caller, every, earlier)
    if unchanged(request, reader.version):
        return Response(status_code=304)
    chosen = [run for run in every if project in ("", run.project) and submitted_by(run, submitter)]
    seen = [*every, *earlier.runs]
    html = markup.render(
        "runs.html",
        reader=reader,
        groups=inbox.grouped(earlier.runs if after else [*chosen, *earlier.runs]),
        waiting=sum(run.waits for run in chosen),
        filters={name: value for name, value in (("project", project), ("submitter", submitter)) if value},
        projects=sorted({*(caller.projects or []), *(projects or []), *(run.project for run in seen)}),
        submitters=sorted({run.submitter for run in seen if run.submitter}),
        first=not after,
        older=earlier.next,
        now=time.time(),
    )
    return HTMLResponse(html)
