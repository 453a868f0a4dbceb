"""Bases, patches and hidden tests, sent ahead of a run.

The store is shared and addressed by content, and digests show up in receipts. So knowing a digest proves
nothing: a caller can see and use an artifact only after a token with the same projects has sent all its bytes.
"""

import asyncio
import hashlib
from pathlib import Path as File
from tempfile import NamedTemporaryFile
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from msgspec import Struct

from fusion_contracts import limits
from fusion_contracts.api.http import StoredBases, UploadBucket, Uploaded
from fusion_contracts.api.requests import FollowUp, RunRequest, uploads_of
from fusion_contracts.errors import BadInput, Broken, NotFound
from fusion_lead.api import bodies
from fusion_lead.api.auth.principal import Principal
from fusion_lead.api.bodies import operation
from fusion_lead.api.callers import NAME, Caller, TheLead
from fusion_lead.service import Lead

router = APIRouter(prefix="/v1/uploads", default_response_class=Response)

Digest = Annotated[str, Path(pattern=r"^sha256:[0-9a-f]{64}$")]
Project = Annotated[str, Query(pattern=NAME)]


class Uploads(Struct, frozen=True):
    """The artifacts that one caller has shown to hold."""

    lead: Lead
    caller: Principal

    def _note(self, bucket: UploadBucket, digest: str) -> str:
        scope = hashlib.sha256(self.caller.upload_scope().encode(errors="surrogatepass")).hexdigest()
        return f"uploads/{bucket}/{digest.removeprefix('sha256:')}/{scope}"

    async def has(self, bucket: UploadBucket, digest: str) -> bool:
        note = await asyncio.to_thread(self.lead.archive.store.read_note, "records", self._note(bucket, digest))
        return note is not None and await self.lead.has_upload(bucket, digest)

    async def add(self, bucket: UploadBucket, path: File) -> None:
        note = self._note(bucket, await self.lead.upload(bucket, path))
        await asyncio.to_thread(self.lead.archive.store.write_note, "records", note, b'{"format":1}')

    async def require(self, request: RunRequest | FollowUp) -> None:
        for field, (bucket, digest) in uploads_of(request).items():
            if not await self.has(bucket, digest):
                raise BadInput(f"{field} has not been uploaded. First PUT it to /v1/uploads/{bucket}/{digest}.")


@router.get("/bases", **operation(StoredBases))
async def stored_bases(caller: Caller, lead: TheLead, project: Project = "default") -> Response:
    """One project's recent bases that the token may use, newest first. A sole project may go unnamed."""
    if not (caller.sees(project) and caller.may("ship", project)):
        project = caller.uploading().submits_to(project)
    # Never another project's: whoever may fetch a run's packs gets those that its base is a difference from.
    uploads, known = Uploads(lead, caller), await lead.stored_bases(project)
    return bodies.json(StoredBases([base for base in known if await uploads.has("trees", base.pack)]))


@router.head("/{bucket}/{digest}", **operation(None, 404))
async def has_upload(caller: Caller, lead: TheLead, bucket: UploadBucket, digest: Digest) -> Response:
    """Whether a token with the same projects has uploaded this already."""
    if not await Uploads(lead, caller.uploading(bucket)).has(bucket, digest):
        raise NotFound("It has not been uploaded.")
    return Response(headers=bodies.HEADERS)


@router.put("/{bucket}/{digest}", **operation(Uploaded, body=bodies.BYTES))
async def upload(caller: Caller, lead: TheLead, request: Request, bucket: UploadBucket, digest: Digest) -> Response:
    """Store a pack, a patch or private files in `trees`, or a tar of hidden tests in `hidden`, under its SHA-256."""
    uploads = Uploads(lead, caller.uploading(bucket))
    most = request.app.state.settings.upload_mb * limits.MIB
    hashed = hashlib.sha256()
    try:
        with NamedTemporaryFile(prefix="fusion-upload-") as file:
            async for chunk in bodies.chunks(request, most, "Ask the operator to raise server.upload_mb."):
                hashed.update(chunk)
                await asyncio.to_thread(file.write, chunk)
            file.flush()
            if (found := f"sha256:{hashed.hexdigest()}") != digest:
                raise BadInput(f"The body's digest is {found}, not {digest}. Nothing was stored; send it again.")
            await uploads.add(bucket, File(file.name))
            return bodies.json(Uploaded(digest, file.tell()))
    except OSError as error:
        raise Broken(f"The lead cannot hold the upload: {error.strerror}. Tell the operator.") from error
