"""One class for each kind of job: who does it, how long it may take, what is sent, and what counts if it is lost."""

from msgspec import Struct

from fusion_contracts.artifacts.evidence import CrossTest
from fusion_contracts.artifacts.inquiries import ProbeEvidence
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Ballot
from fusion_contracts.messages import jobs as wire
from fusion_contracts.names import Role
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.usage import Usage
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within import budget, screening

Pool = tuple[Role, str]

_JUDGE_TRIES = 4  # two askings, each with room for retries
LISTED = 50  # problems or test files that the log keeps; the evidence has them all


class Job(Struct):
    """An order in its run. Unless a kind says otherwise, the lead does the job itself."""

    run: Run
    order: ev.Order

    @property
    def round_(self) -> Round:
        return self.run.rounds[self.order.round]

    @property
    def ticket(self) -> wire.Ticket:
        return wire.Ticket(self.run.spec.run, self.order.job, self.run.spec.contract)

    def queue(self) -> Pool | None:
        """The role and the pool that serve it."""
        return None

    def seconds(self) -> float:
        """The longest that a worker can honestly take, once it has started."""
        return self.run.spec.gate_seconds

    def message(self) -> wire.Job:
        """What a worker is sent, which holds only what its role may know."""
        raise TypeError(f"no worker does a {self.order.kind} job")

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent | ev.RunEnded:
        """What counts as its result when it is lost. That is our failure, and never an entry's."""
        return ev.RunEnded("inconclusive", f"the lead could not prepare the {self.order.kind}: {lost.reason}")


class BuildAnswers(Job):
    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        return ev.AnswersBuilt(self.order.job, ev.SeatPacket(None, f"its inquiry could not be answered: {lost.reason}"))


class Produce(Job):
    @property
    def seat(self) -> ev.Seat:
        return self.round_.seats[self.order.seat]

    def queue(self) -> Pool:
        pool = self.run.spec.agents[self.seat.author].pool if self.seat.has_agent else "default"
        return "integrator" if self.seat.start else "candidate-runner", pool

    def seconds(self) -> float:
        return super().seconds() + (0 if self.seat.patch else self.run.spec.agents[self.seat.author].timeout)

    def message(self) -> wire.Job:
        spec, seat, round_ = self.run.spec, self.seat, self.round_
        if seat.patch:
            return wire.ApplyPatch(self.ticket, spec.base, seat.patch, spec.provenance)
        agent, step = spec.agents[seat.author], budget.step(self.run, len(round_.seats))
        if not seat.start:
            return wire.RunCandidate(
                self.ticket, spec.base, agent, spec.prompts, self.run.revising, step, spec.provenance
            )
        assert round_.briefs
        start, brief = self.run.entries[seat.start].snapshot, round_.briefs[self.order.seat]
        repair = round_.purpose == "repair"
        return wire.RunIntegrator(
            self.ticket, spec.base, agent, start, brief, repair, spec.prompts, step, spec.provenance
        )

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        return ev.EntrySubmitted(self.order.job, ev.Submission(status="error", reason=lost.reason, usage=usage))


class _AtTheGate(Job):
    def queue(self) -> Pool:
        return "gate", self.run.spec.gate_pool


class Gate(_AtTheGate):
    def message(self) -> wire.Job:
        run, entry = self.run, self.order.entry
        baseline = run.base_gate.evidence if run.base_gate and run.compares_with_base else None
        snapshot = run.entries[entry].snapshot if entry else None
        return wire.GateEntry(self.ticket, run.spec.base, snapshot, self.round_.stage, baseline, run.required)

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        commit = self.run.commit(self.order.entry)
        return ev.EntryGated(self.order.job, ev.GateOutcome(status="error", commit=commit, problems=[lost.reason]))


class Cross(_AtTheGate):
    def seconds(self) -> float:
        return super().seconds() * (1 + len(self.order.others))

    def message(self) -> wire.Job:
        entries, writer = self.run.entries, self.order.entry or ""
        rivals = [entries[entry].snapshot for entry in self.round_.admissible if entry != writer or self.order.others]
        others = [wire.Writer(entries[entry].snapshot, paths) for entry, paths in self.order.others.items()]
        spec, paths = self.run.spec, self.order.paths
        return wire.CrossExamine(self.ticket, spec.base, entries[writer].snapshot, paths, rivals, others)

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        others = {entry: _untried(paths) for entry, paths in self.order.others.items()}
        own = _untried(self.order.paths) if self.run.policy.crosses_writers_together else []
        return ev.TestsCrossed(self.order.job, own, others)


def _untried(paths: list[str]) -> list[CrossTest]:
    return [CrossTest(path, informative=False, unfinished=True) for path in paths[:LISTED]]


class Probe(_AtTheGate):
    @property
    def timeout(self) -> float:
        judges = [self.round_.judges[self.order.seat]] if self.order.asking else self.round_.judges
        return max(self.run.spec.judges[judge].probe_timeout for judge in judges)

    def seconds(self) -> float:
        return (super().seconds() + self.timeout) * len(self.order.probes)  # each may need a checkout of its own

    def message(self) -> wire.Job:
        snapshot = self.run.entries[self.order.entry].snapshot if self.order.entry else None
        return wire.RunProbes(self.ticket, self.run.spec.base, snapshot, self.order.probes, self.timeout)

    def behaviours(self, evidence: ProbeEvidence) -> dict[str, str]:
        compared = self.round_.stage == "qa" and self.order.entry and self.run.policy.screens_before_qa
        return screening.behaviours(evidence) if compared else {}

    def is_answered_by(self, evidence: ProbeEvidence) -> bool:
        asked = self.order.job, self.run.spec.contract, self.run.commit(self.order.entry), set(self.order.probes)
        return (evidence.job, evidence.contract, evidence.commit, set(evidence.runs)) == asked

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        return ev.ProbesRun(self.order.job, None)


class Judge(Job):
    @property
    def settings(self) -> JudgeSettings:
        return self.run.spec.judges[self.round_.judges[self.order.seat]]

    @property
    def packet(self) -> ev.SeatPacket:
        return (self.round_.packets or [])[self.order.seat]

    def queue(self) -> Pool:
        return "judge", self.settings.pool

    def seconds(self) -> float:
        return _JUDGE_TRIES * self.settings.timeout

    def message(self) -> wire.Job:
        assert self.packet.packet
        return wire.JudgePacket(self.ticket, self.settings, self.packet.packet, self.run.spec.prompts)

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        return ev.BallotCast(self.order.job, Ballot(vote=None, abstention=lost.reason, cause=lost.cause, usage=usage))


_KINDS = {
    "briefs": Job,
    "produce": Produce,
    "gate": Gate,
    "cross": Cross,
    "packets": Job,
    "judge": Judge,
    "probe": Probe,
    "answers": BuildAnswers,
}


def job_of(run: Run, order: ev.Order) -> Job:
    return _KINDS[order.kind](run, order)


def queue(run: Run, order: ev.Order) -> Pool | None:
    return job_of(run, order).queue()
