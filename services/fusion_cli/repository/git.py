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
