"""A temporary worktree of the person's repository, in which their filters and hooks meet the entry.

It shares their objects, refs and config. It has an index and files of its own, and `git worktree list` never shows it.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_cli.repository.repository import Repository
from fusion_workspace.git.process import Git

_SHARED = ("hooks", "git-crypt")  # which programs look for in a worktree's own git folder
_WHOLE = "'core.sparseCheckout=false' 'core.fsmonitor=false' 'core.splitIndex=false' 'submodule.recurse=false'"


@contextmanager
def stage(repository: Repository, git: Git, head: str, tree: str) -> Iterator[Git]:
    """git in an empty worktree whose index holds `tree`. `head` is a commit, or `ref: ` and a branch."""
    with TemporaryDirectory(prefix="fusion-ship-") as scratch:
        git_dir, folder = Path(scratch, "git").resolve(), Path(scratch, "work", repository.root.name).resolve()
        git_dir.mkdir()
        folder.mkdir(parents=True)
        (git_dir / "commondir").write_bytes(bytes(repository.common_dir) + b"\n")
        (git_dir / "HEAD").write_bytes(os.fsencode(head) + b"\n")
        (folder / ".git").write_bytes(b"gitdir: " + bytes(git_dir) + b"\n")
        for name in _SHARED:
            if (repository.common_dir / name).exists():
                (git_dir / name).symlink_to(repository.common_dir / name)
        if (own := repository.root / git.line("rev-parse", "--git-path", "config.worktree")).is_file():
            shutil.copyfile(own, git_dir / own.name)
            git.run("config", "--file", git_dir / own.name, "--unset-all", "core.worktree", ok=(0, 5))
        settings = f"{git.env.get('GIT_CONFIG_PARAMETERS', '')} {_WHOLE}".strip()
        staged = Git(folder, git.env).using(GIT_CONFIG_PARAMETERS=settings, GIT_LFS_SKIP_SMUDGE="1", PWD=folder)
        staged.run("read-tree", tree)
        yield staged
