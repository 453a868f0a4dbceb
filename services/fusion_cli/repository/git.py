"""git as the person runs it."""

import os
from pathlib import Path

from fusion_workspace.git.process import Git

# Set inside hooks and `git rebase --exec`, where they would point every command at another repository.
_REDIRECTIONS = """
    GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES
    GIT_NAMESPACE GIT_PREFIX GIT_DIFF_OPTS
"""


def users_git(folder: Path) -> Git:
    """git with the user's own config and credentials."""
    env = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS.split()}
    return Git(folder, env).using(GIT_OPTIONAL_LOCKS="0", GIT_NO_REPLACE_OBJECTS="1", LANGUAGE="en")


def offline_git(folder: Path) -> Git:
    """The same, but a partial clone does not ask its remote for what it lacks."""
    return users_git(folder).using(GIT_ALLOW_PROTOCOL="none")


def commit_of(git: Git, ref: str) -> str | None:
    # Two steps, because `:/text` takes all that follows as its text.
    named = git.line("rev-parse", "--verify", "--quiet", "--end-of-options", ref, ok=(0, 1, 128))
    commit = named and git.line("rev-parse", "--verify", "--quiet", f"{named}^{{commit}}", ok=(0, 1, 128))
    return commit if commit.isalnum() else None


def has_folder(git: Git, commit: str, folder: str) -> bool:
    return git.line("cat-file", "-t", f"{commit}:{folder}", ok=(0, 128)) == "tree"
