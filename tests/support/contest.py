"""A run driven by hand through the real rules, git and store. Agents, the gate and judges are scripted."""

import json
import os
import subprocess
from pathlib import Path
from tempfile import mkdtemp

import msgspec

from fusion_cli.repository.repository import Repository
from fusion_contracts.api.requests import RunRequest
from fusion_contracts.artifacts.briefs import Brief, Disposition
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.artifacts.evidence import Evidence
from fusion_contracts.artifacts.inquiries import ProbeEvidence, ProbeRun
from fusion_contracts.messages import jobs
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.config import Config, IntegratorSeat, Tournament
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.settings.judges import JudgeSettings
from fusion_lead.admission.freeze import freeze
from fusion_lead.engine import intake
from fusion_lead.rules import tournament
from fusion_lead.storage.archive import Archive
from fusion_runtime.store.folder import FolderStore
from fusion_workspace.git.writing import WritingWorkspace


def numbered(count, **changed):
    """A Python file of that many lines. `line7="x = 1"` replaces the seventh."""
    return "".join(changed.get(f"line{number}", f"value_{number} = {number}") + "\n" for number in range(1, count + 1))


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def label_of(packet, text):
    """The letter of the first entry whose diff holds the text."""
    return next(entry.label for entry in packet.entries if text in entry.diff)


def verdict_on(packet, *, prefer=None, unmet=lambda entry, criterion: None, findings=(), grafts=(), reason="Best."):
    """`unmet` gives the reason why an entry misses a criterion. Findings are pairs of a letter and a finding."""
    ranking = [entry.label for entry in sorted(packet.entries, key=lambda entry: not (prefer and prefer in entry.diff))]
    assessments = [
        {
            "label": entry.label,
            "criteria": [
                {"id": each.id, "satisfied": not unmet(entry, each.id), "reason": unmet(entry, each.id) or "It does."}
                for each in packet.criteria
            ],
            "findings": [finding for label, finding in findings if label == entry.label],
        }
        for entry in packet.entries
    ]
    advice = {"action": "graft", "label": ranking[0], "reason": reason}
    return {"assessments": assessments, "ranking": ranking, "recommendation": advice, "grafts": list(grafts)}


