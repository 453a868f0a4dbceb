"""Commits, named by the artifacts that carry their git objects."""

from msgspec import Struct

from fusion_contracts.names import Digest, ObjectId


class Base(Struct, frozen=True):
    """The commit that a run starts from, without its history."""

    commit: ObjectId
    tree: ObjectId
    pack: Digest
    tag: str | None = None  # the nearest one, because builds read it
    extras: Digest | None = None  # submodule and LFS content, which the pack does not hold


class Snapshot(Struct, frozen=True):
    """One commit on top of the base. Its pack holds every object that the base lacks."""

    commit: ObjectId
    tree: ObjectId
    pack: Digest
