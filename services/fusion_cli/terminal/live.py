"""A run's progress, on stderr."""

import os
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack

from fusion_cli.terminal.layout import quoted
from fusion_contracts.api.views import Moment, RunView
from fusion_contracts.errors import Broken
from fusion_lead.views.words.wording import stopwatch


async def watch(views: AsyncIterator[RunView]) -> RunView:
    """Show each view as it comes, and return the last."""
    news, last = _News(), None
    with ExitStack() as stack:
        show = _print
        if sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown"):
            from fusion_cli.terminal.board import Board

            show = stack.enter_context(Board()).show
        async for last in views:
            show(last, [*news.moments(last), *news.warnings(last)])
    if last is None:
        raise Broken("the lead closed the stream before it sent the run")
    return last


def _print(view: RunView, news: list[str]) -> None:
    for line in news:
        print(line, file=sys.stderr, flush=True)


class _News:
    """The moments and warnings not yet told."""

    def __init__(self) -> None:
        self._told = Counter[Moment]()
        self._latest = 0.0
        self._warned = set[str]()

    def moments(self, view: RunView) -> list[str]:
        # Unsealing fills in the past, which is no longer news.
        fresh = [moment for moment in (Counter(view.timeline) - self._told).elements() if moment.at >= self._latest]
        fresh.sort(key=lambda moment: moment.at)
        self._told.update(fresh)
        self._latest = fresh[-1].at if fresh else self._latest
        return [f"{stopwatch(moment.at - view.created):>5}  {quoted(moment.text, 1000)}" for moment in fresh]

    def warnings(self, view: RunView) -> list[str]:
        fresh = [warning for warning in dict.fromkeys(view.warnings) if warning not in self._warned]
        self._warned.update(fresh)
        return [f"warning: {quoted(warning, 1000)}" for warning in fresh]
