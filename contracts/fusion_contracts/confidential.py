"""The base of records that hold a secret."""

from msgspec import Struct


class Confidential(Struct, frozen=True):
    """A record whose fields stay out of logs and tracebacks."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"
