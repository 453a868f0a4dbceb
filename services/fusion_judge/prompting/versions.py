"""Which starting trees a prompt shows once, and which entries it tells from each."""

from collections.abc import Sequence

from msgspec import Struct

from fusion_contracts.artifacts.judging import PacketEntry
from fusion_judge.prompting import deltas
from fusion_judge.prompting.deltas import Delta

_WORTH = 400  # characters that a version must save, since explaining it takes some


class Version(Struct, frozen=True):
    diff: str  # against the base
    deltas: dict[str, Delta]  # by letter


def chosen(starts: Sequence[str], entries: Sequence[PacketEntry]) -> list[Version]:
    """The starts that shorten the prompt, the best first. An entry that none serves is shown whole."""
    left = {entry.label: files for entry in entries if starts and (files := deltas.files_of(entry.diff))}
    trees = {diff: files for diff in starts if (files := deltas.files_of(diff))}
    told = {(diff, label): deltas.between(trees[diff], files) for diff in trees for label, files in left.items()}

    def savings(diff: str) -> dict[str, int]:
        saved = {label: deltas.size(files) - told[diff, label].size for label, files in left.items()}
        return {label: amount for label, amount in saved.items() if amount > 0}

    def gain(diff: str) -> int:
        return sum(savings(diff).values()) - deltas.size(trees[diff])

    versions = []
    while trees and gain(best := max(trees, key=gain)) > _WORTH:
        served = savings(best)
        versions.append(Version(best, {label: told[best, label] for label in served}))
        left = {label: files for label, files in left.items() if label not in served}
    return versions
