"""The signed receipt, and everything that it names."""

from collections.abc import Sequence

import msgspec

from fusion_contracts.names import digest_of
from fusion_lead.receipt import signing
from fusion_lead.receipt.statement import LOG, PARENT, PUBLIC_KEY, RECEIPT, SELECTED_DIFF, artifacts, statement
from fusion_lead.review.page import run_page
from fusion_lead.rules.fold import replay
from fusion_lead.storage import seal
from fusion_lead.storage.archive import Archive
from fusion_lead.views import reading
from fusion_lead.views.run import view_of
from fusion_lead.views.words.verdict_log import verdict_log


def export(name: str, records: Sequence[bytes], archive: Archive, keys: seal.Keys) -> dict[str, bytes]:
    run = replay(*seal.open_log(records, name))
    view = view_of(run, archive)
    files = {path: archive.store.get(*artifact) for path, artifact in artifacts(run).items()}
    files[LOG] = b"".join(record + b"\n" for record in records)
    files["run.json"] = msgspec.json.format(msgspec.json.encode(view)) + b"\n"
    files["verdict.log"] = verdict_log(view).encode()
    files["review.html"] = run_page(run, view, archive, None).encode()
    if run.selected:
        files[SELECTED_DIFF] = reading.diff(run, None, None, archive)
    if run.spec.inheritance:
        named = msgspec.json.decode(archive.get("records", run.spec.inheritance.export), type=dict[str, str])
        files |= {f"{PARENT}/{path}": archive.store.get("records", digest) for path, digest in named.items()}
    digests = {path: digest_of(data) for path, data in sorted(files.items())}
    payload = msgspec.json.encode(statement(run, archive.contract(run.spec.contract), digests, archive.reply))
    files[RECEIPT], files[PUBLIC_KEY] = signing.sign(payload, keys.signing)
    return files
