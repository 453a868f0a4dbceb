"""The receipt: an in-toto statement in a DSSE envelope. A stored format, which a verifier rebuilds from the log."""

from msgspec import Struct, field

from fusion_contracts.api.family import Lineage
from fusion_contracts.api.requests import Shipment
from fusion_contracts.api.views import Approval, Integration
from fusion_contracts.artifacts.defects import Defect
from fusion_contracts.log.ballots import Graft, Tally
from fusion_contracts.log.events import GateOutcome, InquiryMade, Submission
from fusion_contracts.names import Isolation, RunState, Stage, Via
from fusion_contracts.usage import Usage

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:fusion-tournament:receipt:v1"


class SeatRecord(Struct, frozen=True):
    author: str
    view: str | None
    brief: str | None
    submission: Submission | None  # None if the budget or the run ended first
    refuted: str | None


class BallotRecord(Struct, frozen=True):
    judge: str
    labels: dict[str, str]
    packet: str | None
    replies: list[str]
    abstention: str | None
    inquiries: list[InquiryMade] = []  # the answers are in `packet`


class RoundRecord(Struct, frozen=True):
    stage: Stage
    seats: list[SeatRecord]
    carried: str | None
    gates: dict[str, GateOutcome]
    ballots: list[BallotRecord]
    tally: Tally | None
    stripped: dict[str, int]
    masked: int
    set_aside: dict[str, str] = {}


class Predicate(Struct, frozen=True, kw_only=True):
    run: str
    title: str
    state: RunState
    reason: str
    contract: str
    hidden_tests: str | None
    base: str
    base_gate: GateOutcome | None
    selected: str | None  # the entry; the statement's subject is its commit
    commitment: str
    isolation: Isolation | None
    rounds: list[RoundRecord]
    integration: Integration | None
    grafts: list[Graft]
    cost: dict[str, Usage]
    overrun: str | None
    approvals: list[Approval]
    shipments: list[Shipment]
    files: dict[str, str]  # the digest of every other file in the export, by path
    rules: int = 1
    parent: Lineage | None = None  # its export is among `files`, under `parent/`
    drafted_by: str | None = None  # the agent that proposed the criteria
    known_defects: list[Defect] | None = None  # the selected entry's; None under rules that did not record them
    submitter: str | None = None  # as with `known_defects`
    submitter_via: Via | None = None


class Subject(Struct, frozen=True):
    name: str
    digest: dict[str, str]


class Statement(Struct, frozen=True, rename="camel"):
    type: str = field(name="_type")
    subject: list[Subject]
    predicate_type: str
    predicate: Predicate


class Signature(Struct, frozen=True):
    keyid: str
    sig: bytes


class Envelope(Struct, frozen=True, rename="camel"):
    payload_type: str
    payload: bytes
    signatures: list[Signature]
