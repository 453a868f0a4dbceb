"""What no entry may be, whether an agent or a patch made it."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from fusion_contracts import limits
from fusion_contracts.text import clip
from fusion_workspace.git.errors import BadEntry
from fusion_workspace.git.paths import shown

_NAME_BYTES = 255
_PATH_BYTES = 2048  # leaves room for the checkout's own path
_ADVICE = "If that is build output, add it to .gitignore or to `discard` under [gate]."


def check_count(changed: Collection[str]) -> None:
    if len(changed) > limits.ENTRY_FILES:
        tops = Counter(path[: path.find("/") + 1] for path in changed)
        [(top, count)] = tops.most_common(1)
        where = f"in {shown(top)}" if top else "at the top level"
        raise BadEntry(
            f"the entry changes {len(changed):,} files, and the limit is {limits.ENTRY_FILES:,}. "
            f"{count:,} are {where}. {_ADVICE}"
        )


def check_size(sizes: Mapping[str, int]) -> None:
    if (total := sum(sizes.values())) > limits.ENTRY_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise BadEntry(
            f"the files that the entry adds or changes hold {-(-total // limits.MIB):,} MiB, and the limit is "
            f"{limits.ENTRY_BYTES // limits.MIB} MiB. The largest is {shown(largest)}. {_ADVICE}"
        )


def check_lengths(written: Iterable[str]) -> None:
    for path in written:
        name = os.fsencode(path)
        if len(name) > _PATH_BYTES or max(map(len, name.split(b"/"))) > _NAME_BYTES:
            raise BadEntry(f"a path is too long to be checked out: {clip(shown(path), 200)}")


def submodule_changed(path: str) -> BadEntry:
    return BadEntry(
        f"the entry changes a submodule, at {shown(path)}, and a commit of this repository cannot carry that. "
        "Make the change in the submodule's own repository, and commit the new pointer before the run."
    )
