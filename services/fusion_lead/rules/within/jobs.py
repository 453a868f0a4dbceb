"""One class for each kind of job: who does it, how long it may take, what is sent, and what its result means."""

from types import NoneType
from typing import Any, ClassVar, Protocol

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.evidence import CrossTest, Evidence
from fusion_contracts.artifacts.inquiries import ProbeEvidence
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.artifacts.verdicts import BadVerdict
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Ballot, Vote
from fusion_contracts.messages import jobs as wire
from fusion_contracts.names import Role
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.text import clip, one_line
from fusion_contracts.usage import FREE, Usage
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within import budget, excuses, screening
from fusion_lead.rules.within.entrants import contestants

Pool = tuple[Role, str]

_JUDGE_TRIES = 4  # two askings, each with room for retries
_LISTED = 50  # problems or test files that the log keeps; the evidence has them all


class Records(Protocol):
    """The reading and writing that a job's intake needs, and that the rules may not do."""

    def evidence(self, digest: str) -> Evidence: ...
    def diff(self, run: Run, snapshot: Snapshot) -> tuple[str, int]:
        """The stored diff's digest, and how many lines it changes."""

    def marked(self, diff: str) -> list[str]:
        """The paths to which a stored diff adds one of a rebase's conflict markers."""

    def reply(self, digest: str) -> bytes: ...
    def vote(self, round_: Round, seat: int, packet: str, reply: bytes) -> Vote:
        """The vote in a judge's reply. Raises `BadVerdict`."""

    def inquiry(self, run: Run, packet: str, reply: bytes) -> list[str] | None:
        """If the reply is an inquiry, the digests of its probes, now stored. Raises `BadVerdict`."""

    def probed(self, digest: str) -> ProbeEvidence: ...
    def answers(self, run: Run, round_: Round, seat: int) -> str:
        """The digest of the seat's next packet."""

    def briefs(self, run: Run, round_: Round) -> list[str]: ...
    def packets(self, run: Run, round_: Round) -> tuple[list[ev.SeatPacket], ev.Blinding]: ...


class Job(Struct):
    """An order in its run. Unless a kind says otherwise, the lead does the job itself."""

    run: Run
    order: ev.Order
    RESULT: ClassVar[type] = NoneType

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

    def fact(self, result: Any, records: Records) -> ev.JobEvent:
        """What came of it, given its kind of `RESULT`. The lead takes nothing on trust that it can check."""
        raise TypeError(f"a {self.order.kind} job has no result")

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent | ev.RunEnded:
        """What counts as its result when it is lost. That is our failure, and never an entry's."""
        return ev.RunEnded("inconclusive", f"the lead could not prepare the {self.order.kind}: {lost.reason}")


class WriteBriefs(Job):
    def fact(self, result: None, records: Records) -> ev.JobEvent:
        return ev.BriefsWritten(self.order.job, records.briefs(self.run, self.round_))


class BuildPackets(Job):
    def fact(self, result: None, records: Records) -> ev.JobEvent:
        return ev.PacketsBuilt(self.order.job, *records.packets(self.run, self.round_))


class BuildAnswers(Job):
    def fact(self, result: None, records: Records) -> ev.JobEvent:
        return ev.AnswersBuilt(self.order.job, ev.SeatPacket(records.answers(self.run, self.round_, self.order.seat)))

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        return ev.AnswersBuilt(self.order.job, ev.SeatPacket(None, f"its inquiry could not be answered: {lost.reason}"))


