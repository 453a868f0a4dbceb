"""A run as its users see it: the JSON of `show --json` and of the API. Fields are added, never renamed.

Until a run is unsealed, whatever could join an author to an entry is None or empty.
"""

from typing import Literal

from msgspec import Struct

from fusion_contracts.api.family import FollowUpKind, Lineage
from fusion_contracts.api.requests import Origin, Shipment
from fusion_contracts.artifacts.briefs import Disposition, EntryStatus
from fusion_contracts.artifacts.contract import Criterion
from fusion_contracts.artifacts.defects import Defect
from fusion_contracts.artifacts.evidence import GateStatus
from fusion_contracts.artifacts.inquiries import ProbeAnswer, Read, Search
from fusion_contracts.artifacts.judging import Action, Assessment, Basis, Severity, Side, Verdict
from fusion_contracts.errors import FailureCause
from fusion_contracts.names import Isolation, Purpose, RunState, Stage, Via
from fusion_contracts.settings.agents import View
from fusion_contracts.settings.config import Budget
from fusion_contracts.usage import Usage


class GateView(Struct, frozen=True, kw_only=True):
    status: GateStatus
    commit: str
    evidence: str | None = None
    problems: list[str] = []
    excused: list[str] = []  # tests that failed, and do not count
    flaky: list[str] = []  # checks that passed only when they ran again
    warnings: list[str] = []


class SubmissionView(Struct, frozen=True, kw_only=True):
    author: str
    seat: int
    view: View | None = None
    reason: str = ""
    dispositions: list[Disposition] = []
    refuted: str | None = None
    usage: Usage = Usage()
    closing_words: str = ""  # the last that its agent said, which no judge saw
    cut_off: bool = False  # by time, the budget or its vendor; `reason` says which
    models: list[str] = []  # those that answered it, where the model proxy saw that
    held_key: str = ""  # why its agent had a real credential, if it had
    seconds: float | None = None  # with its checkout and `setup`
    by_agent: bool = True  # not if it is a person's patch or ref, or is taken from the parent run


class EntryView(Struct, frozen=True, kw_only=True):
    id: str
    role: Literal["candidate", "final"]
    status: EntryStatus
    authors: list[str] | None
    commit: str | None
    gate: GateView | None  # in its own round; a jury's `gates` has later ones
    dispositions: list[Disposition] = []  # of the submission that stands, or else the first
    round: int = 0
    tree: str | None = None
    changed_lines: int = 0
    reason: str = ""  # why it failed or declined, or how its patch was repaired
    refuted: str | None = None  # set when no submission of it stands
    barred: str | None = None
    submissions: list[SubmissionView] = []
    set_aside: str | None = None  # why no judge was shown it
    closing_words: str = ""  # these two are of the same submission as `dispositions`
    cut_off: bool = False


class BallotView(Struct, frozen=True, kw_only=True):
    judge: str
    labels: dict[str, str] | None
    verdict: Verdict | None  # in the judge's own letters
    translated: Verdict | None = None  # the same with entry ids for letters and real paths, once unsealed
    abstention: str | None = None
    cause: FailureCause | None = None  # of the abstention, in one word
    packet: str | None = None
    set_aside: list[str] = []
    dissent: bool = False
    usage: Usage = Usage()  # with that of its inquiries
    inquiries: int = 0  # how many it made
    probes: list[ProbeAnswer] = []  # those that it was shown, in its own letters
    reads: list[Read] = []  # these two are in its own letters too, and without their answers
    searches: list[Search] = []

    @property
    def assessments(self) -> list[Assessment]:
        """Its verdict's, with entry ids for letters. There are none until the run is unsealed."""
        return self.translated.assessments if self.translated else []


class JuryView(Struct, frozen=True, kw_only=True):
    stage: Stage
    winner: str | None
    agreement: Literal["unanimous", "split", "tie-break"] | None
    tally: str
    ballots: list[BallotView]
    round: int = 0
    quorum: bool = True
    criteria: list[Criterion] = []
    entries: list[str] = []
    eligible: list[str] = []  # best first
    control: str | None = None
    salvage: str | None = None
    decided_by: str | None = None
    votes: dict[str, dict[str, int]] = {}  # by entry and criterion, how many verdicts found it satisfied
    gates: dict[str, GateView] = {}  # this round's own evidence, by entry
    notes: list[str] = []  # signs of a weak jury, such as every judge preferring the entry that it saw first
    name: str = ""  # its round's
    deciding: list[str] = []  # the criteria that an entry must meet to be eligible
    unmet: dict[str, list[str]] = {}  # by entry, every criterion that no majority found satisfied
    probes: list[ProbeAnswer] = []  # earlier findings' probes, run again; once unsealed, with entry ids for letters
    shown_high: list[str] = []  # entries that are not eligible, since a probe showed a `high` defect in them


