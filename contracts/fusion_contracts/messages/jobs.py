"""Jobs that the lead issues, and what workers answer. They are small, and carry digests."""

import msgspec
from msgspec import Struct

from fusion_contracts.artifacts.briefs import Disposition, EntryStatus
from fusion_contracts.artifacts.evidence import CrossTest
from fusion_contracts.artifacts.trees import Base, Provenance, Snapshot
from fusion_contracts.errors import FailureCause
from fusion_contracts.names import Digest, Isolation, Stage, Token
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.config import PromptName
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.usage import Metered, Usage


class Ticket(Struct, frozen=True):
    """Names a job. Its id reveals nothing about the seat or the entry."""

    run: Token
    job: Token
    contract: Digest


class _Ticketed(Struct, frozen=True):
    """A job or a result."""

    ticket: Ticket


def ticket_in(message: bytes) -> Ticket:
    """The ticket of an encoded job, of whatever kind. Raises `msgspec.DecodeError`."""
    return msgspec.json.decode(message, type=_Ticketed).ticket


class RunCandidate(_Ticketed, frozen=True, tag="run-candidate"):
    base: Base
    agent: AgentSettings
    prompts: dict[PromptName, Digest] = {}  # overrides, in the `contracts` bucket
    start: Snapshot | None = None  # the entry to revise
    step: Usage | None = None  # how much its agent may spend before the lead has to count that
    provenance: Provenance | None = None


class DraftTask(RunCandidate, frozen=True, tag="draft-task"):
    """The agent reads the base, and proposes criteria for the contract's text. Its tree is not kept."""

    backtest: bool = False


class ApplyPatch(_Ticketed, frozen=True, tag="apply-patch"):
    base: Base
    patch: Digest
    provenance: Provenance | None = None


class RunIntegrator(_Ticketed, frozen=True, tag="run-integrator"):
    base: Base
    agent: AgentSettings
    start: Snapshot
    brief: Digest
    repair: bool = False
    prompts: dict[PromptName, Digest] = {}
    step: Usage | None = None
    provenance: Provenance | None = None


class GateEntry(_Ticketed, frozen=True, tag="gate-entry"):
    base: Base
    entry: Snapshot | None  # None checks the base
    stage: Stage
    baseline: Digest | None = None  # the base's evidence
    required: list[int] | None = None  # after pass 1: the base's failing cases that are not excused; the others are


class Writer(Struct, frozen=True):
    entry: Snapshot
    paths: list[str]


class CrossExamine(_Ticketed, frozen=True, tag="cross-examine"):
    base: Base
    writer: Snapshot
    paths: list[str]  # the writer's new or changed tests
    rivals: list[Snapshot]
    others: list[Writer] = []  # more writers, whose tests run in the same checkouts


class RunProbes(_Ticketed, frozen=True, tag="run-probes"):
    base: Base
    entry: Snapshot | None  # None is the base
    probes: list[Digest]  # in `evidence`, each a `Probe`
    timeout: float  # for each


class JudgePacket(_Ticketed, frozen=True, tag="judge-packet"):
    judge: JudgeSettings
    packet: Digest
    prompts: dict[PromptName, Digest] = {}


Job = RunCandidate | DraftTask | ApplyPatch | RunIntegrator | GateEntry | CrossExamine | RunProbes | JudgePacket


class Started(_Ticketed, frozen=True, tag="started"):
    """A worker has taken the job. It says so again while it works, with `again` set."""

    again: bool = False
    metered: Metered | None = None


class Produced(_Ticketed, frozen=True, tag="produced"):
    """The tree that an agent or a patch left. The lead decides whether it is `empty`."""

    status: EntryStatus
    snapshot: Snapshot | None = None  # set exactly when the status is `produced`
    reason: str = ""  # why it failed, declined or was cut off, or how a patch was repaired
    dispositions: list[Disposition] = []
    usage: Usage = Usage()
    transcript: Digest | None = None
    isolation: Isolation | None = None
    cut_off: bool = False  # by its time limit, the budget or its vendor; the reason says which
    closing_words: str = ""  # the last that its agent said
    proposal: str = ""  # the answer to a `DraftTask`
    metered: Metered | None = None  # the last reading
    models: list[str] = []  # those that answered, by the server's word, from the one that wrote most
    held_key: str = ""  # why the agent had a real credential, if it had
    cause: FailureCause | None = None  # of a failure or an error
    left_out: list[str] = []  # folders that are git repositories of their own
    refused_hosts: list[str] = []


class Gated(_Ticketed, frozen=True, tag="gated"):
    evidence: Digest


class CrossExamined(_Ticketed, frozen=True, tag="cross-examined"):
    tests: list[CrossTest]
    others: list[list[CrossTest]] = []


class Probed(_Ticketed, frozen=True, tag="probed"):
    evidence: Digest  # a `ProbeEvidence`


class Judged(_Ticketed, frozen=True, tag="judged"):
    packet: Digest
    replies: list[Digest]  # each reply exactly as it came; without an abstention, the last is a verdict or an inquiry
    abstention: str | None = None
    usage: Usage = Usage()
    isolation: Isolation | None = None
    cause: FailureCause | None = None  # of the abstention


class Failed(_Ticketed, frozen=True, tag="failed"):
    """The worker could not do the job, even after retries."""

    reason: str
    cause: FailureCause | None = None


Result = Started | Produced | Gated | CrossExamined | Probed | Judged | Failed


class Withdraw(Struct, frozen=True, tag="withdraw"):
    """The lead no longer wants these jobs, or is done with their results: whoever has one ends it, and goes on."""

    jobs: list[Token]


class Finish(Struct, frozen=True, tag="finish"):
    """These jobs' agents are to be cut off, and enter what they have. A worker skips one that it has not begun."""

    jobs: list[Token]


class Counted(Struct, frozen=True, tag="counted"):
    """The lead has counted this reading of a job's meter, so its agent may spend another step."""

    job: Token
    reading: Metered


Control = Withdraw | Finish | Counted
