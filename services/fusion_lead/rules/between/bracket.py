"""Between rounds: integrate, repair, try QA, or end."""

from collections.abc import Iterator

from msgspec.structs import replace

from fusion_contracts.log import events as ev
from fusion_contracts.names import Purpose
from fusion_contracts.text import counted
from fusion_lead.rules.between import escalation, obstacles
from fusion_lead.rules.counting import causes, criteria, grafts
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within import budget, screening


def opening(spec: ev.RunSpec) -> ev.RoundOpened:
    field = _field(spec)
    return ev.RoundOpened("pass1", field.seats[:1], []) if spec.escalates else field


def _field(spec: ev.RunSpec) -> ev.RoundOpened:
    seats = [ev.Seat(agent) for agent in spec.tournament.candidates]
    seats += [ev.Seat(given.author, patch=given.patch) for given in spec.given]
    inherited = spec.inheritance.entries if spec.inheritance else []
    seats += [ev.Seat(taken.author, inherited=at) for at, taken in enumerate(inherited)]
    chosen = spec.parent and spec.parent.kind in ("pick", "rebase")
    return ev.RoundOpened("pass1", seats, [] if chosen else spec.tournament.jury)


def with_terms(run: Run, purpose: Purpose, opened: ev.RoundOpened) -> ev.RoundOpened:
    """The opening, with what today's rules ask and charge in such a round."""
    asked = criteria.for_stage(run, opened.stage)
    return replace(opened, purpose=purpose, criteria=asked, cost_lines=budget.CHARGED_TO[purpose])


def broken_base(run: Run) -> ev.RunEnded | None:
    match run.base_gate:
        case ev.GateOutcome(broken=str(why)):
            return ev.RunEnded("inconclusive", f"the gate's environment is broken on the base: {why}")
        case ev.GateOutcome(status="error", problems=problems):
            return ev.RunEnded("inconclusive", f"the base could not be checked: {'; '.join(problems)}")
    return None


def after(run: Run, round_: Round) -> ev.Decision:
    """What follows the round. A run that has escalated never ends with less than its first agent alone had made."""
    decision = _after(run, round_)
    if isinstance(decision, ev.RunEnded) and not decision.selected and (first := escalation.fallback(run)):
        reason = f"the first agent's entry passed QA, and the rest of the run selected nothing: {decision.reason}"
        return _select_first(run, first, reason)
    return decision


def _select_first(run: Run, entry: str, reason: str) -> ev.Decision:
    """It passed QA before the run escalated. Probes that have failed others since are run on it, with no judge."""
    return _qa(run, entry) if screening.is_due(run, entry) else ev.RunEnded("ready", reason, entry)


def _after(run: Run, round_: Round) -> ev.Decision:
    if run.is_opening(round_):
        return _after_opening(run, round_)
    match round_.stage:
        case "pass1":
            return _after_lone(run, round_) if run.lone else _after_pass1(run, round_)
        case "pass2":
            return _after_pass2(run, round_)
        case "qa":
            return _after_qa(run, round_)


def _after_opening(run: Run, round_: Round) -> ev.Decision:
    """The first seat's entry goes from the gate straight to QA. Unless that is enough, the whole field follows."""
    entry, gate = next(iter(round_.gates.items()), ("", None))
    if round_.stage == "pass1" and gate and gate.status == "passed":
        return _qa(run, entry)
    if round_.ballots and not round_.votes:
        too_large = escalation.was_too_large(run) and not _qa_judges(run, entry)
        if not too_large:  # more agents are no use while no judge can answer
            return _without_verdict(run, round_, entry)
    if run.escalation is None:
        return escalation.decide(run)
    if run.escalation.goes_on:
        return with_terms(run, "candidates", _field(run.spec))
    return ev.RunEnded("ready", run.escalation.reason, entry)


def _after_pass1(run: Run, round_: Round) -> ev.Decision:
    if not round_.tally and not run.foundation:
        errors = [submission.reason for submission in round_.submissions.values() if submission.status == "error"]
        errors += [problem for gate in round_.gates.values() if gate.status == "error" for problem in gate.problems]
        if errors:
            return ev.RunEnded("inconclusive", f"no entry reached the jury: {min(errors)}")
        return ev.RunEnded("rejected", "no candidate made an entry that a jury could judge")
    if _dropped(round_):
        return ev.RunEnded("inconclusive", _no_quorum(round_))
    if run.integration is None:
        return grafts.decide_integration(run)
    return _integrate(run) if run.integration.runs else _try_qa(run)


def _after_pass2(run: Run, round_: Round) -> ev.Decision:
    eligible = round_.tally.eligible if round_.tally else []
    if any(entry != round_.control for entry in eligible) or _had_nothing_to_do(run, round_):
        return _try_qa(run)
    return _integrate(run) if _may_repair(run) else _try_qa(run)


