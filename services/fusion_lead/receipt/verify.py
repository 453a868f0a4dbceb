"""Checks an export with no lead, store or network. Each check wants positive evidence, so leaving a file out fails."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct, structs
from msgspec.structs import replace

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.defects import Defect
from fusion_contracts.errors import Broken
from fusion_contracts.log.receipt import PREDICATE_TYPE, Envelope, Statement
from fusion_contracts.names import digest_of
from fusion_lead.jury import defects
from fusion_lead.receipt import signing
from fusion_lead.receipt.lineage import check_carried, check_defects, check_lineage
from fusion_lead.receipt.recount import Unproven, recount, require
from fusion_lead.receipt.statement import (
    CONTRACT,
    LOG,
    PARENT,
    PUBLIC_KEY,
    RECEIPT,
    SELECTED_DIFF,
    SELECTED_PACK,
    artifacts,
    replies_in,
    statement,
)
from fusion_lead.rules.state import Run
from fusion_lead.storage import seal
from fusion_workspace import diffs
from fusion_workspace.git import objects


class Verified(Struct, frozen=True):
    run: Run
    signer: str
    files: int
    known_defects: list[Defect]
    parent: "Verified | None" = None


class _Kind(msgspec.Struct, rename="camel"):
    predicate_type: str


def verify(folder: Path, pinned: str | None = None) -> Verified:
    """Check an export, or raise `Unproven` with the cause. `pinned` is the fingerprint that must have signed."""
    payload, signer = _signed_payload(folder, pinned)
    try:
        kind = msgspec.json.decode(payload, type=_Kind).predicate_type
        require(kind == PREDICATE_TYPE, f"{RECEIPT} is a {kind}, which this Fusion cannot check; upgrade it")
        signed = msgspec.json.decode(payload, type=Statement)
        files = _named_files(folder, signed.predicate.files)
        secret, steps = seal.open_log(files.get(LOG, b"").splitlines(), signed.predicate.run)
        run = recount(secret, steps, files)
        for path, (_, digest) in artifacts(run).items():
            require(signed.predicate.files.get(path) == digest, f"{path} is not the one that the log names")
        _check_against_log(signed, run, files)
        parent = _check_parent(folder, run, files) if run.spec.parent else None
        if run.selected:
            _check_commit(folder / SELECTED_PACK, run, run.selected)
            _check_hidden_lines(run, run.selected, files)
    except (Broken, msgspec.DecodeError) as error:
        raise Unproven(str(error)) from error
    return Verified(run, signer, len(files), defects.of_selected(run, replies_in(files)), parent)


def _read(folder: Path, name: str) -> bytes:
    path = folder / name
    require(path.is_file() and not path.is_symlink(), f"{name} is missing")
    return path.read_bytes()


def _signed_payload(folder: Path, pinned: str | None) -> tuple[bytes, str]:
    stored, pem = _read(folder, RECEIPT), _read(folder, PUBLIC_KEY)
    key = signing.read_key(pem)
    if key is None or signing.pem_of(key) != pem:
        raise Unproven(f"{PUBLIC_KEY} was changed: it is not an Ed25519 public key as Fusion writes one")
    signer = signing.fingerprint(key)
    require(pinned in (None, signer), f"{PUBLIC_KEY} holds the key {signer}, not the pinned key {pinned}")
    try:
        envelope = msgspec.json.decode(stored, type=Envelope)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unproven(f"{RECEIPT} is not a DSSE envelope: {error}") from error
    signature = envelope.signatures[0].sig if envelope.signatures else b""
    fits = signing.signed_by(key, envelope.payload, signature)
    require(fits, f"the signature in {RECEIPT} does not fit {PUBLIC_KEY}")
    require(stored == signing.envelope_for(envelope.payload, signature, key), f"{RECEIPT} was changed after signing")
    return envelope.payload, signer


def _named_files(folder: Path, digests: dict[str, str]) -> dict[str, bytes]:
    # Only what is found here is read, so a path in the receipt cannot lead out of the folder.
    found = {(Path(top) / name).relative_to(folder).as_posix() for top, _, names in os.walk(folder) for name in names}
    files = {}
    for name, digest in digests.items():
        require(name in found, f"{name} is missing")
        files[name] = _read(folder, name)
        require(digest_of(files[name]) == digest, f"{name} was changed: its digest is not the one in the receipt")
    strays = sorted(name for name in found - {*digests, RECEIPT, PUBLIC_KEY} if Path(name).name != ".DS_Store")
    require(not strays, f"{', '.join(strays[:5])}: not named by the receipt")
    return files


def _check_against_log(signed: Statement, run: Run, files: dict[str, bytes]) -> None:
    contract = Contract.parse(files[CONTRACT])
    terms = contract.base, [criterion.id for criterion in contract.criteria], contract.tier
    require(terms == (run.spec.base.commit, run.spec.criteria, run.spec.tier), f"the log does not follow {CONTRACT}")
    waived = run.spec.parent.waived if run.spec.parent else []
    require(contract.waived == waived, f"the log and {CONTRACT} waive different criteria")
    derived = statement(run, contract, signed.predicate.files, replies_in(files))
    claims, facts = structs.asdict(signed.predicate), structs.asdict(derived.predicate)
    wrong = [name for name in facts if claims[name] != facts[name]]
    require(not wrong, f"the receipt and the log disagree on: {', '.join(wrong)}")
    earlier = replace(derived, subject=derived.subject[:1])  # release 0.1.0 named no file beside the commit
    require(signed in (derived, earlier), "the receipt's subject is not what the log selected")


def _check_parent(folder: Path, run: Run, files: dict[str, bytes]) -> Verified:
    """The parent's export, which the child's signature covers. So it may have been signed with an earlier key."""
    lineage = run.spec.parent
    assert lineage
    named = digest_of(files.get(f"{PARENT}/{RECEIPT}", b"")) == lineage.receipt
    require(named, f"{PARENT}/{RECEIPT} is not the receipt that the run names as its parent's")
    try:
        verified = verify(folder / PARENT)
    except Unproven as cause:
        raise Unproven(f"in {PARENT}/: {cause}") from cause
    ours, earlier = (Contract.parse(files[name]) for name in (CONTRACT, f"{PARENT}/{CONTRACT}"))
    check_lineage(run, ours, verified.run, earlier)
    theirs = {path.removeprefix(f"{PARENT}/"): data for path, data in files.items() if path.startswith(f"{PARENT}/")}
    check_defects(run, verified.run, replies_in(theirs))
    check_carried(run, files.get(SELECTED_DIFF, b""), verified.run, theirs.get(SELECTED_DIFF, b""))
    return verified


def _check_hidden_lines(run: Run, selected: str, files: dict[str, bytes]) -> None:
    """Each line that is listed as hidden from the judges is one that the selected change adds."""
    hidden = {(line.path, line.line) for _, line in defects.hidden_lines(run, selected)}
    if hidden and SELECTED_DIFF in files:
        change = diffs.parse(diffs.decode(files[SELECTED_DIFF]))
        added = {(file.path, line.new) for file in change for line in file.lines if line.kind == "+"}
        require(hidden <= added, f"it lists a line as hidden from the judges that {SELECTED_DIFF} does not add")


def _check_commit(pack: Path, run: Run, selected: str) -> None:
    snapshot = run.entries[selected].snapshot
    commit = objects.leading_commit(pack, objects.algorithm_of(snapshot.commit))
    same = (commit.id, commit.tree, commit.parents) == (snapshot.commit, snapshot.tree, [run.spec.base.commit])
    require(same, f"{SELECTED_PACK} does not hold the selected commit on top of the base")
