"""Sends a lead the files that it lacks. A new base may go as a difference from one that it has."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from fusion_cli.client import Client
from fusion_cli.repository.repository import Repository
from fusion_contracts.api.http import UploadBucket
from fusion_contracts.artifacts.trees import EARLIER_PACKS, Base
from fusion_workspace.git.errors import GitFailed

_WORTH_IT = 1 << 16  # bytes of a whole pack


async def upload(bucket: UploadBucket, files: dict[str, Path], lead: Client) -> None:
    for digest, path in files.items():
        if not await lead.has_upload(bucket, digest):
            await lead.upload(bucket, path)


async def upload_base(base: Base, files: dict[str, Path], repository: Repository, project: str, lead: Client) -> Base:
    """Send the files, but the base's pack as a difference if that is much less. Returns the base as the lead has it."""
    rest = dict(files)
    whole = rest.pop(base.pack)
    await upload("trees", rest, lead)
    if await lead.has_upload("trees", base.pack):
        return base
    if whole.stat().st_size > _WORTH_IT and (known := await _nearest(base, repository, project, lead)):
        if known.commit == base.commit:
            return replace(base, pack=known.pack, earlier=known.earlier)
        with TemporaryDirectory(prefix="fusion-difference-") as scratch:
            part = Path(scratch, "difference.pack")
            written = await asyncio.to_thread(_write, repository, known.commit, base.commit, part)
            if written and part.stat().st_size < whole.stat().st_size / 2:
                digest = await lead.upload("trees", part)
                return replace(base, pack=digest, earlier=(*known.earlier, known.pack))
    await lead.upload("trees", whole)
    return base


async def _nearest(base: Base, repository: Repository, project: str, lead: Client) -> Base | None:
    """The stored base of this commit, or else the latest whose commit this clone has."""
    stored = await lead.stored_bases(project)
    for known in sorted(stored, key=lambda known: known.commit != base.commit):
        if known.commit == base.commit or repository.has_commit(known.commit):
            usable = known.commit == base.commit or len(known.earlier) < EARLIER_PACKS
            found = await asyncio.gather(*(lead.has_upload("trees", digest) for digest in known.earlier))
            return known if usable and all(found) else None
    return None


def _write(repository: Repository, old: str, new: str, path: Path) -> bool:
    """Whether git could pack it. A partial clone may lack the old commit's files."""
    wanted = f"--shallow {new}\n--shallow {old}\n{new}\n^{old}\n".encode()
    try:
        with repository.reading() as git, path.open("wb") as file:
            git.run("pack-objects", "--revs", "--stdout", "-q", "--thin", "--shallow", stdin=wanted, stdout=file)
    except GitFailed:
        return False
    return True