def _after_lone(run: Run, round_: Round) -> ev.Decision:
    """A picked or rebased entry goes from the gate to QA, unless it is accepted. A rebase may call an integrator."""
    assert run.lone
    gate = round_.gates.get(run.lone)
    if gate and gate.status == "error":
        return ev.RunEnded("inconclusive", f"the entry could not be gated: {'; '.join(gate.problems)}")
    if run.integration is None:
        return grafts.decide_for_lone(run, gate)
    if run.integration.runs:
        return _integrate(run)
    if gate and gate.status == "passed":
        return ev.RunEnded("ready", _why_selected(run, run.lone), run.lone) if run.accepted else _qa(run, run.lone)
    return _nothing_selected(run, run.integration.reason)


def _after_qa(run: Run, round_: Round) -> ev.Decision:
    entry = round_.carried
    assert entry
    if round_.tally and round_.tally.winner:
        return ev.RunEnded("ready", _why_selected(run, entry), entry)
    if run.passed_qa(entry):
        reason = "it passed QA at the start, and no probe shows in it a defect for which QA has since failed another"
        return ev.RunEnded("ready", reason, entry)
    if not run.is_barred(entry):
        return _without_verdict(run, round_, entry)
    if entry == run.lone:
        return _nothing_selected(run, f"the entry fell, because {run.barred[run.entries[entry].snapshot.tree]}")
    if run.overrun and _has_had_its_qa(run):
        return _nothing_selected(run, "the first choice failed QA, and the budget allowed no second try")
    return _try_qa(run)


def _has_had_its_qa(run: Run) -> bool:
    """Whether the one QA that a spent budget allows is used. A first agent's is not it, nor one that a probe spared."""
    tries = (round_ for round_ in run.rounds if round_.stage == "qa" and not run.is_opening(round_))
    return any(not round_.repeats for round_ in tries)


def _without_verdict(run: Run, round_: Round, entry: str) -> ev.Decision:
    if run.policy.jurors_stand_in_for_qa and round_.ballots and _qa_judges(run, entry):
        return _qa(run, entry)
    reasons = [ballot.abstention or "" for ballot in round_.ballots.values()] or round_.gates[entry].problems
    return ev.RunEnded("inconclusive", f"QA could not give a verdict: {'; '.join(reasons)}")


def _had_nothing_to_do(run: Run, round_: Round) -> bool:
    """Whether the integrators rightly left the control as it was: they were given no graft and no finding."""
    if not run.policy.spares_idle_integrators or not round_.control or run.asked_grafts:
        return False
    if any(cause.findings for cause in causes.causes(run, round_)):
        return False
    return all(submission.status == "empty" for submission in round_.submissions.values())


def _dropped(round_: Round) -> bool:
    return round_.tally is not None and not round_.tally.quorum


def _may_repair(run: Run) -> bool:
    tournament = run.spec.tournament
    repairs = run.finals[1:] if run.integration and run.integration.runs else run.finals
    if run.overrun or len(repairs) >= tournament.repairs:
        return False
    if not run.finals:
        if not (run.policy.repairs_what_qa_finds and run.barred):  # with no pass 2, only QA has barred any
            return False
        return grafts.may_mend(tournament) and not run.first_jury.gates[run.foundation or ""].unlock
    if run.policy.skips_hopeless_repairs and obstacles.beyond_repair(run.finals[-1]):
        return False
    return not _dropped(run.finals[-1])


def _has_tried_qa(run: Run) -> bool:
    """Whether QA has had its say on the jury's choice. A salvage base may have met it before the run escalated."""
    tries = [round_ for round_ in run.rounds if round_.stage == "qa"]
    failed = [round_.carried for round_ in tries if round_.carried and run.is_barred(round_.carried)]
    return run.foundation in failed or not all(map(run.is_opening, tries))


def _integrate(run: Run) -> ev.RoundOpened:
    tournament, first = run.spec.tournament, run.first_jury
    seats = [
        ev.Seat(integrator.agent, view=integrator.view, start=_own_final(run, seat) or run.foundation)
        for seat, integrator in enumerate(tournament.integrators)
    ]
    winner = first.tally.winner if first.tally else None
    control = winner if winner and not run.is_barred(winner) else None
    opened = ev.RoundOpened("pass2", seats, tournament.jury, control)
    return with_terms(run, "repair" if run.finals or _has_tried_qa(run) else "integration", opened)


def _own_final(run: Run, seat: int) -> str | None:
    for round_ in reversed(run.finals):
        submission = round_.submissions.get(seat)
        if submission and submission.entry in round_.gates and round_.gates[submission.entry].status != "tampered":
            return submission.entry
    return None


