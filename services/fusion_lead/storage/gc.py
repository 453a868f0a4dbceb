"""Frees the losing trees and private files of closed runs, and in time their bases. What a receipt names stays."""

import time
from collections.abc import Iterator, Sequence

from fusion_contracts.api.reports import Freed
from fusion_contracts.messages.subjects import Bucket
from fusion_lead.rules.state import Run
from fusion_runtime.store import Store

Artifact = tuple[Bucket, str]

_SCORING = 7 * 86400  # seconds in which an interrupted backtest can still fetch a run's entries, to score them


class Sweep:
    """One collection. Runs share artifacts by content, so every run is added before anything is freed."""

    def __init__(self, projects: Sequence[str] | None, retention_days: float | None) -> None:
        self.expired: list[str] = []  # the runs that are past their retention
        self._before = time.time() - retention_days * 86400 if retention_days else 0.0
        self._projects = projects
        self._kept: set[Artifact] = set()
        self._busy_bases: set[str] = set()
        self._of_drafts: set[Artifact] = set()
        self._losers: dict[str, tuple[str, set[Artifact]]] = {}

    def add(self, run: Run, recommended: str | None = None, *, replaced: bool = False) -> None:
        base, held = run.spec.base, set(_held(run, list(run.entries)))
        held |= {("trees", given.patch) for given in run.spec.given}
        held |= {("trees", base.private.archive)} if base.private else set()
        ours = self._projects is None or run.spec.project in self._projects
        expired = ours and (run.closed or replaced) and run.updated < self._before
        bulk: set[Artifact] = {("trees", digest) for digest in base.artifacts().values()}
        made = [submission for round_ in run.rounds for submission in round_.submissions.values()]
        bulk |= {("transcripts", submission.transcript) for submission in made if submission.transcript}
        if expired:
            self.expired.append(run.spec.run)
            held |= bulk
        else:
            self._kept |= bulk
        if run.state == "running":
            # Its workers may have stored the same tree as a closed run's loser, and not told the lead yet.
            self._busy_bases.add(base.commit)
        settled = run.state == "shipped" or replaced or bool(run.rejections)  # until then, any entry may be wanted
        if run.spec.backtest and run.closed and run.updated < time.time() - _SCORING:
            settled = True  # nobody decides on it
        if not (expired or (settled and ours)):
            self._kept |= held
            return
        best = [run.selected] if run.selected else [run.foundation, recommended]
        self._kept |= set(_held(run, [entry for entry in best if entry]))
        self._losers[run.spec.run] = base.commit, held

    def add_draft(self, project: str, private: str, ended: bool) -> None:
        if ended and (self._projects is None or project in self._projects):
            self._of_drafts.add(("trees", private))
        else:
            self._kept.add(("trees", private))

    def free(self, store: Store) -> Freed:
        freed = [
            [size for artifact in sorted(held - self._kept) if (size := store.remove(*artifact))]
            for base, held in self._losers.values()
            if base not in self._busy_bases
        ]
        runs = sum(map(bool, freed))
        freed.append([size for artifact in sorted(self._of_drafts - self._kept) if (size := store.remove(*artifact))])
        return Freed(runs, sum(map(len, freed)), sum(map(sum, freed)))


def _held(run: Run, entries: Sequence[str]) -> Iterator[Artifact]:
    for entry in entries:
        submission = run.entries[entry].first
        if submission.snapshot:
            yield "trees", submission.snapshot.pack
        if submission.diff:
            yield "records", submission.diff
