"""The failures that Node leaves out of its JUnit report: those of a parent test, and of a suite's hook."""

import re
import shlex
from pathlib import Path

from fusion_contracts.limits import MIB
from fusion_gate import files

_TAP = ".fusion-node.tap"
_MISSING = "a parent test or a hook failed, which its report pins on no case"
_UNKNOWN = "its report would not show a failing parent test or hook, so put `--test-reporter=junit` in the check's line"
_BYTES = 64 * MIB
_NOT_OK = re.compile(r"^( *)not ok \d+(.*)\n((?:\1  .*\n)*)", re.MULTILINE)


def with_tap(line: str, checkout: Path) -> str:
    """A check's line, with a second report that has every failure if it asks Node for JUnit."""
    asks = re.findall(r"--test-reporter[= ]junit\b", line)
    path = shlex.quote(str(checkout / _TAP))
    if len(asks) != 1 or (path.startswith("'") and _ends_in_quotes(line.partition("--test-reporter")[0])):
        return line
    flags = f"--test-reporter=tap --test-reporter-destination={path} "
    if "--test-reporter-destination" not in line:
        flags += "--test-reporter-destination=stdout "
    return line.replace("--test-reporter", flags + "--test-reporter", 1)


def doubt(checkout: Path, reports: list[str], failed: int) -> str | None:
    """Why the `failed` cases of the reports may not be all of Node's failures. The second report is removed."""
    if tap := files.text(checkout, _TAP, _BYTES):
        files.put(checkout, _TAP, None)
        own = [
            title
            for _, title, details in _NOT_OK.findall(tap)
            if not re.search(r" # (TODO|SKIP)", title) and "failureType: 'subtestsFailed'" not in details
        ]
        return _MISSING if len(own) > failed else None
    return _UNKNOWN if any(_may_hide_one(files.text(checkout, report, _BYTES)) for report in reports) else None


def _may_hide_one(report: str) -> bool:
    """Whether the report is Node's, and has a suite or a parent, or counts more failures than it lists."""
    total = re.search(r"<!-- fail (\d{1,9}) -->", report)
    return bool(total and ("<testsuite " in report or int(total[1]) > report.count("<failure")))


def _ends_in_quotes(start: str) -> bool:
    try:
        shlex.split(start)
    except ValueError:
        return True
    return False
