"""The page of `fusion stats`."""

from datetime import UTC, date, datetime, time, timedelta

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from fusion_contracts.api.http import PAGE_RUNS
from fusion_contracts.errors import BadInput
from fusion_contracts.text import clip
from fusion_lead.api.pages.sign_in import SignIn
from fusion_lead.review import markup
from fusion_lead.views.words import figures

_USUAL_DAYS = 30  # each run in the range is replayed from its log


async def stats_page(sign_in: SignIn, request: Request) -> Response:
    caller, query = await sign_in.caller(request), request.query_params
    starts = {days: datetime.now(UTC).date() - timedelta(days - 1) for days in (7, _USUAL_DAYS, 90)}
    first, last = _day(query.get("from", str(starts[_USUAL_DAYS]))), _day(query.get("to", ""))
    if first and last and first > last:
        raise BadInput(f"The range ends on {last}, before it begins on {first}. Swap the two dates.")
    chosen = [query["project"]] if query.get("project") else []
    stats = await sign_in.lead.stats(
        projects=caller.among(chosen),
        since=datetime.combine(first, time.min, UTC).timestamp() if first else None,
        until=datetime.combine(last, time.max, UTC).timestamp() if last else None,
    )
    recent = await sign_in.lead.runs(projects=caller.projects, limit=PAGE_RUNS)
    projects = {*chosen, *(run.project for run in recent.runs), *(each.project for each in stats.projects)}
    filters = {"projects": sorted(projects), "project": "".join(chosen), "first": first, "last": last}
    reader = sign_in.reader(request, caller)
    html = markup.render("stats.html", reader=reader, stats=stats, figures=figures, starts=starts, **filters)
    return HTMLResponse(html)


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise BadInput(f'"{clip(text, 40)}" is no date. Write one such as 2026-03-01.') from None
