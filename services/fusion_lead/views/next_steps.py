"""The ways on from where a run stands. The terminal, the JSON and the page all read them from `RunView.next`."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from fusion_contracts.api.requests import NO_REASON
from fusion_contracts.api.views import Advice, NextStep, RunView
from fusion_contracts.artifacts.defects import Defect
from fusion_contracts.log.events import GateOutcome
from fusion_contracts.text import clip, one_line
from fusion_lead.rules.between import bracket
from fusion_lead.rules.counting import grafts
from fusion_lead.rules.counting.criteria import EXCUSED
from fusion_lead.rules.state import Run
from fusion_lead.storage.archive import Archive
from fusion_lead.views import standing
from fusion_lead.views.words import wording
from fusion_workspace.git.paths import escaped

_QUOTED = 3  # findings or problems in one request for changes
_QUOTE_CHARS = 400


def next_steps(run: Run, view: RunView, archive: Archive) -> list[NextStep]:
    steps = list(_Adviser(run, view, archive).steps())
    return [step for at, step in enumerate(steps) if all(step.command != earlier.command for earlier in steps[:at])]


class _Adviser:
    def __init__(self, run: Run, view: RunView, archive: Archive) -> None:
        self.run, self.view, self.archive = run, view, archive

    def steps(self) -> Iterator[NextStep]:
        if later := self.view.replaced_by:
            yield NextStep(kind="show", command=f"fusion show {later}", why="see what shipped in its place", run=later)
        elif self.view.stopped:
            yield self._step("resume", "go on from where it stopped")
            yield self._step("cancel", "end it, and keep the entries that it has")
        elif self.run.state == "running":
            yield self._step("watch", "follow it")
            yield self._step("cancel", "end it, and keep the entries that it has")
        elif self.view.backtest:
            if self.run.selected:
                yield self._step("diff", "read the change")
            yield self._step("log", "read the verdicts")
        elif self.run.state == "ready":
            yield from self._ready()
            yield self._step("reject", "turn it down")
        elif self.run.state == "shipped" or self.run.rejections:
            said = [each.reason for each in self.view.rejections if each.reason != NO_REASON]
            if said and self.run.selected:
                yield self._revise(
                    self.run.selected, "have the objection met", [f"This is resolved: {'; '.join(said)}"]
                )
            yield self._step("export", "keep the signed receipt", f"receipt-{self.view.run}")
        else:
            yield from self._nothing_selected()
            if advice := self.view.recommendation:
                yield self._step("diff", "read the recommended entry", advice.entry, entry=advice.entry)
            yield self._step("reject", "close the run")

    def _ready(self) -> Iterator[NextStep]:
        selected = self.run.selected
        assert selected
        yield self._step("diff", "read the change")
        yield self._step("ship", "ship it" if self.view.approvals else "approve and ship it")
        if defects := self.view.known_defects:
            yield self._revise(selected, "have its known defects mended first", _mended(defects))
        ranked = (entry for jury in reversed(self.view.juries) for entry in jury.eligible)
        if rival := next((entry for entry in ranked if entry != selected and standing.stands(self.run, entry)), None):
            yield self._pick(rival, "take the runner-up instead")

    def _nothing_selected(self) -> Iterator[NextStep]:
        run = self.run
        made = {entry.id for entry in self.view.entries if entry.commit and wording.gate_word(entry) != "tampered"}
        if run.conflicts and run.spec.parent and made <= {run.lone}:
            command = shlex.join(["fusion", "rebase", run.spec.parent.run, "--onto", run.spec.base.commit[:12]])
            why = "try again, with an agent in [tournament]'s `integrators` that can resolve the conflicts"
            yield NextStep(kind="rebase", command=command, why=why, run=run.spec.parent.run)
            yield self._again("solve the task afresh on the new base")
            return
        if not made:
            yield self._again(self._why_nothing_was_made())
            return
        if outage := self._why_retry():
            yield self._step("retry", outage)
        passed = [entry for entry, gate in run.first_jury.gates.items() if gate.status == "passed"]
        if self.view.recommendation:
            yield from self._from(self.view.recommendation)
        elif passed := [entry for entry in passed if not run.is_barred(entry)]:
            liked = max(sorted(passed), key=[vote.ranking[0] for vote in run.first_jury.votes.values()].count)
            yield self._pick(liked, "send an entry that passed the gate to QA, with no jury")
        if run.spec.parent:
            return
        submissions = run.first_jury.submissions.values()
        if run.overrun and (run.first_jury.skipped or any(one.cut_off for one in submissions)):
            yield self._again(f"start over, {self._larger_budget()}")
        if any(one.status == "error" for one in submissions):
            yield self._again("start over, once every agent can take part")

    def _larger_budget(self) -> str:
        return "with a larger --budget" if self.run.spec.origin.options.budget else "with a larger [budget]"

    def _why_nothing_was_made(self) -> str:
        statuses = {wording.gate_word(entry) for entry in self.view.entries}
        if bracket.broken_base(self.run):
            return "run it again, once the gate's `setup` and checks work on the base"
        if self.run.state == "cancelled":
            return "run it again"
        causes = {
            self._larger_budget(): self.run.overrun,
            "once the agents can work": "error" in statuses,
            "with a task that leaves protected paths alone": "tampered" in statuses,
            "with a task that answers the agents' objection": "declined" in statuses,
            "once the cause of each entry's failure is mended": "failed" in statuses,
        }
        return "run it again, " + next((fix for fix, seen in causes.items() if seen), "with a task that says more")

    def _why_retry(self) -> str | None:
        """What kept the entries from a fair judgment, which they can have without being made again."""
        run = self.run
        rounds = [run.first_jury, *run.finals[-1:], run.rounds[-1]]
        finals = run.finals[-1].submissions.values() if run.finals else ()
        causes = {
            "once the gate's `setup` and checks work on the base": bracket.broken_base(run),
            "from where it was cancelled": run.state == "cancelled",
            "once the judges' `packet_bytes` is larger": any(
                round_.gates[entry].status == "passed" for round_ in rounds for entry in round_.blinding.set_aside
            ),
            "once the judges can answer": any(round_.tally and not round_.tally.quorum for round_ in rounds),
            "once the gate can run": any(gate.status == "error" for round_ in rounds for gate in round_.gates.values()),
            "with a fresh budget": run.overrun and grafts.may_integrate(run.spec.tournament, run.spec.tier),
            "once the integrators can work": any(one.status == "error" for one in finals),
        }
        return next((f"go on with these entries, {fix}" for fix, seen in causes.items() if seen), None)

    def _from(self, advice: Advice) -> Iterator[NextStep]:
        """The ways on from the recommended entry."""
        run, entry = self.run, advice.entry
        gate, missed = standing.gates_of(run, entry)[-1], standing.missed(run, entry)
        if standing.stands(run, entry):
            yield self._pick(entry, "send the best entry still standing to QA")
            return
        gated = sorted({each for round_ in run.rounds for each in round_.gates}, key=lambda each: (each != entry, each))
        latest = (last for each in gated for last in standing.gates_of(run, each)[-1:])
        if outdated := next(filter(None, map(self._outdated, latest)), None):
            flags = [word for path in outdated for word in _flag("--unlock", path)]
            yield self._step("retry", "accept the updated tests, if they are meant to change", *flags, unlock=outdated)
        demands = [*self._gate_demands(gate), *(self._demand(entry, name) for name in missed)]
        demands += _mended([defect for defect in advice.defects if defect.severity == "high"])
        if demands:
            yield self._revise(entry, "have the agents finish the recommended entry", demands)
        if gate.status == "failed" and run.base_gate and set(gate.opaque_failures) & set(run.base_gate.excusable):
            yield self._step("retry", "if the red check is not the task, once `known_failures` names it")
        if taken := standing.to_accept(run, entry):
            which = "it" if taken == entry else "the best entry that passed the gate"
            why = f"take {which} with its known defects, and ask no judge again"
            yield self._step("pick", why, taken, "--accept", entry=taken, accept=True)
        if gate.status == "passed" and not standing.has_shown_defect(run, entry) and EXCUSED not in missed:
            waive = [name for name in missed if name in run.spec.criteria]
            why = f"send it to QA without {', '.join(waive)}" if waive else "send it to QA as it is"
            yield self._pick(entry, why, waive)

    def _outdated(self, gate: GateOutcome) -> list[str]:
        """Patterns for the tests that the entry updated, where their old versions are all that it fails."""
        paths = gate.unlock
        if not self.run.policy.records_outdated_tests and gate.status == "failed" and gate.evidence:
            checks = self.archive.evidence(gate.evidence).checks
            failed = {check.tests for check in checks if not check.passed}
            paths = gate.changed_tests if failed == {"base"} and any(check.tests == "own" for check in checks) else []
        return [escaped(path) for path in paths]

    def _gate_demands(self, gate: GateOutcome) -> list[str]:
        if gate.status != "failed" or not gate.evidence:
            return []
        failed = [check for check in self.archive.evidence(gate.evidence).checks if not check.passed]
        demands = [
            "Every case that the task describes works, since hidden tests failed."
            if check.tests == "hidden"
            else f"The check `{check.name}` passes."
            for check in failed
        ]
        problems = [f"This is mended: {clip(problem, _QUOTE_CHARS)}" for problem in gate.problems[:_QUOTED]]
        return list(dict.fromkeys(demands)) or problems

    def _demand(self, entry: str, criterion: str) -> str:
        """That a criterion is met, with a judge's reason. One that cites a rival would mean nothing in a new run."""
        jury = next(jury for jury in reversed(self.view.juries) if criterion in wording.unmet(jury, entry))
        assessments = (one for ballot in jury.ballots for one in ballot.assessments)
        marks = (mark for one in assessments if one.label == entry for mark in one.criteria)
        reasons = [mark.reason for mark in marks if mark.id == criterion and not mark.satisfied]
        reason = next((it for it in reasons if not any(name in it for name in self.run.entries)), None)
        asked = next(each.text for each in jury.criteria if each.id == criterion)
        met = f"{criterion} is met." if criterion in self.run.spec.criteria else asked
        if criterion == EXCUSED:  # as a demand, its own words would lift the task's
            met = "Each test that the task asks for passes, although it fails on the base."
        return f"{met} A judge found it unmet: {clip(reason, _QUOTE_CHARS).rstrip('.')}." if reason else met

    def _revise(self, entry: str, why: str, demands: list[str]) -> NextStep:
        text = one_line(" ".join(demands))
        if not (self.run.spec.seating or self.run.spec.tournament).candidates:
            why += ", once [tournament] lists an agent in `candidates`"
        return self._step("revise", why, text, "--from", entry, entry=entry, text=text)

    def _pick(self, entry: str, why: str, waive: Sequence[str] = ()) -> NextStep:
        flags = [word for name in waive for word in ("--waive", name)]
        return self._step("pick", why, entry, *flags, entry=entry, waive=list(waive))

    def _again(self, why: str) -> NextStep:
        spec = self.run.spec
        origin, project = spec.origin, None if spec.project == "default" else spec.project
        config = None if origin.config == f"{origin.path}/fusion.toml" else origin.config
        named = [("--repo", origin.path), ("--config", config), ("--project", project)]
        named += [*(("--patch", path) for path in origin.patches), *(("--ref", ref) for ref in origin.refs)]
        options = origin.options
        named += [("--agent", name) for name in options.agents]
        named += [("--budget", f"{options.budget:.15g}" if options.budget else None)]
        flags = [word for flag, value in named if value for word in _flag(flag, value)]
        if options.escalate is not None:
            flags.append("--escalate" if options.escalate else "--no-escalate")
        known = origin.task if origin.task and origin.task.startswith("/") else None
        command = shlex.join(["fusion", "run", known or "TASK.md", *flags])
        return NextStep(kind="run", command=command, why=why if known else f"{why} (TASK.md is the task's file)")

    def _step(self, kind: str, why: str, *words: str, **arguments: Any) -> NextStep:
        return NextStep(kind=kind, command=shlex.join(["fusion", kind, self.view.run, *words]), why=why, **arguments)


def _mended(defects: list[Defect]) -> list[str]:
    """The first few defects, each as a demand."""
    return [
        f"This is mended, in {defect.path or defect.criterion}: {clip(defect.text, _QUOTE_CHARS)}"
        for defect in defects[:_QUOTED]
    ]


def _flag(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]
