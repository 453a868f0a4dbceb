"""Artifacts and notes as files: `v1/BUCKET/sha256/HEX` and `v1/BUCKET/KEY.note`."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from fusion_contracts.messages.subjects import Bucket
from fusion_runtime.store import CHUNK, Store, artifact_key, missing, note_key, verified
from fusion_runtime.system.files import digest_of_file, replacing

_NOTE = ".note"  # so that `a` and `a/b` can both be keys


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self._root = root / "v1"

    def path(self, bucket: Bucket, key: str) -> Path:
        return self._root / bucket / (key if key.startswith("sha256/") else key + _NOTE)

    def put_file(self, bucket: Bucket, path: Path) -> str:
        digest = digest_of_file(path)
        with path.open("rb") as source, replacing(self.path(bucket, artifact_key(digest))) as file:
            file.writelines(verified(_chunks(source), bucket, digest))
        return digest

    def note_keys(self, bucket: Bucket, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        parent, slash, _ = prefix.rpartition("/")
        folder = self._root / bucket / (parent and note_key(parent))
        keys = (parent + slash + path.name.removesuffix(_NOTE) for path in folder.glob("*" + _NOTE))
        return sorted(key for key in keys if key.startswith(prefix) and key > after)[:limit]

    def _write(self, bucket: Bucket, key: str, data: BinaryIO, size: int) -> None:
        with replacing(self.path(bucket, key)) as file:
            file.writelines(_chunks(data))

    def _read(self, bucket: Bucket, key: str) -> Iterator[bytes]:
        try:
            with self.path(bucket, key).open("rb") as file:
                yield from _chunks(file)
        except FileNotFoundError:
            raise missing(bucket, key) from None

    def _size(self, bucket: Bucket, key: str) -> int | None:
        try:
            return self.path(bucket, key).stat().st_size
        except FileNotFoundError:
            return None

    def _delete(self, bucket: Bucket, key: str) -> None:
        self.path(bucket, key).unlink(missing_ok=True)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK), b"")
