"""An index of runs, so that listing and start-up read no log. The logs stay the truth.

Notes in the `records` bucket, under `catalog/v1`:

    runs/RUN                        the run's summary
    all/SORTKEY                     every run, newest first
    project/PROJECT/SORTKEY         the same, for one project
    children/PARENT/SORTKEY         the same, for one run's children
    running/SORTKEY, ready/SORTKEY  the runs in those states
    open/SORTKEY-STANDING           the runs that nobody has closed, failed ones too
    parents/RUN                     the runs that have a child
    indexed                         set once the runs of earlier releases are in those two
    driving/RUN                     the runs that a lead must look after
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice

import msgspec
from msgspec.structs import replace

from fusion_contracts.api.views import RunPage, RunSummary
from fusion_contracts.names import RunState
from fusion_contracts.text import clip
from fusion_contracts.usage import total
from fusion_lead.rules import landing
from fusion_lead.rules.state import Run
from fusion_lead.rules.within import budget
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
        reason=clip(run.reason, 300),
        landing=bool(spec.parent and spec.parent.landing),
    )


def sort_key(summary: RunSummary) -> str:
    return f"{10**16 - round(summary.created * 1e6):016d}-{summary.run}"


def page_of(runs: Iterable[RunSummary], limit: int) -> RunPage:
    found = list(islice(runs, limit + 1))
    return RunPage(found[:limit], sort_key(found[limit - 1]) if len(found) > limit else None)


def _last_wanted(run: RunSummary) -> float:
    """When a person last spoke for the run, by starting or approving it."""
    return max([run.created, *(approval.at for approval in run.approvals)])


def _open_key(run: RunSummary) -> str:
    """It changes whenever an open run's summary does, so a listing tells which summaries to read again."""
    return f"{sort_key(run)}-{run.state}-{round(_last_wanted(run) * 1e6)}"


def _latest(runs: Iterable[RunSummary]) -> RunSummary | None:
    return max(runs, key=lambda each: each.created, default=None)


Listener = Callable[[RunSummary | None, RunSummary], None]
"""Is told at least once of each change to a summary, with what it was before."""


