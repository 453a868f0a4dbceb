"""The HTTP API's own bodies, and how an error crosses it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fusion_contracts import errors
from fusion_contracts.artifacts.trees import Base, Snapshot
from fusion_contracts.names import Digest, ObjectId

UploadBucket = Literal["trees", "hidden"]

PROBLEM_JSON = "application/problem+json"
KEEP_ALIVE_SECONDS = 15.0  # the longest that an event stream is silent
PAGE_RUNS = 200


class Unauthenticated(errors.Forbidden):
    """There is no token, or the lead does not accept it."""


class TooLarge(errors.BadInput):
    """A body or an upload is over its limit."""


class Problem(Struct, frozen=True):
    """An error, as RFC 9457 has it."""

    type: str
    title: str
    status: int
    detail: str


PROBLEMS: dict[type[errors.FusionError], tuple[int, str]] = {
    errors.BadInput: (400, "urn:fusion:bad-input"),
    Unauthenticated: (401, "urn:fusion:unauthenticated"),
    errors.Forbidden: (403, "urn:fusion:forbidden"),
    errors.NotFound: (404, "urn:fusion:not-found"),
    errors.Conflict: (409, "urn:fusion:conflict"),
    TooLarge: (413, "urn:fusion:too-large"),
    errors.Broken: (500, "urn:fusion:broken"),
    errors.MissingArtifact: (410, "urn:fusion:missing-artifact"),  # as after `fusion gc`
    errors.CorruptArtifact: (500, "urn:fusion:corrupt-artifact"),
    errors.Unavailable: (503, "urn:fusion:unavailable"),
}
"""Each error's status and problem type."""


class Uploaded(Struct, frozen=True):
    digest: Digest
    bytes: int


class StoredBases(Struct, frozen=True):
    """Recent bases, newest first, from which another can be sent as a difference."""

    bases: list[Base]


class Approve(Struct, frozen=True):
    """The commit that the approver reviewed. It must be the selected one."""

    commit: Annotated[str, Meta(max_length=64)]
    shipping: bool | None = None  # set, it approves nothing: a delivery begins and holds off rejection, or is given up
    landing: bool = False  # it holds for the same change on a newer base too


class Reject(Struct, frozen=True):
    """With `commit`, the run is rejected only if that is its selected commit."""

    reason: Annotated[str, Meta(min_length=1)]
    commit: ObjectId | None = None


class Export(Struct, frozen=True):
    """The signed receipt and all that it names, by relative path."""

    files: dict[str, bytes]


class EntryTrees(Struct, frozen=True):
    """An entry's commit and its base, which name the packs that a checkout is made of."""

    entry: str
    base: Base
    snapshot: Snapshot


class Health(Struct, frozen=True):
    status: Literal["ok"] = "ok"
