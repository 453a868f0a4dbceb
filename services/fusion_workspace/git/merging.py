"""A three-way merge of trees, with git's own handling of renames, attributes and conflicts."""

import re

from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.paths import joined, shown, split
from fusion_workspace.git.process import Database, Git, reason_in, working_in

_NEW, _CHANGE = "new base", "the change"
# `conflict-marker-size` sets a marker's length, and a path follows the label where a file was renamed.
MARKER = re.compile(rf"(<+ {_NEW}|>>+ {_CHANGE})(:.*)?\s*")


def merge(database: Database, git: Git, old: str, new: str, change: str) -> tuple[str, list[str]]:
    """The tree `new` with what `change` did to `old`, and the paths that conflict. Those hold git's markers."""
    folder = database.spare("merge")
    folder.mkdir()
    # `merge-tree --write-tree` needs git 2.38. This writes to the empty folder only the files that it has to merge.
    labels = {f"GITHEAD_{new}": _NEW, f"GITHEAD_{change}": _CHANGE}
    git = working_in(git, folder).using(GIT_INDEX_FILE=database.spare("index"), **labels)
    git.run("read-tree", new)
    done = git.attempt("merge-recursive", old, "--", new, change)
    unmerged = split(git.run("ls-files", "-u", "-z"))
    conflicts = list(dict.fromkeys(line.partition("\t")[2] for line in unmerged))
    if done.returncode and not conflicts:
        raise GitFailed("merge-recursive", reason_in(done.stderr or done.stdout))
    if conflicts:
        # A file that a folder has displaced lies under a new name, which the index does not know.
        displaced = split(git.run("ls-files", "--others", "-z"))
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=joined(conflicts))
        left = [path for path in conflicts if (folder / path).is_file() or (folder / path).is_symlink()]
        git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=joined([*left, *displaced]))
        _keep_unmarked_changes(git, unmerged)
    return git.line("write-tree"), [shown(path) for path in conflicts]


def _keep_unmarked_changes(git: Git, unmerged: list[str]) -> None:
    """Where git can write no markers it leaves the new base's side, and drops the change. This takes the change's."""
    sides: dict[tuple[str, str], str] = {}
    for line in unmerged:
        facts, _, path = line.partition("\t")
        blob, _, stage = facts.rpartition(" ")
        sides[path, stage] = blob
    staged = set(split(git.run("ls-files", "-s", "-z")))
    taken = [
        f"{blob} 0\t{path}"
        for (path, stage), blob in sides.items()
        if stage == "3" and f"{sides.get((path, '2'))} 0\t{path}" in staged
    ]
    if taken:
        git.run("update-index", "-z", "--index-info", stdin=joined(taken))
