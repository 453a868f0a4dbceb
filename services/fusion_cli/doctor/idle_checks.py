"""Which checks ran no test."""

import re

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_gate.reports.cases import UNLOADED, having

# How runners sum up. One command may print several such lines, as cargo does for each target.
_NONE = re.compile(
    r"no tests ran|^Ran 0 tests|^Found 0 test|No test(s| files) found|No tests to run|^\s*0 passing|^[#ℹ] tests 0$"  # noqa: RUF001
    r"|\[no test files\]|^running 0 tests|errors? during collection|^Tests: +0 total|^\d+ (skipped|deselected) in "
    r"|^ImportError while loading conftest|\[(build|setup) failed\]",
    re.MULTILINE,
)
_SOME = re.compile(
    r"\b[1-9]\d* (passed|passing|failing)\b|\b[1-9]\d* failed\b(?! \()|^(Ran|running) [1-9]|^[#ℹ] tests [1-9]"  # noqa: RUF001
    r"|^ok\s+\S+\s+(\d\S*s|\(cached\))(?!.*no tests)|^--- FAIL|Tests run: [1-9]",
    re.MULTILINE,
)


def ran_none(result: CheckResult) -> bool:
    """Whether the report, or without one the log, shows that no test ran."""
    if result.judged_by == "junit":
        return all(case.endswith((UNLOADED, "pytest::internal")) for case in having(result.cases, "passed", "failed"))
    return bool(_NONE.search(result.log)) and not _SOME.search(result.log)
