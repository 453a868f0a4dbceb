"""Drafting: one agent reads a repository, and proposes a task for a person's words."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fusion_contracts import limits
from fusion_contracts.api.requests import RunRequest, Short
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.names import Token
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.usage import Usage

NO_RUN = "draft"  # what a draft's ticket has for a run
WORDS_BYTES = limits.TASK_BYTES // 2  # the task holds them, and the proposal too
PROPOSAL_CHARS = 100_000


class DraftRequest(Struct, frozen=True):
    """The base is uploaded first, as for a run."""

    text: Annotated[str, Meta(min_length=1, max_length=WORDS_BYTES)]
    base: Base
    gate: GateSettings = GateSettings()  # left empty: the operator's
    agent: Short | None = None  # None: the first candidate of the lead's tournament
    project: Token = "default"
    backtest: bool = False  # `text` is a commit's message and tests, and the agent reaches only its model

    def as_run(self) -> RunRequest:
        """The run whose uploads and policy a draft shares. It has no criteria yet."""
        return RunRequest(Task("Draft", self.text, []), self.base, self.gate, project=self.project)


class Proposal(Struct, frozen=True):
    """What a drafting agent writes to the file `FUSION_REPORT`."""

    title: str
    criteria: Annotated[list[str], Meta(min_length=1, max_length=limits.CRITERIA)]
    scope: list[str] | None = None
    unlock: list[str] | None = None
    tier: str | None = None  # a word that names no tier is taken as `high`, since the rest has been paid for


class DraftView(Struct, frozen=True, kw_only=True):
    draft: str
    project: str
    agent: str
    state: Literal["queued", "running", "ended"]
    answer: str = ""  # the agent's report as it came, or else its last words. It should be a `Proposal`
    reason: str = ""  # the trouble that it met
    transcript: str = ""
    usage: Usage = Usage()
