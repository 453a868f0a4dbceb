"""What `run` ends with, what `show` and `ship` print, and the table of `list`."""

import os
import sys
import textwrap
import time
from collections.abc import Collection, Iterator, Sequence

from fusion_cli.terminal.layout import MARGIN, columns, flag_of, quoted, section
from fusion_contracts.api.views import EntryView, JuryView, RunSummary, RunView
from fusion_contracts.artifacts.defects import Defect
from fusion_contracts.artifacts.judging import Finding, gravity
from fusion_contracts.text import clip, counted, printable
from fusion_lead.views.words import findings, inbox, wording

_ENTRIES = 20
_FINDINGS = 10
_LOG_LINES = 12
_OUTPUT_LINES = 4
_SPEAKERS = 3
_SHORT_COMMAND = 48


def summary(view: RunView, moved: bool = False) -> str:
    """`moved` says that the branch on which the run started is no longer at its base."""
    sections = [
        ("Selected", _selected(view)),
        ("Why", [quoted(view.reason, 1000)] if view.reason else []),
        ("Escalation", _escalation(view)),
        ("Defects", defect_lines(view, view.known_defects)),
        ("Best", _advice(view)),
        ("Family", list(_family(view))),
        ("Progress", _progress(view)),
        ("Entries", _entries(view)),
        ("Jury", list(_juries(view))),
        ("Findings", list(_findings(view))),
        ("Grafts", list(_grafts(view))),
        ("QA", list(_qa(view))),
        ("Agent", list(_agent(view))),
        ("Cost", _cost(view)),
        ("Isolation", _isolation(view)),
        ("Warnings", [quoted(warning, 1000) for warning in wording.further_warnings(view)]),
        ("Submitter", [quoted(wording.person(view.submitter, view.submitter_via))] if view.submitter else []),
        ("Approved", [f"{each.commit[:12]} by {quoted(wording.approver(each))}" for each in view.approvals]),
        ("Target", [_moved(view)] if moved else []),
        ("Shipped", [f"{each.commit[:12]} to {each.to} {quoted(each.target, 1000)}" for each in view.shipments]),
        ("Trace", [view.trace_id] if view.trace_id else []),
    ]
    lines = [f"{wording.state_word(view).upper():<{MARGIN - 1}} {quoted(view.title, 200)}"]
    lines += [*section("Run", [f"{view.run}, {wording.duration(view.elapsed)}"]), ""]
    for heading, body in sections:
        lines += section(heading, [part for line in body for part in _wrapped(line)])
    lines += ["", *section("Next", _next(view))]
    return printable("\n".join(lines))


def _moved(view: RunView) -> str:
    way = f"`fusion land {view.run}{flag_of(view)}` tests the change there, and merges it"
    return f"{quoted(view.origin.branch or '')} has moved since the run began. {way}"


def run_table(runs: Sequence[RunSummary], moved: Collection[str] = ()) -> str:
    now = time.time()
    several = len({run.submitter for run in runs}) > 1
    behind = {run.run: f", {quoted(run.branch or '', 30)} moved" for run in runs if run.run in moved}
    cells = {
        "RUN": [run.run for run in runs],
        "STATE": [inbox.standing(run) + behind.get(run.run, "") for run in runs],
        "NEEDS": [inbox.group_of(run).need for run in runs],
        "STARTED": [wording.age(now - run.created) for run in runs],
        "BY": [quoted(run.submitter or "", 24) if several else "" for run in runs],
        "COST": [wording.listed_cost(run) for run in runs],
        "PROJECT": [run.project for run in runs] if any(run.project != "default" for run in runs) else [],
        "FOLLOWS": [f"{run.follow_up} of {run.parent}" if run.parent else "" for run in runs],
        "TASK": [quoted(run.title, 72) for run in runs],
    }
    filled = [[heading, *column] for heading, column in cells.items() if any(column)]
    return printable("\n".join(columns(list(zip(*filled, strict=True)))))