class Contest:
    """`candidates` maps each profile to the files that it writes. Replace the scripts, then call `play`."""

    def __init__(
        self, folder, base, candidates, *, task="Do it.", agents=None, budgets=(400_000,), views=(), cross=None, **more
    ):
        self.folder = Path(mkdtemp(dir=folder))
        self.store = FolderStore(self.folder / "store")
        self.archive = Archive(self.store, self.folder / "cache")
        self.base = self._commit(base)
        self.candidates = candidates
        self.integrate = lambda turn, seat: {f"final{seat}.py": f"attempt = {turn.number}\n"}  # files, or a status
        self.evidence = lambda turn, entry: {}  # fields of the gate's evidence; the base's entry is None
        self.crossed = lambda turn, writer, paths: []
        self.judge = lambda packet, seat: verdict_on(packet)  # or an inquiry
        self.probed = lambda entry, probe: ProbeRun(True, 0, f"ran {probe.run}\n")
        judges = {f"judge{at}": JudgeSettings("command", packet_bytes=size) for at, size in enumerate(budgets)}
        profiles = {name: AgentSettings("command") for name in [*candidates, "merger"]} | (agents or {})
        seats = Tournament(list(candidates), list(judges), [IntegratorSeat("merger", view) for view in views], **more)
        request = RunRequest(Task("Title", task, ["It works."]), self.base, GateSettings(cross=cross), seats)
        spec = freeze("run", request, Config(profiles, judges), self.store)
        self.run, _ = tournament.open_run(spec, b"secret".ljust(32), 0)

    def play(self, until=None, round=0):
        """Do jobs until one of that kind is done in that round, or to the end."""
        while self.run.pending:
            order = next(iter(self.run.pending.values())).order
            if order.kind in ("packets", "briefs", "answers"):
                fact = intake.fact_of(self.run, order, None, self.archive)
            else:
                result = getattr(self, f"_{order.kind}")(order, self.run.rounds[order.round], self._ticket(order))
                fact = intake.fact_of(self.run, order, result, self.archive)
            tournament.step(self.run, fact, 0)
            if (order.kind, order.round) == (until, round):
                break
        return self

    def entry(self, author):
        return next(entry for entry in self.run.entries if self.run.authors(entry) == [author])

    def raw_packet(self, seat=0, round=0):
        return self.archive.get("packets", self.run.rounds[round].packets[seat].packet).decode()

    def packet(self, seat=0, round=0):
        return self.archive.packet(self.run.rounds[round].packets[seat].packet)

    def shown(self, author, seat=0):
        """That candidate, as a judge of pass 1 was shown it."""
        labels = self.run.rounds[0].labels[seat]
        return next(entry for entry in self.packet(seat).entries if labels[entry.label] == self.entry(author))

    def raw_brief(self, seat=0, round=1):
        return self.archive.get("briefs", self.run.rounds[round].briefs[seat]).decode()

    def brief(self, seat=0, round=1):
        return msgspec.json.decode(self.raw_brief(seat, round), type=Brief)

    def _commit(self, files):
        repository = self.folder / "repository"
        write_files(repository, files)
        environ = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for command in (["init", "-q"], ["add", "-A"], [*who, "commit", "-qm", "Base"]):
            subprocess.run(["git", *command], cwd=repository, env=environ, check=True, capture_output=True)
        base, packs = Repository.open(repository).pack_base(self.folder / "cache")
        for pack in packs.values():
            self.store.put_file("trees", pack)
        return base

    def _ticket(self, order):
        return jobs.Ticket("run", order.job, self.run.spec.contract)

    def _produce(self, order, turn, ticket):
        seat = turn.seats[order.seat]
        files = self.integrate(turn, order.seat) if seat.start else self.candidates[seat.author]
        if isinstance(files, str):
            return jobs.Produced(ticket, files, reason="The agent's own prose.")
        scratch = Path(mkdtemp(dir=self.folder))
        workspace = WritingWorkspace(self.store, self.folder / "cache", self.base, scratch)
        start = self.run.entries[seat.start].snapshot if seat.start else None
        workspace.checkout(scratch / "checkout", start)
        mark = workspace.mark(scratch / "checkout")
        write_files(scratch / "checkout", files)
        snapshot = workspace.commit(workspace.capture(scratch / "checkout", start, mark), "Title")
        dispositions = [Disposition(graft.id, "preserved") for graft in self.run.grafts]
        return jobs.Produced(ticket, "produced", snapshot, "The agent's own prose.", dispositions)

    def _gate(self, order, turn, ticket):
        commit = self.run.entries[order.entry].snapshot.commit if order.entry else self.base.commit
        fields = {"status": "passed", "isolation": "landlock", **self.evidence(turn, order.entry)}
        evidence = Evidence(order.job, ticket.contract, commit, **fields)
        return jobs.Gated(ticket, self.store.put("evidence", msgspec.json.encode(evidence)))

    def _cross(self, order, turn, ticket):
        return jobs.CrossExamined(
            ticket,
            self.crossed(turn, order.entry, order.paths),
            [self.crossed(turn, *other) for other in order.others.items()],
        )

    def _probe(self, order, turn, ticket):
        runs = {digest: self.probed(order.entry, self.archive.probe(digest)) for digest in order.probes}
        if None in runs.values():
            return jobs.Failed(ticket, "the gate's disk is full")
        evidence = ProbeEvidence(order.job, ticket.contract, self.run.commit(order.entry), "landlock", runs)
        return jobs.Probed(ticket, self.store.put("evidence", msgspec.json.encode(evidence)))

    def _judge(self, order, turn, ticket):
        digest = turn.packets[order.seat].packet
        reply = json.dumps(self.judge(self.archive.packet(digest), order.seat)).encode()
        return jobs.Judged(ticket, digest, [self.store.put("verdicts", reply)])
