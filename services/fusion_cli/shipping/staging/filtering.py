"""Makes sure that each file ships as the person's clean filters would have stored it."""

from pathlib import Path

from fusion_cli.repository.clone import config_of, is_active, is_needed
from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.staging.stage import stage
from fusion_workspace.git import objects
from fusion_workspace.git.checkouts import filters
from fusion_workspace.git.objects import Commit
from fusion_workspace.git.process import Git


def unfiltered(repository: Repository, git: Git, commit: Commit) -> dict[str, str]:
    """The files that `git add` would have stored otherwise, each with its filter. It gives LFS the new content.

    `git` has the commit's pack, and no other, in an object folder of its own.
    """
    [base], config = commit.parents, config_of(git)
    files = filters.files_in(objects.parse_edits(git.run("diff-tree", "-r", "-z", "--no-renames", base, commit.id)))
    with stage(repository, git, base, base) as staged:
        before = filters.of_paths(staged, files)
        staged.run("read-tree", commit.tree)
        now = {path: name for path, name in filters.of_paths(staged, files).items() if is_needed(name, config)}
        # Taking a secret's line out of .gitattributes does not make it fit to ship.
        faults = {path: name for path, name in before.items() if name not in ("lfs", now.get(path))}
        faults = {path: name for path, name in faults.items() if is_needed(name, config)}
        indexes = Path(git.env["GIT_OBJECT_DIRECTORY"], "pack").glob("*.idx") if "lfs" in now.values() else ()
        contents = {pointer: blob for index in indexes for pointer, blob in filters.carried(git, index).items()}
        if now:
            staged.attempt("checkout-index", "--all")  # a filter may be a script of the project's
        for path, name in now.items():
            blob = files[path].id
            if not is_active(name, config) or _cleaned(staged, path, contents.get(blob)) != blob:
                faults[path] = name
    return faults


def _cleaned(staged: Git, path: str, content: str | None) -> str:
    """The blob that `git add` makes of a file, after a checkout. Empty if a filter fails."""
    if content:
        (staged.cwd / path).parent.mkdir(parents=True, exist_ok=True)
        with (staged.cwd / path).open("wb") as file:
            staged.run("cat-file", "blob", content, stdout=file)
    elif staged.attempt("checkout-index", "--force", "--", path).returncode:
        return ""
    return staged.line("hash-object", "--", path, ok=(0, 128))
