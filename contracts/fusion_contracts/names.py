"""Constrained strings. They end up in subjects, keys and command lines, so decoding checks them."""

import hashlib
from typing import Annotated, Literal

from msgspec import Meta

# `$` also matches before a final newline, which the look-ahead rules out.
Digest = Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}$(?!\n)")]
ObjectId = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$(?!\n)")]
Token = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$(?!\n)")]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$(?!\n)")]
Issue = Annotated[str, Meta(max_length=500, pattern=r"^(#?[0-9]+|https?://[A-Za-z0-9_.:/-]+)$(?!\n)")]
"""An issue's number or its address."""
Seconds = Annotated[float, Meta(gt=0, le=7 * 86400)]
Amount = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=1, le=2**53)]

Role = Literal["candidate-runner", "gate", "judge", "integrator"]
ROLES: tuple[Role, ...] = ("candidate-runner", "gate", "judge", "integrator")

Stage = Literal["pass1", "pass2", "qa"]
Purpose = Literal["candidates", "integration", "repair", "qa"]
Isolation = Literal["bubblewrap", "landlock", "degraded"]
Via = Literal["token", "login", "unverified"]
"""How a person's name is known: by a token, by a log-in at the issuer, or only by their own word, as in git."""
RunState = Literal["running", "ready", "shipped", "rejected", "inconclusive", "cancelled"]


def digest_of(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()
