"""The failures that Node leaves out of its JUnit report: those of a parent test, and of a suite's hook."""

import re
from pathlib import Path

from fusion_contracts.limits import MIB
from fusion_gate.checkout import files

_TAP = ".fusion-node.tap"
_BYTES = 64 * MIB
_NOT_OK = re.compile(r"^( *)not ok \d+(.*)\n((?:\1  .*\n)*)", re.MULTILINE)


def with_tap(line: str, checkout: Path) -> str:
    """A check's line, with a second report that has every failure if it asks Node for JUnit."""
    asks = re.findall(r"--test-reporter[= ]junit\b", line)
    if len(asks) != 1 or not re.fullmatch(r"[\w./+-]+", str(checkout)):
        return line
    flags = f"--test-reporter=tap --test-reporter-destination={checkout / _TAP} "
    if "--test-reporter-destination" not in line:
        flags += "--test-reporter-destination=stdout "
    return line.replace("--test-reporter", flags + "--test-reporter", 1)


def are_missing(checkout: Path, reports: list[str], failed: int) -> bool:
    """Whether Node saw more failures than the `failed` cases of its reports. The second report is removed."""
    if tap := _text(checkout, _TAP):
        files.put(checkout, _TAP, None)
        own = [
            title
            for _, title, details in _NOT_OK.findall(tap)
            if not re.search(r" # (TODO|SKIP)", title) and "failureType: 'subtestsFailed'" not in details
        ]
        return len(own) > failed
    return any(_counts_more(_text(checkout, report)) for report in reports)


def _counts_more(report: str) -> bool:
    """Whether the report's total is more than its failures, and the parents that fail with them."""
    total = re.search(r"<!-- fail (\d{1,9}) -->", report)
    if not total:
        return False
    explained, depth, counted_depth = 0, 0, 0
    for tag in re.findall(r"<(testsuite(?= )|/testsuite(?=>)|failure)", report):
        if tag == "failure":
            explained += 1 + depth - counted_depth
            counted_depth = depth
        else:
            depth += 1 if tag == "testsuite" else -1
            counted_depth = min(counted_depth, depth)
    return int(total[1]) > explained


def _text(checkout: Path, path: str) -> str:
    file = files.get(checkout, path, _BYTES)
    return file.data.decode(errors="replace") if file and not file.link else ""
