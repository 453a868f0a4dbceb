"""JUnit reports: finding and reading them, and what is wrong with one."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from fusion_contracts.limits import MIB
from fusion_contracts.text import clip, counted
from fusion_gate import files
from fusion_gate.patterns import matcher, some
from fusion_gate.reports import junit_xml
from fusion_gate.reports.cases import UNLOADED, Cases, further, owner
from fusion_runtime.system.files import Fingerprint, fingerprint, walk
from fusion_workspace.git.paths import escaped, reachable

_REPORT_BYTES = 64 * MIB
_NAME_CHARS = 500
_INSTALLED = ("node_modules", ".venv")


class BadReport(Exception):
    """A report that is missing, or cannot be believed."""


class Reports:
    """The reports that one command writes at a pattern, which is meant from the folder `dir`."""

    def __init__(self, checkout: Path, pattern: str, dir: str = "") -> None:
        self._checkout, self._pattern = checkout, _within(dir, pattern) if dir else pattern
        self._dir = dir
        self._kept: dict[str, Fingerprint] = {}
        self.paths: list[str] = []  # those that were read
        self.messages: dict[str, str] = {}  # what each failed case says, as it stands in its report

    def clear(self, spare: Callable[[str], bool]) -> None:
        """Remove reports that were committed, or left by an earlier command. What stays counts only if rewritten."""
        for path in _matching(self._checkout, self._pattern):
            if spare(path) or not _may_be_report(self._checkout, path):
                self._kept[path] = fingerprint(self._checkout / path)
            else:
                files.put(self._checkout, path, None)

    def read(self, neutral: Callable[[str], str]) -> Cases:
        """The cases of those that were written since `clear`. Raises `BadReport`."""
        cases: Cases = {}
        seen: Counter[str] = Counter()
        paths = self._written()
        for raw, status, faults, message in _parse(self._checkout, self._dir, paths):
            name = clip(neutral(raw), _NAME_CHARS)
            if name in cases and name.endswith(UNLOADED):  # jest-junit lists such a file twice
                continue
            seen[name] += 1
            name = name if seen[name] == 1 else f"{name} #{seen[name]}"
            cases[name] = status
            if message:
                self.messages[name] = message
            for count in range(2, faults + 1):
                cases[further(name, count)] = status
        self.paths = paths
        return cases

    def _written(self) -> list[str]:
        """Other files that the pattern happens to match are left out."""
        matching = _matching(self._checkout, self._pattern)
        fresh = [path for path in matching if self._kept.get(path) != fingerprint(self._checkout / path)]
        if not fresh:
            raise BadReport(f"it wrote no JUnit report at {self._pattern}")
        return [path for path in fresh if _may_be_report(self._checkout, path)] or fresh


def sentences(failed: list[str], skipped: list[str], gone: list[str]) -> list[str]:
    failed = list(dict.fromkeys(map(owner, failed)))
    groups = {"failed": failed, "ran on the base, now skipped": skipped, "ran on the base, now gone": gone}
    return [f"{counted(len(names), 'test')} {what}: {some(names)}" for what, names in groups.items() if names]


def _within(folder: str, pattern: str) -> str:
    """A pattern that is meant from a folder, as one from the top of the checkout."""
    literal = escaped(folder)
    return "/" + posixpath.normpath(f"{literal}/{pattern}" if "/" in pattern else f"{literal}/**/{pattern}")


def _matching(checkout: Path, pattern: str) -> list[str]:
    """The files that a pattern matches, as in .gitignore. No link is followed."""
    plain = posixpath.normpath(pattern)
    if pattern.startswith("./"):
        plain = f"/{plain}"
    # Only the folder that the pattern starts with is searched.
    start = re.split(r"[*?\[\\]", plain)[0].rpartition("/")[0].lstrip("/")
    if ".." in start.split("/") or not reachable(checkout, posixpath.join(start, "*")):
        return []

    def searched(folder: str) -> bool:
        name = posixpath.basename(folder)
        return name.lower() != ".git" and (name not in _INSTALLED or name in plain)

    matches, found = matcher([plain]), walk(checkout / start, searched, strict=False)
    paths = (posixpath.join(start, path) for path, child in found if not child.is_dir(follow_symlinks=False))
    return sorted(path for path in paths if (path == plain.lstrip("/") or matches(path)) and searched(path))


def _may_be_report(checkout: Path, path: str) -> bool:
    start = files.get(checkout, path, 65536)
    return start is None or start.link or b"<testsuite" in start.data.replace(b"\0", b"")


def _parse(checkout: Path, folder: str, paths: list[str]) -> Iterator[junit_xml.Case]:
    def source(name: str) -> str:
        return files.text(checkout, posixpath.join(folder, name), MIB) or files.text(checkout, name, MIB)

    room = _REPORT_BYTES
    for path in paths:
        report = files.get(checkout, path, room + 1)
        if report is None or report.link:
            raise BadReport(f"the JUnit report {some([path])} is not a plain file")
        room -= len(report.data)
        if room < 0:
            raise BadReport(f"its JUnit reports are larger than {_REPORT_BYTES // MIB} MiB")
        try:
            yield from junit_xml.parse(report.data, source)
        except ValueError as error:
            raise BadReport(f"the JUnit report {some([path])} cannot be read: {clip(str(error), 200)}") from error
