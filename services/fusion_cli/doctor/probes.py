"""Tiny real jobs for the gate, an agent and a judge, done by the same code as in a run."""

import os
import threading
from pathlib import Path
from tempfile import mkdtemp

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

import fusion_candidate_runner.service
import fusion_gate.service
import fusion_judge.service
from fusion_contracts.artifacts.contract import Contract, Task
from fusion_contracts.artifacts.evidence import Evidence
from fusion_contracts.artifacts.inquiries import Inquiry
from fusion_contracts.artifacts.judging import Packet, PacketCriterion, PacketEntry, PacketGate, Verdict
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.artifacts.verdicts import read_reply
from fusion_contracts.messages.jobs import Gated, GateEntry, Judged, JudgePacket, Produced, RunCandidate, Ticket
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.config import Config, PromptName
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.usage import total
from fusion_runtime.store import Store
from fusion_runtime.worker.context import JobContext
from fusion_runtime.worker.sandbox import Sandbox

SECONDS = 180  # for an agent or a judge, if its own limit is longer
RIGHT = "B"

_PATIENCE = 10  # seconds for a model's server that is away: a person is waiting to hear of it
_ORDER = "Create the file fusion-probe.txt, holding the one word ok, in the working directory. Do nothing else."
_TASK = Task("Probe", f"# Probe\n\n{_ORDER}", ["The file fusion-probe.txt holds the word ok."])
_DIFF = """\
diff --git a/calc.py b/calc.py
--- a/calc.py
+++ b/calc.py
@@ -1,2 +1,2 @@
 def add(a, b):
-    return a - b
+    return {}
"""
_CRITERIA = (
    "`add(a, b)` returns the sum of any two numbers.",
    "`add(2, 3)` is 5.",
    "`add(a, 0)` is `a`.",
    "`add(a, b)` equals `add(b, a)`.",
    "It is right for negative numbers.",
    "It is right for fractions.",
    "Its name and parameters are unchanged.",
    "It needs no import.",
)
_SUMS = {"A": "a * b", RIGHT: "a + b", "C": "abs(a) + abs(b)", "D": "a | b", "E": "max(a, b)"}
# As large as a run's, since a server that takes the schema of a small verdict may refuse that of a real one.
_PACKET = Packet(
    stage="pass1",
    contract="# `add` subtracts\n\nIt should add. The diffs show all of the code.",
    criteria=[PacketCriterion(f"C{number}", text) for number, text in enumerate(_CRITERIA, 1)],
    entries=[PacketEntry(label, _DIFF.format(code), PacketGate("passed")) for label, code in _SUMS.items()],
)


class Probes(Struct, frozen=True):
    config: Config
    base: Base
    store: Store  # a temporary one, which holds the base
    sandbox: Sandbox
    cache: Path
    scratch: Path
    stop: threading.Event = field(default_factory=threading.Event)

    def gate(self) -> Evidence:
        job = GateEntry(self._ticket(self.config.gate), self.base, None, "pass1")
        gated = fusion_gate.service.handle(job, self._context())
        assert isinstance(gated, Gated)
        return msgspec.json.decode(self.store.get("evidence", gated.evidence), type=Evidence)

    def agent(self, agent: AgentSettings) -> Produced:
        # The gate's probe tries `setup`. Only a command of the user's own may need it in order to start.
        gate = self.config.gate if agent.command else replace(self.config.gate, setup=None)
        brief = replace(agent, timeout=min(agent.timeout, SECONDS))
        job = RunCandidate(self._ticket(gate), self.base, brief, self._prompts({"candidate": _ORDER}))
        return fusion_candidate_runner.service.handle(job, self._context())

    def judge(self, judge: JudgeSettings) -> tuple[Judged, Verdict | None]:
        """The judge is offered an inquiry, as in a run. One that makes it is asked again for its verdict."""
        judged, reply = self._hear(judge, replace(_PACKET, inquiries=judge.inquiries))
        if isinstance(reply, Inquiry):
            first = judged.usage
            judged, reply = self._hear(judge, _PACKET)
            judged = replace(judged, usage=total([first, judged.usage]))
        return judged, reply if isinstance(reply, Verdict) else None

    def _hear(self, judge: JudgeSettings, packet: Packet) -> tuple[Judged, Verdict | Inquiry | None]:
        stored = self.store.put("packets", msgspec.json.encode(packet))
        brief = replace(judge, timeout=min(judge.timeout, SECONDS))
        job = JudgePacket(self._ticket(GateSettings()), brief, stored, self._prompts(self.config.prompts))
        judged = fusion_judge.service.handle(job, self._context())
        assert isinstance(judged, Judged)
        if judged.abstention:
            return judged, None
        return judged, read_reply(self.store.get("verdicts", judged.replies[-1]), packet)

    def _ticket(self, gate: GateSettings) -> Ticket:
        contract = Contract.freeze(_TASK, gate, self.base.commit)
        return Ticket(self.scratch.name, "probe", self.store.put("contracts", contract.render()))

    def _prompts(self, texts: dict[PromptName, str]) -> dict[PromptName, str]:
        return {name: self.store.put("contracts", text.encode()) for name, text in texts.items()}

    def _context(self) -> JobContext:
        scratch = Path(mkdtemp(dir=self.scratch))
        return JobContext(self.store, self.sandbox, self.cache, scratch, self.stop, os.environ, patience=_PATIENCE)
