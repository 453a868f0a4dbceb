"""Ids, letters and draws. All derive from the run's secret, so any lead can repeat them and no one else can."""

import hmac
from collections.abc import Iterable


def derive(secret: bytes, *purpose: object) -> str:
    return hmac.digest(secret, "/".join(map(str, purpose)).encode(), "sha256").hex()


def shuffled(secret: bytes, entries: Iterable[str], *purpose: object) -> list[str]:
    return sorted(entries, key=lambda entry: derive(secret, *purpose, entry))


def letter(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    before, last = divmod(index, 26)
    return (letter(before - 1) if before else "") + chr(ord("A") + last)


def labels(secret: bytes, entries: Iterable[str], round: int, seat: int) -> dict[str, str]:
    """One judge's letters for one round."""
    return {letter(index): entry for index, entry in enumerate(shuffled(secret, entries, "letters", round, seat))}
