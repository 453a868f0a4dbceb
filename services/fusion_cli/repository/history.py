"""The commits before the base that `gate.history` asks for."""

from pathlib import Path

from msgspec import Struct

from fusion_workspace.git.process import PACK_OBJECTS, Git


class History(Struct, frozen=True):
    commits: set[str]  # the base too
    shallow: list[str]  # those whose parents are left out
    oldest: str  # where the line of first parents ends

    def write_pack(self, git: Git, head: str, path: Path) -> None:
        wanted = [*(f"--shallow {commit}" for commit in self.shallow), head, f"^{head}^{{tree}}", ""]
        with path.open("wb") as file:
            git.run(*PACK_OBJECTS, stdin="\n".join(wanted).encode(), stdout=file)


def history_of(git: Git, common_dir: Path, head: str, depth: int) -> History:
    """Every commit within `depth` steps of the base, as `git clone --depth` counts them."""
    if not depth:
        return History({head}, [head], head)
    rows = map(str.split, git.line("rev-list", "--parents", head, "--").splitlines())
    parents = {row[0]: row[1:] for row in rows}
    held, edge = {head}, {head}
    while edge and (depth := depth - 1) >= 0:
        edge = {parent for commit in edge for parent in parents[commit]} - held
        held |= edge
    cut = {commit for commit in edge if not held.issuperset(parents[commit])}
    if (common_dir / "shallow").exists():
        cut |= held.intersection((common_dir / "shallow").read_text().split())
    oldest = head
    while oldest not in cut and parents[oldest]:
        oldest = parents[oldest][0]
    return History(held, sorted(cut), oldest)
