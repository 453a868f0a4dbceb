"""What `fusion doctor` says of each part: what is wrong, and how to fix it."""

import os
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from fusion_agents.program.credentials import grant
from fusion_agents.proxy.upstream import held_key
from fusion_cli.doctor import probes, red_base
from fusion_cli.doctor.causes import Causes
from fusion_cli.doctor.idle_checks import ran_none
from fusion_cli.init.players import lacking
from fusion_contracts.artifacts.evidence import CheckResult, Evidence
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.config import Tournament
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.text import counted, one_line
from fusion_contracts.usage import Usage
from fusion_gate.assessing.exits import is_comparable, only_lints
from fusion_judge.request import started_as
from fusion_runtime.system.error_lines import error_lines
from fusion_runtime.worker.sandbox import Sandbox

_LOG_LINES = 12
_NOT_TRIED = "it has what it needs to start; it was not tried"


class Diagnosis(Struct, frozen=True):
    status: Literal["ok", "warn", "FAIL"]
    text: str


def of_sandbox(sandbox: Sandbox) -> Diagnosis:
    text = " ".join([f"{sandbox.isolation}.", *sandbox.limitations])
    if sandbox.isolation == "degraded":
        return Diagnosis("warn", f"{text} On Linux, install bubblewrap, and leave FUSION_SANDBOX unset.")
    return Diagnosis("ok", text.removesuffix("."))


def of_seats(seats: Tournament) -> Diagnosis:
    if not seats.jury:
        return Diagnosis("FAIL", 'there is no jury. Under [tournament], add `jury = ["NAME"]` with a judge\'s name.')
    if not seats.candidates:
        return Diagnosis("warn", "there are no `candidates`, so a run needs --patch or --ref.")
    counts = {"candidate": len(seats.candidates), "judge": len(seats.jury), "integrator": len(seats.integrators)}
    return Diagnosis("ok", ", ".join(counted(count, noun) for noun, count in counts.items()))


def of_gate(evidence: Evidence, causes: Causes) -> Iterator[Diagnosis]:
    def likely(check: CheckResult) -> list[str]:
        if check.passed:
            return []
        in_setup = check.name not in causes.gate.checks
        return [f"Likely cause: {cause}" for cause in causes.of(check.log, in_setup=in_setup)]

    if evidence.broken or evidence.status == "error":
        advice = [line for check in evidence.checks[-1:] for line in likely(check)] or [
            "Correct `setup` or the check under [gate]. They run on a fresh copy of HEAD, without your home folder: "
            "name a variable that `setup` needs in `env`, and a folder in `read`."
        ]
        yield Diagnosis("FAIL", "\n".join([evidence.broken or "; ".join(evidence.problems), *advice]))
        return
    settings = causes.gate.named_checks()
    tests = [check for check in evidence.checks if check.name not in settings or not only_lints(settings[check.name])]
    for check in evidence.checks:
        hints = likely(check)
        # Tests that all fail for want of a database or a file never got as far as the code.
        stopped = hints and check.cases and "passed" not in check.cases.values()
        if check in tests and (ran_none(check) or stopped):
            what = "no test passed" if stopped else "no test ran"
            advice = hints or ["Correct its command, or `setup` if the tests did not load."]
            if "during collection" in check.log:
                advice = [*hints, red_base.KEEP_COLLECTING]
            why = f" ({'; '.join(check.problems[:3])})" if check.problems else ""
            yield Diagnosis("FAIL", "\n".join([f"{what} in `{check.name}`{why}.", *advice, *_excerpt(check)]))
        else:
            yield _of_check(check, hints, causes.gate)
    if line := red_base.known_failures(evidence, causes.gate):
        yield Diagnosis("warn", line)
    if not tests and any(check.stage == "qa" for check in settings.values()):
        yield Diagnosis("warn", "no test runs before QA, so none was tried.")
    elif not tests:
        yield Diagnosis("FAIL", 'no test ran. Under [gate.checks], add your tests: `unit = "COMMAND"`.')
    yield from (Diagnosis("warn", warning) for warning in evidence.warnings)


