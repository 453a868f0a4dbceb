"""Artifacts by SHA-256, and small notes by key. `folder` and `s3` behave alike, and name and check them as here."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

import msgspec

from fusion_contracts.errors import Broken, CorruptArtifact, MissingArtifact
from fusion_contracts.messages.subjects import Bucket

CHUNK = 1 << 20
T = TypeVar("T")

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_PART = r"[A-Za-z0-9_-][A-Za-z0-9._=@+-]{0,199}"
_NOTE = re.compile(rf"(?!sha256/)({_PART}/)*{_PART}")


class Store(Protocol):
    """A blocking, thread-safe store. Reads verify the digest, and raise `MissingArtifact` or `CorruptArtifact`."""

    def put(self, bucket: Bucket, data: bytes) -> str:
        """Store under `sha256/HEX`, and return `sha256:HEX`."""

    def get(self, bucket: Bucket, digest: str) -> bytes: ...
    def put_file(self, bucket: Bucket, path: Path) -> str: ...
    def get_file(self, bucket: Bucket, digest: str, path: Path) -> None: ...
    def has(self, bucket: Bucket, digest: str) -> bool: ...
    def remove(self, bucket: Bucket, digest: str) -> int:
        """Remove an artifact, and return the number of bytes freed."""

    def write_note(self, bucket: Bucket, key: str, data: bytes) -> None: ...
    def read_note(self, bucket: Bucket, key: str) -> bytes | None: ...
    def remove_note(self, bucket: Bucket, key: str) -> None: ...
    def note_keys(self, bucket: Bucket, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        """Whole keys that start with `prefix`, have no further slash and sort after `after`, in order."""


def artifact_key(digest: str) -> str:
    if not _DIGEST.fullmatch(digest):
        raise MissingArtifact(f"{digest[:80]!r} is not a SHA-256 digest, so no artifact has it")
    return digest.replace(":", "/")


def note_key(key: str) -> str:
    if not _NOTE.fullmatch(key):
        raise Broken(f"{key[:200]!r} cannot name a note: use letters, digits and ._=@+- between slashes")
    return key


def missing(bucket: Bucket, digest: str) -> MissingArtifact:
    return MissingArtifact(f"artifact {digest} is missing from the `{bucket}` bucket")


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


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK), b"")
