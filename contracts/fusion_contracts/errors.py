"""Errors, divided by whose fault they are."""

from typing import Literal

FailureCause = Literal[
    "refused_key",
    "quota",
    "rate_limit",
    "timeout",
    "model_error",
    "bad_verdict",
    "too_large",
    "no_key",
    "not_started",
    "no_worker",
    "crash",
    "disk_full",
    "corrupt",
    "worker_died",
    "budget",
    "other",
]
"""One word for why a job failed or a judge abstained. Unlike a reason it quotes nobody, so metrics may show it."""


class FusionError(Exception):
    """An error whose message is written for the person who will read it."""


class BadInput(FusionError):
    """The user can fix this. The message names the file, the cause and the fix."""


class NotFound(BadInput):
    """There is no such run or entry, as far as the caller may know."""


class Conflict(BadInput):
    """The run's state does not allow what was asked."""


class UnreadableRun(Conflict):
    """The catalogue lists the run, but this lead cannot read its log."""


class AbandonedRun(UnreadableRun):
    """An unreadable run that a person has given up."""


class Forbidden(BadInput):
    """The caller, or the operator's policy, does not allow what was asked."""


class Broken(FusionError):
    """Our infrastructure failed. It is never an entry's fault, and a retry may succeed."""


class Unavailable(Broken):
    """The broker or the store cannot be reached. Waiting is likely to help."""


class MissingArtifact(Broken):
    """The store holds nothing under that digest."""


class ForeignLog(Broken):
    """A run's log needs a seal key that this lead lacks, or a newer Fusion."""


class CorruptArtifact(Broken):
    """Stored bytes do not match their digest or their format."""
