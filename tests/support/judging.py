"""A packet, verdicts on it, and a way to put it to a judge with the real store and sandbox."""

import json
import math
import os
import threading
from pathlib import Path
from tempfile import mkdtemp

import msgspec

from fusion_contracts.artifacts.judging import Packet, PacketCriterion, PacketEntry, PacketGate
from fusion_contracts.messages.jobs import JudgePacket, Ticket
from fusion_contracts.settings.judges import JudgeSettings
from fusion_judge.service import handle
from fusion_runtime.store.folder import FolderStore
from fusion_runtime.worker.context import JobContext
from fusion_workspace.sandbox.choose import open_sandbox

DIFF = """\
diff --git a/pay.py b/pay.py
--- a/pay.py
+++ b/pay.py
@@ -11,2 +11,2 @@
 def pay():
-    pass
+    return 1
"""
PACKET = Packet(
    stage="pass1",
    contract="# Pay",
    criteria=[PacketCriterion("C1", "It pays."), PacketCriterion("risk", "It adds no risk.", decides=False)],
    entries=[PacketEntry("A", DIFF, PacketGate("passed")), PacketEntry("B", DIFF, PacketGate("failed"))],
)


def verdict(packet=PACKET, **changes):
    """A valid verdict that finds everything satisfied and ships the first entry."""
    labels = [entry.label for entry in packet.entries]
    return {
        "assessments": [
            {
                "label": label,
                "criteria": [{"id": c.id, "satisfied": True, "reason": "It does."} for c in packet.criteria],
            }
            for label in labels
        ],
        "ranking": labels,
        "recommendation": {"action": "ship", "label": labels[0], "reason": "It is the simplest."},
        **changes,
    }


VALID = json.dumps(verdict())


class Court:
    def __init__(self, folder: Path):
        self.folder = folder
        self.store = FolderStore(folder / "store")
        self.stop = threading.Event()

    def hear(self, *, packet=PACKET, environ=None, prompts=None, patience=math.inf, **settings):
        environ = {"PATH": os.environ["PATH"], "HOME": mkdtemp(dir=self.folder), **(environ or {})}
        sandbox = open_sandbox(environ, hidden=[self.folder / "store"])
        scratch = Path(mkdtemp(dir=self.folder))
        bench = JobContext(self.store, sandbox, self.folder / "cache", scratch, self.stop, environ, patience=patience)
        job = JudgePacket(
            Ticket("run", "job", self.store.put("contracts", packet.contract.encode())),
            msgspec.convert(settings, JudgeSettings),
            self.store.put("packets", msgspec.json.encode(packet)),
            {name: self.store.put("contracts", text.encode()) for name, text in (prompts or {}).items()},
        )
        return handle(job, bench)

    def replies(self, judged):
        return [self.store.get("verdicts", digest).decode() for digest in judged.replies]

    def holds(self, text):
        return any(text.encode() in path.read_bytes() for path in (self.folder / "store").rglob("*") if path.is_file())