class Produce(Job):
    RESULT = wire.Produced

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

    def fact(self, result: wire.Produced, records: Records) -> ev.JobEvent:
        if (result.status == "produced") != (result.snapshot is not None):
            raise CorruptArtifact(f"a result says {result.status}, which does not fit the commit that it names")
        asked = {graft.id for graft in self.run.asked_grafts}
        claims = [replace(one, reason=clip(one.reason)) for one in result.dispositions if one.graft in asked]
        submission = ev.Submission(
            status=result.status,
            snapshot=result.snapshot,
            reason=clip(result.reason),
            dispositions=claims[: 2 * len(asked)],
            usage=FREE if self.seat.patch else result.usage,
            transcript=result.transcript,
            isolation=result.isolation,
            cut_off=result.cut_off,
            closing_words=clip(result.closing_words),
            metered=result.metered,
            models=[clip(one_line(model), 200) for model in result.models[:_LISTED]],
            held_key=clip(result.held_key),
            refused_hosts=_listed(result.refused_hosts),
            left_out=[clip(folder) for folder in result.left_out[:_LISTED]],
        )
        if result.snapshot and result.snapshot.tree != self.run.spec.base.tree:
            diff, changed_lines = records.diff(self.run, result.snapshot)
            submission = replace(submission, diff=diff, changed_lines=changed_lines)
            if self.run.conflicts and (marked := records.marked(diff)):
                reason = clip(f"it leaves conflict markers in {', '.join(marked)}")
                submission = replace(submission, status="failed", snapshot=None, diff=None, reason=reason)
        return ev.EntrySubmitted(self.order.job, submission)

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        return ev.EntrySubmitted(self.order.job, ev.Submission(status="error", reason=lost.reason, usage=usage))


class _AtTheGate(Job):
    def queue(self) -> Pool:
        return "gate", self.run.spec.gate_pool


class Gate(_AtTheGate):
    RESULT = wire.Gated

    def message(self) -> wire.Job:
        run, entry = self.run, self.order.entry
        baseline = run.base_gate.evidence if run.base_gate and run.compares_with_base else None
        snapshot = run.entries[entry].snapshot if entry else None
        return wire.GateEntry(self.ticket, run.spec.base, snapshot, self.round_.stage, baseline, run.required)

    def fact(self, result: wire.Gated, records: Records) -> ev.JobEvent:
        return ev.EntryGated(self.order.job, self._outcome(result.evidence, records))

    def _outcome(self, digest: str, records: Records) -> ev.GateOutcome:
        evidence, commit = records.evidence(digest), self.run.commit(self.order.entry)
        if (evidence.job, evidence.contract, evidence.commit) != (self.order.job, self.run.spec.contract, commit):
            raise CorruptArtifact(f"evidence {digest} is for another job, contract or commit")
        inheritance = self.run.spec.inheritance
        earlier = inheritance.baseline if inheritance and not self.order.entry else None
        opaque = (check for check in evidence.checks if check.tests == "base" and check.judged_by == "exit status")
        return ev.GateOutcome(
            status=evidence.status,
            commit=commit,
            evidence=digest,
            problems=_listed(evidence.problems),
            changed_tests=evidence.changed_tests[:_LISTED],
            broken=clip(evidence.broken) if evidence.broken else None,
            warnings=_listed(evidence.warnings),
            isolation=evidence.isolation,
            excused=_listed(evidence.excused),
            flaky=_listed(evidence.flaky),
            refused_hosts=_listed(evidence.refused_hosts),
            fixed=evidence.fixed,
            shared=evidence.shared,
            if_excused=self._outcome(evidence.if_excused, records) if evidence.if_excused else None,
            unlock=evidence.unlock[:_LISTED],
            broken_tests=evidence.broken_tests[:_LISTED],
            opaque_failures=[check.name for check in opaque if not check.passed],
            excusable=evidence.excusable,
            red=excuses.red(evidence) if self.run.policy.asks_about_excuses and not self.order.entry else {},
            owed=excuses.owed(evidence, records.evidence(earlier), inheritance) if inheritance and earlier else [],
        )

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        commit = self.run.commit(self.order.entry)
        return ev.EntryGated(self.order.job, ev.GateOutcome(status="error", commit=commit, problems=[lost.reason]))


def _listed(texts: list[str]) -> list[str]:
    return [clip(text) for text in texts[:_LISTED]]


