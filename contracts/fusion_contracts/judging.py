"""A judge's settings, the packet that it reads and the verdict that it files."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fusion_contracts.agents import Effort
from fusion_contracts.inquiries import Answers, ProbeAnswer
from fusion_contracts.names import Count, Seconds, Stage, Token, Variable
from fusion_contracts.usage import Price

Side = Literal["old", "new"]
Action = Literal["ship", "graft", "salvage"]
Severity = Literal["high", "medium", "low"]
Basis = Literal["run", "read"]

# The wire formats of a `model` judge, and the variables that may hold the key for each.
PROVIDER_KEYS = {
    "openai": ("OPENAI_API_KEY",),
    "openai-responses": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "azure": ("AZURE_OPENAI_API_KEY",),
    "azure-responses": ("AZURE_OPENAI_API_KEY",),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
    "vertex": ("GOOGLE_OAUTH_ACCESS_TOKEN",),
}


class JudgeSettings(Struct, frozen=True):
    kind: Literal["model", "claude-code", "codex", "command"]
    model: str | None = None
    command: list[str] = []
    args: list[str] = []
    base_url: str | None = None
    key: Variable | None = None  # the variable that holds its key, if not the usual one
    headers: dict[str, str] = {}  # ${NAME} in a value is read from the worker's environment
    env: list[Variable] = []
    vars: dict[Variable, str] = {}
    read: list[str] = []
    timeout: Seconds = 600  # for each of the two times that it may be asked
    packet_bytes: Count = 400_000
    pool: Token = "default"
    max_tokens: Count | None = None  # of a `model` judge's reply, its reasoning included
    schema: Literal["portable", "exact", "none"] = "portable"  # how tightly the server constrains a model's reply
    inquiries: Annotated[int, Meta(ge=0, le=10)] = 2  # rounds of questions before its verdict
    probe_timeout: Seconds = 60  # for one probe on one entry
    effort: Effort | None = None
    region: Annotated[str, Meta(pattern=r"^[a-z]+(-[a-z0-9]+)*$")] | None = None  # on Bedrock or Vertex
    project: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9.:-]*$")] | None = None  # on Vertex
    stream: bool = True  # a long reply that is not streamed is dropped by gateways
    price: Price | None = None  # of its model, in place of the price list's

    def provider_and_model(self) -> tuple[str, str]:
        """The two halves of `model`. With `base_url`, a name of no known provider (`qwen3:8b`) is taken as `openai`."""
        provider, _, name = (self.model or "").partition(":")
        # So is a gateway's own name `bedrock:X` or `vertex:X`, unless another setting speaks of that cloud.
        credentials = any(each.startswith(("AWS_", "GOOGLE_")) for each in (*self.env, self.key or ""))
        gateways_own = provider in ("bedrock", "vertex") and not (self.region or self.project or credentials)
        if self.base_url and (provider not in PROVIDER_KEYS or gateways_own):
            return "openai", self.model or ""
        return provider, name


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
