"""Each try at QA. It quotes logs and real paths, so it waits until the run is unsealed."""

from fusion_contracts import views
from fusion_contracts.events import GateOutcome
from fusion_lead.jury import ballots, probes
from fusion_lead.rules.state import Round, Run
from fusion_lead.storage.archive import Archive
from fusion_lead.views.jury import gate_view, probes_shown

_LOG_CHARS = 4000


def qa_views(run: Run, archive: Archive) -> list[views.QaView]:
    return [_try(run, turn, archive) for turn in run.rounds if run.unsealed and turn.stage == "qa" and turn.closed]


def _try(run: Run, turn: Round, archive: Archive) -> views.QaView:
    assert turn.carried
    gate, ballot, assessments = turn.gates[turn.carried], turn.ballots.get(0), []
    shown = probes_shown(turn, 0, archive) if ballot else []
    by_id = {probe.id: probes.relabelled(probe, turn.labels[0]) for probe in shown}
    if ballot and ballot.vote and ballot.packet:
        filed = ballots.with_bases(archive.verdict(ballot.replies[-1], ballot.packet), shown)
        assessments = ballots.translate(filed, turn.labels[0], turn.blinding).assessments
    failed = turn.votes or turn.repeats or gate.status in ("failed", "tampered")
    return views.QaView(
        round=turn.number,
        entry=turn.carried,
        outcome="passed" if turn.tally and turn.tally.winner else "failed" if failed else "no verdict",
        gate=gate_view(run, gate),
        failed_checks=_failed_checks(gate, archive),
        judge=turn.judges[0] if ballot else None,
        unmet={mark.id: mark.reason for one in assessments for mark in one.criteria if not mark.satisfied},
        findings=[
            views.QaFinding(
                path=finding.path,
                line=finding.line,
                side=finding.side,
                text=finding.text,
                severity=finding.severity,
                basis=finding.basis,
                probe=by_id.get(finding.probe or ""),
            )
            for one in assessments
            for finding in one.findings
        ],
        same_defect_as=run.rounds[turn.repeats.round].carried if turn.repeats else None,
    )


def _failed_checks(gate: GateOutcome, archive: Archive) -> list[views.FailedCheck]:
    checks = archive.evidence(gate.evidence).checks if gate.evidence and gate.status == "failed" else []
    return [
        views.FailedCheck(name=check.name, tests=check.tests, problems=check.problems, log=check.log[-_LOG_CHARS:])
        for check in checks
        if not check.passed
    ]
