"""Git's unfinished operations. Aborting or finishing one resets its branch, and so drops what was merged meanwhile."""

from pathlib import Path

from fusion_cli.repository.repository import Repository
from fusion_contracts.errors import Conflict

# These detach HEAD, and keep the names of their branches in a file.
_NAMING = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
# These work on the branch that is checked out.
_HEADS = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_FOLDERS = {"rebase-apply": "am", "rebase-merge": "rebase", "sequencer": "cherry-pick"}


def check_at_rest(repository: Repository, branch: str) -> None:
    """Refuse if any worktree is in the middle of an operation on the branch."""
    for git_dir in (repository.common_dir, *repository.common_dir.glob("worktrees/*")):
        if command := _unfinished(repository, git_dir, branch):
            ending = "git bisect reset" if command == "bisect" else f"git {command} --abort"
            raise Conflict(
                f"{_worktree(git_dir)}: `git {command}` is under way on {branch}, and could drop the commit, so "
                f"nothing was merged. Finish it, or end it with `{ending}`, and ship again."
            )


def _unfinished(repository: Repository, git_dir: Path, branch: str) -> str | None:
    ref, git, there = f"refs/heads/{branch}", repository.git, f"--git-dir={git_dir}"
    for name, command in _NAMING.items():
        if {ref, branch}.intersection(_lines(git_dir / name)):
            return command
    if git.line(there, "symbolic-ref", "--quiet", "HEAD", ok=(0, 1, 128)) != ref:
        return None
    for name, command in _HEADS.items():
        if git.attempt(there, "rev-parse", "--quiet", "--verify", name).returncode == 0:
            return command
    return next((command for name, command in _FOLDERS.items() if (git_dir / name).is_dir()), None)


def _worktree(git_dir: Path) -> Path:
    linked = _lines(git_dir / "gitdir")
    return (git_dir / linked[0]).resolve().parent if linked else git_dir.parent


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="surrogateescape").splitlines() if path.is_file() else []