def _wrapped(line: str) -> list[str]:
    """The line at the terminal's width. Piped, it stays whole, for `grep`."""
    try:
        width = max(60, os.get_terminal_size(sys.stdout.fileno()).columns or 80)
    except (OSError, ValueError, AttributeError):
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.wrap(
        line, width - MARGIN - 1, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _selected(view: RunView) -> list[str]:
    entry = wording.entry_of(view, view.selected.entry) if view.selected else None
    if view.selected is None or entry is None:
        return [] if view.state == "running" else ["nothing"]
    size = counted(entry.changed_lines, "changed line")
    return [f"{entry.role} by {quoted(wording.named(view, entry.id))}, commit {view.selected.commit[:12]}, {size}"]


def _escalation(view: RunView) -> list[str]:
    told = view.escalation
    return [quoted(wording.escalation(told))] if told and told.reason != view.reason else []


def defect_lines(view: RunView, defects: list[Defect]) -> list[str]:
    lines = [quoted(findings.defect_line(defect), 700) for defect in defects[:_FINDINGS]]
    return [*lines, _rest_in_log(view, len(defects) - _FINDINGS)] if defects[_FINDINGS:] else lines


def _progress(view: RunView) -> list[str]:
    progress = view.progress
    if view.state != "running" or progress is None:
        return []
    counts = ", ".join(f"{name} {done}/{total}" for name, done, total in wording.steps(progress))
    waiting = [f"waiting for a worker: {wording.waiting(progress)}"] if progress.waiting else []
    alive = [f"agents: {told}"] if (told := wording.signs_of_life(progress)) else []
    return [f"{progress.name}: {counts}", *alive, *waiting]


def _entries(view: RunView) -> list[str]:
    """A row an entry. In a crowded run, winners survive the cut."""
    notable = sorted(view.entries, key=lambda entry: not wording.honours(view, entry))[:_ENTRIES]
    shown = {entry.id for entry in notable}
    lines = columns([_entry_row(view, entry) for entry in view.entries if entry.id in shown])
    rest = len(view.entries) - len(shown)
    return [*lines, _rest_in_log(view, rest)] if rest else lines


def _entry_row(view: RunView, entry: EntryView) -> tuple[str, ...]:
    note = "; ".join(filter(None, [", ".join(wording.honours(view, entry)), wording.setback(view, entry)]))
    return entry.id, entry.role, quoted(wording.authors(entry), 40), wording.gate_word(entry), quoted(note, 200)


def _juries(view: RunView) -> Iterator[str]:
    for jury in view.juries:
        if jury.stage == "qa" and view.qa:
            continue
        yield f"{jury.name}: {quoted(wording.ruling(view, jury))}"
        for dissent in wording.joint_dissents(jury):
            choice = wording.named(view, dissent.preferred) if dissent.preferred else "another entry"
            yield f"  dissent: {quoted(dissent.judge)} preferred {quoted(choice)}: {quoted(dissent.reason)}"
        yield from _abstentions_and_inquiries(jury)
        yield from (f"  note: {quoted(note)}" for note in jury.notes if note not in view.warnings)


def _abstentions_and_inquiries(jury: JuryView) -> Iterator[str]:
    for seat, ballot in enumerate(jury.ballots):
        if ballot.abstention:
            yield f"  {quoted(wording.judge_name(jury, seat))} abstained: {quoted(ballot.abstention)}"
    asking = [(seat, ballot) for seat, ballot in enumerate(jury.ballots) if ballot.inquiries]
    if made := [f"{wording.judge_name(jury, seat)} made {findings.inquiries(ballot)}" for seat, ballot in asking]:
        yield f"  {quoted(', '.join(made))}"


def _findings(view: RunView) -> Iterator[str]:
    """The juries' findings that a probe showed, with its output. Those on the selected or best entry come first."""
    chosen = view.selected or view.recommendation
    first = chosen.entry if chosen else None
    found = findings.with_trials(view, [jury for jury in view.juries if jury.stage != "qa"])
    distinct: dict[object, tuple[str, Finding, findings.Trial]] = {}
    for entry, finding, trial in sorted(found, key=lambda each: (each[0] != first, gravity(each[1].severity))):
        distinct.setdefault((entry, finding.path, finding.line, finding.text), (entry, finding, trial))
    shown: list[tuple[str, dict[str, str]]] = []
    for entry, finding, trial in list(distinct.values())[:_FINDINGS]:
        yield f"{quoted(wording.named(view, entry))}: {quoted(findings.heading(finding))}: {quoted(finding.text, 600)}"
        if (trial.probe.run, trial.probe.files) not in shown:
            shown.append((trial.probe.run, trial.probe.files))
            yield from _trial(trial, "  ")
    if len(distinct) > _FINDINGS:
        yield _rest_in_log(view, len(distinct) - _FINDINGS)


def _trial(trial: findings.Trial | None, indent: str) -> Iterator[str]:
    for line in findings.trial_lines(trial, source=False, most=_OUTPUT_LINES) if trial else ():
        yield indent + " ".join(line.splitlines())


def _grafts(view: RunView) -> Iterator[str]:
    for graft in view.grafts:
        place = quoted(wording.place(graft.path, graft.line, graft.side))
        yield f"{graft.id} from {quoted(wording.named(view, graft.entry))}, {place}: {quoted(graft.text, 200)}"
        if fate := wording.fate(view, graft):
            yield f"  {quoted(fate)}"
        else:
            for entry in view.entries:
                for claim in entry.dispositions:
                    if claim.graft == graft.id:
                        yield f"  {claim.status} in {entry.id}" + (f" ({quoted(claim.reason)})" if claim.reason else "")
    if view.integration and not (view.integration.ran and view.grafts):
        yield f"integrators {wording.integrators_did(view)}: {quoted(view.integration.reason)}"


def _advice(view: RunView) -> list[str]:
    advice = view.recommendation
    if advice is None or view.selected is not None:
        return []
    reason = [wording.advice_reason(advice)] if advice.reasons else []
    details = [quoted(lack, 240) for lack in wording.lacks(view, advice.entry)]
    details += [*defect_lines(view, advice.defects), *(quoted(it, 1000) for it in reason)]
    details += [f"to {step.why}: {step.command}" for step in view.next if step.accept]
    named = quoted(wording.named(view, advice.entry))
    return [f"{wording.advice_title(advice)} is {named}", *(f"  {detail}" for detail in details)]


def _qa(view: RunView) -> Iterator[str]:
    for qa in view.qa:
        entry = quoted(wording.named(view, qa.entry))
        outcome = "got no verdict" if qa.outcome == "no verdict" else qa.outcome
        yield f"{entry} {outcome}" + (" the gate" if qa.gate.status in ("failed", "tampered") else "")
        if qa.same_defect_as:
            yield f"  a probe shows the defect that failed {qa.same_defect_as}, so no judge was asked"
        yield from (f"  {quoted(problem)}" for problem in qa.gate.problems)
        for check in qa.failed_checks:
            if lines := check.log.strip().splitlines():
                yield f"  the log of `{quoted(check.name)}` ends:"
                yield from (f"  | {clip(line.expandtabs(4), 200)}" for line in lines[-_LOG_LINES:])
        yield from (f"  not {criterion}: {quoted(reason, 600)}" for criterion, reason in qa.unmet.items())
        for finding in qa.findings[:_FINDINGS]:
            yield f"  {quoted(findings.heading(finding))}: {quoted(finding.text, 600)}"
            yield from _trial(findings.qa_trial(view, finding), "    ")
        if qa.findings[_FINDINGS:]:
            yield f"  {_rest_in_log(view, len(qa.findings) - _FINDINGS)}"
        if jury := wording.jury_of(view, qa.round):
            yield from _abstentions_and_inquiries(jury)


def _agent(view: RunView) -> Iterator[str]:
    speakers = wording.last_speakers(view)
    for submission in speakers[:_SPEAKERS]:
        if submission.cut_off:
            yield f"{quoted(submission.author)} was cut off: {quoted(submission.reason)}"
        if submission.closing_words:
            yield f"{quoted(submission.author)} ended with:"
            yield from (f"  | {quoted(line, 2000)}" for line in submission.closing_words.splitlines() if line.strip())
    if speakers[_SPEAKERS:]:
        yield _rest_in_log(view, len(speakers) - _SPEAKERS)


def _rest_in_log(view: RunView, count: int) -> str:
    return f"and {count} more, in `fusion log {view.run}{flag_of(view)}`"


def _family(view: RunView) -> Iterator[str]:
    if lineage := view.follow_up:
        entry = f" its entry {lineage.entry}" if lineage.entry else ""
        verb = {"retry": "retried it", "revise": "revised", "pick": "picked", "rebase": "rebased"}[lineage.kind]
        if lineage.accepted:
            verb = "accepted"
        over = ", over the jury" if lineage.overruled else ""
        yield f"follows run {lineage.run}: {quoted(lineage.by)} {verb}{entry}{over}"
        yield from (f"  {quoted(waiver.criterion)} is waived by {quoted(waiver.by)}" for waiver in lineage.waived)
        if lineage.conflicts:
            yield f"  conflicts in {quoted(', '.join(lineage.conflicts))}"
    if view.replaced_by:
        yield f"replaced by run {view.replaced_by}, which has shipped"
    for child in view.children:
        yield f"followed by run {child.run} ({child.follow_up}), which is {inbox.standing(child)}"


def _next(view: RunView) -> list[str]:
    """Each command on a line of its own, whole, so that it can be copied."""
    steps = [(step.command, step.why) for step in view.next]
    width = max((len(command) for command, _ in steps if len(command) <= _SHORT_COMMAND), default=0)
    lines = []
    for command, why in steps:
        lines += [f"{command:<{width}}  # {why}"] if len(command) <= width else [f"# {why}:", command]
    if view.state == "ready" and not view.replaced_by:
        lines.append(f'# to ask for a change, in your own words: fusion revise {view.run} "..."{flag_of(view)}')
    return lines


def _cost(view: RunView) -> list[str]:
    roles = ", ".join(f"{role} {cost}" for role, cost in wording.costs(view).items())
    overrun = [f"budget: {quoted(view.overrun)}"] if view.overrun else []
    return [f"{wording.spend(view)} ({roles})", *overrun]


def _isolation(view: RunView) -> list[str]:
    if view.isolation == "degraded":
        return [f"!! DEGRADED !! {wording.DEGRADED}"]
    return [view.isolation] if view.isolation else []
