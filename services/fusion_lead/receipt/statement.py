"""What a receipt says and which files it names. Both follow from the export, so a verifier can repeat them."""

from collections.abc import Iterator, Mapping

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.log import receipt
from fusion_contracts.messages.subjects import Bucket
from fusion_contracts.names import digest_of
from fusion_lead.jury import defects
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within import budget
from fusion_lead.views.run import integration, isolation

RECEIPT, PUBLIC_KEY, LOG = "receipt.json", "public-key.pem", "log.jsonl"
CONTRACT, SELECTED_PACK, SELECTED_DIFF = "dod.lock.md", "selected.pack", "selected.diff"
PARENT = "parent"  # the folder of a child's export that holds its parent's


def path_of(bucket: Bucket, digest: str) -> str:
    # A reply is kept as it came, which may not be JSON.
    return f"{bucket}/{digest.removeprefix('sha256:')}.{'txt' if bucket == 'verdicts' else 'json'}"


def artifacts(run: Run) -> dict[str, tuple[Bucket, str]]:
    """By path in the export. Hidden tests and their output are not among them."""
    named: dict[str, tuple[Bucket, str]] = {CONTRACT: ("contracts", run.spec.contract)}
    if run.selected:
        named[SELECTED_PACK] = "trees", run.entries[run.selected].snapshot.pack
    return named | {path_of(bucket, digest): (bucket, digest) for bucket, digest in _filed(run) if digest}


def _filed(run: Run) -> Iterator[tuple[Bucket, str | None]]:
    yield "evidence", run.spec.inheritance.baseline if run.spec.inheritance else None
    yield "evidence", run.base_gate.evidence if run.base_gate else None
    for round_ in run.rounds:
        yield from (("briefs", brief) for brief in round_.briefs or ())
        yield from (("evidence", outcome.evidence) for outcome in (*round_.gates.values(), *round_.unexcused.values()))
        yield from (("packets", seat.packet) for seat in round_.packets or ())
        yield from (("verdicts", reply) for ballot in round_.ballots.values() for reply in ballot.replies)
        yield from (("evidence", evidence) for batch in round_.probed.values() for evidence in batch.values())
        for made in (one for seat in round_.inquiries.values() for one in seat):
            yield "packets", made.packet
            yield from (("verdicts", reply) for reply in made.replies)
            yield from (("evidence", probe) for probe in made.probes)


def replies_in(export: Mapping[str, bytes]) -> defects.Replies:
    return lambda digest: export[path_of("verdicts", digest)]


def statement(run: Run, contract: Contract, files: dict[str, str], replies: defects.Replies) -> receipt.Statement:
    if run.selected:
        snapshot = run.entries[run.selected].snapshot
        subjects = [receipt.Subject("selected", {"gitCommit": snapshot.commit, "gitTree": snapshot.tree})]
        # Tools such as cosign match a subject only by the SHA-256 of a file.
        subjects += [_file(name, files[name]) for name in (SELECTED_DIFF, SELECTED_PACK, CONTRACT) if name in files]
    else:
        subjects = [_file(CONTRACT, run.spec.contract)]
    predicate = receipt.Predicate(
        run=run.spec.run,
        title=run.spec.title,
        state=run.state,
        reason=run.reason,
        contract=run.spec.contract,
        hidden_tests=contract.hidden,
        base=run.spec.base.commit,
        base_gate=run.base_gate,
        selected=run.selected,
        commitment=digest_of(run.secret),
        isolation=isolation(run),
        rounds=[_round(round_) for round_ in run.rounds],
        integration=integration(run),
        grafts=run.grafts,
        cost=budget.by_line(run),
        overrun=run.overrun,
        approvals=run.approvals,
        shipments=run.shipments,
        files=files,
        rules=run.spec.rules,
        parent=run.spec.parent,
        drafted_by=run.spec.drafted_by,
        known_defects=defects.of_selected(run, replies) if run.policy.records_defects else None,
        submitter=run.spec.submitter if run.policy.records_submitter else None,
        submitter_via=run.spec.submitter_via,
    )
    return receipt.Statement(receipt.STATEMENT_TYPE, subjects, receipt.PREDICATE_TYPE, predicate)


def _file(name: str, digest: str) -> receipt.Subject:
    return receipt.Subject(name, {"sha256": digest.removeprefix("sha256:")})


def _round(round_: Round) -> receipt.RoundRecord:
    briefs = dict(enumerate(round_.briefs or ()))
    seats = [
        receipt.SeatRecord(seat.author, seat.view, briefs.get(at), round_.submissions.get(at), round_.refuted.get(at))
        for at, seat in enumerate(round_.seats)
    ]
    ballots = [
        receipt.BallotRecord(
            round_.judges[seat],
            round_.labels[seat],
            ballot.packet,
            ballot.replies,
            ballot.abstention,
            round_.inquiries.get(seat, []),
        )
        for seat, ballot in sorted(round_.ballots.items())
    ]
    blinding = round_.blinding.stripped, round_.blinding.masked, round_.blinding.set_aside
    return receipt.RoundRecord(round_.stage, seats, round_.carried, round_.gates, ballots, round_.tally, *blinding)
