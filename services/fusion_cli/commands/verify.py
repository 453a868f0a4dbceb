import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from fusion_cli import outcome
from fusion_contracts.errors import BadInput
from fusion_contracts.log.events import Rejected, Shipped
from fusion_contracts.text import counted, one_line
from fusion_lead.receipt.recount import Unproven
from fusion_lead.receipt.signing import key_fingerprint
from fusion_lead.receipt.verify import verify
from fusion_lead.rules.state import Run
from fusion_lead.views.words.findings import defect_line
from fusion_lead.views.words.wording import approver, person

EXAMPLE = "fusion verify receipt --key team-key.pem"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="what `fusion export` wrote")
    parser.add_argument("--key", metavar="KEY", help="who must have signed: a PEM file, or a sha256: fingerprint")


def run(args: argparse.Namespace) -> int:
    if not args.folder.is_dir():
        raise BadInput(f"{args.folder}: there is no such folder. Make one with `fusion export RUN DIR`.")
    pinned = None if args.key is None else _fingerprint(args.key)
    try:
        verified = verify(args.folder, pinned)
    except Unproven as cause:
        outcome.tell(f"NOT VERIFIED: {one_line(str(cause))}")
        return 1
    state = verified.run
    tallies = counted(sum(turn.tally is not None for turn in state.rounds), "tally", "tallies")
    grafts = counted(len(state.grafts), "graft")
    outcome.print_text(
        f"VERIFIED  run {state.spec.run} is {state.state}: {one_line(state.spec.title)}\n"
        f"Selected  {_selected(state)}\n"
        f"Checked   {counted(verified.files, 'file')}; {tallies} and {grafts} counted again from the verdicts\n"
        f"Signer    {verified.signer}" + (", as pinned" if pinned else "")
    )
    for line in _people(state):
        outcome.print_text(line)
    for defect in verified.known_defects:
        outcome.print_text(f"Defect    {one_line(defect_line(defect))}")
    while verified.parent and (lineage := verified.run.spec.parent):
        outcome.print_text(f"Parent    run {lineage.run}, verified too ({lineage.kind}, by {one_line(lineage.by)})")
        verified = verified.parent
        for line in _people(verified.run):
            outcome.print_text(f"  {line}")
    for waiver in state.spec.parent.waived if state.spec.parent else ():
        outcome.print_text(f"Waived    {waiver.criterion}, by {one_line(waiver.by)}")
    if not pinned:
        outcome.warn("anyone can sign with a key of their own; pin the one that you trust with --key")
    return 0


def _selected(run: Run) -> str:
    return run.commit(run.selected) if run.selected else "nothing"


def _people(run: Run) -> Iterator[str]:
    submitter = one_line(person(run.spec.submitter, run.spec.submitter_via))
    yield f"Submitted by {submitter}"
    if run.accepted:
        yield f"Accepted  {_selected(run)[:12]} by {submitter}, with its defects and no new verdict"
    for approval in run.approvals:
        yield f"Approved  {approval.commit[:12]} by {one_line(approver(approval))}"
    for _, event in run.history:
        if isinstance(event, Rejected):
            yield f"Rejected  by {one_line(event.by)}: {one_line(event.reason)}"
        elif isinstance(event, Shipped):
            yield f"Shipped   {event.shipment.commit[:12]} to {one_line(event.shipment.target)} by {one_line(event.by)}"


def _fingerprint(key: str) -> str:
    if re.fullmatch(r"sha256:[0-9a-f]{64}", key):
        return key
    fingerprint = key_fingerprint(Path(key).read_bytes()) if Path(key).is_file() else None
    if fingerprint is None:
        raise BadInput(f"--key {key}: give an export's public-key.pem, or the fingerprint that `fusion export` prints.")
    return fingerprint