class FailedCheck(Struct, frozen=True, kw_only=True):
    name: str
    tests: Literal["base", "own", "hidden"]
    problems: list[str] = []
    log: str = ""  # its end. The gate's `evidence` is the digest of the record with the rest


class QaFinding(Struct, frozen=True, kw_only=True):
    path: str
    line: int | None
    side: Side = "new"
    text: str
    severity: Severity | None = None
    basis: Basis = "read"
    probe: ProbeAnswer | None = None  # with entry ids for letters


class QaView(Struct, frozen=True, kw_only=True):
    """One try at QA, including one that ended at the gate and so has no jury."""

    round: int
    entry: str
    outcome: Literal["passed", "failed", "no verdict"]
    gate: GateView
    failed_checks: list[FailedCheck] = []
    judge: str | None = None  # None if none was asked
    unmet: dict[str, str] = {}  # the judge's reason, by criterion
    findings: list[QaFinding] = []
    same_defect_as: str | None = None  # an entry that QA had failed, whose probe did the same on this one


class GraftView(Struct, frozen=True, kw_only=True):
    id: str
    entry: str
    path: str
    line: int | None
    text: str
    side: Side = "new"
    judges: list[str] = []
    in_selected: bool | None = None  # as the pass-2 jury found; None if it was not asked


class Cost(Struct, frozen=True):
    """US dollars by role. None is unknown."""

    candidates: float | None
    jury: float | None
    integrators: float | None
    qa: float | None


class Selected(Struct, frozen=True):
    entry: str
    commit: str


class Advice(Struct, frozen=True):
    """The way forward that the jury recommended."""

    action: Action
    entry: str
    reasons: list[str]
    defects: list[Defect] = []  # what is wrong with it, once a run has ended with nothing selected


class NextStep(Struct, frozen=True, kw_only=True):
    """A way on from where a run stands. Later releases add kinds."""

    kind: str  # the command's name, such as `retry`
    command: str  # quoted for a shell, and without `--server`
    why: str  # it completes "To ..."
    run: str | None = None  # set if it is about another run than this one
    entry: str | None = None  # these five are the command's arguments, as data
    unlock: list[str] = []
    waive: list[str] = []
    text: str = ""  # the feedback of `revise`
    accept: bool = False


class Rejection(Struct, frozen=True):
    reason: str
    by: str
    at: float


class Integration(Struct, frozen=True):
    ran: bool
    reason: str
    notes: list[str] = []  # a lone integrator, or mixed views


class Escalation(Struct, frozen=True):
    """How a run that started with its first agent alone has fared."""

    went_on: bool | None  # whether the other agents were seated. None until that is decided
    reason: str


class Progress(Struct, frozen=True, kw_only=True):
    """The latest round, as counts."""

    stage: Stage
    round: int
    activity: Literal["producing", "gating", "judging", "done"]
    seats: int
    produced: int
    entries: int
    gated: int
    judges: int
    ballots: int
    waiting: dict[str, int] = {}  # jobs that no worker has taken yet, by "ROLE/POOL"
    name: str = ""  # the round's
    # Summed over the round's agents that have a model proxy, since one agent's own figures could name its entry.
    requests: int = 0
    quiet: float | None = None  # seconds from the latest request to the run's last step; None if no such agent works
    silent: int = 0  # agents at work that have made no request for `limits.SILENCE` seconds


class RoundView(Struct, frozen=True):
    number: int
    stage: Stage
    purpose: Purpose
    name: str  # such as "Pass 2" or "Repair 1"
    seconds: float | None = None  # once the run is unsealed, if the round came to its end


class Notice(Struct, frozen=True):
    """A warning, with what it is about. Later releases add kinds."""

    kind: str
    text: str


class Moment(Struct, frozen=True):
    at: float
    text: str


