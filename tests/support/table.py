"""A tournament played on the rules alone, with no I/O. A test answers each job that the rules issue."""

import hashlib

from msgspec import structs

from fusion_contracts.artifacts.briefs import Disposition
from fusion_contracts.artifacts.trees import Base, Snapshot
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Ballot, Citation, Vote
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.config import IntegratorSeat, Tournament
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.usage import Usage
from fusion_lead.rules import tournament
from fusion_lead.rules.counting import criteria

DIGEST = "sha256:" + "0" * 64


def object_id(text):
    return hashlib.sha1(text.encode()).hexdigest()


def snapshot(tree):
    return Snapshot(object_id(f"commit {tree}"), object_id(tree), DIGEST)


def spec_for(candidates=("a", "b"), judges=3, integrators=("x",), *, seats=None, agent=None, **settings):
    names = [*candidates, *integrators]
    seating = Tournament(
        list(candidates), ["j"] * judges, [IntegratorSeat(name) for name in integrators], **(seats or {})
    )
    return ev.RunSpec(
        **{"run": "r", "title": "t", "contract": DIGEST, "criteria": ["C1", "C2"], "tier": "high", "rules": ev.RULES}
        | settings,
        base=Base(object_id("commit base"), object_id("base"), DIGEST),
        agents={name: AgentSettings("command", **(agent or {})) for name in names},
        judges={"j": JudgeSettings("command")},
        tournament=seating,
    )


class Table:
    """By default each author leaves a tree named after itself, all pass, and judges rank trees by name.

    The attributes below, or overriding a method, change the play.
    """

    def __init__(self, spec=None, secret=b"secret"):
        self.now = 0.0
        self.run, first = tournament.open_run(spec or spec_for(), secret, self.now)
        self.steps = [first]
        self.trees = {}  # (author, round): the tree that it leaves
        self.gates = {}  # tree, or (tree, stage): its status
        self.unmet = {}  # tree, or (tree, stage): the criteria that it misses
        self.taste = []  # trees that every judge ranks first, in this order
        self.cited = []  # trees whose strengths every judge cites
        self.claims = {}  # (author, round): its disposition of every graft, or None for silence
        self.absent = set()  # (stage, seat) of judges that abstain
        self.usd = 1.0
        self._names = {}

    def tell(self, fact, after=1.0):
        self.now += after
        step = tournament.step(self.run, fact, self.now)
        if step:
            self.steps.append(step)
        return step

    def orders(self, kind=None):
        return [pending.order for pending in self.run.pending.values() if kind in (None, pending.order.kind)]

    def play(self, until=lambda: False):
        while self.run.pending and not until():
            self.tell(self.answer(self.orders()[0]))
        return self.run

    def tree_of(self, entry):
        return self._names[self.run.entries[entry].snapshot.tree]

    @property
    def selected(self):
        return self.run.selected and self.tree_of(self.run.selected)

    @property
    def stages(self):
        return [turn.stage for turn in self.run.rounds]

    def answer(self, order):
        turn = self.run.rounds[order.round]
        match order.kind:
            case "briefs":
                return ev.BriefsWritten(order.job, [DIGEST] * len(turn.seats))
            case "produce":
                return ev.EntrySubmitted(order.job, self.submission(turn, order.seat))
            case "gate":
                return ev.EntryGated(order.job, self.outcome(turn, order.entry))
            case "cross":
                return ev.TestsCrossed(order.job, [])
            case "packets":
                return ev.PacketsBuilt(order.job, [ev.SeatPacket(DIGEST)] * len(turn.judges))
        vote = self.vote(turn, order.seat)
        return ev.BallotCast(order.job, Ballot(vote=vote, abstention=None if vote else "absent", usage=Usage(usd=0)))

    def produced(self, tree, **details):
        self._names[object_id(tree)] = tree
        return ev.Submission(status="produced", snapshot=snapshot(tree), **details)

    def submission(self, turn, seat):
        key = turn.seats[seat].author, turn.number
        claim = self.claims.get(key, "preserved")
        dispositions = [Disposition(graft.id, claim, "why") for graft in self.run.grafts if claim]
        tree = self.trees.get(key, key[0])
        return self.produced(tree, dispositions=dispositions, usage=Usage(10, 5, self.usd))

    def _about(self, table, turn, entry, default):
        tree = self.tree_of(entry)
        return table.get((tree, turn.stage), table.get(tree, default))

    def outcome(self, turn, entry):
        if entry is None:
            return ev.GateOutcome(status="failed", commit=self.run.spec.base.commit)
        status = self._about(self.gates, turn, entry, "passed")
        return ev.GateOutcome(status=status, commit=self.run.entries[entry].snapshot.commit, problems=["cause"])

    def ranking(self, turn, seat):
        return sorted(
            turn.seated,
            key=lambda entry: ([*self.taste, self.tree_of(entry)].index(self.tree_of(entry)), self.tree_of(entry)),
        )

    def vote(self, turn, seat):
        if (turn.stage, seat) in self.absent:
            return None
        asked, ranking = criteria.asked(self.run, turn.stage), self.ranking(turn, seat)
        met = {
            entry: [one for one in asked if one not in self._about(self.unmet, turn, entry, ())] for entry in ranking
        }
        strengths = [cite(entry) for entry in ranking if self.tree_of(entry) in self.cited]
        return Vote(met, ranking, "ship", ranking[0], strengths=strengths)


class Probing(Table):
    """Each judge runs the probe "p" before its verdict, and cites it on the trees in `defects`."""

    def __init__(self, **settings):
        super().__init__(spec_for(**settings))
        self.defects = {}  # tree, or (tree, stage): the finding's severity
        self.prints = {}  # tree: what the probe does there, or None if it cannot run
        self.citing = range(25)  # the seats that see the defects
        self.probe = "p"

    def answer(self, order):
        turn = self.run.rounds[order.round]
        if order.kind == "judge" and not order.asking:
            return ev.InquiryMade(order.job, DIGEST, [DIGEST], ["p"])
        if order.kind == "answers":
            return ev.AnswersBuilt(order.job, ev.SeatPacket(DIGEST))
        if order.kind != "probe":
            return super().answer(order)
        tree = order.entry and self.tree_of(order.entry)
        printed = self.prints.get(tree, tree) if turn.stage == "qa" else None
        return ev.ProbesRun(order.job, DIGEST, {"p": printed} if printed else {})

    def vote(self, turn, seat):
        severities = {entry: self._about(self.defects, turn, entry, None) for entry in turn.seated}
        findings = [
            structs.replace(cite(entry), severity=severity, probe=self.probe)
            for entry, severity in severities.items()
            if severity and seat in self.citing
        ]
        vote = super().vote(turn, seat)
        return vote and structs.replace(vote, findings=findings)

    @property
    def paid_at_qa(self):
        return [self.tree_of(turn.carried) for turn in self.run.rounds if turn.stage == "qa" and turn.ballots]


def cite(entry, hunk=0, text="good", line=1):
    return Citation(entry=entry, path="f", shown="f", line=line, hunk=hunk, text=text)
