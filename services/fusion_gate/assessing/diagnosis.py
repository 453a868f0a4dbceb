"""What the base's run says about the environment and the settings."""

import re
from collections.abc import Callable

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.evidence import CheckResult
from fusion_contracts.settings.gate import DEFAULT_PROTECTED, DEFAULT_TESTS
from fusion_contracts.text import one_line
from fusion_gate.assessing.excuses import Excuses
from fusion_gate.base_tests.commands import mentions
from fusion_gate.base_tests.runners import RUNNERS
from fusion_gate.base_tests.split import TestFiles
from fusion_gate.patterns import matcher, some
from fusion_gate.reports.cases import UNLOADED, matches
from fusion_runtime.system.error_lines import error_lines
from fusion_runtime.worker.sandbox import is_not_started

_NOT_FOUND = re.compile(
    r"(?:^|: )([^\s:]+): (?:(?:command )?not found|No such file or directory|Permission denied)$", re.MULTILINE
)
_NO_MODULE = re.compile(r"^\S*python[\d.]*: No module named (\w+)$", re.MULTILINE)
_NO_OPERAND = re.compile(
    r"^\S*python[\d.]*: (?:No module named ([\w.]+)|can't open file '(.+)':)|^Error: Cannot find module '(.+)'"
    r"|^(?:ba)?sh: (?:\d+: cannot open )?(\S+): No such file",
    re.MULTILINE,
)
_MAKE_NOT_FOUND = re.compile(r"^make.*Error 127$", re.MULTILINE)


def broken_setup(result: CheckResult) -> str:
    return f"`setup` fails on the base: {result.problems[0]}.{_said(result)} Correct `gate.setup`."


def broken_service(result: CheckResult | None) -> str | None:
    if not result or not result.problems or not is_not_started(result.problems[0]):
        return None
    return f"On the base, {result.problems[0]}.{_said(result)} Correct `gate.services`."


def _said(result: CheckResult) -> str:
    lines = error_lines(result.log)
    return f" Its log says: {' | '.join(lines).removesuffix('.')}." if lines else ""


def broken_check(contract: Contract, result: CheckResult) -> str | None:
    """Why no entry could pass a check: a service is down, or its program is missing and is not the task."""
    if service := broken_service(result):
        return service
    check = contract.gate.named_checks().get(result.name)
    name = missing_program(result) if check else None
    if not check or name is None or (name and _is_the_task(contract, name, check.run)):
        return None
    return _not_found(result, name)


def missing_program(result: CheckResult) -> str | None:
    """The program that a check did not find, or "" if its log does not name it."""
    if modules := [module for module in _NO_MODULE.findall(result.log) if module in RUNNERS and not result.passed]:
        return str(modules[0])
    if result.exit_code in (126, 127) or (result.exit_code and _MAKE_NOT_FOUND.search(result.log)):
        names = [name.strip("'‘’") for name in _NOT_FOUND.findall(result.log)]  # noqa: RUF001
        return names[-1] if names else "" if result.exit_code == 127 else None
    return None


def our_fault(
    contract: Contract, result: CheckResult, on_base: Callable[[], CheckResult | None], lacks: Callable[[str], bool]
) -> str | None:
    """The cause of an entry's failure, if the base now has it too. The entry's log alone proves nothing."""
    check = contract.gate.named_checks().get(result.name)
    if not check:
        base = on_base()
        return broken_setup(base) if base and base.name == result.name else None
    if broken_service(result):
        return broken_service(on_base())
    name = missing_program(result)
    if name is None:
        operand = _missing_operand(result, check.run) if check.stage == "qa" else None
        if not operand or mentions(contract, operand) or not (base := on_base()):
            return None
        return _not_found(result, operand) if _missing_operand(base, check.run) == operand else None
    # The base runs no check of QA's beforehand, so a script that neither it nor the task has was never noticed.
    if name and (mentions(contract, name) or check.stage != "qa") and _is_the_task(contract, name, check.run):
        return None
    base = on_base()
    if base and base.name == result.name and missing_program(base) == name:
        return _not_found(result, name)
    # The base may fail before it gets that far.
    called = "/" not in name and re.search(rf"(^|[;&|(\n])\s*{re.escape(name)}(\s|$)", check.run)
    return _not_found(result, name) if name and called and lacks(name) else None


def _missing_operand(result: CheckResult, line: str) -> str | None:
    """The module or script that a check's line gives to an interpreter, which did not find it."""
    for missing in ("".join(groups) for groups in _NO_OPERAND.findall(result.log)):
        for word in re.findall(r"[\w./-]+", line):
            if f"/{missing}".endswith("/" + word.removeprefix("./")) or word.startswith(f"{missing}."):
                return str(word)
    return None


def _not_found(result: CheckResult, program: str) -> str:
    what = f"`{one_line(program)}`" if program else "a command"
    return (
        f"The check `{one_line(result.name)}` cannot run on the base: {what} is not found in the sandbox. "
        "Install it in `gate.setup`, put it on PATH, or add its folder to `gate.read`."
    )


def _is_the_task(contract: Contract, program: str, line: str) -> bool:
    if program.startswith(("/", "<user>", "<home>")) or ".venv/" in program or "node_modules/" in program:
        return False
    # A script in the checkout, or a program that the task introduces.
    is_path = "/" in program or program.endswith(".sh")
    return is_path or (program not in RUNNERS and program not in line.split()[:1] and mentions(contract, program))


def warnings(contract: Contract, side: TestFiles, results: list[CheckResult]) -> list[str]:
    gate = contract.gate
    own = {
        "gate.tests": [pattern for pattern in gate.tests if pattern not in DEFAULT_TESTS],
        "gate.protected": [pattern for pattern in gate.protected if pattern not in DEFAULT_PROTECTED],
        "unlock": contract.unlock,
    }
    found = [
        f"The `{setting}` pattern `{one_line(pattern)}` matches no file of the base."
        for setting, patterns in own.items()
        for pattern in patterns
        if not any(map(matcher([pattern.removeprefix("!")]), side.base))
    ]
    cases = [case for result in results for case in result.cases]
    found += [
        f"The `must_pass` pattern `{one_line(pattern)}` matches no JUnit case of the base, so an entry has to add one."
        for pattern in Excuses(contract, {}).unmatched(cases)
    ]
    found += [
        f"The `gate.known_failures` pattern `{one_line(pattern)}` matches no JUnit case of the base."
        for pattern in gate.known_failures
        if not any(matches(case, [pattern]) for case in cases)
        if pattern not in gate.checks or gate.named_checks()[pattern].junit
        if not any(matches(case, [pattern.removesuffix(".py")]) for case in cases if case.endswith(UNLOADED))
    ]
    if not gate.checks:
        found.append("The gate has no checks. Add some under `[gate.checks]`.")
    elif not side.locked and not side.reach.subjects:
        found.append("`gate.tests` matches no file of the base, so an entry can change whatever the checks read.")
    if subjects := side.reach.subjects - set(side.locked):
        found.append(
            f"A check runs {some(subjects)}, which entries may change. If that is a test, add it to `gate.tests`."
        )
    found += [
        f"The check `{one_line(result.name)}` reported no tests on the base, so none can be missed in an entry."
        for result in results
        if result.judged_by == "junit" and not result.cases
    ]
    return found