class Approval(Struct, frozen=True):
    commit: str
    by: str
    at: float
    via: Via | None = None  # None if an earlier release recorded it
    landing: bool = False  # it holds for the same change on a newer base too
    carried_from: str | None = None  # the parent, if the lead carried it over from there


class RunSummary(Struct, frozen=True, kw_only=True):
    run: str
    state: RunState
    title: str
    project: str
    created: float
    usd: float | None = None
    parent: str | None = None
    follow_up: FollowUpKind | None = None  # how it came of its parent
    stopped: bool = False  # as in `RunView`
    abandoned_by: str | None = None  # who gave it up, since its log cannot be read
    known_usd: float = 0.0  # as in `RunView`, once it has ended
    estimated: bool = False  # whether part of its cost is an estimate
    replaced_by: str | None = None  # as in `RunView`
    backtest: bool = False
    submitter: str | None = None  # None if its log cannot be read
    submitter_via: Via | None = None
    commit: str | None = None  # the selected one
    accepted_by: str | None = None  # who took it with its known defects
    approvals: list[Approval] = []
    rejections: list[Rejection] = []
    shipments: list[Shipment] = []
    base: str | None = None
    branch: str | None = None  # the one that it started on
    taken_up_by: str | None = None  # the later run of its family that runs, waits or has shipped in its place
    reason: str = ""  # the start of why it ended as it did
    landing: bool = False  # it is a rebase for `fusion land`, to which its parent's approval may carry over

    @property
    def open(self) -> bool:
        """Whether it runs, or has ended and no person has closed it."""
        closed = self.state in ("shipped", "cancelled") or self.rejections or self.abandoned_by
        return not (closed or self.backtest or self.replaced_by or self.taken_up_by)

    @property
    def waits(self) -> bool:
        """Whether it needs a person."""
        return self.open and (self.state != "running" or self.stopped)


class RunPage(Struct, frozen=True):
    runs: list[RunSummary]
    next: str | None = None  # pass it as `after` for the following page


class RunView(Struct, frozen=True, kw_only=True):
    run: str
    state: RunState
    title: str
    project: str
    created: float
    reason: str = ""  # why it ended as it did
    contract: str
    base: str
    isolation: Isolation | None  # the weakest that any job ran under
    unsealed: bool
    selected: Selected | None
    criteria: list[Criterion]
    entries: list[EntryView]
    juries: list[JuryView]
    grafts: list[GraftView]
    cost: Cost
    usage: dict[str, Usage] = {}  # by the roles of `cost`
    known_usd: float = 0.0  # the sum of every cost that was reported
    budget: Budget = Budget()
    overrun: str | None = None
    elapsed: float = 0.0  # seconds, up to `updated`; time while stopped does not count
    updated: float = 0.0
    progress: Progress | None = None
    base_gate: GateView | None = None
    integration: Integration | None = None
    recommendation: Advice | None = None
    approvals: list[Approval] = []
    shipments: list[Shipment] = []
    warnings: list[str] = []
    timeline: list[Moment] = []
    origin: Origin = Origin()
    trace_id: str | None = None
    format: int = 1
    rules: int = 1
    drafted_by: str | None = None  # set if a model wrote the criteria: the agent that did
    rounds: list[RoundView] = []
    foundation: str | None = None  # what integrators build on: pass 1's winner, or its salvage base
    notices: list[Notice] = []  # `warnings`, each with its kind
    parent: str | None = None  # the run that this one follows up
    follow_up: Lineage | None = None
    children: list[RunSummary] = []  # oldest first; an export has none, so that they do not change its receipt
    next: list[NextStep] = []  # the most useful first
    qa: list[QaView] = []  # once unsealed
    rejections: list[Rejection] = []
    stopped: bool = False  # it is `running`, and no process drives it
    refused_hosts: list[str] = []  # servers that an agent or `setup` was kept from, once unsealed
    withheld: str | None = None  # the role whose cost is not shown until the round ends, since it could name a seat
    known_defects: list[Defect] = []  # the selected entry's, the worst first
    replaced_by: str | None = None  # the descendant that has shipped. This run then waits for nobody, and cannot ship
    page: str | None = None  # its address on a server's review page
    submitter: str = ""
    submitter_via: Via | None = None
    escalation: Escalation | None = None  # None if the whole field was seated from the start
    backtest: bool = False  # it replays history, and cannot be approved or shipped
