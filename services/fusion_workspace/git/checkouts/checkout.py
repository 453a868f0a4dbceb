"""Writes trees to disk."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fusion_contracts.artifacts.trees import Clone
from fusion_runtime.system.files import remove_tree
from fusion_workspace.git import objects
from fusion_workspace.git.cache import Extras
from fusion_workspace.git.checkouts import refs
from fusion_workspace.git.objects import Commit, Listing
from fusion_workspace.git.paths import joined, parents, reachable
from fusion_workspace.git.process import Database, Git, listed, working_in

_DEFAULT_ATTRIBUTES = "info/default-attributes"
_CONFIG = f"""\
bare = false
[user]
name = {objects.NAME}
email = {objects.EMAIL}
[gc]
auto = 0
"""


def write_git_dir(git_dir: Path, base: Commit, head: str, packs: Iterable[Path], clone: Clone) -> None:
    """Write a repository that has these packs and nothing else."""
    config = _CONFIG + refs.tracking(clone) + _settings(clone, f".git/{_DEFAULT_ATTRIBUTES}")
    shallow = "\n".join(clone.shallow) if clone.deep else base.id if base.parents else None
    objects.init_git_dir(git_dir, objects.algorithm_of(base.id), config, shallow=shallow, branch=refs.BRANCH)
    for pack in packs:
        for part in (pack, pack.with_suffix(".idx")):
            # A copy: through a hard link, an agent could rewrite the base for every other job.
            shutil.copyfile(part, git_dir / "objects/pack" / part.name)
    refs.write(git_dir, clone, base, head)
    _write_rules(git_dir, clone)


def converting(database: Database, clone: Clone) -> Git:
    """git that converts files as the clone does. It has a folder of its own, so that no diff obeys those rules."""
    if not (clone.attributes or clone.default_attributes) and _settings(clone, "") == _settings(Clone(), ""):
        return database.git
    folder = Database(database.spare("clone"), database.algorithm).folder
    with (folder / "config").open("ab") as config:
        config.write(os.fsencode(_settings(clone, listed([folder / _DEFAULT_ATTRIBUTES]))))
    _write_rules(folder, clone)
    return database.git.using(GIT_DIR=folder, GIT_OBJECT_DIRECTORY=database.folder / "objects")


def _settings(clone: Clone, attributes_file: str) -> str:
    named = f"attributesFile = {attributes_file}\n" if clone.default_attributes else ""
    return f"[core]\nautocrlf = {clone.autocrlf}\neol = {clone.eol}\nfileMode = {str(clone.file_mode).lower()}\n{named}"


def _write_rules(git_dir: Path, clone: Clone) -> None:
    (git_dir / "info").mkdir()
    rules = {"info/exclude": clone.ignores, "info/attributes": clone.attributes}
    for name, text in (rules | {_DEFAULT_ATTRIBUTES: clone.default_attributes}).items():
        if text:
            (git_dir / name).write_bytes(text)


def write_filling(database: Database, extras: Extras, filling: Listing, dest: Path) -> None:
    """Write submodule and LFS content as it is stored."""
    if not filling:
        return
    index, sources = database.spare("index"), listed([extras.pack.objects] if extras.pack else [])
    git = database.git.using(GIT_INDEX_FILE=index, GIT_ALTERNATE_OBJECT_DIRECTORIES=sources)
    git.run("update-index", "-z", "--index-info", stdin=objects.index_info(filling, database.algorithm))
    write_from_index(database, index, filling, dest, git)


def write_from_index(database: Database, index: Path, wanted: Iterable[str], dest: Path, git: Git) -> None:
    """Write these paths under the attributes of the index, whatever `dest` says."""
    empty = database.spare("empty")  # a work tree with no attributes of its own
    empty.mkdir()
    git = working_in(git, empty).using(GIT_INDEX_FILE=index)
    git.run("checkout-index", "--force", f"--prefix={dest}/", "-z", "--stdin", stdin=joined(wanted))


def remove(dest: Path, path: str) -> None:
    """Remove whatever is at `path`, and the folders that this empties. No link is followed."""
    if not reachable(dest, path):
        return
    remove_tree(dest / path)
    with suppress(OSError):
        for folder in reversed(list(parents(path))):
            (dest / folder).rmdir()
