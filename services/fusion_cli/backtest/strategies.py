"""What each strategy would have handed in, read from one full run."""

from collections.abc import Container, Iterator

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli.backtest.commits import Commit
from fusion_contracts.api.views import EntryView, JuryView, RunView, SubmissionView
from fusion_contracts.artifacts.judging import Assessment, Finding
from fusion_contracts.usage import FREE, Usage, total

TEAMS = ("escalate", "jury", "tournament", "best")
"""The strategies that are not one agent alone."""
REPLAYED = ("escalate", "best")


class Attempt(Struct, frozen=True):
    """One strategy on one task."""

    solved: bool
    usage: Usage
    seconds: float
    defects: int  # that a probe showed in what it handed in
    lines: int | None  # None if it handed in nothing


class Played(Struct, frozen=True):
    commit: Commit
    real_lines: int
    view: RunView
    solved: set[str]  # entries
    attempts: dict[str, Attempt]  # by strategy. One that trouble of ours kept from its turn is absent

    def solvers(self) -> list[str]:
        return [name for name, attempt in self.attempts.items() if attempt.solved]

    def marks(self) -> Iterator[tuple[str, bool, bool]]:
        """For each time that a judge marked an entry: its name, whether it passed it, and whether that was right."""
        for jury in self.view.juries:
            for ballot in jury.ballots:
                for one in ballot.assessments:
                    met = all(mark.satisfied for mark in one.criteria if mark.id in jury.deciding)
                    barred = any(each.basis == "run" and each.severity == "high" for each in one.findings)
                    yield ballot.judge, met and not barred, one.label in self.solved


def candidates(view: RunView) -> list[tuple[SubmissionView, EntryView]]:
    """In the order of their seats."""
    seats = [(one, entry) for entry in view.entries if entry.role == "candidate" for one in entry.submissions]
    return sorted(seats, key=lambda seat: seat[0].seat)


def name_alone(agent: str) -> str:
    return f"{agent} (agent)" if agent in TEAMS else agent


def attempts_of(view: RunView, solved: set[str]) -> dict[str, Attempt]:
    entries = {entry.id: entry for entry in view.entries if entry.tree}

    def attempt(entry: str | None, usage: Usage, seconds: float | None) -> Attempt:
        # By its first jury alone, or a winner would have more defects only because more judges looked for them.
        first = next((jury for jury in view.juries if _assessed(jury, entry)), None)
        defects = {(each.path, each.line) for each in _shown(first, entry)} if first else set()
        lines = entries[entry].changed_lines if entry in entries else None
        return Attempt(entry in solved, usage, seconds or 0.0, len(defects), lines)

    attempts: dict[str, Attempt] = {}
    seats = candidates(view)
    for one, entry in seats:
        if entry.status != "error":
            attempts.setdefault(name_alone(one.author), attempt(entry.id, one.usage, one.seconds))
    whole = _cost(view, range(len(view.rounds)))
    if _is_decided(view):
        jury = next((jury for jury in view.juries if jury.stage == "pass1"), None)
        tournament = attempt(view.selected.entry if view.selected else None, whole, view.elapsed)
        one, entry = seats[0]
        if one.seat == 0 and entry.status != "error":
            attempts["escalate"] = _escalated(view, jury, entry, attempts[name_alone(one.author)], tournament)
        attempts["jury"] = attempt(jury.winner if jury else None, _cost(view, [0]), view.rounds[0].seconds)
        attempts["tournament"] = tournament
    smallest = min(sorted(solved), key=lambda entry: entries[entry].changed_lines, default=None)
    attempts["best"] = attempt(smallest, whole, view.elapsed)
    return attempts


def _cost(view: RunView, rounds: Container[int]) -> Usage:
    """That of these rounds' seats. A try that was lost, as to Ctrl-C, is no strategy's cost."""
    agents = (one.usage for entry in view.entries if entry.round in rounds for one in entry.submissions)
    judges = (ballot.usage for jury in view.juries if jury.round in rounds for ballot in jury.ballots)
    return total([*agents, *judges])


def _is_decided(view: RunView) -> bool:
    """Whether the judges had their turn. A run that lacked an agent counts if it selects, so also if it does not."""
    if view.state == "inconclusive":
        return view.rounds[0].seconds is not None and all(jury.quorum or _own_fault(jury) for jury in view.juries)
    return view.state != "cancelled"


def _own_fault(jury: JuryView) -> bool:
    """Whether it would have had no quorum even with no outage: entries were too large, or verdicts unreadable."""
    return 2 * sum(ballot.cause in ("too_large", "bad_verdict") for ballot in jury.ballots) >= len(jury.ballots)


def _escalated(view: RunView, jury: JuryView | None, entry: EntryView, alone: Attempt, field: Attempt) -> Attempt:
    """The first seat alone, and then the field if that fell short. What pass 1's judges found stands in for QA."""
    if not jury or not entry.gate or entry.gate.status != "passed":
        return replace(field, seconds=alone.seconds + field.seconds)
    usage, seconds = _one_verdict(view, jury)
    faults = [each for each in _shown(jury, entry.id) if each.severity in ("high", "medium")]
    failed_qa = any(each.entry == entry.id and each.outcome == "failed" for each in view.qa)
    if entry.id in jury.eligible and not faults and not failed_qa:
        return replace(alone, usage=total([alone.usage, usage]), seconds=alone.seconds + seconds)
    return replace(field, usage=total([field.usage, usage]), seconds=alone.seconds + seconds + field.seconds)


def _one_verdict(view: RunView, jury: JuryView) -> tuple[Usage, float]:
    """The cost and time of QA in this run. Where none sat, those of pass 1's first judge, with the gate."""
    if qa := next((each for each in view.juries if each.stage == "qa" and each.ballots), None):
        return qa.ballots[0].usage, view.rounds[qa.round].seconds or 0.0
    agents = max(one.seconds or 0.0 for one, _ in candidates(view))
    return jury.ballots[0].usage if jury.ballots else FREE, max(0.0, (view.rounds[0].seconds or 0.0) - agents)


def _shown(jury: JuryView, entry: str | None) -> list[Finding]:
    """The findings on an entry that a probe showed."""
    return [each for one in _assessed(jury, entry) for each in one.findings if each.basis == "run"]


def _assessed(jury: JuryView, entry: str | None) -> list[Assessment]:
    return [one for ballot in jury.ballots for one in ballot.assessments if one.label == entry]
