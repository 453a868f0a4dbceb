"""The lead's typed, blocking access to a run's artifacts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from fusion_contracts.contract import Contract
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.gate import Evidence
from fusion_contracts.judging import Packet
from fusion_contracts.subjects import Bucket
from fusion_contracts.trees import Base
from fusion_runtime.git.workspace import Workspace
from fusion_runtime.store import Store

_SMALL = 128 * 1024


class Archive:
    def __init__(self, store: Store, cache: Path) -> None:
        self.store = store
        self.cache = cache
        self._slot = lru_cache(maxsize=512)(lambda bucket, digest: list[bytes]())

    def get(self, bucket: Bucket, digest: str) -> bytes:
        """Small artifacts are remembered, because each view of a run reads the same ones."""
        slot = self._slot(bucket, digest)
        if slot:
            return slot[0]
        data = self.store.get(bucket, digest)
        if len(data) <= _SMALL:
            slot.append(data)
        return data

    def contract(self, digest: str) -> Contract:
        return Contract.parse(self.get("contracts", digest))

    def evidence(self, digest: str) -> Evidence:
        try:
            return msgspec.json.decode(self.get("evidence", digest), type=Evidence)
        except msgspec.DecodeError as error:
            raise CorruptArtifact(f"evidence {digest} cannot be read: {error}") from error

    def packet(self, digest: str) -> Packet:
        return msgspec.json.decode(self.get("packets", digest), type=Packet)

    @contextmanager
    def workspace(self, base: Base) -> Iterator[Workspace]:
        """Git over the base. The lead compares trees in it, and checks nothing out."""
        with TemporaryDirectory(prefix="fusion-lead-") as scratch:
            yield Workspace(self.store, self.cache, base, Path(scratch))
