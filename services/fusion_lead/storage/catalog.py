"""An index of runs, so that listing and start-up read no log. The logs stay the truth.

Notes in the `records` bucket, under `catalog/v1`:

    runs/RUN                        the run's summary
    all/SORTKEY                     every run, newest first
    project/PROJECT/SORTKEY         the same, for one project
    children/PARENT/SORTKEY         the same, for one run's children
    running/SORTKEY, ready/SORTKEY  the runs that are open
    driving/RUN                     the runs that a lead must look after
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import msgspec

from fusion_contracts.api.views import RunPage, RunSummary
from fusion_contracts.names import RunState
from fusion_contracts.usage import total
from fusion_lead.rules import budget
from fusion_lead.rules.state import Run
from fusion_runtime.store import Store

_ROOT = "catalog/v1/"
_OPEN = ("running", "ready")
_PAGE = 200


def summary_of(run: Run) -> RunSummary:
    spec = run.spec
    usd = total(usage for _, usage in budget.charges(run)).usd if run.unsealed else None
    return RunSummary(
        run=spec.run,
        state=run.state,
        title=spec.title,
        project=spec.project,
        created=run.created,
        usd=usd,
        known_usd=budget.known_usd(run) if run.unsealed else 0.0,
        estimated=run.unsealed and budget.is_estimated(run),
        parent=spec.parent.run if spec.parent else None,
        follow_up=spec.parent.kind if spec.parent else None,
        backtest=spec.backtest,
        submitter=spec.submitter,
        submitter_via=spec.submitter_via,
        commit=run.commit(run.selected) if run.selected else None,
        accepted_by=spec.parent.by if spec.parent and run.accepted else None,
        approvals=[*run.approvals],
        rejections=[*run.rejections],
        shipments=[*run.shipments],
        base=spec.base.commit,
        branch=spec.origin.branch,
    )


def _sort_key(summary: RunSummary) -> str:
    return f"{10**16 - round(summary.created * 1e6):016d}-{summary.run}"


Listener = Callable[[RunSummary | None, RunSummary], None]
"""Is told at least once of each change to a summary, with what it was before."""


class Catalog:
    def __init__(self, store: Store, listener: Listener | None = None) -> None:
        self._store, self._listener = store, listener

    def expect(self, run: str) -> None:
        """Mark a run as needing a lead. It comes before the step, so that a lead which dies next leaves a trace."""
        self._store.write_note("records", f"{_ROOT}driving/{run}", b"")

    def forget(self, run: str) -> None:
        self._store.remove_note("records", f"{_ROOT}driving/{run}")

    def driving(self) -> list[str]:
        """The runs that may need a lead."""
        return list(self._names("driving/"))

    def update(self, summary: RunSummary) -> None:
        """Index the summary. A run stops being driven last, so an update that is cut short is safely made again."""
        key = _sort_key(summary)
        known = self.summary(summary.run)
        if self._listener and known != summary:
            self._listener(known, summary)
        if not known:
            self._store.write_note("records", f"{_ROOT}all/{key}", b"")
            self._store.write_note("records", f"{_ROOT}project/{summary.project}/{key}", b"")
            if summary.parent:
                self._store.write_note("records", f"{_ROOT}children/{summary.parent}/{key}", b"")
        if summary.state in _OPEN:
            self._store.write_note("records", f"{_ROOT}{summary.state}/{key}", b"")
        if known != summary:
            self._store.write_note("records", f"{_ROOT}runs/{summary.run}", msgspec.json.encode(summary))
        if summary.state != "running":
            for state in _OPEN:
                if state != summary.state:
                    self._store.remove_note("records", f"{_ROOT}{state}/{key}")
            self.forget(summary.run)

    def abandon(self, run: str, by: str) -> RunSummary:
        """Close a listed run without a step in its log."""
        known = self.summary(run)
        assert known
        state = "cancelled" if known.state in _OPEN else known.state
        closed = msgspec.structs.replace(known, state=state, abandoned_by=known.abandoned_by or by)
        self.update(closed)
        return closed

    def summary(self, run: str) -> RunSummary | None:
        data = self._store.read_note("records", f"{_ROOT}runs/{run}")
        return msgspec.json.decode(data, type=RunSummary) if data else None

    def named(self, prefix: str, projects: Sequence[str] | None) -> list[str]:
        """A few of the runs whose id starts with `prefix`."""
        runs = (prefix + rest for rest in self._names(f"runs/{prefix}"))
        return [summary.run for summary in islice(self._visible(runs, projects, None), 5)]

    def newest(self, projects: Sequence[str] | None, state: RunState | None, after: str = "") -> Iterator[RunSummary]:
        by_project = ["all/"] if projects is None else [f"project/{project}/" for project in set(projects)]
        indexes = [f"{state}/"] if state in _OPEN else by_project
        keys = heapq.merge(*(self._names(index, after) for index in indexes))
        return self._visible((key.partition("-")[2] for key in keys), projects, state)

    def children(self, run: str) -> list[RunSummary]:
        """Oldest first."""
        runs = (key.partition("-")[2] for key in self._names(f"children/{run}/"))
        return list(self._visible(runs, None, None))[::-1]

    def replacement(self, run: str) -> str | None:
        """The latest of the run's descendants that has shipped."""
        descendants = self.children(run)
        for each in descendants:
            descendants.extend(self.children(each.run))
        shipped = [each for each in descendants if each.state == "shipped"]
        return max(shipped, key=lambda each: each.created).run if shipped else None

    def page(
        self,
        projects: Sequence[str] | None,
        state: RunState | None,
        after: str,
        limit: int,
        wanted: Callable[[RunSummary], bool],
    ) -> RunPage:
        found = list(islice(filter(wanted, self.newest(projects, state, after)), limit + 1))
        return RunPage(found[:limit], _sort_key(found[limit - 1]) if len(found) > limit else None)

    def _visible(
        self, runs: Iterator[str], projects: Sequence[str] | None, state: RunState | None
    ) -> Iterator[RunSummary]:
        for run in runs:
            summary = self.summary(run)
            if summary and (projects is None or summary.project in projects) and state in (None, summary.state):
                yield summary

    def _names(self, prefix: str, after: str = "") -> Iterator[str]:
        """What follows `prefix` in each key, fetched a page at a time."""
        prefix = _ROOT + prefix
        last = prefix + after if after else ""
        while True:
            keys = self._store.note_keys("records", prefix, after=last, limit=_PAGE)
            yield from (key.removeprefix(prefix) for key in keys)
            if len(keys) < _PAGE:
                return
            last = keys[-1]
