"""Whether failing tests are all that a check's exit status means. Only then may it be excused along with them."""

import posixpath
import re
import shlex

from fusion_contracts.artifacts.evidence import CheckResult
from fusion_contracts.settings.gate import Check, GateSettings
from fusion_gate.reports import symptoms
from fusion_gate.reports.cases import having
from fusion_gate.running.checks import Observation

_TESTS_FAILED = {1, 100, 101}  # most runners, nextest, cargo
_SHELLS_OWN = 126  # and above: a missing program, or a signal
_PREPARES = re.compile(r"(cd|export|set|mkdir|rm|source|\.|exit|trap|umask|ulimit|\}|fi|done)( |$)|\w+=\S*$")
_TESTING = re.compile(r"test|spec|jest|mocha", re.IGNORECASE)
_LINTER = re.compile(
    r"\s*((python3? -m|npx) )?(cd|export|ruff|flake8|black|pylint|mypy|pyright|ty|eslint|biome|prettier|tsc|oxlint"
    r"|golangci-lint|go vet|cargo (clippy|fmt)|(npm|pnpm|yarn|bun) run (lint|build))(\s|$)"
)
_OTHER_CAUSES = {
    "the runner stopped at the first failures": r"stopping after \d+ failures|^!+ (Interrupted|KeyboardInterrupt)",
    "its coverage is too low as well": r"Required test coverage .* not reached|[Cc]overage .*(not met|does not meet)",
    "the runner also met an error outside any test": r"^INTERNALERROR>|Vitest caught \d+ unhandled error",
}


def doubt(check: Check, seen: Observation, base: CheckResult | None) -> str | None:
    """Why the report's failures do not explain a non-zero exit, if they do not."""
    result = seen.result
    if seen.unreported:
        return seen.unreported
    usual = {*_TESTS_FAILED, len(having(result.cases, "failed"))}  # mocha exits with their number
    if base and having(base.cases, "failed"):
        usual = {*usual, base.exit_code or 0} if base.exit_code else set()
    elif re.search(r"\bmake\b", check.run):
        usual.add(2)
    if result.exit_code not in usual or (result.exit_code or 0) >= _SHELLS_OWN:
        return "failing tests do not explain that status"
    if not _ends_with_the_runner(check, seen.reports):
        return "another command of its line failed or never ran, so give each command a check of its own"
    return next((cause for cause, sign in _OTHER_CAUSES.items() if re.search(sign, result.log, re.MULTILINE)), None)


def only_lints(check: Check) -> bool:
    return all(map(_LINTER.match, re.split(r"&&|;", check.run)))


def is_one_command(check: Check) -> bool:
    """Whether a failure of the check cannot have kept another of its commands from running."""
    return sum(not _PREPARES.match(command) for command in _commands(check.run)) < 2


def is_comparable(check: CheckResult, gate: GateSettings) -> bool:
    """Whether the gate can hold an entry to the complaints that this check has on the base."""
    settings = gate.named_checks().get(check.name)
    if not settings or settings.junit or not check.exit_code:
        return False
    return is_one_command(settings) and bool(symptoms.complaints(check.log))


def _ends_with_the_runner(check: Check, reports: int) -> bool:
    """Whether the line's last command runs tests, and every one that does has left a report."""
    commands = [command for command in _commands(check.run) if not _PREPARES.match(command)]
    report = posixpath.basename(check.junit or "")
    reporting = [command for command in commands if "junit" in command.lower() or report in command]
    runners = reporting or list(filter(_TESTING.search, commands)) or commands
    if re.search(r"\bexit \"?\$\w", check.run) and "&&" not in check.run:  # it keeps the status, and then cleans up
        return True
    return len(commands) < 2 or (runners[-1] == commands[-1] and reports >= len(runners))


def _commands(line: str) -> list[str]:
    words = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars="&;()\n")
    words.whitespace, words.whitespace_split, words.commenters = " \t", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in words:
            if word.strip("&;()\n") or word == "&":
                commands[-1].append(word)
            elif word.strip("()"):
                commands.append([])
    except ValueError:  # a quote that only the shell understands
        return [line]
    return [" ".join(command) for command in commands if command and not command[0].startswith("#")]
