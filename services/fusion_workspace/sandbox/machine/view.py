"""What a command sees of the filesystem: an allow-list in which the most specific rule wins."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

Access = Literal["read", "write", "hide"]

_MAX_LINKS = 40


class View(Struct):
    rules: dict[Path, Access] = {}  # by real path
    links: dict[Path, str] = {}  # the symlinks that lead to them

    def copy(self) -> "View":
        return View(dict(self.rules), dict(self.links))

    def follow(self, path: Path) -> Path | None:
        """The real path, noting each symlink on the way.

        None if there is nothing there, or if the way leads through a link that the command itself could have
        made: following that would let one command choose what the next may read.
        """
        real, left, hops = Path("/"), list(reversed(path.absolute().parts[1:])), 0
        while left:
            name = left.pop()
            step = real.parent if name == ".." else real / name
            try:
                target = step.readlink()
            except OSError:
                real = step
                continue
            hops += 1
            if hops > _MAX_LINKS or self.access(real) == "write":
                return None
            self.links[step] = str(target)
            if target.is_absolute():
                real = Path("/")
            left.extend(reversed(target.parts[target.is_absolute() :]))
        return real if os.access(real, os.F_OK) else None

    def allow(self, path: Path, access: Literal["read", "write"] = "read") -> None:
        real = self.follow(path)
        if real is None or self.access(real) in (access, "write"):
            return
        if access == "write" or self.rules.get(real) != "hide":
            self.rules[real] = access

    def hide(self, path: Path) -> None:
        self.rules[Path(os.path.realpath(path))] = "hide"

    def access(self, real: Path) -> Access | None:
        """The rule that governs a real path. None, like "hide", means that it cannot be read."""
        return self.rules.get(real) or self.inherited(real)

    def inherited(self, real: Path) -> Access | None:
        return next((self.rules[parent] for parent in _parents(real) if parent in self.rules), None)

    def effective(self) -> list[tuple[Path, Access]]:
        """The rules that change something, outermost first."""
        return [
            (path, access)
            for path, access in sorted(self.rules.items())
            if access != (self.inherited(path) or "hide") and (access != "hide" or os.access(path, os.F_OK))
        ]


@lru_cache(maxsize=1024)
def _parents(path: Path) -> tuple[Path, ...]:
    return tuple(path.parents)
