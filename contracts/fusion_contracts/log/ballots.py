"""Verdicts once their letters are turned into entries, and what is counted from them.

In a judge's words here, each letter that named an entry has become a mention: see `fusion_lead.jury.mentions`.
"""

from typing import Literal

from msgspec import Struct

from fusion_contracts.artifacts.judging import Action, Severity, Side
from fusion_contracts.errors import FailureCause
from fusion_contracts.names import Isolation
from fusion_contracts.usage import Usage


def majority(some: int, of: int) -> bool:
    return 2 * some > of


class Citation(Struct, frozen=True, kw_only=True):
    entry: str
    path: str  # the real path
    shown: str  # the path as the packet showed it, which blinding may have changed
    line: int | None
    side: Side = "new"
    hunk: int | None = None  # which of the file's hunks, the same for every judge; None cites the file
    text: str
    severity: Severity | None = None  # these two are a finding's
    probe: str | None = None  # the digest of the probe that shows it, which ran on this entry


class Vote(Struct, frozen=True):
    met: dict[str, list[str]]  # for each entry, the criteria that it satisfies
    ranking: list[str]
    action: Action
    recommended: str
    reason: str = ""
    findings: list[Citation] = []
    strengths: list[Citation] = []
    set_aside: list[str] = []  # citations that did not resolve, each with the reason


class Ballot(Struct, frozen=True, kw_only=True):
    vote: Vote | None  # None is an abstention
    abstention: str | None = None
    cause: FailureCause | None = None  # of the abstention
    packet: str | None = None
    replies: list[str] = []  # digests; with a vote, the last is the verdict as filed
    usage: Usage = Usage()
    isolation: Isolation | None = None


class Tally(Struct, frozen=True, kw_only=True):
    seats: int
    valid: int
    quorum: bool
    eligible: list[str] = []  # best first
    salvage: str | None = None
    count: str = ""  # first choices among the eligible, the winner's first: "2-1"
    agreement: Literal["unanimous", "split", "tie-break"] | None = None
    decided_by: Literal["majorities", "summed rank", "control", "smaller diff", "draw"] | None = None
    draw: list[str] = []  # the random order that breaks the last tie
    dissent: list[int] = []  # seats whose first choice was another entry

    @property
    def winner(self) -> str | None:
        return self.eligible[0] if self.eligible else None


class Quote(Struct, frozen=True):
    seat: int  # the judge's
    text: str


class Graft(Struct, frozen=True, kw_only=True):
    id: str
    entry: str
    path: str
    shown: str
    line: int | None
    side: Side = "new"
    quotes: list[Quote]
