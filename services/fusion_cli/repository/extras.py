"""The submodule and LFS content of the user's HEAD, from what is already on this machine."""

from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from fusion_cli.repository.git import offline_git, users_git
from fusion_contracts.text import counted
from fusion_runtime.system.files import digest_of_file
from fusion_workspace.git import cache, objects
from fusion_workspace.git.checkouts.filters import POINTER, POINTER_BYTES
from fusion_workspace.git.objects import GITLINK, SYMLINK, Leaf, Listing
from fusion_workspace.git.paths import shown
from fusion_workspace.git.process import PACK_OBJECTS, Database, Git, listed


class Found(Struct):
    algorithm: str
    object_dirs: list[Path] = []
    leaves: dict[str, Leaf] = {}  # submodules' files
    large: dict[str, tuple[str, Path]] = {}  # LFS files: mode, and where the content is
    absent_submodules: list[str] = []
    absent_large: list[str] = []

    def warnings(self) -> list[str]:
        kinds = (
            (self.absent_submodules, "submodule", "empty", "git submodule update --init --recursive"),
            (self.absent_large, "LFS file", "a pointer", "git lfs pull"),
        )
        return [
            f"this machine lacks the content of {counted(len(paths), kind)} ({_some(paths)}), so in checkouts "
            f"{'it' if len(paths) == 1 else 'each'} will be {state}. `{fix}` fetches it."
            for paths, kind, state, fix in kinds
            if paths
        ]

    def write_pack(self, path: Path) -> None:
        with TemporaryDirectory(dir=path.parent) as scratch, path.open("wb") as file:
            database = Database(Path(scratch), self.algorithm, over=self.object_dirs)
            git, leaves = database.git, dict(self.leaves)
            # Quoted as for a list of folders, since these paths too may hold any character.
            sources = "".join(listed([source]) + "\n" for _, source in self.large.values())
            blobs = git.line(
                "hash-object", "-w", "--no-filters", "--stdin-paths", stdin=sources.encode(errors="surrogateescape")
            )
            for (name, (mode, _)), blob in zip(self.large.items(), blobs.split(), strict=True):
                leaves[name] = Leaf(mode, blob)
            git.run("update-index", "-z", "--index-info", stdin=objects.index_info(leaves, self.algorithm))
            body = objects.commit_body(git.line("write-tree"), None, 0, cache.FORMAT)
            commit = objects.write_loose(database.folder, "commit", body, self.algorithm)
            git.run(*PACK_OBJECTS, stdin=f"{commit}\n".encode(), stdout=file)


def may_have_extras(git: Git, commit: str) -> bool:
    listing = _listing(git, commit)
    return bool(cache.submodules(listing)) or _uses_lfs(git, listing)


def find_extras(git: Git, git_dir: Path, commit: str) -> Found:
    found = Found(objects.algorithm_of(commit))
    _gather(found, git, git_dir, commit, "")
    return found


def _gather(found: Found, git: Git, git_dir: Path, commit: str, prefix: str) -> None:
    listing = _listing(git, commit)
    if prefix:
        found.object_dirs.append(git_dir / "objects")
        found.leaves |= {prefix + path: leaf for path, leaf in listing.items() if leaf.mode != GITLINK}
    if _uses_lfs(git, listing):
        _gather_large(found, git, git_dir, listing, prefix)
    for path in sorted(cache.submodules(listing)):
        if inner_dir := _submodule_dir(git.cwd / path, listing[path].id):
            _gather(found, users_git(git.cwd / path), inner_dir, listing[path].id, f"{prefix}{path}/")
        else:
            found.absent_submodules.append(prefix + path)


def _submodule_dir(folder: Path, commit: str) -> Path | None:
    """The git folder of a submodule that has this commit, whichever one it has checked out."""
    if not (folder / ".git").exists():
        return None
    git = offline_git(folder)
    answers = git.line("rev-parse", "--git-common-dir", "--verify", "--quiet", f"{commit}^{{commit}}", ok=(0, 1, 128))
    git_dir, _, verified = answers.rpartition("\n")
    return folder / git_dir if verified == commit else None


def _gather_large(found: Found, git: Git, git_dir: Path, listing: Listing, prefix: str) -> None:
    files = {path: leaf for path, leaf in listing.items() if leaf.mode not in (GITLINK, SYMLINK)}
    sizes = git.sizes(leaf.id for leaf in files.values())
    small = [path for path, size in zip(files, sizes, strict=True) if size in POINTER_BYTES]
    storage = git_dir / (git.line("config", "--type=path", "lfs.storage", ok=(0, 1)) or "lfs") / "objects"
    for path, blob in zip(small, git.blobs(files[path].id for path in small), strict=True):
        if pointer := POINTER.fullmatch(blob):
            name, size = pointer[1].decode(), int(pointer[2])
            stored, working = storage / name[:2] / name[2:4] / name, git.cwd / path
            if _has_size(stored, size):
                found.large[prefix + path] = files[path].mode, stored
            elif _has_size(working, size) and digest_of_file(working) == f"sha256:{name}":
                found.large[prefix + path] = files[path].mode, working
            else:
                found.absent_large.append(prefix + path)


def _listing(git: Git, commit: str) -> Listing:
    return objects.parse_listing(git.run("ls-tree", "-r", "-z", "--full-tree", commit))


def _uses_lfs(git: Git, listing: Listing) -> bool:
    rules = (leaf for path, leaf in listing.items() if path.rpartition("/")[2] == ".gitattributes")
    return any(b"filter=lfs" in text for text in git.blobs(leaf.id for leaf in rules if leaf.mode != GITLINK))


def _has_size(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size


def _some(paths: list[str]) -> str:
    return ", ".join(map(shown, paths[:3])) + (", …" if len(paths) > 3 else "")
