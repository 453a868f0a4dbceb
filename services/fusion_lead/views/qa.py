"""Each try at QA. It quotes logs and real paths, so it waits until the run is unsealed."""

from msgspec import structs

from fusion_contracts.api import views
from fusion_contracts.log.events import GateOutcome
from fusion_lead.jury.inquiries import probes
from fusion_lead.rules.state import Round, Run
from fusion_lead.storage.archive import Archive
from fusion_lead.views.jury import ballot_view, gate_view

_LOG_CHARS = 4000


def qa_views(run: Run, archive: Archive) -> list[views.QaView]:
    tries = [round_ for round_ in run.rounds if run.unsealed and round_.stage == "qa" and round_.closed]
    # An entry that had passed, and was only probed again, has no new outcome.
    return [_try(run, each, archive) for each in tries if each.ballots or not run.passed_qa(each.carried or "")]


def _try(run: Run, round_: Round, archive: Archive) -> views.QaView:
    assert round_.carried
    gate = round_.gates[round_.carried]
    ballot = ballot_view(run, round_, 0, archive) if round_.ballots else None
    assessments = ballot.assessments if ballot else []
    by_id = {probe.id: probes.relabelled(probe, round_.labels[0]) for probe in (ballot.probes if ballot else ())}
    failed = round_.votes or round_.repeats or gate.status in ("failed", "tampered")
    return views.QaView(
        round=round_.number,
        entry=round_.carried,
        outcome="passed" if round_.tally and round_.tally.winner else "failed" if failed else "no verdict",
        gate=gate_view(run, gate),
        failed_checks=_failed_checks(gate, archive),
        judge=round_.judges[0] if ballot else None,
        unmet={mark.id: mark.reason for one in assessments for mark in one.criteria if not mark.satisfied},
        findings=[
            structs.replace(views.QaFinding(**structs.asdict(finding)), probe=by_id.get(finding.probe or ""))
            for one in assessments
            for finding in one.findings
        ],
        same_defect_as=run.rounds[round_.repeats.round].carried if round_.repeats else None,
    )


def _failed_checks(gate: GateOutcome, archive: Archive) -> list[views.FailedCheck]:
    checks = archive.evidence(gate.evidence).checks if gate.evidence and gate.status == "failed" else []
    return [
        views.FailedCheck(name=check.name, tests=check.tests, problems=check.problems, log=check.log[-_LOG_CHARS:])
        for check in checks
        if not check.passed
    ]
