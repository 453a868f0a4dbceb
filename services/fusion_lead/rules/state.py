"""A run's state, as its log has it so far."""

from msgspec import Struct, field

from fusion_contracts import limits
from fusion_contracts.api.requests import Shipment
from fusion_contracts.api.views import Approval, Rejection
from fusion_contracts.artifacts.evidence import CrossTest
from fusion_contracts.artifacts.judging import PacketCriterion
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Ballot, Graft, Tally, Vote
from fusion_contracts.names import Purpose, RunState, Stage
from fusion_contracts.usage import Usage, total
from fusion_lead.rules.policy import POLICIES, Policy

TICK = 30.0
"""A lead logs a step at least this often, in seconds, so a much longer silence means that the run was stopped."""


class Entry(Struct):
    id: str
    round: int
    first: ev.Submission  # the tree, status and diff are the same in each of its submissions
    seats: list[int] = []

    @property
    def snapshot(self) -> Snapshot:
        assert self.first.snapshot is not None, "only a produced entry has a commit"
        return self.first.snapshot


class Round(Struct):
    """One pass through produce, gate, judge. A QA round has no seats, one carried entry and one judge."""

    number: int
    stage: Stage
    seats: list[ev.Seat]
    judges: list[str]
    carried: str | None
    opened: float = 0.0  # in seconds since 1970
    since: float = 0.0  # the run's elapsed time then
    seconds: float | None = None  # once it is closed
    seat_seconds: dict[int, float] = {}  # from when a worker took the seat's job
    briefs: list[str] | None = None
    submissions: dict[int, ev.Submission] = {}
    skipped: set[int] = set()
    gates: dict[str, ev.GateOutcome] = {}
    cross: dict[str, list[CrossTest]] = {}  # by the entry that wrote the tests
    seated: list[str] | None = None  # the entries before the jury
    labels: list[dict[str, str]] = []
    packets: list[ev.SeatPacket] | None = None
    blinding: ev.Blinding = field(default_factory=ev.Blinding)
    ballots: dict[int, Ballot] = {}
    closed: bool = False
    tally: Tally | None = None
    refuted: dict[int, str] = {}
    purpose: Purpose = "candidates"
    criteria: list[PacketCriterion] = []
    cost_lines: dict[str, str] = {}  # by kind of job
    notes: list[str] | None = None
    unexcused: dict[str, ev.GateOutcome] = {}  # what `gates` held before failures were excused
    withdrawn: dict[str, ev.Order] = {}  # by job
    inquiries: dict[int, list[ev.InquiryMade]] = {}  # by seat
    answered: dict[int, int] = {}  # by seat, how many of them; `packets` has its latest
    cited_probes: list[str] = []  # those that were run again for this jury
    # Evidence, by an order's seat and asking, and then by entry. None is the base, and a job that was lost.
    probed: dict[tuple[int, int], dict[str | None, str | None]] = {}
    behaviours: dict[str | None, dict[str, str]] = {}  # at QA: by entry, and then by probe
    repeats: ev.DefectRepeated | None = None

    def probes_of(self, seat: int) -> list[str]:
        """The digests of a seat's probes, in the order of their ids."""
        return [*self.cited_probes, *(probe for made in self.inquiries.get(seat, ()) for probe in made.probes)]

    def usage_of(self, seat: int) -> Usage:
        """What a seat that has cast its ballot consumed, with its inquiries."""
        return total([*(made.usage for made in self.inquiries.get(seat, ())), self.ballots[seat].usage])

    @property
    def deciding(self) -> list[str]:
        return [criterion.id for criterion in self.criteria if criterion.decides]

    @property
    def votes(self) -> dict[int, Vote]:
        """The valid verdicts, by seat."""
        return {seat: ballot.vote for seat, ballot in sorted(self.ballots.items()) if ballot.vote}

    @property
    def admissible(self) -> list[str]:
        """The entries that the gate lets its judges read."""
        statuses = ("passed",) if self.stage == "qa" else ("passed", "failed")
        return sorted(entry for entry, outcome in self.gates.items() if outcome.status in statuses)

    @property
    def control(self) -> str | None:
        return self.carried if self.stage == "pass2" else None


class Pending(Struct):
    """A job that is issued. It waits in a queue until a worker says that it has `started`."""

    order: ev.Order
    since: float  # the run's elapsed time when it was issued or last taken
    started: bool = False

    @property
    def queued(self) -> bool:
        return not self.started and self.order.kind not in ("briefs", "packets", "answers")  # those are the lead's own


class Meter(Struct):
    """The latest reading of one worker's try at an agent's job."""

    order: ev.Order
    requests: int
    usage: Usage  # what no submission accounts for
    active: float  # the run's elapsed time at its last request
    final: bool = False  # its try was stopped, and `usage` is all that it spent


