"""The task, and the frozen Definition of Good that is made of it."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, structs
from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.names import Digest, Issue, ObjectId
from fusion_contracts.settings.gate import GateSettings

Tier = Literal["low", "medium", "high", "critical"]

_HEADING = "\n\n## Frozen Definition of Good\n\n"
_OPEN, _CLOSE = "\n\n```json\n", "\n```\n"


class Task(Struct, frozen=True):
    title: Annotated[str, Meta(min_length=1, max_length=1000, pattern=r"^[^\x00\r\n]+$(?!\n)")]
    body: Annotated[str, Meta(max_length=limits.TASK_BYTES)]  # the whole Markdown, without front matter
    criteria: Annotated[list[str], Meta(min_length=1, max_length=limits.CRITERIA)]
    tier: Tier = "high"
    scope: list[str] = []  # empty: anywhere
    unlock: list[str] = []
    must_pass: list[str] = []  # JUnit cases that are never excused, as shell patterns
    # The agent that proposed the criteria. It stays out of the contract, which judges read.
    drafted_by: Annotated[str, Meta(max_length=1000)] | None = None
    escalate: bool | None = None  # in place of the tournament's. Nor is this in the contract
    issue: Issue | None = None  # that its pull request is to name


class Criterion(Struct, frozen=True):
    id: str
    text: str


class Waiver(Struct, frozen=True):
    """A criterion that a person accepts as missed. It is still asked, and decides nothing."""

    criterion: str
    by: str


class Contract(Struct, frozen=True, kw_only=True):
    """`dod.lock.md`. The SHA-256 of `render()` names it in every job and result."""

    format: int = 1
    title: str
    base: ObjectId
    tier: Tier
    criteria: list[Criterion]
    scope: list[str]
    unlock: list[str]
    hidden: Digest | None  # an uncompressed tar of the hidden tests
    gate: GateSettings
    body: str = ""
    must_pass: list[str] = []
    waived: list[Waiver] = []

    @classmethod
    def freeze(cls, task: Task, gate: GateSettings, base: str, hidden: str | None = None) -> "Contract":
        return cls(
            title=task.title,
            base=base,
            tier=task.tier,
            criteria=[Criterion(f"C{number}", text) for number, text in enumerate(task.criteria, 1)],
            scope=task.scope,
            unlock=task.unlock,
            must_pass=task.must_pass,
            hidden=hidden,
            gate=gate.with_defaults(),
            body=task.body.strip("\n"),
        )

    def render(self) -> bytes:
        """The task as written, then its terms, one a line, as JSON that the gate reads back."""
        terms = structs.asdict(self)
        del terms["body"]
        if not self.waived:
            del terms["waived"]
        lines = (f'  "{name}": {msgspec.json.encode(value).decode()}' for name, value in terms.items())
        preface = "An entry is judged by these terms alone. They cannot change during the run."
        return (self.body + _HEADING + preface + _OPEN + "{\n" + ",\n".join(lines) + "\n}" + _CLOSE).encode()

    @classmethod
    def parse(cls, data: bytes) -> "Contract":
        # JSON escapes line breaks, so the last heading is ours whatever the task says.
        body, _, frozen = data.decode(errors="replace").rpartition(_HEADING)
        try:
            terms = msgspec.json.decode(frozen.partition(_OPEN)[2].removesuffix(_CLOSE), type=cls)
        except msgspec.DecodeError as error:
            raise CorruptArtifact(f"dod.lock.md cannot be read: {error}") from error
        return replace(terms, body=body)
