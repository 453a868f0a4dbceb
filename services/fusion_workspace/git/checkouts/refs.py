"""A checkout's branches and tags. It works on a branch of its own, so that the clone's stay at the base."""

import re
from pathlib import Path

from fusion_contracts.artifacts.trees import Clone
from fusion_workspace.git import objects
from fusion_workspace.git.objects import Commit
from fusion_workspace.git.paths import parents

BRANCH = "fusion-entry"
_USUAL = ("refs/heads/main", "refs/remotes/origin/main")
# What git-check-ref-format(1) forbids. Names come from the submitter.
_BAD_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^/|[/.]$|^$|[^/]{241}|.{1000}")


def write(git_dir: Path, clone: Clone, base: Commit, head: str) -> None:
    refs = {f"refs/heads/{BRANCH}": head}

    def add(name: str, target: str) -> None:
        # git cannot have both `a` and `a/b`.
        taken = any(name == other or name in parents(other) or other in parents(name) for other in refs)
        if not taken and not _BAD_REF.search(name):
            refs[name] = target

    for name in (*clone.refs, *_USUAL):
        if name.startswith(("refs/heads/", "refs/remotes/")):
            add(name, base.id)
    for remote, branch in ({"origin": "main"} | clone.remote_heads).items():
        if (target := f"refs/remotes/{remote}/{branch}") in refs and not _BAD_REF.search(remote):
            (git_dir / "refs/remotes" / remote).mkdir(parents=True, exist_ok=True)
            (git_dir / "refs/remotes" / remote / "HEAD").write_bytes(f"ref: {target}\n".encode())
    for rank, tag in enumerate(clone.tags):
        if _BAD_REF.search(tag.name):
            continue
        target = tag.commit
        if tag.annotated:
            tagger = objects.signature(max(base.date, len(clone.tags)) - rank)  # `git describe` prefers the newest
            body = f"object {tag.commit}\ntype commit\ntag {tag.name}\ntagger {tagger}\n\n{tag.name}\n"
            target = objects.write_loose(git_dir, "tag", body.encode(), objects.algorithm_of(base.id))
        refs[f"refs/tags/{tag.name}"] = target
    (git_dir / "packed-refs").write_bytes("".join(f"{refs[name]} {name}\n" for name in sorted(refs)).encode())


def tracking(clone: Clone) -> str:
    """The config by which `@{upstream}` resolves. A remote has no address, since one may hold a password."""
    usable = clone.upstream and not _BAD_REF.search("/".join(clone.upstream))
    remote, branch = (part.replace('"', '\\"') for part in ((usable and clone.upstream) or ("origin", "main")))
    return (
        f'[remote "{remote}"]\nfetch = "+refs/heads/*:refs/remotes/{remote}/*"\n'
        f'[branch "{BRANCH}"]\nremote = "{remote}"\nmerge = "refs/heads/{branch}"\n'
    )
