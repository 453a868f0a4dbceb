"""A store that waits out an outage, so that an hour of an agent's work is not lost to a restart."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fusion_contracts.messages.subjects import Bucket
from fusion_runtime.store import Store
from fusion_runtime.system.retry import outage, retry

T = TypeVar("T")
log = logging.getLogger("fusion.store")


class PatientStore:
    """A store that never raises `Unavailable`. It raises `Stopped` if `stop` is set while it waits."""

    def __init__(self, store: Store, stop: threading.Event) -> None:
        self._store = store
        self._stop = stop

    def _patiently(self, call: Callable[[], T]) -> T:
        return retry(call, outage(), self._stop)

    def put(self, bucket: Bucket, data: bytes) -> str:
        return self._patiently(lambda: self._store.put(bucket, data))

    def get(self, bucket: Bucket, digest: str) -> bytes:
        return self._patiently(lambda: self._store.get(bucket, digest))

    def put_file(self, bucket: Bucket, path: Path) -> str:
        return self._patiently(lambda: self._store.put_file(bucket, path))

    def get_file(self, bucket: Bucket, digest: str, path: Path) -> None:
        self._patiently(lambda: self._store.get_file(bucket, digest, path))

    def has(self, bucket: Bucket, digest: str) -> bool:
        return self._patiently(lambda: self._store.has(bucket, digest))

    def remove(self, bucket: Bucket, digest: str) -> int:
        return self._patiently(lambda: self._store.remove(bucket, digest))

    def write_note(self, bucket: Bucket, key: str, data: bytes) -> None:
        self._patiently(lambda: self._store.write_note(bucket, key, data))

    def read_note(self, bucket: Bucket, key: str) -> bytes | None:
        return self._patiently(lambda: self._store.read_note(bucket, key))

    def remove_note(self, bucket: Bucket, key: str) -> None:
        self._patiently(lambda: self._store.remove_note(bucket, key))

    def note_keys(self, bucket: Bucket, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        return self._patiently(lambda: self._store.note_keys(bucket, prefix, after=after, limit=limit))
