"""Findings and probes in the words that the page, the terminal and the verdict log share."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from fusion_contracts.api.views import BallotView, JuryView, QaFinding, RunView
from fusion_contracts.artifacts.defects import Defect
from fusion_contracts.artifacts.inquiries import ProbeAnswer, ProbeOutput
from fusion_contracts.artifacts.judging import Finding
from fusion_contracts.text import clip, counted
from fusion_lead.views.words import wording

_NAMES = 4


class Outcome(NamedTuple):
    """What a probe did in one place."""

    where: str
    output: ProbeOutput
    entries: list[str]  # their ids; none for the base, or while they are sealed


class Trial(NamedTuple):
    """A probe, with what it did on the base and the entries, and then in each round that ran it again."""

    probe: ProbeAnswer
    outcomes: list[Outcome]
    again: list[tuple[str, list[Outcome]]]


def heading(finding: Finding | QaFinding) -> str:
    """As in `finding at pay.py:3 (high, run)`."""
    facts = ", ".join(filter(None, [finding.severity, finding.basis]))
    return f"finding at {wording.place(finding.path, finding.line, finding.side)} ({facts})"


def defect_line(defect: Defect) -> str:
    """As in `pay.py:3 (high, run): It drops the carry.`"""
    if defect.path is None:
        return f"{defect.criterion} is not met: {defect.text}"
    facts = ", ".join(filter(None, [defect.severity, defect.basis]))
    return f"{wording.place(defect.path, defect.line, defect.side)} ({facts}): {defect.text}"


def source(view: RunView, defect: Defect) -> str:
    """Who named a defect, and in which run if it was an earlier one."""
    if not defect.judges:
        return "Found by the blinding"
    judges = ", ".join(defect.judges)
    return f"Named by {judges}" if defect.run == view.run else f"Named by {judges} in run {defect.run}"


def trials(view: RunView, jury: JuryView, ballot: BallotView) -> dict[str, Trial]:
    """The probes that a judge was shown, by id."""

    def trial(probe: ProbeAnswer) -> Trial:
        again = [
            (later.name, _outcomes(view, rerun, lambda entry: entry)[1:])
            for later in view.juries
            for rerun in later.probes
            if later.round > jury.round and (rerun.run, rerun.files) == (probe.run, probe.files)
        ]
        return Trial(probe, _outcomes(view, probe, ballot.labels.get if ballot.labels else None), again)

    return {probe.id: trial(probe) for probe in ballot.probes}


def with_trials(view: RunView, juries: Iterable[JuryView]) -> Iterator[tuple[str, Finding, Trial]]:
    """The juries' findings that a probe showed: each one's entry, the finding and the probe."""
    for jury in juries:
        for ballot in jury.ballots:
            tried = trials(view, jury, ballot)
            for one in ballot.assessments:
                yield from ((one.label, each, tried[each.probe]) for each in one.findings if each.probe in tried)


def defect_trial(view: RunView, defect: Defect, entry: str) -> Trial | None:
    """The probe that a known defect cites, if that ran in this run."""
    for cited, found, trial in with_trials(view, view.juries):
        same_place = (cited, found.path, found.line, found.side) == (entry, defect.path, defect.line, defect.side)
        if same_place and found.text.startswith(defect.text.removesuffix("…")):
            return trial
    return None


def qa_trial(view: RunView, finding: QaFinding) -> Trial | None:
    probe = finding.probe
    return Trial(probe, _outcomes(view, probe, lambda entry: entry), []) if probe else None


def _outcomes(view: RunView, probe: ProbeAnswer, entry_of: Callable[[str], str | None] | None) -> list[Outcome]:
    outcomes = [Outcome("the base", probe.base, [])]
    for output in probe.outputs:
        entries = [entry_of(label) or label for label in output.labels] if entry_of else []
        names = [wording.named(view, entry) for entry in entries] or [f"entry {label}" for label in output.labels]
        more = f" and {len(names) - _NAMES} more" if names[_NAMES:] else ""
        outcomes.append(Outcome(", ".join(names[:_NAMES]) + more, output, entries))
    return outcomes


def lookups(view: RunView, ballot: BallotView) -> Iterator[tuple[str, str, str]]:
    """A judge's reads and searches: the verb, its object, and where."""

    def whose(label: str | None) -> str:
        if label is None:
            return "the base"
        entry = (ballot.labels or {}).get(label)
        return wording.named(view, entry) if entry else f"entry {label}"

    for read in ballot.reads:
        lines = f":{read.start}-{read.end}" if read.start else ""
        yield "read", read.path + lines, f"in {whose(read.label)}"
    for search in ballot.searches:
        yield (
            "searched for",
            search.text,
            f"in {whose(search.label)}" + (f", under {search.path}" if search.path else ""),
        )


def inquiries(ballot: BallotView) -> str:
    return counted(ballot.inquiries, "inquiry", "inquiries")


def trial_lines(trial: Trial, *, source: bool, most: int) -> Iterator[str]:
    """A trial as text, with the last `most` lines of each output. What others wrote stands after a bar."""

    def barred(text: str, most: int | None = None) -> Iterator[str]:
        rows = text.rstrip().splitlines()
        if most and rows[most:]:
            yield f"    ({counted(len(rows) - most, 'earlier line')} left out)"
        yield from (f"    | {clip(row.expandtabs(4), 200)}" for row in rows[-(most or len(rows)) :])

    yield f"probe {trial.probe.id}: {clip(trial.probe.run, 200)}"
    for path, text in trial.probe.files.items() if source else ():
        yield f"  with {clip(path, 200)}"
        yield from barred(text)
    for title, outcomes in [("", trial.outcomes), *trial.again]:
        for where, output, _ in outcomes:
            note = f" ({clip(output.note, 200)})" if output.note else ""
            yield f"  {f'again in {title.lower()}, ' if title else ''}on {where}: {output.ending()}{note}"
            yield from barred(output.output, most)
