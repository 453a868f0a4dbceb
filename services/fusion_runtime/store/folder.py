"""Artifacts and notes as files: `v1/BUCKET/sha256/HEX` and `v1/BUCKET/KEY.note`."""

from collections.abc import Iterator
from pathlib import Path

from fusion_contracts.messages.subjects import Bucket
from fusion_contracts.names import digest_of
from fusion_runtime.store import artifact_key, chunks_of, missing, note_key, verified
from fusion_runtime.system.files import digest_of_file, replacing

_NOTE = ".note"  # so that `a` and `a/b` can both be keys


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root / "v1"

    def path(self, bucket: Bucket, digest: str) -> Path:
        return self._root / bucket / artifact_key(digest)

    def put(self, bucket: Bucket, data: bytes) -> str:
        digest = digest_of(data)
        # Written even if it is there, which repairs a corrupt copy.
        with replacing(self.path(bucket, digest)) as file:
            file.write(data)
        return digest

    def get(self, bucket: Bucket, digest: str) -> bytes:
        return b"".join(self._chunks(bucket, digest))

    def put_file(self, bucket: Bucket, path: Path) -> str:
        digest = digest_of_file(path)
        with path.open("rb") as source, replacing(self.path(bucket, digest)) as file:
            file.writelines(verified(chunks_of(source), bucket, digest))
        return digest

    def get_file(self, bucket: Bucket, digest: str, path: Path) -> None:
        with replacing(path) as file:
            file.writelines(self._chunks(bucket, digest))

    def has(self, bucket: Bucket, digest: str) -> bool:
        return self.path(bucket, digest).exists()

    def remove(self, bucket: Bucket, digest: str) -> int:
        path = self.path(bucket, digest)
        try:
            size = path.stat().st_size
            path.unlink()
        except FileNotFoundError:
            return 0
        return size

    def write_note(self, bucket: Bucket, key: str, data: bytes) -> None:
        with replacing(self._note(bucket, key)) as file:
            file.write(data)

    def read_note(self, bucket: Bucket, key: str) -> bytes | None:
        try:
            return self._note(bucket, key).read_bytes()
        except FileNotFoundError:
            return None

    def remove_note(self, bucket: Bucket, key: str) -> None:
        self._note(bucket, key).unlink(missing_ok=True)

    def note_keys(self, bucket: Bucket, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        parent, slash, _ = prefix.rpartition("/")
        folder = self._root / bucket / (parent and note_key(parent))
        keys = (parent + slash + path.name.removesuffix(_NOTE) for path in folder.glob("*" + _NOTE))
        return sorted(key for key in keys if key.startswith(prefix) and key > after)[:limit]

    def _note(self, bucket: Bucket, key: str) -> Path:
        return self._root / bucket / (note_key(key) + _NOTE)

    def _chunks(self, bucket: Bucket, digest: str) -> Iterator[bytes]:
        try:
            file = self.path(bucket, digest).open("rb")
        except FileNotFoundError:
            raise missing(bucket, digest) from None
        with file:
            yield from verified(chunks_of(file), bucket, digest)
