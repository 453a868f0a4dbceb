"""Applies a patch to an index. git does all the writing; what it cannot place is placed first and handed back."""

import codecs
import re
from collections.abc import Iterator

from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.text import decoded, encoding_of
from fusion_workspace.git.capturing import bounds
from fusion_workspace.git.errors import BadEntry, GitFailed
from fusion_workspace.git.objects import GITLINK, Listing, parse_listing
from fusion_workspace.git.patches.hunks import PatchHunk, split_lines
from fusion_workspace.git.patches.placing import Misfit, patched
from fusion_workspace.git.patches.sections import Section, parse
from fusion_workspace.git.paths import is_plain, shown
from fusion_workspace.git.process import Git, reason_in

_REPAIRS_SHOWN = 8
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_FIRST_HEADER = re.compile(rb"^(\x1b\[[0-9;]*m)*(?:diff --git |\+\+\+ ).*", re.MULTILINE)


def apply(git: Git, tree: Listing, patch: bytes) -> str:
    """Apply it to git's index, which holds `tree`. Return how it was repaired, or "" if it was not."""
    if len(patch) > limits.PATCH_BYTES:
        raise BadEntry(f"the patch is over the limit of {limits.PATCH_BYTES // limits.MIB} MiB")
    repairs: list[str] = []
    sections = parse(plain(patch, repairs), tree, repairs)
    _check(sections)
    for number, step in enumerate(_steps(sections)):
        if number:
            tree = parse_listing(git.run("ls-tree", "-r", "-z", git.line("write-tree")))
        _apply_step(git, tree, step, repairs)
    if not repairs:
        return ""
    more = [f"and {len(repairs) - _REPAIRS_SHOWN} more"] if len(repairs) > _REPAIRS_SHOWN else []
    return "the patch was repaired: " + "; ".join(repairs[:_REPAIRS_SHOWN] + more)


def _check(sections: list[Section]) -> None:
    for path in (path for section in sections for path in (section.old, section.new) if path):
        if not is_plain(path):
            raise BadEntry(f"the patch names {shown(path)}, which is not a path inside the repository")
    bounds.check_count({section.path for section in sections})
    # A few compressed bytes can stand for gigabytes, so the sizes that they declare are checked first.
    declared = ((section.path, re.match(rb"\w+ (\d{1,18})", b"".join(section.binary[1:2]))) for section in sections)
    bounds.check_size({path: int(size[1]) for path, size in declared if size})


def _steps(sections: list[Section]) -> Iterator[list[Section]]:
    """Runs of sections that all start from the same tree."""
    step: list[Section] = []
    written: set[str] = set()
    for section in sections:
        if step and (section.commit != step[0].commit or section.path in written):
            yield step
            step, written = [], set()
        step.append(section)
        written.add(section.path)
    if step:
        yield step


def _apply_step(git: Git, tree: Listing, step: list[Section], repairs: list[str]) -> None:
    for section in step:
        if section.old and section.old not in tree and section.hunks and not any(hunk.old for hunk in section.hunks):
            section.old = None  # some tools name a new file on both sides
    complaint = None
    if not any(map(_misleads_git, step)) and not (complaint := _complaint(git, step)):
        return
    mendable = [s for s in step if s.hunks and (not s.old or (s.old in tree and tree[s.old].mode != GITLINK))]
    sources = [section.old for section in mendable if section.old]
    contents = dict(zip(sources, git.blobs(tree[path].id for path in sources), strict=True))
    try:
        mended = {id(section): _mended(section, contents.get(section.old or "", b""), repairs) for section in mendable}
    except Misfit as misfit:
        complaint = complaint or _complaint(git, step, "--check")
        raise BadEntry(f"the patch does not apply: {complaint or 'git would misplace it'} ({misfit})") from misfit
    if complaint := _complaint(git, [mended.get(id(section), section) for section in step]):
        raise BadEntry(f"the patch does not apply: {complaint}")


def _misleads_git(section: Section) -> bool:
    """Whether git would misplace a hunk: it silently ties one with no context after it to the end of the file."""
    return any(hunk.miscounted or (section.old and not hunk.old) for hunk in section.hunks)


def _mended(section: Section, content: bytes, repairs: list[str]) -> Section:
    """The same change as one hunk that replaces the whole file."""
    try:
        result, liberties = patched(content, section.hunks)
    except Misfit as misfit:
        raise Misfit(f"in {shown(section.path)}, {misfit}") from None
    if any(hunk.miscounted for hunk in section.hunks):
        liberties.add("recounted a hunk")
    if liberties:
        repairs.append(f"{' and '.join(sorted(liberties))} in {shown(section.path)}")
    lines = [b"-" + line for line in split_lines(content)] + [b"+" + line for line in split_lines(result)]
    return replace(section, hunks=[PatchHunk(0, lines)])


def _complaint(git: Git, step: list[Section], *options: str) -> str | None:
    done = git.attempt("apply", "--cached", "--whitespace=nowarn", *options, stdin=b"".join(map(Section.render, step)))
    reason = reason_in(done.stderr)
    if done.returncode < 0:
        raise GitFailed("apply", reason or f"signal {-done.returncode}")
    return reason if done.returncode else None


def plain(patch: bytes, repairs: list[str]) -> bytes:
    """Undo what shells and editors do to a patch. Only its headers decide that, since its files may hold anything."""
    encoding = encoding_of(patch)
    if encoding == "utf-8-sig":
        patch = patch.removeprefix(codecs.BOM_UTF8)
        repairs.append("removed a byte order mark")
    elif encoding != "utf-8":
        name = encoding[:6].upper()
        try:
            patch = decoded(patch).encode()
        except ValueError as error:
            raise BadEntry(f"the patch starts as {name} and is not valid {name}: {error}") from error
        repairs.append(f"read as {name}")
    if header := _FIRST_HEADER.search(patch):
        if header[1]:
            patch = _COLOUR.sub(b"", patch)
            repairs.append("removed colour codes")
        if header[0].endswith(b"\r"):
            patch = patch.replace(b"\r\n", b"\n").removesuffix(b"\r")
            repairs.append("turned CRLF line ends into LF")
    if patch.strip() and not patch.endswith(b"\n"):
        patch += b"\n"
        repairs.append("added the last line's newline")
    return patch
