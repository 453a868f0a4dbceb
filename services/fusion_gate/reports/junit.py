"""JUnit reports: finding and reading them, and what is wrong with one."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from fusion_contracts.limits import MIB
from fusion_contracts.text import clip, counted
from fusion_gate import files
from fusion_gate.patterns import matcher, some
from fusion_gate.reports import junit_xml
from fusion_gate.reports.cases import UNLOADED, Cases, further, owner
from fusion_workspace.git.paths import reachable

_REPORT_BYTES = 64 * MIB
_NAME_CHARS = 500
_INSTALLED = ("node_modules", ".venv")


class BadReport(Exception):
    """A report that is missing, or cannot be believed."""


def within(folder: str, pattern: str) -> str:
    """A pattern that is meant from a folder, as one from the top of the checkout."""
    literal = re.sub(r"[*?\[\\!#]", r"\\\g<0>", folder)
    return "/" + posixpath.normpath(f"{literal}/{pattern}" if "/" in pattern else f"{literal}/**/{pattern}")


def clear(checkout: Path, pattern: str, spare: Callable[[str], bool] | None = None) -> dict[str, object]:
    """Remove reports that were committed, or left by an earlier command. Returns the matches that stay, as they are."""
    kept: dict[str, object] = {}
    for path in _matching(checkout, pattern):
        if (spare and spare(path)) or not _may_be_report(checkout, path):
            kept[path] = files.fingerprint(checkout, path)
        else:
            files.put(checkout, path, None)
    return kept


def written(checkout: Path, pattern: str, kept: Mapping[str, object]) -> list[str]:
    """The reports that were written since `clear`. Other files that the pattern happens to match are left out."""
    fresh = [path for path in _matching(checkout, pattern) if kept.get(path) != files.fingerprint(checkout, path)]
    return [path for path in fresh if _may_be_report(checkout, path)] or fresh


def read(
    checkout: Path,
    pattern: str,
    neutral: Callable[[str], str],
    paths: list[str] | None = None,
    messages: dict[str, str] | None = None,
) -> Cases:
    """The reports' cases. `messages` is given what each failed one says, as it stands in the report."""
    cases: Cases = {}
    seen: Counter[str] = Counter()
    room, paths = _REPORT_BYTES, written(checkout, pattern, {}) if paths is None else paths
    if not paths:
        raise BadReport(f"it wrote no JUnit report at {pattern}")
    for path in paths:
        report = files.get(checkout, path, room + 1)
        if report is None or report.link:
            raise BadReport(f"the JUnit report {some([path])} is not a plain file")
        room -= len(report.data)
        if room < 0:
            raise BadReport(f"its JUnit reports are larger than {_REPORT_BYTES // MIB} MiB")
        for raw, status, faults, message in _parse(checkout, report.data, path):
            name = clip(neutral(raw), _NAME_CHARS)
            if name in cases and name.endswith(UNLOADED):  # jest-junit lists such a file twice
                continue
            seen[name] += 1
            name = name if seen[name] == 1 else f"{name} #{seen[name]}"
            cases[name] = status
            if message and messages is not None:
                messages[name] = message
            for count in range(2, faults + 1):
                cases[further(name, count)] = status
    return cases


def sentences(failed: list[str], skipped: list[str], gone: list[str]) -> list[str]:
    failed = list(dict.fromkeys(map(owner, failed)))
    groups = {"failed": failed, "ran on the base, now skipped": skipped, "ran on the base, now gone": gone}
    return [f"{counted(len(names), 'test')} {what}: {some(names)}" for what, names in groups.items() if names]


def _matching(checkout: Path, pattern: str) -> list[str]:
    """The files that a pattern matches, as in .gitignore. No link is followed."""
    plain = posixpath.normpath(pattern)
    if pattern.startswith("./"):
        plain = f"/{plain}"
    matches, found = matcher([plain]), []
    # Only the folder that the pattern starts with is searched.
    start = re.split(r"[*?\[\\]", plain)[0].rpartition("/")[0].lstrip("/")
    folders = (
        [start and start + "/"]
        if ".." not in start.split("/") and reachable(checkout, posixpath.join(start, "*"))
        else []
    )
    while folders:
        folder = folders.pop()
        with suppress(OSError), os.scandir(checkout / folder) as listing:
            for item in listing:
                path = folder + item.name
                if item.name.lower() == ".git" or (item.name in _INSTALLED and item.name not in plain):
                    continue
                if item.is_dir(follow_symlinks=False):
                    folders.append(path + "/")
                elif path == plain.lstrip("/") or matches(path):
                    found.append(path)
    return sorted(found)


def _may_be_report(checkout: Path, path: str) -> bool:
    start = files.get(checkout, path, 65536)
    return start is None or start.link or b"<testsuite" in start.data.replace(b"\0", b"")


def _parse(checkout: Path, data: bytes, path: str) -> list[junit_xml.Case]:
    try:
        return junit_xml.parse(data, lambda name: files.text(checkout, name, MIB))
    except ValueError as error:
        raise BadReport(f"the JUnit report {some([path])} cannot be read: {clip(str(error), 200)}") from error
