"""A run's log. Everything that Fusion shows or signs is derived from these events.

This is a stored format: add fields with defaults and new events, and change nothing else.
"""

from typing import Literal

from msgspec import Struct

from fusion_contracts.api.family import Lineage
from fusion_contracts.api.requests import GivenEntry, Origin, Shipment
from fusion_contracts.artifacts.briefs import Disposition, EntryStatus
from fusion_contracts.artifacts.contract import Tier
from fusion_contracts.artifacts.evidence import CrossTest, GateStatus
from fusion_contracts.artifacts.judging import PacketCriterion
from fusion_contracts.artifacts.trees import Base, Provenance, Snapshot
from fusion_contracts.errors import FailureCause
from fusion_contracts.log.ballots import Ballot, Graft, Tally
from fusion_contracts.names import Isolation, Purpose, RunState, Stage, Via
from fusion_contracts.settings.agents import AgentSettings, View
from fusion_contracts.settings.config import Budget, PromptName, Tournament
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.usage import Metered, Usage

LOG_FORMAT = 3
"""The version of the stored log. A release refuses a later one, which may hold events that it does not know."""
RULES = 3
"""The version of the rules that a new run is played by. It keeps that version for good."""


class RunSpec(Struct, frozen=True, kw_only=True):
    """All that the rules know when a run opens."""

    run: str
    title: str
    contract: str
    criteria: list[str]  # ids
    tier: Tier
    base: Base
    agents: dict[str, AgentSettings]
    judges: dict[str, JudgeSettings]
    tournament: Tournament
    given: list[GivenEntry] = []
    budget: Budget = Budget()
    prompts: dict[PromptName, str] = {}  # digests
    jobs: int | None = None
    junit: bool = False  # whether a check writes JUnit
    cross: bool = False
    gate_pool: str = "default"
    gate_seconds: float = 3600  # the longest that one gate job can honestly take
    queue_timeout: float = 3600
    project: str = "default"
    submitter: str = ""
    submitter_via: Via | None = None  # None before format 3
    origin: Origin = Origin()
    request: str = ""  # the request's digest, to tell a retry from a reused idempotency key
    traceparent: str | None = None
    rules: int = 1
    cost_lines: tuple[str, ...] = ("candidates", "jury", "integrators", "qa")
    most_grafts: int = 20
    left_to_lead: list[str] = []  # of "gate" and "tournament", those that the submitter did not choose
    seating: Tournament | None = None  # in a child: the whole tournament, of which it seats only a part
    parent: Lineage | None = None
    inheritance: "Inheritance | None" = None  # set exactly when `parent` is
    drafted_by: str | None = None  # the agent that proposed the criteria
    escalates: bool = False  # it starts with its first seat alone
    backtest: bool = False  # it replays history, and cannot ship
    provenance: Provenance | None = None  # None in a run whose commits have the base's date, and no trailer


class Seat(Struct, frozen=True):
    """One producer in a round: an agent, a given patch, or the parent run."""

    author: str
    patch: str | None = None
    view: View | None = None  # an integrator's
    start: str | None = None  # the entry whose tree an integrator starts from
    inherited: int | None = None  # which of the inherited entries it enters

    @property
    def has_agent(self) -> bool:
        return not self.patch and self.inherited is None


class Order(Struct, frozen=True):
    """A job as the log holds it. `fusion_lead.rules.within.jobs` has what each kind means."""

    job: str
    kind: Literal["briefs", "produce", "gate", "cross", "packets", "judge", "probe", "answers"]
    round: int
    seat: int = 0  # for `produce`, `judge`, `probe` and `answers`
    entry: str | None = None  # for `gate` and `probe` (None is the base), and `cross` (the tests' writer)
    paths: list[str] = []  # for `cross`
    others: dict[str, list[str]] = {}  # for `cross`: more writers' paths
    asking: int = 0  # how many inquiries the seat had made. A `probe` with 0 runs earlier ones again, for no seat
    probes: list[str] = []  # for `probe`: their digests


class Submission(Struct, frozen=True, kw_only=True):
    """What one seat handed in. Several may share an entry."""

    entry: str = ""  # the rules name it
    status: EntryStatus
    snapshot: Snapshot | None = None
    diff: str | None = None  # the digest of the unblinded diff against the base, in `records`
    changed_lines: int = 0
    reason: str = ""
    dispositions: list[Disposition] = []
    usage: Usage = Usage()
    transcript: str | None = None
    isolation: Isolation | None = None
    cut_off: bool = False  # its agent was stopped by time, budget or its vendor
    closing_words: str = ""  # for the person alone: they may name the author
    metered: Metered | None = None
    models: list[str] = []  # those that answered, from the one that wrote most
    held_key: str = ""  # why its agent had a real credential, if it had
    refused_hosts: list[str] = []  # servers that its agent was kept from
    left_out: list[str] = []  # folders that are git repositories of their own


class InheritedEntry(Struct, frozen=True):
    """A tree that a child run takes from its parent."""

    author: str
    submission: Submission