def _try_qa(run: Run) -> ev.Decision:
    for entry in _in_line_for_qa(run):
        if run.passed_qa(entry):
            return _select_first(run, entry, _why_selected(run, entry))
        if not run.is_barred(entry):
            return _qa(run, entry)
    if _may_repair(run):
        return _integrate(run)
    tried = _has_tried_qa(run)
    if run.finals and _dropped(run.finals[-1]) and (run.policy.dropped_finals_are_undecided or not tried):
        return ev.RunEnded("inconclusive", _no_quorum(run.finals[-1]))
    return _nothing_selected(run, "no eligible entry passed QA" if tried else "no entry met the contract")


def _in_line_for_qa(run: Run) -> Iterator[str]:
    """The best first: those of the last final, then those of pass 1."""
    if control := _ungated_control(run):
        yield control
    for round_ in (*run.finals[-1:], run.first_jury):
        if round_.tally:
            yield from round_.tally.eligible


def _ungated_control(run: Run) -> str | None:
    """The pass-1 winner, if the gate broke on it in pass 2. No final has beaten it then."""
    if not run.finals or not run.policy.finals_must_beat_control:
        return None
    last = run.finals[-1]
    gate = last.gates.get(last.control or "")
    return last.control if gate and gate.status == "error" else None


def _qa(run: Run, entry: str) -> ev.RoundOpened:
    tournament = run.spec.tournament
    judges = _qa_judges(run, entry) or [tournament.qa or tournament.jury[0]]  # all may have met a first agent's entry
    return with_terms(run, "qa", ev.RoundOpened("qa", [], judges[:1], entry))


def _qa_judges(run: Run, entry: str) -> list[str]:
    """Who has not yet been asked about the entry: QA's own judge, then the jurors. Those that were down come last."""
    tournament = run.spec.tournament
    rounds = [round_ for round_ in run.rounds if round_.purpose == "qa" and round_.ballots]
    asked = {round_.judges[0] for round_ in rounds if round_.carried == entry}
    down = {round_.judges[0] for round_ in rounds if not round_.votes}
    names = dict.fromkeys([tournament.qa or tournament.jury[0], *tournament.jury])
    return sorted((name for name in names if name not in asked), key=lambda name: name in down)


def _nothing_selected(run: Run, reason: str) -> ev.RunEnded:
    if not run.policy.names_obstacles:
        return ev.RunEnded("rejected", reason)
    faults = [fault for round_ in (run.first_jury, *run.finals[-1:]) for fault in obstacles.faults(run, round_)]
    ours = [f"Not every entry had its chance: {min(faults).rstrip('.')}"] if faults else []
    return ev.RunEnded("inconclusive" if faults else "rejected", ". ".join([reason, *ours, *obstacles.advice(run)]))


def _no_quorum(round_: Round) -> str:
    reasons = sorted({ballot.abstention for ballot in round_.ballots.values() if ballot.abstention})
    valid = counted(len(round_.votes), "valid verdict")
    return f"no quorum, with {valid} from {counted(len(round_.judges), 'seat')}: {'; '.join(reasons[:3])}"


def _why_selected(run: Run, entry: str) -> str:
    parent = run.spec.parent
    if parent and run.lone:
        if parent.accepted:
            defects = counted(len(parent.defects), "known defect")
            return f"{parent.by} accepted it with {defects}, and it passed the gate"
        if parent.kind == "pick":
            waived = f", with {', '.join(sorted(run.waived))} waived" if run.waived else ""
            overruled = " over the judges" if parent.overruled else ""
            return f"{parent.by} picked it{overruled}, and it passed QA{waived}"
        if entry == run.lone:
            return "it merged with the new base, and passed the gate and QA there"
        return "an integrator fitted it to the new base, and it passed the gate, the jury and QA there"
    if entry == _ungated_control(run):
        return "the pass-1 winner could not be gated in pass 2, so no final beat it, and it passed QA"
    tally = run.finals[-1].tally if run.finals else None
    if tally and tally.winner == entry:
        if entry == run.finals[-1].control:
            return "no final beat the pass-1 winner, which passed QA"
        if not (run.integration and run.integration.runs):
            return "an integrator made it after QA had failed an entry, and it passed the jury and QA"
        beaten = " over the pass-1 winner" if run.finals[-1].control in tally.eligible else ""
        return f"it won pass 2{beaten} and passed QA"
    if entry == run.foundation and not (tally and tally.winner):
        return "no final survived, and the pass-1 winner passed QA" if run.finals else "it won pass 1 and passed QA"
    return "it passed QA after the entries ranked above it fell"
