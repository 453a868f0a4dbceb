"""What a client asks of the lead."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fusion_contracts import limits
from fusion_contracts.config import Budget, Tournament
from fusion_contracts.contract import Task
from fusion_contracts.gate import GateSettings
from fusion_contracts.names import Count, Digest, ObjectId, Token
from fusion_contracts.trees import Base

Short = Annotated[str, Meta(max_length=1000)]
Destination = Literal["branch", "merge", "push", "pr"]


class GivenEntry(Struct, frozen=True):
    """A candidate from `--patch` or `--ref`. A ref travels as the binary diff from its merge base."""

    author: Short
    patch: Digest


class Origin(Struct, frozen=True):
    """Where the submitter's repository was, as a default for `fusion ship`."""

    path: Short | None = None
    branch: Short | None = None
    hidden: Short | None = None  # the hidden tests' folder, which an embedded run keeps out of the sandbox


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


class Shipment(Struct, frozen=True):
    to: Destination
    target: Short  # the branch, the remote branch or the pull request's address
    commit: ObjectId  # the selected commit, or its twin under the person's own name
