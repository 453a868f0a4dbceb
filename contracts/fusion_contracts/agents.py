"""An agent's settings, and what it is told and reports."""

from typing import Any, Literal

from msgspec import Struct

from fusion_contracts.contract import Criterion
from fusion_contracts.names import Count, Seconds, Token, Variable
from fusion_contracts.usage import Price, Usage

AgentKind = Literal["claude-code", "codex", "gemini", "opencode", "aider", "mini-swe-agent", "command"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
"""How long a model reasons before it answers."""
View = Literal["full", "citations"]
EntryStatus = Literal["produced", "empty", "failed", "declined", "error"]
"""How an agent's job ended. `error` is not the agent's doing: a spent quota, a refused key, a broken worker."""


class AgentSettings(Struct, frozen=True):
    kind: AgentKind
    model: str | None = None
    command: list[str] = []  # for other kinds than `command`, it replaces the program's name
    args: list[str] = []
    base_url: str | None = None
    headers: dict[str, str] = {}  # ${NAME} in a value is read from the worker's environment
    names: list[str] = []
    env: list[Variable] = []
    vars: dict[Variable, str] = {}
    read: list[str] = []
    timeout: Seconds = 1800
    concurrency: Count | None = None
    pool: Token = "default"
    key: Variable | None = None  # the variable that holds its key, in place of its kind's own
    effort: Effort | None = None
    proxy: bool | None = None  # whether Fusion keeps its key from it; None: wherever that can be done
    models: list[str] = []  # what it may ask for besides its own model and cheaper ones, as shell patterns
    price: Price | None = None  # of its model, in place of the price list's


class Disposition(Struct, frozen=True):
    graft: str
    status: Literal["preserved", "modified", "rejected"]
    reason: str = ""


class Report(Struct, frozen=True):
    """What an agent may write to the file `FUSION_REPORT`."""

    dispositions: list[Disposition] = []
    declined: str | None = None
    usage: Usage | None = None


class CandidateBrief(Struct, frozen=True):
    """A candidate's orders, in the file `FUSION_BRIEF`."""

    contract: str  # the text of dod.lock.md
    title: str
    criteria: list[Criterion]
    checks: dict[str, str]  # each check's command, by name
    rules: list[str]
    format: int = 1


class BriefGraft(Struct, frozen=True):
    id: str
    path: str
    line: int | None
    text: str
    side: Literal["old", "new"] = "new"
    judges: int = 1  # how many cited it
    source: str = ""  # in the `full` view: the cited part of its entry's diff


class Brief(Struct, frozen=True):
    """An integrator's orders, in the file `FUSION_BRIEF`."""

    owner: str
    scope: str
    action: str
    context_payload: dict[str, Any]
    verify: str
    done: str
    termination_condition: str
    evidence: str
    write_boundary: str
    conflict_boundary: str
    source_restriction: str
    grafts: list[BriefGraft]
    view: View
    format: int = 1