class Cross(_AtTheGate):
    RESULT = wire.CrossExamined

    def seconds(self) -> float:
        return super().seconds() * (1 + len(self.order.others))

    def message(self) -> wire.Job:
        entries, writer = self.run.entries, self.order.entry or ""
        rivals = [entries[entry].snapshot for entry in contestants(self.round_) if entry != writer or self.order.others]
        others = [wire.Writer(entries[entry].snapshot, paths) for entry, paths in self.order.others.items()]
        spec, paths = self.run.spec, self.order.paths
        return wire.CrossExamine(self.ticket, spec.base, entries[writer].snapshot, paths, rivals, others)

    def fact(self, result: wire.CrossExamined, records: Records) -> ev.JobEvent:
        others = {
            entry: [test for test in tests if test.path in paths]
            for (entry, paths), tests in zip(self.order.others.items(), result.others, strict=True)
        }
        return ev.TestsCrossed(self.order.job, [test for test in result.tests if test.path in self.order.paths], others)

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        others = {entry: _untried(paths) for entry, paths in self.order.others.items()}
        own = _untried(self.order.paths) if self.run.policy.crosses_writers_together else []
        return ev.TestsCrossed(self.order.job, own, others)


def _untried(paths: list[str]) -> list[CrossTest]:
    return [CrossTest(path, informative=False, unfinished=True) for path in paths[:_LISTED]]


class Probe(_AtTheGate):
    RESULT = wire.Probed

    @property
    def timeout(self) -> float:
        judges = [self.round_.judges[self.order.seat]] if self.order.asking else self.round_.judges
        return max(self.run.spec.judges[judge].probe_timeout for judge in judges)

    def seconds(self) -> float:
        return (super().seconds() + self.timeout) * len(self.order.probes)  # each may need a checkout of its own

    def message(self) -> wire.Job:
        snapshot = self.run.entries[self.order.entry].snapshot if self.order.entry else None
        return wire.RunProbes(self.ticket, self.run.spec.base, snapshot, self.order.probes, self.timeout)

    def fact(self, result: wire.Probed, records: Records) -> ev.JobEvent:
        evidence = records.probed(result.evidence)
        if not self.is_answered_by(evidence):
            raise CorruptArtifact(f"evidence {result.evidence} is for another job, contract, commit or probe")
        return ev.ProbesRun(self.order.job, result.evidence, self.behaviours(evidence))

    def behaviours(self, evidence: ProbeEvidence) -> dict[str, str]:
        compared = self.round_.stage == "qa" and self.order.entry and self.run.policy.screens_before_qa
        return screening.behaviours(evidence) if compared else {}

    def is_answered_by(self, evidence: ProbeEvidence) -> bool:
        asked = self.order.job, self.run.spec.contract, self.run.commit(self.order.entry), set(self.order.probes)
        return (evidence.job, evidence.contract, evidence.commit, set(evidence.runs)) == asked

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        return ev.ProbesRun(self.order.job, None)


class Judge(Job):
    RESULT = wire.Judged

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

    def fact(self, result: wire.Judged, records: Records) -> ev.JobEvent:
        if result.packet != self.packet.packet:
            raise CorruptArtifact("a verdict is for another packet than the one that its judge was given")
        ballot = Ballot(
            vote=None, packet=result.packet, replies=result.replies[-2:], usage=result.usage, isolation=result.isolation
        )
        replies = [records.reply(digest) for digest in ballot.replies]
        try:
            if result.abstention is not None or not replies:
                raise BadVerdict(result.abstention or "the judge filed nothing")
            if (probes := records.inquiry(self.run, result.packet, replies[-1])) is not None:
                return ev.InquiryMade(
                    self.order.job, result.packet, ballot.replies, probes, result.usage, result.isolation
                )
            vote = records.vote(self.round_, self.order.seat, result.packet, replies[-1])
            ballot = replace(ballot, vote=vote)
        except BadVerdict as error:
            cause = "bad_verdict" if result.abstention is None else result.cause
            ballot = replace(ballot, abstention=clip(str(error)), cause=cause)
        return ev.BallotCast(self.order.job, ballot)

    def stand_in(self, lost: ev.JobFailed, usage: Usage) -> ev.JobEvent:
        return ev.BallotCast(self.order.job, Ballot(vote=None, abstention=lost.reason, cause=lost.cause, usage=usage))


_KINDS = {
    "briefs": WriteBriefs,
    "produce": Produce,
    "gate": Gate,
    "cross": Cross,
    "packets": BuildPackets,
    "judge": Judge,
    "probe": Probe,
    "answers": BuildAnswers,
}


def job_of(run: Run, order: ev.Order) -> Job:
    return _KINDS[order.kind](run, order)


def queue(run: Run, order: ev.Order) -> Pool | None:
    return job_of(run, order).queue()
