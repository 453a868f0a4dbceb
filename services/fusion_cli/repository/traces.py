"""What a clone's history shows of runs: where their commits are, which were reverted, and whose branch has moved."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fusion_cli.repository.git import commit_of, offline_git
from fusion_cli.repository.repository import Repository
from fusion_contracts.api.reports import Rate
from fusion_contracts.api.views import RunSummary, RunView
from fusion_contracts.artifacts.trees import RUN_TRAILER
from fusion_workspace import diffs
from fusion_workspace.git.process import Git

# Not only in the last paragraph, since a squash puts several messages into one.
_TRAILER = re.compile(rf"(?m)^[ \t]*{RUN_TRAILER}: ([0-9a-f]{{12}})\s*$")
_REVERT = re.compile(r"This reverts commit ([0-9a-f]{7,64})(?:, reversing\s+changes made to ([0-9a-f]{7,64}))?")


def runs_in(message: bytes) -> list[str]:
    """The runs that a commit's message names in trailers."""
    return _TRAILER.findall(message.decode(errors="replace"))


def commit_at(folder: Path, name: str) -> tuple[str, bytes] | None:
    """The id and the message of the commit that git knows by this name."""
    git = offline_git(folder)
    commit = commit_of(git, name)
    return (commit, git.run("cat-file", "commit", commit).partition(b"\n\n")[2]) if commit else None


def version_under(git: Git, tree: str, base: str, tip: str) -> str | None:
    """The commit in the history of `tip` that has this tree, on this base."""
    history = git.line("rev-list", "--ancestry-path", "--format=%H %T %P", f"{base}..{tip}", "--")
    return next((ids[0] for ids in map(str.split, history.splitlines()) if ids[1:] == [tree, base]), None)


def version_of(clone: Repository, view: RunView) -> str | None:
    """The run's selected commit or a twin, in the history of the clone's `head`."""
    tree = next((entry.tree for entry in view.entries if view.selected and entry.id == view.selected.entry), None)
    return version_under(clone.git, tree, view.base, clone.head) if tree and clone.has_commit(view.base) else None


def holding(clone: Repository, line: Sequence[RunView]) -> list[str]:
    """The same for all of these runs, and then what a squash, a rebase or a cherry-pick has made of their commits."""
    found = [version_of(clone, view) for view in line]
    trailers = [f"--grep={RUN_TRAILER}: {view.run}" for view in line]
    since = [f"^{line[0].base}"] if clone.has_commit(line[0].base) else []
    found += clone.git.line("rev-list", "--fixed-strings", *trailers, clone.head, *since, "--").split()
    for shipped in {each.commit for view in line for each in view.shipments}:
        found += _copies(clone, shipped)
    return list(dict.fromkeys(filter(None, found)))


def _copies(clone: Repository, commit: str) -> list[str]:
    """The commits under `head` that make this one's change. A forge's squash may drop the trailer."""

    def patch(of: str) -> bytes:
        return clone.git.run("diff-tree", "-r", "-p", "--no-commit-id", "--no-renames", of)

    if not clone.has_commit(commit):
        return []
    marked = clone.git.line("rev-list", "--cherry-mark", "--right-only", f"{commit}...{clone.head}", "--").split()
    alike = [each.removeprefix("=") for each in marked if each.startswith("=")]
    return [each for each in alike if not diffs.differing(patch(commit), patch(each))]  # git overlooks white space


def is_undone(git: Git, commit: str, tip: str) -> bool:
    """Whether the history of `tip` has reverted the commit."""
    return commit in undone(git, f"{commit}..{tip}")


def reverted(shipped: Sequence[RunSummary], folder: Path) -> Rate | None:
    """Of these runs' changes in the history of HEAD, those that `git revert` has undone. None if it has none."""
    git = offline_git(folder)
    held = set(git.line("rev-list", "HEAD", "--", ok=(0, 128)).split()) if shipped else set()
    if not held:
        return None
    commits = {run.run: held.intersection(each.commit for each in run.shipments) for run in shipped}
    for commit, message in _saying(git, f"{RUN_TRAILER}: ", "HEAD"):
        for run in commits.keys() & runs_in(message):
            commits[run].add(commit)
    gone = undone(git, "HEAD")
    found = [ids for ids in commits.values() if ids]
    return Rate(sum(ids <= gone for ids in found), len(found)) if found else None


def undone(git: Git, history: str) -> set[str]:
    """The commits that the reverts in this range have taken out."""
    found: set[str] = set()
    for commit, message in _saying(git, "This reverts commit ", history):
        if commit not in found:  # a revert that was itself reverted is known by now
            for target, mainline in _REVERT.findall(message.decode(errors="replace")):
                taken_out = (target, f"^{mainline}") if mainline else ("--no-walk", target)
                found.update(git.line("rev-list", *taken_out, "--", ok=(0, 128)).split())
    return found


def _saying(git: Git, words: str, history: str) -> list[tuple[str, bytes]]:
    """Each commit whose message has these words, with that message, newest first."""
    listed = git.run("rev-list", "--topo-order", "--format=%B%x00", "--fixed-strings", f"--grep={words}", history, "--")
    return [(record.split()[1].decode(), record) for record in listed.split(b"\0")[:-1]]


def moved(runs: Iterable[RunSummary], folder: Path) -> set[str]:
    """The waiting runs whose branch is no longer at their base, as far as the clone in this folder has both."""
    waiting = {run.run: (run.base, run.branch) for run in runs if run.state == "ready" and run.open}
    return _moved(waiting, folder)


def has_moved(view: RunView) -> bool:
    """The same of one run, here or in the clone that it started in."""
    waiting = {view.run: (view.base, view.origin.branch)} if view.state == "ready" and not view.replaced_by else {}
    return bool(_moved(waiting, Path(view.origin.path or ".")) or _moved(waiting, Path()))


def _moved(waiting: Mapping[str, tuple[str | None, str | None]], folder: Path) -> set[str]:
    known = {run: (base, branch) for run, (base, branch) in waiting.items() if base and branch and branch.isprintable()}
    if not known or not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        return set()
    asked = "".join(f"{base}\nrefs/heads/{branch}\n" for base, branch in known.values()).encode()
    ids = offline_git(folder).line("cat-file", "--batch-check=%(objectname)", stdin=asked, ok=(0, 128)).splitlines()
    pairs = zip(known, ids[::2], ids[1::2], strict=False)  # git answers nothing outside a repository
    return {run for run, base, tip in pairs if base.isalnum() and tip.isalnum() and base != tip}
