"""From a worker's result to a fact. The lead takes nothing on trust that it can check."""

from msgspec.structs import replace

from fusion_contracts.artifacts.inquiries import Inquiry
from fusion_contracts.artifacts.verdicts import BadVerdict, read_reply
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Ballot
from fusion_contracts.messages import jobs as wire
from fusion_contracts.text import clip, one_line
from fusion_contracts.usage import FREE
from fusion_lead.integration.briefs import write_briefs
from fusion_lead.jury.ballots import vote_of
from fusion_lead.jury.inquiries.answers import next_packet
from fusion_lead.jury.inquiries.probes import store_probes
from fusion_lead.jury.packing.packets import build_packets
from fusion_lead.rules.state import Run
from fusion_lead.rules.within import excuses, jobs
from fusion_lead.rules.within.jobs import LISTED
from fusion_lead.storage.archive import Archive, has_markers


def fact_of(run: Run, order: ev.Order, result: wire.Result | None, archive: Archive) -> ev.JobEvent:
    """The fact that a result amounts to. A job that the lead does itself has none, and is done here.

    Raises `CorruptArtifact` for a result that is not what the job asked for.
    """
    round_ = run.rounds[order.round]
    match result:
        case wire.Failed():
            return ev.JobFailed(order.job, clip(result.reason), result.cause)
        case None if order.kind == "briefs":
            return ev.BriefsWritten(order.job, write_briefs(run, round_, archive))
        case None if order.kind == "packets":
            return ev.PacketsBuilt(order.job, *build_packets(run, round_, archive))
        case None if order.kind == "answers":
            return ev.AnswersBuilt(order.job, ev.SeatPacket(next_packet(run, round_, order.seat, archive)))
        case wire.Produced() if order.kind == "produce":
            return ev.EntrySubmitted(order.job, _submission(run, round_.seats[order.seat], result, archive))
        case wire.Gated() if order.kind == "gate":
            return ev.EntryGated(order.job, _outcome(run, order, result.evidence, archive))
        case wire.CrossExamined() if order.kind == "cross":
            return _crossed(order, result)
        case wire.Probed() if order.kind == "probe":
            return _probed(jobs.Probe(run, order), result.evidence, archive)
        case wire.Judged() if order.kind == "judge":
            return _judged(run, order, result, archive)
    raise CorruptArtifact(f"a {order.kind} job was answered with a result of the kind {type(result).__name__}")


def _submission(run: Run, seat: ev.Seat, result: wire.Produced, archive: Archive) -> ev.Submission:
    if (result.status == "produced") != (result.snapshot is not None):
        raise CorruptArtifact(f"a result says {result.status}, which does not fit the commit that it names")
    asked = {graft.id for graft in run.asked_grafts}
    claims = [replace(one, reason=clip(one.reason)) for one in result.dispositions if one.graft in asked]
    submission = ev.Submission(
        status=result.status,
        snapshot=result.snapshot,
        reason=clip(result.reason),
        dispositions=claims[: 2 * len(asked)],
        usage=FREE if seat.patch else result.usage,
        transcript=result.transcript,
        isolation=result.isolation,
        cut_off=result.cut_off,
        closing_words=clip(result.closing_words),
        metered=result.metered,
        models=[clip(one_line(model), 200) for model in result.models[:LISTED]],
        held_key=clip(result.held_key),
        refused_hosts=_listed(result.refused_hosts),
        left_out=_listed(result.left_out),
    )
    if not result.snapshot or result.snapshot.tree == run.spec.base.tree:
        return submission
    diff, changed_lines = archive.put_diff(run.spec.base, result.snapshot)
    submission = replace(submission, diff=diff, changed_lines=changed_lines)
    if run.conflicts and (marked := [file.path for file in archive.changes(diff) if has_markers(file)]):
        reason = clip(f"it leaves conflict markers in {', '.join(marked)}")
        return replace(submission, status="failed", snapshot=None, diff=None, reason=reason)
    return submission


def _outcome(run: Run, order: ev.Order, digest: str, archive: Archive) -> ev.GateOutcome:
    evidence, commit = archive.evidence(digest), run.commit(order.entry)
    if (evidence.job, evidence.contract, evidence.commit) != (order.job, run.spec.contract, commit):
        raise CorruptArtifact(f"evidence {digest} is for another job, contract or commit")
    inheritance = run.spec.inheritance
    earlier = inheritance.baseline if inheritance and not order.entry else None
    opaque = (check for check in evidence.checks if check.tests == "base" and check.judged_by == "exit status")
    return ev.GateOutcome(
        status=evidence.status,
        commit=commit,
        evidence=digest,
        problems=_listed(evidence.problems),
        changed_tests=evidence.changed_tests[:LISTED],
        broken=clip(evidence.broken) if evidence.broken else None,
        warnings=_listed(evidence.warnings),
        isolation=evidence.isolation,
        excused=_listed(evidence.excused),
        flaky=_listed(evidence.flaky),
        refused_hosts=_listed(evidence.refused_hosts),
        fixed=evidence.fixed,
        shared=evidence.shared,
        if_excused=_outcome(run, order, evidence.if_excused, archive) if evidence.if_excused else None,
        unlock=evidence.unlock[:LISTED],
        broken_tests=evidence.broken_tests[:LISTED],
        opaque_failures=[check.name for check in opaque if not check.passed],
        excusable=evidence.excusable,
        red=excuses.red(evidence) if run.policy.asks_about_excuses and not order.entry else {},
        owed=excuses.owed(evidence, archive.evidence(earlier), inheritance) if inheritance and earlier else [],
    )


def _listed(texts: list[str]) -> list[str]:
    return [clip(text) for text in texts[:LISTED]]


def _crossed(order: ev.Order, result: wire.CrossExamined) -> ev.TestsCrossed:
    others = {
        entry: [test for test in tests if test.path in paths]
        for (entry, paths), tests in zip(order.others.items(), result.others, strict=True)
    }
    return ev.TestsCrossed(order.job, [test for test in result.tests if test.path in order.paths], others)


def _probed(job: jobs.Probe, digest: str, archive: Archive) -> ev.ProbesRun:
    evidence = archive.probed(digest)
    if not job.is_answered_by(evidence):
        raise CorruptArtifact(f"evidence {digest} is for another job, contract, commit or probe")
    return ev.ProbesRun(job.order.job, digest, job.behaviours(evidence))


def _judged(run: Run, order: ev.Order, result: wire.Judged, archive: Archive) -> ev.InquiryMade | ev.BallotCast:
    if result.packet != jobs.Judge(run, order).packet.packet:
        raise CorruptArtifact("a verdict is for another packet than the one that its judge was given")
    ballot = Ballot(
        vote=None, packet=result.packet, replies=result.replies[-2:], usage=result.usage, isolation=result.isolation
    )
    replies = [archive.reply(digest) for digest in ballot.replies]
    try:
        if result.abstention is not None or not replies:
            raise BadVerdict(result.abstention or "the judge filed nothing")
        packet = archive.packet(result.packet)
        said = read_reply(replies[-1], packet)
    except BadVerdict as error:
        cause = "bad_verdict" if result.abstention is None else result.cause
        return ev.BallotCast(order.job, replace(ballot, abstention=clip(str(error)), cause=cause))
    if isinstance(said, Inquiry):
        probes = store_probes(run, said, archive)
        return ev.InquiryMade(order.job, result.packet, ballot.replies, probes, result.usage, result.isolation)
    return ev.BallotCast(order.job, replace(ballot, vote=vote_of(said, packet, run.rounds[order.round], order.seat)))
