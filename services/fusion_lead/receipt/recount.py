"""Replays a log, checking each fact against the file that it came from and counting tallies and grafts again."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from fusion_contracts.artifacts.evidence import Evidence
from fusion_contracts.artifacts.inquiries import ProbeEvidence
from fusion_contracts.artifacts.judging import Packet
from fusion_contracts.artifacts.verdicts import BadVerdict, filed_inquiry, filed_verdict
from fusion_contracts.errors import FusionError
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Ballot
from fusion_contracts.messages.subjects import Bucket
from fusion_lead.receipt.citations import cites_as_filed, probes_as_filed
from fusion_lead.receipt.statement import path_of
from fusion_lead.rules.between import escalation
from fusion_lead.rules.counting import closing, draws, grafts
from fusion_lead.rules.fold import apply, unopened
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within import excuses, jobs, screening
from fusion_lead.rules.within.entrants import contestants


class Unproven(FusionError):
    """The export does not prove what it says."""


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Unproven(otherwise)


def recount(secret: bytes, steps: Sequence[ev.Step], files: Mapping[str, bytes]) -> Run:
    try:
        run = unopened(secret, steps[0])
        for step in steps:
            for event in step.events:
                _check(run, event, files)
                apply(run, event, step.at)
    except (AssertionError, LookupError, ValueError) as error:
        raise Unproven(f"the log is not one that the rules could have written ({error!r})") from error
    require(run.unsealed, "the log does not reach the end of the run")
    return run


def _check(run: Run, event: ev.Event, files: Mapping[str, bytes]) -> None:
    by_a_person = isinstance(event, ev.Approved | ev.ApprovalsWithdrawn | ev.ShipAttempted | ev.Shipped | ev.Rejected)
    require(by_a_person == run.unsealed, f"the log has {type(event).__name__} on the wrong side of the unsealing")
    match event:
        case ev.EntryGated(job, outcome):
            _check_evidence(run, run.pending[job].order, outcome, files)
        case ev.FailuresExcused(_, entries):
            round_ = run.rounds[-1]
            follows = round_.purpose == "candidates" and not run.pending and event == excuses.decide(run)
            require(follows and run.required is None, "the excused failures do not follow from the gate's evidence")
            for order in (each.order for _, each in run.history if isinstance(each, ev.JobIssued)):
                excused = round_.gates[order.entry].if_excused if order.entry in entries else None
                if (order.kind, order.round) == ("gate", round_.number) and excused:
                    _check_evidence(run, order, excused, files)
        case ev.JurySeated(entries, labels):
            round_ = run.rounds[-1]
            drawn = [draws.labels(run.secret, entries, round_.number, seat) for seat in range(len(labels))]
            binding = set(run.spec.criteria) - run.waived
            require(binding <= set(round_.deciding), f"round {round_.number} waived a criterion")
            require(bool(round_.judges or run.lone or run.is_opening(round_)), f"round {round_.number} had no judge")
            require(labels == drawn, f"the letters of round {round_.number} do not follow from the run's secret")
            require(entries == contestants(run, round_), f"the jury of round {round_.number} saw the wrong entries")
        case ev.InquiryMade(job):
            _check_inquiry(run.rounds[-1], run.pending[job].order.seat, event, files)
        case ev.ProbesRun(job):
            _check_probes(jobs.Probe(run, run.pending[job].order), event, files)
        case ev.DefectRepeated():
            require(event == screening.repeated(run, run.rounds[-1]), "no probe shows the defect that QA was spared")
        case ev.AnswersBuilt(job, ev.SeatPacket(str(digest))):
            _check_answers(run.rounds[-1].inquiries[run.pending[job].order.seat][-1].packet, digest, files)
        case ev.BallotCast(job, ballot):
            _check_ballot(run.rounds[-1], run.pending[job].order.seat, ballot, files)
        case ev.RoundClosed(tally, refuted, barred):
            round_ = run.rounds[-1]
            require(
                len(round_.ballots) == len(round_.labels), f"round {round_.number} was counted before its last ballot"
            )
            again = closing.close(run, round_)
            same = (again.tally, again.refuted.keys(), again.barred.keys()) == (tally, refuted.keys(), barred.keys())
            require(same, f"the tally of round {round_.number} ({round_.stage}) does not follow from its verdicts")
        case ev.IntegrationDecided(grafts=recorded):
            cited = grafts.of_run(run)
            require(run.integration is None and recorded == cited, "the grafts do not follow from the jury's citations")
        case ev.EscalationDecided(goes_on):
            due = run.escalation is None and run.is_opening(run.rounds[-1]) and run.rounds[-1].closed
            require(due and goes_on == escalation.decide(run).goes_on, "it did not escalate as its QA called for")
        case ev.RoundOpened() if run.rounds and not run.is_opening(run.rounds[-1]):
            require(run.integration is not None, "the log does not say which grafts the jury cited")
        case ev.RunEnded("ready", _, str(selected)) if run.accepted:
            gate = run.rounds[-1].gates.get(selected)
            passed = selected == run.lone and gate is not None and gate.status == "passed"
            require(passed, "the accepted entry did not pass the gate")
        case ev.RunEnded(state, _, selected) if selected or state in ("ready", "shipped"):
            require(run.passed_qa(selected or "") and state == "ready", "the selected entry did not pass QA")
        case ev.Approved(commit):
            require(commit == run.entries[run.selected or ""].snapshot.commit, "another commit was approved")
            require(bool(run.spec.parent or not event.carried_from), "it carries an approval, and has no parent")
        case ev.Shipped():
            require(bool(run.approvals), "it was shipped with no approval")


def _file(files: Mapping[str, bytes], bucket: Bucket, digest: str) -> bytes:
    path = path_of(bucket, digest)
    require(path in files, f"{path} is in the log, and not in the export")
    return files[path]


def _check_evidence(run: Run, order: ev.Order, outcome: ev.GateOutcome, files: Mapping[str, bytes]) -> None:
    commit = run.commit(order.entry)
    if outcome.evidence is None:
        require(outcome.status == "error", f"commit {commit} is {outcome.status} with no evidence")
        return
    evidence = msgspec.json.decode(_file(files, "evidence", outcome.evidence), type=Evidence)
    path = path_of("evidence", outcome.evidence)
    bound = (evidence.job, evidence.contract, evidence.commit, outcome.commit)
    require(bound == (order.job, run.spec.contract, commit, commit), f"{path} belongs to another commit or job")
    require(evidence.status == outcome.status, f"{path} says {evidence.status}, and the log says {outcome.status}")
    if (inheritance := run.spec.inheritance) and inheritance.baseline and not order.entry:
        earlier = msgspec.json.decode(_file(files, "evidence", inheritance.baseline), type=Evidence)
        require(outcome.owed == excuses.owed(evidence, earlier, inheritance), "it excuses what its parent did not")
    logged = outcome.fixed, outcome.shared, outcome.if_excused and outcome.if_excused.evidence
    require(
        (evidence.fixed, evidence.shared, evidence.if_excused) == logged, f"{path} excuses other tests than the log"
    )


def _check_probes(job: jobs.Probe, event: ev.ProbesRun, files: Mapping[str, bytes]) -> None:
    if event.evidence is None:
        require(not event.behaviours, "the log says what a probe did, with no evidence")
        return
    evidence = msgspec.json.decode(_file(files, "evidence", event.evidence), type=ProbeEvidence)
    path = path_of("evidence", event.evidence)
    require(job.is_answered_by(evidence), f"{path} belongs to another commit, job or probe")
    require(event.behaviours == job.behaviours(evidence), f"{path} does not show what the log says its probes did")


def _packet(files: Mapping[str, bytes], digest: str) -> Packet:
    return msgspec.json.decode(_file(files, "packets", digest), type=Packet)


def _check_inquiry(round_: Round, seat: int, made: ev.InquiryMade, files: Mapping[str, bytes]) -> None:
    given = (round_.packets or [])[seat].packet
    allowed = made.packet == given and _packet(files, made.packet).inquiries > 0
    require(allowed, f"an inquiry of round {round_.number} was made on a packet that allows none")
    path = path_of("verdicts", made.replies[-1])
    try:
        asked = filed_inquiry(_file(files, "verdicts", made.replies[-1])).probes
    except BadVerdict as error:
        raise Unproven(f"{path} was answered, and {error}") from error
    require(len(made.probes) <= len(asked), f"{path} asks for fewer probes than were run")


def _check_answers(before: str, after: str, files: Mapping[str, bytes]) -> None:
    last, packet = _packet(files, before), _packet(files, after)
    same = replace(packet, inquiries=last.inquiries, answers=packet.answers[:-1]) == last
    grown = same and len(packet.answers) > len(last.answers)
    require(grown, f"{path_of('packets', after)} is not its judge's last packet with one more answer")


def _check_ballot(round_: Round, seat: int, ballot: Ballot, files: Mapping[str, bytes]) -> None:
    if ballot.vote is None:
        return
    given = (round_.packets or [])[seat].packet
    require(given is not None and ballot.packet == given, f"a verdict of round {round_.number} is for another packet")
    packet = _packet(files, given or "")
    path, labels = path_of("verdicts", ballot.replies[-1]), round_.labels[seat]
    asked, recorded = (
        [(each.id, each.decides) for each in criteria] for criteria in (packet.criteria, round_.criteria)
    )
    require(asked == recorded, f"the judges of round {round_.number} were asked other criteria than were counted")
    try:
        verdict = filed_verdict(_file(files, "verdicts", ballot.replies[-1]))
    except BadVerdict as error:
        raise Unproven(f"{path} was counted, and {error}") from error
    met = {labels[one.label]: {mark.id for mark in one.criteria if mark.satisfied} for one in verdict.assessments}
    filed = met, [labels[label] for label in verdict.ranking], labels[verdict.recommendation.label]
    vote = ballot.vote
    counted = {entry: set(criteria) for entry, criteria in vote.met.items()}, vote.ranking, vote.recommended
    require(filed == counted, f"{path} was not counted as it was filed")
    require(sorted(vote.ranking) == round_.seated, f"{path} was counted, and does not rank each entry once")
    filed_so = cites_as_filed(vote, verdict, packet, labels, round_.blinding)
    require(filed_so, f"{path} does not cite what the log says it does")
    run_so = probes_as_filed(vote, verdict, packet, labels, round_.probes_of(seat))
    require(run_so, f"{path} does not cite the probes that the log says it does")