class Run(Struct):
    spec: ev.RunSpec
    secret: bytes
    created: float
    updated: float
    elapsed: float = 0.0
    state: RunState = "running"
    reason: str = ""
    selected: str | None = None
    base_gate: ev.GateOutcome | None = None
    rounds: list[Round] = []
    entries: dict[str, Entry] = {}
    pending: dict[str, Pending] = {}
    issued: set[tuple[object, ...]] = set()  # see `key_of`
    abandoned: list[ev.Order] = []  # under way when the run ended
    restarted: list[ev.Order] = []  # once for each try that was lost, as to a restart
    failures: list[str] = []  # jobs that our infrastructure lost
    escalation: ev.EscalationDecided | None = None
    integration: ev.IntegrationDecided | None = None
    barred: dict[str, str] = {}  # why, by tree
    overrun: str | None = None
    approvals: list[Approval] = []
    shipments: list[Shipment] = []
    history: list[tuple[float, ev.Event]] = []
    shipping: dict[str, float] = {}  # who is delivering the commit, and since when
    required: list[int] | None = None  # the base's failing cases that are not excused; None until pass 1 is gated
    queued: float = 0.0  # the part of `elapsed` in which every job waited for a worker
    approval_withdrawn: bool = False  # whether one was ever taken back
    rejections: list[Rejection] = []
    meters: dict[tuple[str, str], Meter] = {}  # by job and meter
    kept_back: bool = False  # whether `overrun` is only of the agents' part of the budget

    def starts_agent(self, order: ev.Order) -> bool:
        return order.kind == "produce" and self.rounds[order.round].seats[order.seat].has_agent

    def silent(self) -> int:
        """How many agents at work have made no request for so long that it is reported."""
        return sum(seconds >= limits.SILENCE for seconds in self.quiet())

    def quiet(self) -> list[float]:
        """For each agent at work behind a model proxy, the seconds since its last request."""
        latest = {
            job: meter.active for (job, _), meter in self.meters.items() if job in self.pending and not meter.final
        }
        return [self.elapsed - active for active in latest.values()]

    @property
    def policy(self) -> Policy:
        return POLICIES[self.spec.rules]

    @property
    def unsealed(self) -> bool:
        return self.state != "running"

    @property
    def closed(self) -> bool:
        """Whether it will never be shipped, or has been."""
        return self.unsealed and (self.state != "ready" or self.spec.backtest)

    @property
    def ended(self) -> float | None:
        """When its tournament ended."""
        return next((at for at, event in self.history if isinstance(event, ev.RunEnded)), None)

    @property
    def compares_with_base(self) -> bool:
        """Whether the gate reads the base's evidence to check an entry, so that entries wait for it."""
        return self.spec.junit or self.policy.entries_wait_for_base

    @property
    def grafts(self) -> list[Graft]:
        return self.integration.grafts if self.integration else []

    @property
    def asked_grafts(self) -> list[Graft]:
        """Those that integrators must answer for. A repair that QA alone has caused takes none."""
        return self.grafts if self.integration and self.integration.runs else []

    @property
    def first_jury(self) -> Round:
        """The round that judges the candidates. Until a run escalates, that of its first seat stands for it."""
        return next(round_ for round_ in reversed(self.rounds) if round_.purpose == "candidates")

    def is_opening(self, round_: Round) -> bool:
        """Whether the round is one of a run that escalates, before the whole field: the first seat's, or its QA."""
        return self.spec.escalates and (self.first_jury.number == 0 or round_.number < self.first_jury.number)

    def passed_qa(self, entry: str) -> bool:
        tallies = (round_.tally for round_ in self.rounds if round_.stage == "qa")
        return any(tally and tally.winner == entry for tally in tallies) and not self.is_barred(entry)

    @property
    def finals(self) -> list[Round]:
        """The integration, and each repair."""
        return [round_ for round_ in self.rounds if round_.purpose in ("integration", "repair")]

    @property
    def lone(self) -> str | None:
        """The entry of a pick or a rebase, which goes before no first jury."""
        chosen = self.spec.parent and self.spec.parent.kind in ("pick", "rebase")
        return next(iter(self.entries), None) if chosen else None

    @property
    def accepted(self) -> bool:
        """Whether a person has taken its entry with the defects that the parent's judges named."""
        return bool(self.spec.parent and self.spec.parent.accepted)

    def is_barred(self, entry: str) -> bool:
        return self.entries[entry].snapshot.tree in self.barred

    def has_verdict(self, entry: str) -> bool:
        """Whether any judge has given a valid verdict on the entry."""
        return any(round_.votes and entry in (round_.seated or ()) for round_ in self.rounds)

    @property
    def conflicts(self) -> list[str]:
        """The paths that a rebase could not merge. Its first entry then has markers, and is only a place to start."""
        return self.spec.parent.conflicts if self.spec.parent else []

    @property
    def waived(self) -> set[str]:
        return {waiver.criterion for waiver in self.spec.parent.waived} if self.spec.parent else set()

    @property
    def inherited_entries(self) -> list[ev.InheritedEntry]:
        return self.spec.inheritance.entries if self.spec.inheritance else []

    @property
    def revising(self) -> Snapshot | None:
        """The tree that a revision's candidates start from."""
        if self.spec.parent and self.spec.parent.kind == "revise":
            return self.inherited_entries[0].submission.snapshot
        return None

    @property
    def foundation(self) -> str | None:
        """The entry that integrators build on: pass 1's winner, or its salvage base."""
        first = self.first_jury if self.rounds else None
        if first and first.tally:
            return first.tally.winner or first.tally.salvage
        if first and first.closed and first.number:  # no jury sits for a first entry that failed QA and has no rival
            return next(filter(self.is_barred, first.admissible), None)
        return self.lone

    def elapsed_at(self, now: float) -> float:
        silence = now - self.updated
        return self.elapsed + (silence if self.state == "running" and 0 < silence <= 4 * TICK else 0.0)

    def commit(self, entry: str | None) -> str:
        """An entry's commit, or the base's."""
        return self.entries[entry].snapshot.commit if entry else self.spec.base.commit

    def inherited(self, entry: str) -> bool:
        seats = self.rounds[self.entries[entry].round].seats
        return any(seats[seat].inherited is not None for seat in self.entries[entry].seats)

    def authors(self, entry: str) -> list[str]:
        seats = self.rounds[self.entries[entry].round].seats
        return [seats[seat].author for seat in sorted(self.entries[entry].seats)]


def key_of(order: ev.Order) -> tuple[object, ...]:
    """What makes a job the same one again. Its id is derived from this."""
    key = order.round, order.kind, order.seat, order.entry
    return (*key, order.asking) if order.asking else key
