"""The servers that a project's `setup` may reach, and that its agents may."""

from collections.abc import Iterable
from pathlib import Path


class BaseHosts:
    """The servers that the base's `setup` has reached on this machine. No entry's code ever adds to them."""

    def __init__(self, cache: Path, name: str) -> None:
        self._file = cache / "hosts" / name

    @property
    def known(self) -> bool:
        return self._file.exists()

    def read(self) -> list[str]:
        return self._file.read_text().split() if self.known else []

    def add(self, reached: Iterable[str]) -> None:
        """They add up, since a later `setup` finds its downloads in the cache and reaches fewer."""
        self._file.parent.mkdir(parents=True, exist_ok=True)
        new = sorted(set(reached) - set(self.read()))
        with self._file.open("a") as file:
            file.write("".join(f"{host}\n" for host in new))
