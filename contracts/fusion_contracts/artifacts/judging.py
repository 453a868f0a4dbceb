"""The packet that a judge reads, and the verdict that it files."""

from typing import Literal

from msgspec import Struct

from fusion_contracts.artifacts.inquiries import Answers, ProbeAnswer
from fusion_contracts.names import Stage

Side = Literal["old", "new"]
Action = Literal["ship", "graft", "salvage"]
Severity = Literal["high", "medium", "low"]
Basis = Literal["run", "read"]


class PacketCriterion(Struct, frozen=True):
    id: str
    text: str
    decides: bool = True  # whether an entry must meet it to be eligible


class PacketCheck(Struct, frozen=True):
    name: str
    status: Literal["passed", "failed"]
    tests: Literal["base", "own"] = "base"
    judged_by: Literal["junit", "exit status"] = "exit status"
    problems: list[str] = []
    log: str = ""
    cases_passed: int | None = None  # None without a JUnit report


class PacketGate(Struct, frozen=True):
    status: Literal["passed", "failed"]
    checks: list[PacketCheck] = []
    problems: list[str] = []
    notes: list[str] = []
    changed_tests: list[str] = []
    hidden_passed: bool | None = None
    excused: list[str] = []
    flaky: list[str] = []


class PacketEntry(Struct, frozen=True):
    label: str
    diff: str
    gate: PacketGate


class PacketFailure(Struct, frozen=True):
    labels: list[str]
    assertion: str  # as the test runner printed it
    case: str | None = None


class PacketCross(Struct, frozen=True):
    """A test file, or some of its cases. The file fails on the base and passes on the entry that wrote it.

    If time ran out before that was known, every entry is `untried`.
    """

    path: str
    passed: list[str]
    failed: list[str]
    label: str | None = None  # its writer, in pass 1
    graft: str | None = None  # the graft that cites it, in pass 2
    untried: list[str] = []  # entries that it was not run on, as when time ran out
    cases: list[str] = []  # those that this row is about; empty for the whole file
    on_base: bool = False  # these cases pass on the base, so an entry that fails them changed that
    failures: list[PacketFailure] = []


class Packet(Struct, frozen=True):
    stage: Stage
    contract: str  # the text of dod.lock.md
    criteria: list[PacketCriterion]
    entries: list[PacketEntry]
    base_gate: PacketGate | None = None
    cross: list[PacketCross] = []
    agreement: list[list[str]] = []  # entries that make the same change, apart from comments and layout
    copies: dict[str, int] = {}  # in pass 1: the entries that several seats made byte for byte, and how many did
    cuts: list[str] = []  # what was left out to fit, and of which entries
    format: int = 1
    inquiries: int = 0  # rounds of questions that are left
    answers: list[Answers] = []  # to each inquiry that this judge has made
    probes: list[ProbeAnswer] = []  # in pass 2: those that earlier findings cite, run again
    house_rules: dict[str, str] = {}  # the base's AGENTS.md and CLAUDE.md, by path
    starts: list[str] = []  # in pass 2, for a prompt: the trees that finals grew from, as diffs against the base

    def all_probes(self) -> list[ProbeAnswer]:
        return [*self.probes, *(probe for answers in self.answers for probe in answers.probes)]


class Mark(Struct, frozen=True):
    id: str
    satisfied: bool
    reason: str


class Finding(Struct, frozen=True, kw_only=True):
    path: str
    line: int | None = None
    side: Side = "new"
    text: str
    severity: Severity | None = None  # None if the judge gave none
    probe: str | None = None  # the id of a probe that shows it
    basis: Basis = "read"  # never taken from a judge: a view says `run` if that probe ran on this entry


class Assessment(Struct, frozen=True):
    label: str
    criteria: list[Mark]
    findings: list[Finding] = []


class Recommendation(Struct, frozen=True):
    action: Action
    label: str
    reason: str


class Strength(Struct, frozen=True, kw_only=True):
    """What an entry does better than the others."""

    label: str
    path: str
    line: int | None = None
    side: Side = "new"
    text: str


class Verdict(Struct, frozen=True):
    assessments: list[Assessment]
    ranking: list[str]
    recommendation: Recommendation
    grafts: list[Strength] = []


_ORDER: list[Severity | None] = ["high", "medium", None, "low"]


def gravity(severity: Severity | None) -> int:
    """A key that sorts the worst first."""
    return _ORDER.index(severity)