class Ancestor(Struct, frozen=True):
    """An author in an earlier run of the family, for the blinding to know."""

    name: str
    model: str | None = None
    names: tuple[str, ...] = ()


class Inheritance(Struct, frozen=True, kw_only=True):
    """What a child run takes from its parent. No verdict is among it, and no evidence that speaks for an entry."""

    entries: list[InheritedEntry]
    ancestors: list[Ancestor]
    export: str  # in `records`: the digest of each file of the parent's export, by path
    feedback: list[str] = []  # the criteria that a person added after reading an unsealed run
    baseline: str | None = None  # the evidence of the parent's base
    required: list[int] = []  # its failing cases that the parent did not excuse


class GateOutcome(Struct, frozen=True, kw_only=True):
    status: GateStatus
    commit: str
    evidence: str | None = None  # None after an `error`
    problems: list[str] = []
    changed_tests: list[str] = []
    broken: str | None = None
    warnings: list[str] = []
    isolation: Isolation | None = None
    excused: list[str] = []
    flaky: list[str] = []
    refused_hosts: list[str] = []  # servers that `setup` was kept from
    fixed: list[int] = []  # these five are as in the evidence
    shared: list[int] = []
    if_excused: "GateOutcome | None" = None
    unlock: list[str] = []
    broken_tests: list[str] = []
    opaque_failures: list[str] = []  # checks that failed with the base's tests, and write no JUnit
    excusable: list[str] = []  # those of the base's that naming in `known_failures` would excuse
    owed: list[int] = []  # on a child's base: failing cases that are not excused, whatever its entries do
    red: dict[int, str] = {}  # on the base: its failing cases by number, but for the known failures


class SeatPacket(Struct, frozen=True):
    packet: str | None  # None if the code alone is over this judge's size budget
    reason: str = ""
    cause: FailureCause | None = None


class HiddenLine(Struct, frozen=True):
    """An added line that the judges did not see as it is written."""

    path: str
    line: int
    text: str  # its start


class Blinding(Struct, frozen=True):
    """What was stripped from one round's entries."""

    stripped: dict[str, int] = {}  # counts, by kind
    masked: int = 0  # lines that the last scan still had to mask
    paths: dict[str, dict[str, str]] = {}  # by entry, from a renamed path as shown to the real one
    set_aside: dict[str, str] = {}  # why, by each entry that no packet holds
    hidden: dict[str, list[HiddenLine]] = {}  # by entry, the first few


# What happened: workers' results, and people's acts.


class RunOpened(Struct, frozen=True, tag="run-opened"):
    spec: RunSpec


class JobStarted(Struct, frozen=True, tag="job-started"):
    job: str


class JobFailed(Struct, frozen=True, tag="job-failed"):
    job: str
    reason: str
    cause: FailureCause | None = None


class BriefsWritten(Struct, frozen=True, tag="briefs-written"):
    job: str
    briefs: list[str]  # one digest for each seat


class EntrySubmitted(Struct, frozen=True, tag="entry-submitted"):
    job: str
    submission: Submission


class EntryGated(Struct, frozen=True, tag="entry-gated"):
    job: str
    outcome: GateOutcome


class TestsCrossed(Struct, frozen=True, tag="tests-crossed"):
    __test__ = False  # pytest collects by name

    job: str
    tests: list[CrossTest]
    others: dict[str, list[CrossTest]] = {}


class PacketsBuilt(Struct, frozen=True, tag="packets-built"):
    job: str
    packets: list[SeatPacket]  # one for each judge's seat
    blinding: Blinding = Blinding()


class InquiryMade(Struct, frozen=True, tag="inquiry-made"):
    """A judge has replied with questions. Its job is over, and another will put the answers to it."""

    job: str
    packet: str
    replies: list[str]  # digests; the last holds the inquiry
    probes: list[str]  # the digest of each, as it is to be run
    usage: Usage = Usage()
    isolation: Isolation | None = None


class ProbesRun(Struct, frozen=True, tag="probes-run"):
    job: str
    evidence: str | None  # None if the job was lost
    behaviours: dict[str, str] = {}  # at QA: a digest of what each probe did, to compare entries by


class AnswersBuilt(Struct, frozen=True, tag="answers-built"):
    job: str
    packet: SeatPacket  # the seat's next


class BallotCast(Struct, frozen=True, tag="ballot-cast"):
    job: str
    ballot: Ballot


class JobMetered(Struct, frozen=True, tag="job-metered"):
    """An agent that is still at work has come this far."""

    job: str
    reading: Metered


class Ticked(Struct, frozen=True, tag="ticked"):
    """Time has passed while the run was being driven."""

    queued: list[str] = []  # jobs whose pool is alive and busy, so that their wait for a worker starts anew


class Resumed(Struct, frozen=True, tag="resumed"):
    """A lead has picked the run up. The time since the last step does not count."""