def _excerpt(check: CheckResult) -> list[str]:
    """The log's end, after the errors that are further up."""
    end = check.log.rstrip().splitlines()[-_LOG_LINES:]
    shown = one_line(" ".join(end))
    return [line for line in error_lines(check.log) if line.removesuffix("…") not in shown] + end


def _of_check(check: CheckResult, hints: list[str], gate: GateSettings) -> Diagnosis:
    if check.complaints and is_comparable(check, gate):
        return Diagnosis("ok", f"`{check.name}` is a known failure: an entry passes it if it adds no complaint")
    if check.passed:
        how = f"{counted(len(check.cases), 'test')} in its JUnit report" if check.cases else "by exit status only"
        return Diagnosis("ok", f"`{check.name}` passes on the base in {check.seconds:.0f} s ({how})")
    outlook = red_base.outlook(check, gate)
    advice = (
        f"`{check.name}` fails on the base ({'; '.join(check.problems[:3]) or f'exit status {check.exit_code}'}). "
        f"{outlook}"
    )
    return Diagnosis("warn", "\n".join([advice, *hints, *_excerpt(check)]))


def of_agent(agent: AgentSettings, live: probes.Probes | None) -> Iterator[Diagnosis]:
    yield from _of_start(agent)
    if held := held_key(agent, grant(*started_as(agent), os.environ)):
        yield Diagnosis("warn", f"it holds its real key, and the budget cannot stop it in time: {held}.")
    elif agent.kind == "codex":
        yield Diagnosis("ok", "behind the model proxy, it has no web search and no server-side compaction")
    if live is None:
        yield Diagnosis("ok", _NOT_TRIED)
        return
    produced = live.agent(agent)
    if produced.status in ("error", "failed") or produced.cut_off:
        yield Diagnosis("FAIL", f"{produced.reason}\n{_sandbox_advice('agents')}")
    elif produced.snapshot and produced.snapshot.tree != live.base.tree:
        model = f", with {', '.join(produced.models)}" if produced.models else ""
        yield Diagnosis("ok", f"it edited a checkout in the sandbox{model} ({_spent(produced.usage)})")
    else:
        said = f" ({produced.reason})" if produced.reason else ""
        yield Diagnosis("warn", f"it ran, but wrote no file when asked to{said}. Check that it may edit unattended.")


def of_judge(judge: JudgeSettings, live: probes.Probes | None) -> Iterator[Diagnosis]:
    yield from _of_start(judge)
    if judge.kind == "model":
        from fusion_judge.kinds.model.clients import retirement

        if notice := retirement(judge):
            yield Diagnosis("warn", f"{notice}. Change `model`.")
    if live is None:
        yield Diagnosis("ok", _NOT_TRIED)
        return
    judged, verdict = live.judge(judge)
    if verdict is None and judge.kind == "model":
        yield Diagnosis("FAIL", f"{judged.abstention}\nCheck its `model`, its `base_url` and its key.")
    elif verdict is None:
        yield Diagnosis("FAIL", f"{judged.abstention}\n{_sandbox_advice('judges')}")
    elif verdict.ranking[0] != probes.RIGHT:
        problem = "its verdict is valid, but it did not rank `a + b` first as a sum. Use a stronger judge."
        yield Diagnosis("warn", problem)
    else:
        yield Diagnosis("ok", f"it filed a valid verdict, and chose the right entry ({_spent(judged.usage)})")


def _of_start(settings: AgentSettings | JudgeSettings) -> Iterator[Diagnosis]:
    """Warns of unset variables. Raises `BadInput` if it cannot start, which ends its checks."""
    if problem := lacking(settings, os.environ):
        raise BadInput(problem)
    if unset := [name for name in settings.env if name not in os.environ]:
        yield Diagnosis("warn", f"`env` names {', '.join(unset)}, not set here. Export it, or take it off the list.")


def _sandbox_advice(table: str) -> str:
    return (
        f"Check its table under [{table}]. It runs without your home folder and your environment: "
        "name a variable that it needs in `env`, and a folder in `read`."
    )


def _spent(usage: Usage) -> str:
    cost = "cost unknown" if usage.usd is None else f"${usage.usd:.4f}"
    if usage.estimated:
        cost += ", estimated"
    return f"{usage.tokens:,} tokens, {cost}" if usage.tokens else cost
