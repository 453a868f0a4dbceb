"""The lead's typed, blocking access to a run's artifacts."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_contracts.artifacts.contract import Contract, Criterion
from fusion_contracts.artifacts.evidence import Evidence
from fusion_contracts.artifacts.inquiries import Inquiry, Probe, ProbeAnswer, ProbeEvidence, Read, Search
from fusion_contracts.artifacts.judging import Packet, Verdict
from fusion_contracts.artifacts.trees import Base, Snapshot
from fusion_contracts.artifacts.verdicts import filed_verdict
from fusion_contracts.messages.subjects import Bucket
from fusion_runtime.store import Store, parsed
from fusion_runtime.system.caches import release_under
from fusion_workspace import diffs
from fusion_workspace.git.merging import MARKER
from fusion_workspace.git.writing import WritingWorkspace

_REMEMBERED_BYTES = 16 << 20
_REMEMBERED_VERDICTS = 256


def has_markers(file: diffs.FileDiff) -> bool:
    """Whether the change adds one of a rebase's conflict markers."""
    return any(line.kind == "+" and MARKER.fullmatch(line.text) for line in file.lines)


class Archive:
    """A run's artifacts, decoded. Recent ones are remembered, because each view of a run reads the same ones."""

    def __init__(self, store: Store, cache: Path) -> None:
        self.store = store
        self.cache = cache
        self.verdict = lru_cache(_REMEMBERED_VERDICTS)(self._verdict)
        self.asked = lru_cache(_REMEMBERED_VERDICTS)(self._asked)
        self.probes_in = lru_cache(_REMEMBERED_VERDICTS)(self._probes_in)
        self.lookups_in = lru_cache(_REMEMBERED_VERDICTS)(self._lookups_in)
        self._recent: OrderedDict[tuple[Bucket, str], bytes] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, bucket: Bucket, digest: str) -> bytes:
        key = bucket, digest
        with self._lock:
            if key in self._recent:
                self._recent.move_to_end(key)
                return self._recent[key]
        data = self.store.get(bucket, digest)
        with self._lock:
            if key not in self._recent:
                self._recent[key] = data
                self._size += len(data)
            while self._size > _REMEMBERED_BYTES:
                self._size -= len(self._recent.popitem(last=False)[1])
        return data

    def contract(self, digest: str) -> Contract:
        return Contract.parse(self.get("contracts", digest))

    def evidence(self, digest: str) -> Evidence:
        return parsed(self.get("evidence", digest), Evidence, f"evidence {digest}")

    def probe(self, digest: str) -> Probe:
        return parsed(self.get("evidence", digest), Probe, f"evidence {digest}")

    def probed(self, digest: str) -> ProbeEvidence:
        return parsed(self.get("evidence", digest), ProbeEvidence, f"evidence {digest}")

    def packet(self, digest: str) -> Packet:
        return parsed(self.get("packets", digest), Packet, f"packet {digest}")

    def reply(self, digest: str) -> bytes:
        """A judge's reply, as it came."""
        return self.get("verdicts", digest)

    def changes(self, diff: str) -> list[diffs.FileDiff]:
        return diffs.parse(diffs.decode(self.get("records", diff)))

    def put_diff(self, base: Base, snapshot: Snapshot) -> tuple[str, int]:
        """Store an entry's diff. Returns its digest, and how many lines it changes."""
        with self.workspace(base) as workspace:
            diff = workspace.diff(snapshot)
        return self.store.put("records", diff), diffs.changed_lines(diff)

    def _verdict(self, reply: str) -> Verdict:
        return filed_verdict(self.reply(reply))

    def _lookups_in(self, packet: str) -> Inquiry:
        """The reads and searches that the packet answers."""
        answers = self.packet(packet).answers
        return Inquiry(
            [Read(one.path, one.label, one.start or None, one.end or None) for each in answers for one in each.reads],
            [Search(one.text, one.label, one.path) for each in answers for one in each.searches],
        )

    def _probes_in(self, packet: str) -> list[ProbeAnswer]:
        return self.packet(packet).all_probes()

    def _asked(self, packet: str) -> list[Criterion]:
        """The criteria in the words that a judge was given."""
        return [Criterion(each.id, each.text) for each in self.packet(packet).criteria]

    @contextmanager
    def workspace(self, base: Base) -> Iterator[WritingWorkspace]:
        """Git over the base. The lead compares trees in it, and checks nothing out."""
        with TemporaryDirectory(prefix="fusion-lead-") as scratch:
            try:
                yield WritingWorkspace(self.store, self.cache, base, Path(scratch))
            finally:
                release_under(Path(scratch))