class Approved(Struct, frozen=True, tag="approved"):
    commit: str
    by: str
    via: Via | None = None
    landing: bool = False  # these two are as in an `Approval`
    carried_from: str | None = None


class ApprovalsWithdrawn(Struct, frozen=True, tag="approvals-withdrawn"):
    """A person has asked for changes, or rejected a rebase, so the approvals given until then no longer count."""

    by: str
    run: str  # the revision, or the rebase
    rejected: bool = False


class ShipAttempted(Struct, frozen=True, tag="ship-attempted"):
    """A person has begun to deliver the approved commit, or has given up."""

    by: str
    begun: bool
    commit: str


class Shipped(Struct, frozen=True, tag="shipped"):
    shipment: Shipment
    by: str


class Rejected(Struct, frozen=True, tag="rejected"):
    reason: str
    by: str
    commit: str | None = None  # the commit that the person was looking at


class Cancelled(Struct, frozen=True, tag="cancelled"):
    by: str


# What the rules decided. Decisions are stored, so that a later release reads a run as it was decided.


class RoundOpened(Struct, frozen=True, tag="round-opened"):
    """One turn of produce, gate, judge."""

    stage: Stage
    seats: list[Seat]
    judges: list[str]
    carried: str | None = None  # an entry from an earlier round: the control, or the one under QA
    purpose: Purpose | None = None  # None in format 1, which also lacks the next two
    criteria: list[PacketCriterion] = []  # with a text only where the rules word it
    cost_lines: dict[str, str] = {}  # by kind of job


class JobIssued(Struct, frozen=True, tag="job-issued"):
    order: Order


class JobWithdrawn(Struct, frozen=True, tag="job-withdrawn"):
    """A job was taken back while it still waited for a worker."""

    job: str


class SeatSkipped(Struct, frozen=True, tag="seat-skipped"):
    seat: int


class BudgetSpent(Struct, frozen=True, tag="budget-spent"):
    reason: str
    kept_back: bool = False  # it is the agents' part that is spent, and the rest is for the jury and QA


class FailuresExcused(Struct, frozen=True, tag="failures-excused"):
    """The base's failing cases are excused for the whole run, but for those that a candidate passes."""

    required: list[int]
    entries: list[str]  # those that fail none of the required, so that their `if_excused` takes its place
    criteria: list[PacketCriterion] = []  # what this round's jury is asked besides


class DefectRepeated(Struct, frozen=True, tag="defect-repeated"):
    """A probe for which QA failed another entry does the same on this one, so no judge is asked."""

    round: int  # in which that entry failed
    probe: str


class JurySeated(Struct, frozen=True, tag="jury-seated"):
    entries: list[str]
    labels: list[dict[str, str]]  # for each judge's seat, from letter to entry


class RoundClosed(Struct, frozen=True, tag="round-closed"):
    tally: Tally | None  # None if no jury sat
    refuted: dict[int, str] = {}  # why, by seat
    barred: dict[str, str] = {}  # why, by entry
    notes: list[str] | None = None  # signs of a weak jury; None in format 1


class EscalationDecided(Struct, frozen=True, tag="escalation-decided"):
    """The first seat has played alone, and the others are now seated or are not needed."""

    goes_on: bool
    reason: str


class IntegrationDecided(Struct, frozen=True, tag="integration-decided"):
    runs: bool
    reason: str
    grafts: list[Graft]
    notes: list[str] | None = None  # None in format 1


class RunEnded(Struct, frozen=True, tag="run-ended"):
    """The step that holds this event also publishes the run's secret."""

    state: RunState
    reason: str
    selected: str | None = None


JobEvent = (
    JobStarted
    | JobFailed
    | BriefsWritten
    | EntrySubmitted
    | EntryGated
    | TestsCrossed
    | PacketsBuilt
    | InquiryMade
    | ProbesRun
    | AnswersBuilt
    | BallotCast
)
Fact = (
    RunOpened
    | JobEvent
    | JobMetered
    | Ticked
    | Resumed
    | Approved
    | ApprovalsWithdrawn
    | ShipAttempted
    | Shipped
    | Rejected
    | Cancelled
    | BudgetSpent  # when it is the project's that is spent
)
Decision = (
    RoundOpened
    | JobIssued
    | JobWithdrawn
    | SeatSkipped
    | BudgetSpent
    | FailuresExcused
    | DefectRepeated
    | JurySeated
    | RoundClosed
    | EscalationDecided
    | IntegrationDecided
    | RunEnded
)
Event = Fact | Decision


class Step(Struct, frozen=True):
    """One fact, and all that followed from it."""

    at: float  # seconds since 1970
    events: list[Event]


class LogRecord(Struct, frozen=True, omit_defaults=True):
    """A step as stored on the run's subject: compressed, then encrypted under the run's secret."""

    format: int
    step: bytes
    commitment: str | None = None  # first record: the digest of the secret
    locked_secret: bytes | None = None  # first record: the secret, encrypted with the lead's seal key
    secret: bytes | None = None  # the record that unseals the run
