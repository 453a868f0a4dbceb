"""Writes trees to disk."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fusion_contracts.artifacts.trees import Clone, Tag
from fusion_runtime.system.files import is_folder
from fusion_workspace.git import objects, refs
from fusion_workspace.git.cache import Extras
from fusion_workspace.git.objects import Commit, Listing
from fusion_workspace.git.paths import joined, parents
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


def write_git_dir(
    git_dir: Path, base: Commit, head: str, tag: str | None, packs: Iterable[Path], clone: Clone | None
) -> None:
    """Write a repository that has these packs and nothing else. `tag` serves a base that came with no `clone`."""
    clone = clone or Clone(tags=[Tag(tag, base.id)] if tag else [])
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
    # Written beside an empty work tree, so that the outer repository's attributes do not convert it.
    empty = database.spare("empty")
    empty.mkdir()
    git = working_in(database.git, empty).using(
        GIT_INDEX_FILE=database.spare("index"),
        GIT_ALTERNATE_OBJECT_DIRECTORIES=listed([extras.pack.objects] if extras.pack else []),
    )
    git.run("update-index", "-z", "--index-info", stdin=objects.index_info(filling, database.algorithm))
    git.run("checkout-index", "--all", "--force", f"--prefix={dest}/")


def write_from_index(database: Database, index: Path, wanted: Iterable[str], dest: Path, git: Git) -> None:
    """Write these paths under the attributes of the index, whatever `dest` says."""
    empty = database.spare("empty")
    empty.mkdir()
    git = working_in(git, empty).using(GIT_INDEX_FILE=index)
    git.run("checkout-index", "--force", f"--prefix={dest}/", "-z", "--stdin", stdin=joined(wanted))


def clear_way(dest: Path, path: str) -> None:
    """Remove a file or link that stands where `path` needs a folder."""
    if obstacle := _first_non_folder(dest, path):
        obstacle.unlink(missing_ok=True)


def remove(dest: Path, path: str) -> None:
    """Remove whatever is at `path`, and the folders that this empties. No link is followed."""
    if _first_non_folder(dest, path):
        return
    target = dest / path
    if is_folder(target):
        shutil.rmtree(target)
    else:
        target.unlink(missing_ok=True)
    with suppress(OSError):
        for folder in reversed(list(parents(path))):
            (dest / folder).rmdir()


def _first_non_folder(dest: Path, path: str) -> Path | None:
    return next((dest / folder for folder in parents(path) if not is_folder(dest / folder)), None)