class Catalog:
    def __init__(self, store: Store, listener: Listener | None = None) -> None:
        self._store, self._listener = store, listener
        self._open: dict[str, RunSummary] = {}  # by `_open_key`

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
        key = sort_key(summary)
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
        self._index(summary, known)
        if known != summary:
            self._store.write_note("records", f"{_ROOT}runs/{summary.run}", msgspec.json.encode(summary))
        if summary.state != "running":
            for state in _OPEN:
                if state != summary.state:
                    self._store.remove_note("records", f"{_ROOT}{state}/{key}")
            self.forget(summary.run)

    def _index(self, summary: RunSummary, known: RunSummary | None) -> None:
        if summary.parent and not known:
            self._store.write_note("records", f"{_ROOT}parents/{summary.parent}", b"")
        if summary.open:
            self._store.write_note("records", f"{_ROOT}open/{_open_key(summary)}", b"")
        if known and known.open and (not summary.open or _open_key(known) != _open_key(summary)):
            self._close(known)

    def _close(self, run: RunSummary) -> None:
        self._store.remove_note("records", f"{_ROOT}open/{_open_key(run)}")

    def unindexed(self) -> list[RunSummary] | None:
        """Every run, if those of earlier releases have yet to be given to `index`."""
        return None if self._store.read_note("records", f"{_ROOT}indexed") else list(self.newest(None, None))

    def index(self, runs: Iterable[RunSummary]) -> None:
        """Index runs as an earlier release did not, and complete their summaries. That is no news to the listener."""
        for run in runs:
            self._index(run, None)
            known = self.summary(run.run)
            if known and known.submitter is None and known.state == run.state and known != run:
                self._store.write_note("records", f"{_ROOT}runs/{run.run}", msgspec.json.encode(run))
        self._store.write_note("records", f"{_ROOT}indexed", b"1")

    def abandon(self, run: str, by: str) -> RunSummary:
        """Close a listed run without a step in its log."""
        known = self.summary(run)
        assert known
        state = "cancelled" if known.state in _OPEN else known.state
        closed = replace(known, state=state, abandoned_by=known.abandoned_by or by)
        self.update(closed)
        return closed

    def summary(self, run: str) -> RunSummary | None:
        data = self._store.read_note("records", f"{_ROOT}runs/{run}")
        return msgspec.json.decode(data, type=RunSummary) if data else None

    def named(self, prefix: str, projects: Sequence[str] | None) -> list[str]:
        """A few of the runs whose id starts with `prefix`."""
        runs = (prefix + rest for rest in self._names(f"runs/{prefix}"))
        return [summary.run for summary in islice(self._visible(runs, projects, None), 5)]

    def newest(
        self, projects: Sequence[str] | None, state: RunState | None, after: str = "", without: Collection[str] = ()
    ) -> Iterator[RunSummary]:
        by_project = ["all/"] if projects is None else [f"project/{project}/" for project in set(projects)]
        indexes = [f"{state}/"] if state in _OPEN else by_project
        keys = heapq.merge(*(self._names(index, after) for index in indexes))
        runs = (key.partition("-")[2] for key in keys)
        return self._visible((run for run in runs if run not in without), projects, state)

    def open_runs(self, projects: Sequence[str] | None) -> list[RunSummary]:
        """All that run or wait for a person, newest first."""
        read = {key: self._open.get(key) or self.summary(key.split("-")[1]) for key in self._names("open/")}
        self._open = {key: run for key, run in read.items() if run and _open_key(run) == key}
        runs = {run.run: run for run in read.values() if run and (projects is None or run.project in projects)}
        parents = set(self._names("parents/"))
        found = []
        for run in runs.values():
            in_family = run.state != "running" and (run.parent or run.run in parents)
            successor = self._successor(run, self._descendants(run.run)) if in_family else None
            if not run.open or (successor and successor.state == "shipped"):
                self._close(run)
            elif not successor:
                found.append(self.standing(run))
        return found

    def children(self, run: str) -> list[RunSummary]:
        """Oldest first."""
        runs = (key.partition("-")[2] for key in self._names(f"children/{run}/"))
        return list(self._visible(runs, None, None))[::-1]

    def replacement(self, run: str) -> str | None:
        """The latest of the run's descendants that has shipped."""
        shipped = _latest(each for each in self._descendants(run) if each.state == "shipped")
        return shipped.run if shipped else None

    def in_family(self, run: RunSummary) -> RunSummary:
        """The summary of a run that has ended, with the run that has replaced it or taken it up."""
        run, descendants = self.standing(run), self._descendants(run.run)
        if shipped := _latest(each for each in descendants if each.state == "shipped"):
            return replace(run, replaced_by=shipped.run)
        successor = self._successor(run, descendants) if run.open else None
        return replace(run, taken_up_by=successor.run) if successor else run

    def standing(self, run: RunSummary) -> RunSummary:
        """The summary without any carried approval that has fallen with its source."""
        if run.state != "ready" or not any(each.carried_from for each in run.approvals):
            return run
        return replace(run, approvals=landing.standing(self._line(run)))

    def _line(self, run: RunSummary) -> list[RunSummary]:
        """The run and its ancestors, the nearest first."""
        parent = self.summary(run.parent) if run.parent else None
        return [run, *self._line(parent)] if parent else [run]

    def _successor(self, run: RunSummary, descendants: list[RunSummary]) -> RunSummary | None:
        """The run that people have turned to since: one of the family that has shipped, or an open descendant."""
        if shipped := _latest(each for each in descendants if each.state == "shipped"):
            return shipped
        root = self._line(run)[-1]
        family = descendants if root is run else [root, *self._descendants(root.run)]
        later = [each for each in family if _last_wanted(each) > _last_wanted(run)]
        # A summary with no submitter is an earlier release's, and does not say whether a person has closed it.
        going_on = (each for each in later if each in descendants and each.open and each.submitter is not None)
        return _latest(each for each in later if each.state == "shipped") or _latest(going_on)

    def _descendants(self, run: str) -> list[RunSummary]:
        descendants = self.children(run)
        for each in descendants:
            descendants.extend(self.children(each.run))
        return descendants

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
