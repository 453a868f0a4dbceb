"""The person's `pre-commit` and `commit-msg` hooks, run on the entry as a staged change."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.staging.stage import stage
from fusion_contracts import limits
from fusion_contracts.errors import BadInput, Conflict
from fusion_contracts.text import clip
from fusion_runtime.system.files import is_folder
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.objects import Commit
from fusion_workspace.git.paths import parents, shown, split
from fusion_workspace.git.process import Git

# A hook would write to these, and they were made from other code than the entry's.
_OUTPUT = {"build", "dist", "out", "target", "coverage", "htmlcov", "tmp", "log", "logs", ".next", ".tox", ".nox"}


def installed(repository: Repository) -> dict[str, Path]:
    """The hooks that `git commit` would run, in order. They are the clone's own, so no entry can replace one."""
    folder = repository.root / repository.git.line("rev-parse", "--git-path", "hooks")
    hooks = {name: folder / name for name in ("pre-commit", "commit-msg")}
    return {name: path for name, path in hooks.items() if path.is_file() and os.access(path, os.X_OK)}


def run(repository: Repository, hooks: dict[str, Path], commit: Commit, message: bytes, branch: str | None) -> bytes:
    """The message as the hooks leave it. `branch` is the one that the commit is for, if it stands at the base."""
    head = f"ref: refs/heads/{branch}" if branch else commit.parents[0]
    with stage(repository, repository.git, head, commit.tree) as git:
        try:
            git.run("checkout-index", "--all", "--index")
        except GitFailed as error:
            raise BadInput(f"git could not lay the commit out for your hooks: {error.reason}.") from error
        _lend_tools(repository, git.cwd)
        git_dir = Path(git.line("rev-parse", "--absolute-git-dir"))
        (file := git_dir / "COMMIT_EDITMSG").write_bytes(message)
        env = {**git.env, **_author(git), "GIT_INDEX_FILE": str(git_dir / "index"), "GIT_EDITOR": ":"}
        before = _changed(git, commit)
        for name, path in hooks.items():
            # Through a shell, as git runs a script that has no `#!` line.
            argv: list[str | Path] = ["sh", "-c", '"$0" "$@"', path]
            if name == "commit-msg":
                argv.append(file)
            status = subprocess.run(argv, cwd=git.cwd, env=env, stdin=subprocess.DEVNULL, stdout=2).returncode
            if changed := sorted(_changed(git, commit) - before):
                raise Conflict(
                    f"your {name} hook changed {clip(', '.join(map(shown, changed)), 300)}, and that is no longer what "
                    "was gated, so nothing was shipped. Make the hook's tool a check under [gate.checks] and "
                    "`fusion revise` the run, or ship the commit as it was gated with --no-verify."
                )
            if status:
                raise BadInput(
                    f"your {name} hook refused the commit, with exit status {status}, so nothing was shipped. "
                    f"Meet it with {'another --message' if name == 'commit-msg' else '`fusion revise`'}, "
                    "or skip it with --no-verify."
                )
            print(f"Your {name} hook passed.", file=sys.stderr)
        if not (message := file.read_bytes()).strip():
            raise BadInput("your commit-msg hook left the message empty, so nothing was shipped")
        return message


def _author(git: Git) -> dict[str, str]:
    name, _, rest = git.line("var", "GIT_AUTHOR_IDENT").partition(" <")
    return {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": rest.partition(">")[0]}


def _changed(git: Git, commit: Commit) -> set[str]:
    """The paths at which the index or the disk differs from the commit."""
    asked = ("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty")
    return {*split(git.run(*asked, "--cached", commit.id, "--")), *split(git.run(*asked))}


def _lend_tools(repository: Repository, folder: Path) -> None:
    """Give hooks the clone's ignored files, such as `node_modules`, `.venv` and husky's own scripts."""
    ignored = repository.git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for path in (each.removesuffix("/") for each in split(ignored)):
        source, target = repository.root / path, folder / path
        blocked = any(os.path.lexists(folder / above) and not is_folder(folder / above) for above in parents(path))
        if blocked or os.path.lexists(target) or source.name in _OUTPUT or "cache" in source.name:
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_folder(source):
            target.mkdir()  # a real one, which a pattern such as `node_modules/` matches
            for child in source.iterdir():
                (target / child.name).symlink_to(child)
        elif source.is_file() and source.stat().st_size <= limits.MIB and not source.is_symlink():
            shutil.copy(source, target)
        else:
            target.symlink_to(source)
