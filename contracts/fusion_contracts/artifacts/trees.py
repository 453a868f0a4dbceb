"""Commits, named by the artifacts that carry their git objects."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fusion_contracts.names import Digest, ObjectId, Token


class Private(Struct, frozen=True):
    """Files that are not committed: `gate.include` and `gate.home`. Only these names are taken from the archive."""

    archive: Digest  # in `trees`: a `PrivateArchive` as JSON
    included: tuple[str, ...] = ()
    home: tuple[str, ...] = ()


class PrivateFile(Struct, frozen=True):
    data: bytes
    executable: bool = False


class PrivateArchive(Struct, frozen=True):
    included: dict[str, PrivateFile] = {}
    home: dict[str, PrivateFile] = {}
    salt: str = ""  # or the digest, which is public, would confirm a guess at a password


EARLIER_PACKS = 50
NESTED = "left out, as a git repository of its own: "  # before the folders


class Base(Struct, frozen=True):
    """The commit that a run starts from."""

    commit: ObjectId
    tree: ObjectId
    pack: Digest
    tag: str | None = None  # the nearest one, because builds read it
    extras: Digest | None = None  # submodule and LFS content, which the pack does not hold
    clone: Digest | None = None  # a `Clone`, as JSON
    history: Digest | None = None  # a pack of earlier commits, if `gate.history` asks for any
    private: Private | None = None  # not among the `artifacts`, which a person may fetch
    # If any, `pack` holds only what these lack. The first is a whole commit, and each next a difference from the last.
    earlier: Annotated[tuple[Digest, ...], Meta(max_length=EARLIER_PACKS)] = ()

    def artifacts(self) -> dict[str, str]:
        """The digests of all that is committed or git's, by field."""
        named = {"pack": self.pack, "extras": self.extras, "clone": self.clone, "history": self.history}
        named |= {f"earlier[{at}]": digest for at, digest in enumerate(self.earlier)}
        return {field: digest for field, digest in named.items() if digest}


class Tag(Struct, frozen=True):
    name: str
    commit: ObjectId
    annotated: bool = True


class Clone(Struct, frozen=True, omit_defaults=True):
    """What git knows in the person's clone, and no commit holds."""

    refs: list[str] = []  # full names of the branches that stand at the base
    upstream: tuple[str, str] | None = None  # a remote, and its branch
    remote_heads: dict[str, str] = {}  # each remote's default branch
    tags: list[Tag] = []  # of those on one commit, `git describe` is to prefer the first
    deep: bool = False  # whether `Base.history` comes with it
    shallow: list[ObjectId] = []  # where that history is cut
    ignores: bytes = b""  # core.excludesFile, then info/exclude
    attributes: bytes = b""  # info/attributes, which overrule a tree's
    default_attributes: bytes = b""  # core.attributesFile, which a tree's overrule
    autocrlf: Literal["true", "input", "false"] = "false"
    eol: Literal["lf", "crlf"] = "lf"
    file_mode: bool = True
    ignore_case: bool = False
    lfs: bool = False  # whether `git add` there turns files into LFS pointers
    filters: list[str] = []  # the other clean filters, which only the clone can run


RUN_TRAILER = "Fusion-Run"


class Provenance(Struct, frozen=True):
    """What each of a run's commits says of where it came from."""

    run: Token
    date: int  # when the run began, in seconds since 1970


class Snapshot(Struct, frozen=True):
    """One commit on top of the base. Its pack holds every object that the base lacks."""

    commit: ObjectId
    tree: ObjectId
    pack: Digest
