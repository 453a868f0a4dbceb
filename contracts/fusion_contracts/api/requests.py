"""What a client asks of the lead."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fusion_contracts import limits
from fusion_contracts.api.family import FollowUpKind
from fusion_contracts.api.http import UploadBucket
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.artifacts.trees import Base, Private
from fusion_contracts.names import Amount, Count, Digest, Issue, ObjectId, Token
from fusion_contracts.settings.config import Budget, Tournament
from fusion_contracts.settings.gate import GateSettings

Short = Annotated[str, Meta(max_length=limits.SHORT_CHARS)]
Words = Annotated[str, Meta(max_length=limits.FEEDBACK_CHARS)]
Destination = Literal["branch", "merge", "push", "pr"]
NO_REASON = "no reason given"  # for a rejection


class GivenEntry(Struct, frozen=True):
    """A candidate from `--patch` or `--ref`. A ref travels as the binary diff from its merge base."""

    author: Short
    patch: Digest


class Options(Struct, frozen=True):
    """What `fusion run` was given as `--agent`, `--budget` and `--escalate`, for advice to run it again."""

    agents: Annotated[list[Short], Meta(max_length=limits.CANDIDATES)] = []
    budget: Amount | None = None
    escalate: bool | None = None


class Origin(Struct, frozen=True):
    """Where the submitter's repository was, as a default for `fusion ship`."""

    path: Short | None = None
    branch: Short | None = None
    hidden: Short | None = None  # the hidden tests' folder, which an embedded run keeps out of the sandbox
    config: Short | None = None  # the file that the settings came from, which a follow-up reads again
    task: Short | None = None  # these three are what `fusion run` was given, for advice to run it again
    patches: Annotated[list[Short], Meta(max_length=limits.CANDIDATES)] = []
    refs: Annotated[list[Short], Meta(max_length=limits.CANDIDATES)] = []
    issue: Issue | None = None  # the task's
    options: Options = Options()


class RunRequest(Struct, frozen=True):
    """The artifacts that it names are uploaded first."""

    task: Task
    base: Base
    gate: GateSettings = GateSettings()  # left empty: the operator's
    tournament: Tournament | None = None  # None: the operator's
    budget: Budget = Budget()
    hidden: Digest | None = None
    given: Annotated[list[GivenEntry], Meta(max_length=limits.CANDIDATES)] = []
    jobs: Count | None = None  # at most this many agents at once
    project: Token = "default"
    origin: Origin = Origin()
    candidates: Annotated[list[Short], Meta(max_length=limits.CANDIDATES)] = []  # in place of the tournament's
    backtest: bool = False  # it replays history: its agents reach only their model, and it cannot ship


class LineComment(Struct, frozen=True):
    """A reviewer's words on a line of an entry's diff, or with no line, on the file."""

    path: Short
    line: Count | None
    side: Literal["old", "new"]
    text: Words


class Choices(Struct, frozen=True):
    """The part of `fusion.toml` that is a submitter's to choose, as in a `RunRequest`."""

    gate: GateSettings = GateSettings()
    tournament: Tournament | None = None
    budget: Budget = Budget()


class FollowUp(Struct, frozen=True):
    """A request for a child of a run that has ended."""

    kind: FollowUpKind = "retry"  # over HTTP, the route says it
    entry: Short | None = None  # to revise or pick: a prefix of its id or commit, or its author
    text: Words = ""  # for `revise`, with `comments`
    comments: Annotated[list[LineComment], Meta(max_length=limits.CITATIONS)] = []
    unlock: Annotated[list[Short], Meta(max_length=limits.UNLOCKED)] = []
    waive: Annotated[list[Short], Meta(max_length=limits.CRITERIA)] = []  # for `pick`: criteria's ids
    base: Base | None = None  # for `rebase`; its artifacts are uploaded first
    branch: Short | None = None  # the branch of that base
    config: Choices | None = None  # None: what the parent chose
    config_file: Short | None = None  # where `config` was read
    jobs: Count | None = None
    private: Private | None = None  # uploaded first. None: those of the parent's that the settings still name
    accept: bool = False  # for `pick`: take the entry with its known defects, and ask no judge
    landing: bool = False  # for `rebase`: the parent's approval may carry over. Over HTTP, the route says it
    drafted_by: Annotated[str, Meta(max_length=200)] | None = None  # for `revise`: the agent that wrote the words


def uploads_of(request: RunRequest | FollowUp) -> dict[str, tuple[UploadBucket, str]]:
    """The artifacts that a request names, by field."""
    trees = {f"base.{field}": digest for field, digest in request.base.artifacts().items()} if request.base else {}
    if request.base and request.base.private:
        trees["base.private.archive"] = request.base.private.archive
    named: dict[str, tuple[UploadBucket, str]] = {}
    if isinstance(request, RunRequest):
        trees |= {f"given[{at}].patch": given.patch for at, given in enumerate(request.given)}
        named = {"hidden": ("hidden", request.hidden)} if request.hidden else {}
    elif request.private:
        trees["private.archive"] = request.private.archive
    return {field: ("trees", digest) for field, digest in trees.items()} | named


class Shipment(Struct, frozen=True):
    to: Destination
    target: Short  # the branch, the remote branch or the pull request's address
    commit: ObjectId  # the selected commit, or its twin under the person's own name
