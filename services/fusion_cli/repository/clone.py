"""What git knows in the person's clone and no commit holds: branches, tags, settings and personal rules."""

import codecs
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from fusion_cli.repository.history import History
from fusion_cli.repository.tags import for_checkouts
from fusion_contracts.artifacts.trees import Clone, Tag
from fusion_workspace.git.paths import shown, split
from fusion_workspace.git.process import Git

_FIELDS = "refname objecttype objectname *objecttype *objectname symref upstream upstream:remotename"
_FILTER = re.compile(rb"(?<=\s)filter=(\S+)")
_ENCRYPTS = re.compile(r"crypt|secre|sops|vault|strongbox|\bage", re.IGNORECASE)


class _Ref(NamedTuple):
    kind: str
    id: str
    peeled_kind: str
    peeled: str
    symref: str
    upstream: str
    remote: str


def config_of(git: Git) -> dict[str, str]:
    records = (record.partition("\n") for record in split(git.run("config", "--list", "-z")))
    return {key: value if given else "true" for key, given, value in records}


def is_active(name: str, config: Mapping[str, str]) -> bool:
    """Whether the clone has this clean filter."""
    return bool(config.get(f"filter.{name}.clean") or config.get(f"filter.{name}.process"))


def is_needed(name: str, config: Mapping[str, str]) -> bool:
    """Whether files must pass this filter. git skips one that is not set up, which is no way to treat a secret."""
    return is_active(name, config) or _is_on(config.get(f"filter.{name}.required")) or bool(_ENCRYPTS.search(name))


def clone_of(
    git: Git, common_dir: Path, head: str, branch: str | None, history: History, tree_attributes: bytes
) -> tuple[Clone, str | None]:
    """The clone, and the tag that is nearest to its HEAD."""
    info = common_dir / "info"
    config, refs = config_of(git), _refs(git)
    attributes, defaults = _rules(info / "attributes"), _personal(git.cwd, config, "attributesfile", "attributes")
    lines = b"\n".join([tree_attributes, attributes, defaults]).splitlines()
    named = {os.fsdecode(name) for line in lines if line.lstrip()[:1] != b"#" for name in _FILTER.findall(line)}
    tags, nearest = _tags(git, head, refs, history)
    heads = {
        found[1]: ref.symref.removeprefix(f"refs/remotes/{found[1]}/")
        for name, ref in refs.items()
        if ref.symref and (found := re.fullmatch("refs/remotes/(.+)/HEAD", name))
    }
    upstream = _upstream(branch, refs)
    clone = Clone(
        refs=_branches(branch, upstream, heads, refs),
        upstream=upstream,
        remote_heads=heads,
        tags=tags,
        deep=len(history.commits) > 1,
        shallow=history.shallow,
        ignores=_personal(git.cwd, config, "excludesfile", "ignore") + _rules(info / "exclude"),
        attributes=attributes,
        default_attributes=defaults,
        autocrlf=_autocrlf(git, config.get("core.autocrlf", "")),
        eol="crlf" if config.get("core.eol", "").lower() == "crlf" else "lf",
        file_mode=_is_on(config.get("core.filemode", "true")),
        ignore_case=_is_on(config.get("core.ignorecase")),
        lfs="lfs" in named and is_active("lfs", config),
        filters=sorted(shown(name) for name in named - {"lfs"} if is_needed(name, config)),
    )
    return clone, nearest


def _refs(git: Git) -> dict[str, _Ref]:
    form = "--format=" + " ".join(f"%({field})" for field in _FIELDS.split())
    listed = git.line("for-each-ref", form, "--sort=-taggerdate", "refs/heads", "refs/remotes", "refs/tags")
    rows = (line.split(" ", len(_Ref._fields)) for line in shown(listed).split("\n") if line)
    return {name: _Ref(*fields) for name, *fields in rows}


def _upstream(branch: str | None, refs: Mapping[str, _Ref]) -> tuple[str, str] | None:
    ref = refs.get(f"refs/heads/{branch}")
    if ref and ref.upstream.startswith(prefix := f"refs/remotes/{ref.remote}/"):
        return ref.remote, ref.upstream.removeprefix(prefix)
    return ("origin", branch) if branch else None


def _branches(
    branch: str | None, upstream: tuple[str, str] | None, heads: Mapping[str, str], refs: Mapping[str, _Ref]
) -> list[str]:
    """The person's branch, its upstream, and the trunk, against which a project's scripts compare."""
    trunks = [*heads.values(), "main", "master"]
    own = refs.get(f"refs/heads/{branch}")
    names: Iterable[str | None] = [
        branch and f"refs/heads/{branch}",
        own.upstream if own else None,
        upstream and f"refs/remotes/{'/'.join(upstream)}",
        *(f"refs/heads/{trunk}" for trunk in heads.values()),
        *(name for name in refs if re.sub("^refs/(heads|remotes/[^/]+)/", "", name) in trunks),
    ]
    return list(dict.fromkeys(filter(None, names)))


def _tags(git: Git, head: str, refs: Mapping[str, _Ref], history: History) -> tuple[list[Tag], str | None]:
    tags = []
    for name, ref in refs.items():
        if name.startswith("refs/tags/"):
            commit = git.line("rev-parse", f"{ref.id}^{{}}") if ref.peeled_kind == "tag" else ref.peeled or ref.id
            tags.append(Tag(name.removeprefix("refs/tags/"), commit, ref.kind == "tag"))
    if not tags or not (nearest := shown(git.line("describe", "--tags", "--abbrev=0", head, ok=(0, 128)))):
        return [], None
    return for_checkouts(git, head, tags, nearest, history), nearest


def _autocrlf(git: Git, value: str) -> Literal["true", "input", "false"]:
    """Both settings commit the same. `true` also writes CRLF, which is right only if the clone's files have it."""
    if value.lower() == "input":
        return "input"
    if not _is_on(value):
        return "false"
    rows = (row.partition("\t")[0].split() for row in split(git.run("ls-files", "--eol", "-z")))
    return "true" if any(row[:2] == ["i/lf", "w/crlf"] and "eol=crlf" not in row for row in rows) else "input"


def _is_on(value: str | None) -> bool:
    return (value or "").lower() not in ("", "false", "no", "off", "0")


def _personal(root: Path, config: Mapping[str, str], key: str, name: str) -> bytes:
    usual = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/{name}"
    return _rules(root / os.path.expanduser(config.get(f"core.{key}", usual)))  # noqa: PTH111 (never raises)


def _rules(path: Path) -> bytes:
    """A file of patterns, fit to have another after it. git too goes on without one that it cannot read."""
    with suppress(OSError):
        lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).split(b"\n")
        return b"".join(line + b"\n" for line in lines if line.strip() and not line.startswith(b"#"))
    return b""
