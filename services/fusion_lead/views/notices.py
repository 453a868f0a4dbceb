"""A run's warnings. Those that name an author, or quote an entry, wait until it is unsealed."""

from collections import defaultdict
from collections.abc import Iterator

from fusion_contracts import limits
from fusion_contracts.api.views import Notice
from fusion_contracts.artifacts.trees import NESTED
from fusion_contracts.names import Isolation
from fusion_contracts.settings.gate import GateSettings, refusal
from fusion_contracts.text import counted
from fusion_lead.rules.state import Run
from fusion_lead.rules.within import budget

_NAMED = 8


def notices_of(run: Run, gate: GateSettings, isolation: Isolation | None) -> list[Notice]:
    found = [
        *_objections(run),
        *_of_run(run, bool(gate.checks), isolation),
        *_refusals(run, gate),
        *_of_seats(run),
        *(_of_entries(run) if run.unsealed else ()),
    ]
    return list(dict.fromkeys(Notice(*each) for each in found))


def refused_hosts(run: Run) -> dict[str | None, set[str]]:
    """The servers that were refused, by the agent that asked for them. None is the gate's `setup`."""
    refused = defaultdict[str | None, set[str]](set)
    for round_ in run.rounds if run.unsealed else ():
        for seat, submission in round_.submissions.items():
            if round_.seats[seat].has_agent:
                refused[round_.seats[seat].author].update(submission.refused_hosts)
        refused[None].update(host for outcome in round_.gates.values() for host in outcome.refused_hosts)
    refused[None].update(run.base_gate.refused_hosts if run.base_gate else ())
    return {who: hosts for who, hosts in refused.items() if hosts}


def _refusals(run: Run, gate: GateSettings) -> Iterator[tuple[str, str]]:
    for agent, hosts in refused_hosts(run).items():
        if agent is None:
            yield "network", f"`setup`: {refusal(hosts, gate.hosts, 'gate')}"
        elif run.spec.agents[agent].network == "model":
            yield "network", f"{agent} may reach only its model, and was kept from {', '.join(sorted(hosts))}"
        else:
            yield "network", f"{agent}: {refusal(hosts, run.spec.agents[agent].hosts, f'agents.{agent}')}"


def _objections(run: Run) -> Iterator[tuple[str, str]]:
    if not (run.selected and run.spec.parent):
        return
    tree = run.entries[run.selected].snapshot.tree
    for said in (each for each in run.spec.parent.objections if each.tree == tree):
        if said.kind == "rejected":
            yield "objection", f"{said.by} rejected this same change in run {said.run}: {said.reason}"
        else:
            yield (
                "objection",
                f"the change is unchanged: it is the one that {said.by} asked to revise in run {said.run}",
            )


def _of_run(run: Run, has_checks: bool, isolation: Isolation | None) -> Iterator[tuple[str, str]]:
    if run.spec.drafted_by:
        yield "drafted", f"a model wrote the criteria: the agent {run.spec.drafted_by} drafted the task"
    if not has_checks:
        yield "gate", "the gate has no checks, so nothing was run on the entries; add some under [gate.checks]"
    yield from (("family", note) for note in (run.spec.parent.notes if run.spec.parent else ()))
    if run.base_gate:
        yield from (("gate", warning) for warning in run.base_gate.warnings)
    if isolation == "degraded":
        yield "isolation", "isolation is degraded: agents and checks ran with no sandbox"
    if any(usage.usd is None for _, usage in budget.charges(run)):
        yield "cost", "some cost is unknown, so `budget.usd` cannot count it; `budget.tokens` or `budget.minutes` can"
    if budget.is_estimated(run):
        yield "estimate", "some cost is an estimate that errs high: a reply stated no usage, or a model has no `price`"
    if silent := run.silent():
        yield "silent", f"no model request has come from {counted(silent, 'agent')} for {limits.SILENCE // 60} minutes"
    if run.overrun and not run.policy.stops_agents_at_budget:
        yield "budget", f"{run.overrun}; no more agents were started"
    elif run.overrun:
        yield "budget", f"{run.overrun}; any agent at work was stopped, and no more were started"
    yield from (("job", f"a job was lost: {reason}") for reason in run.failures if run.unsealed)


def _of_seats(run: Run) -> Iterator[tuple[str, str]]:
    for round_ in run.rounds:
        stopped = defaultdict(list)
        for seat, submission in sorted(round_.submissions.items()) if run.unsealed else ():
            author = round_.seats[seat].author
            # Logs before format 3 name them only at the end of the reason.
            if folders := ", ".join(submission.left_out) or submission.reason.partition(NESTED)[2]:
                yield "entry", f"{author}: {NESTED}{folders}"
            if submission.cut_off:
                stopped[submission.reason].append(author)
            elif submission.status == "error" and submission.reason not in run.failures:
                yield "agent", f"{author} could not take part: {submission.reason}"
        yield from (("cut off", f"{_some(authors)}: {reason}") for reason, authors in stopped.items())
        for seat, ballot in sorted(round_.ballots.items()):
            if ballot.abstention and round_.closed and ballot.abstention not in run.failures:
                yield "abstention", f"the judge {round_.judges[seat]} abstained: {ballot.abstention}"


def _of_entries(run: Run) -> Iterator[tuple[str, str]]:
    """What the gate let pass with a doubt. A sentence that holds for several entries is said once."""
    gates = [(entry, gate) for round_ in run.rounds for entry, gate in round_.gates.items()]
    if excused := [case for _, gate in gates for case in gate.excused]:
        yield "excused", f"these tests fail, and were excused as no entry's doing: {_some(excused)}"
    doubts = defaultdict[tuple[str, str], list[str]](list)
    for entry, gate in sorted(gates, key=lambda each: each[0] != run.selected):
        flaky = [f"the check `{check}` is flaky: it failed, and passed when it ran again" for check in gate.flaky]
        for doubt in (*(("flaky", text) for text in flaky), *(("entry", text) for text in gate.warnings)):
            doubts[doubt] += run.authors(entry)
    for entry, why in (each for round_ in run.rounds for each in round_.blinding.set_aside.items()):
        doubts["set aside", f"set aside, and shown to no judge: {why}"] += run.authors(entry)
    yield from ((kind, f"{_some(authors)}: {text}") for (kind, text), authors in doubts.items())


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:_NAMED]) + (" and more" if len(names) > _NAMED else "")
