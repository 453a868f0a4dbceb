"""Artifacts by SHA-256, and small notes by key. `folder` and `s3` only move the bytes under a key."""

import hashlib
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from fusion_contracts.errors import Broken, CorruptArtifact, MissingArtifact
from fusion_contracts.messages.subjects import Bucket
from fusion_contracts.names import digest_of
from fusion_runtime.system.files import replacing

CHUNK = 1 << 20
T = TypeVar("T")

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_PART = r"[A-Za-z0-9_-][A-Za-z0-9._=@+-]{0,199}"
_NOTE = re.compile(rf"(?!sha256/)({_PART}/)*{_PART}")


class Store(ABC):
    """A blocking, thread-safe store. Reads verify the digest, and raise `MissingArtifact` or `CorruptArtifact`."""

    def put(self, bucket: Bucket, data: bytes) -> str:
        """Store under `sha256/HEX`, and return `sha256:HEX`. Writing one that is there repairs a corrupt copy."""
        digest = digest_of(data)
        self._write(bucket, artifact_key(digest), io.BytesIO(data), len(data))
        return digest

    def get(self, bucket: Bucket, digest: str) -> bytes:
        return b"".join(verified(self._read(bucket, artifact_key(digest)), bucket, digest))

    def get_file(self, bucket: Bucket, digest: str, path: Path) -> None:
        with replacing(path) as file:
            file.writelines(verified(self._read(bucket, artifact_key(digest)), bucket, digest))

    def has(self, bucket: Bucket, digest: str) -> bool:
        return self._size(bucket, artifact_key(digest)) is not None

    def remove(self, bucket: Bucket, digest: str) -> int:
        """Remove an artifact, and return the number of bytes freed."""
        size = self._size(bucket, artifact_key(digest))
        if size is not None:
            self._delete(bucket, artifact_key(digest))
        return size or 0

    def write_note(self, bucket: Bucket, key: str, data: bytes) -> None:
        self._write(bucket, note_key(key), io.BytesIO(data), len(data))

    def read_note(self, bucket: Bucket, key: str) -> bytes | None:
        with suppress(MissingArtifact):
            return b"".join(self._read(bucket, note_key(key)))
        return None

    def remove_note(self, bucket: Bucket, key: str) -> None:
        self._delete(bucket, note_key(key))

    @abstractmethod
    def note_keys(self, bucket: Bucket, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        """Whole keys that start with `prefix`, have no further slash and sort after `after`, in order."""

    @abstractmethod
    def put_file(self, bucket: Bucket, path: Path) -> str: ...
    @abstractmethod
    def _write(self, bucket: Bucket, key: str, data: BinaryIO, size: int) -> None: ...
    @abstractmethod
    def _read(self, bucket: Bucket, key: str) -> Iterator[bytes]: ...
    @abstractmethod
    def _size(self, bucket: Bucket, key: str) -> int | None: ...
    @abstractmethod
    def _delete(self, bucket: Bucket, key: str) -> None: ...


def artifact_key(digest: str) -> str:
    if not _DIGEST.fullmatch(digest):
        raise MissingArtifact(f"{digest[:80]!r} is not a SHA-256 digest, so no artifact has it")
    return digest.replace(":", "/")


def note_key(key: str) -> str:
    if not _NOTE.fullmatch(key):
        raise Broken(f"{key[:200]!r} cannot name a note: use letters, digits and ._=@+- between slashes")
    return key


def missing(bucket: Bucket, key: str) -> MissingArtifact:
    return MissingArtifact(f"artifact {key.replace('/', ':')} is missing from the `{bucket}` bucket")


def verified(chunks: Iterable[bytes], bucket: Bucket, digest: str) -> Iterator[bytes]:
    """The chunks, and then an error unless together they have that digest."""
    found = hashlib.sha256()
    for chunk in chunks:
        found.update(chunk)
        yield chunk
    if f"sha256:{found.hexdigest()}" != digest:
        raise CorruptArtifact(f"artifact {digest} in the `{bucket}` bucket is corrupt: its bytes have another digest")


def parsed(data: bytes, kind: type[T], name: str) -> T:
    """An artifact's JSON as that type. An error calls it by `name`."""
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise CorruptArtifact(f"{name} cannot be read: {error}") from error
