"""`verdict.log`: the run as text. Other people's words are put on one line, so that none can pass for a heading."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from fusion_contracts.api.views import BallotView, EntryView, GraftView, JuryView, RunView
from fusion_contracts.artifacts.judging import Verdict
from fusion_contracts.text import one_line, printable
from fusion_lead.views.words import findings, wording

_RULE = "#" * 100
_OUTPUT_LINES = 40


def verdict_log(view: RunView) -> str:
    played = {entry.round for entry in view.entries} | {jury.round for jury in view.juries}
    played |= {qa.round for qa in view.qa}
    sections = [_head(view)]
    for round_ in (round_ for round_ in view.rounds if round_.number in played):
        sections.append(_round(view, round_.number))
        if round_.name == "Pass 1":
            sections += [_integration(view), *(_graft(view, graft) for graft in view.grafts)]
    sections += [_outcome(view), _timeline(view)]
    texts = ("\n".join(map(_plain, section)) for section in sections)
    return "\n\n".join(text for text in texts if text) + "\n"


def _plain(line: str) -> str:
    if barred := re.match(r" +\| ", line):  # a program's line, in which spaces count
        return printable(line[: barred.end()] + " ".join(line[barred.end() :].splitlines())).rstrip()
    indent = len(line) - len(line.lstrip(" "))
    label, gap, rest = line[indent:].partition("  ")
    padding = " " * (len(rest) - len(rest.lstrip(" ")))
    return (" " * indent + one_line(label) + gap + padding + one_line(rest)).rstrip()


def _row(label: str, text: str, indent: int = 2) -> str:
    return f"{' ' * indent}{label:<12}  {text}"


def _head(view: RunView) -> Iterator[str]:
    yield f"RUN {view.run}: {view.title}"
    yield _row("submitter", wording.person(view.submitter, view.submitter_via))
    yield _row("contract", view.contract)
    yield _row("base", view.base + (f" (gate {view.base_gate.status})" if view.base_gate else ""))
    yield from (_row(criterion.id, criterion.text) for criterion in view.criteria)
    if view.escalation:
        yield _row("escalation", wording.escalation(view.escalation))


def _round(view: RunView, number: int) -> Iterator[str]:
    jury = wording.jury_of(view, number)
    yield view.rounds[number].name.upper()
    for entry in view.entries:
        if entry.round == number:
            yield _row(entry.id, _about(view, entry))
            for one in entry.submissions:
                if one.models:
                    yield _row("", f"{one.author} was answered by {', '.join(one.models)}")
                if one.held_key:
                    yield _row("", f"{one.author} held its key: {one.held_key}")
            said = (one for one in entry.submissions if one.closing_words)
            yield from (_row("", f'{one.author} ended with: "{one.closing_words}"') for one in said)
    for qa in (qa for qa in view.qa if qa.round == number and not jury):
        yield _row(qa.entry, f"under QA, gated afresh: {qa.gate.status}")
        yield from (_row("problem", problem, 4) for problem in qa.gate.problems)
        if qa.same_defect_as:
            yield _row("problem", f"a probe shows the defect for which QA failed {qa.same_defect_as}", 4)
        for check in qa.failed_checks:
            yield from (_row(check.name, f"| {line}", 4) for line in check.log.strip().splitlines())
    if not jury:
        return
    for carried in jury.gates.keys() - {entry.id for entry in view.entries if entry.round == number}:
        role = "the control" if carried == jury.control else "under QA"
        yield _row(carried, f"{role}, gated afresh: {jury.gates[carried].status}")
    for seat, ballot in enumerate(jury.ballots):
        name = f"judge {wording.judge_name(jury, seat)}" + (" (dissent)" if ballot.dissent else "")
        verdict = ballot.translated or ballot.verdict
        if verdict is None:
            yield f"  {name} abstained: {ballot.abstention}"
        else:
            yield f"  {name}" + ("" if ballot.translated else ", in its own letters")
            yield from _verdict(verdict)
        yield from _inquiries(view, jury, ballot)
        yield from (_row("set aside", citation, 4) for citation in ballot.set_aside)
    yield _row("tally", wording.ruling(view, jury))
    yield from (_row("note", note) for note in jury.notes)


def _about(view: RunView, entry: EntryView) -> str:
    commit = f"commit {entry.commit[:12]}" if entry.commit else ""
    facts = [wording.authors(entry), commit, wording.gate_word(entry), wording.setback(view, entry), entry.reason]
    return ", ".join(dict.fromkeys(filter(None, facts)))


def _verdict(verdict: Verdict) -> Iterator[str]:
    advice = verdict.recommendation
    yield _row("ranking", " > ".join(verdict.ranking), 4)
    yield _row("recommends", f"{advice.action} {advice.label}: {advice.reason}", 4)
    for assessment in sorted(verdict.assessments, key=lambda one: verdict.ranking.index(one.label)):
        met = [mark.id for mark in assessment.criteria if mark.satisfied]
        yield _row(assessment.label, f"meets {', '.join(met) or 'nothing'}", 4)
        yield from (_row("", f"not {mark.id}: {mark.reason}", 4) for mark in assessment.criteria if not mark.satisfied)
        for finding in assessment.findings:
            cited = f", by probe {finding.probe}" if finding.probe else ""
            yield _row("", f"{findings.heading(finding)}{cited}: {finding.text}", 4)


def _inquiries(view: RunView, jury: JuryView, ballot: BallotView) -> Iterator[str]:
    if ballot.inquiries:
        yield _row("asked", findings.inquiries(ballot), 4)
    yield from (_row("", " ".join(words), 4) for words in findings.lookups(view, ballot))
    for trial in findings.trials(view, jury, ballot).values():
        yield from (_row("", line, 4) for line in findings.trial_lines(trial, source=True, most=_OUTPUT_LINES))


def _integration(view: RunView) -> Iterator[str]:
    if view.integration:
        yield f"{'INTEGRATION' if view.integration.ran else 'NO INTEGRATION'}: {view.integration.reason}"
        yield from (_row("note", note) for note in view.integration.notes)


def _graft(view: RunView, graft: GraftView) -> Iterator[str]:
    yield _RULE
    yield f"GRAFT {graft.id}"
    yield _row("donor", wording.named(view, graft.entry))
    yield _row("citation", wording.place(graft.path, graft.line, graft.side))
    yield _row("judges", ", ".join(graft.judges))
    yield from (_row("", f'"{said}"') for said in graft.text.split("\n"))
    for entry in view.entries:
        if entry.role == "final" and view.integration and view.integration.ran:  # otherwise none was asked for it
            yield from _dispositions(view, entry, graft, wording.jury_of(view, entry.round))
    yield _row("outcome", wording.fate(view, graft) or ("undecided" if not view.unsealed else "nothing was selected"))
    yield _row("isolation", view.isolation or "unknown")
    yield _RULE


def _dispositions(view: RunView, entry: EntryView, graft: GraftView, jury: JuryView | None) -> Iterator[str]:
    for submission in entry.submissions:
        claims = [one for one in submission.dispositions if one.graft == graft.id]
        said = "; ".join(one.status + (f" ({one.reason})" if one.reason else "") for one in claims)
        round_ = view.rounds[entry.round].name.lower()
        yield _row("integrator", f"{submission.author}, {submission.view} view, {round_}, final {entry.id}")
        yield _row("disposition", said or "none", 4)
        yield _row("re-gate", wording.gate_word(entry), 4)
        if jury and entry.id in jury.votes:
            yield _row("jury", f"{jury.votes[entry.id][graft.id]} of {wording.valid_ballots(jury)} found it present", 4)
        if submission.refuted:
            yield _row("refuted", submission.refuted, 4)
        yield _row("cost", f"{wording.cost(submission.usage)}, {submission.usage.tokens:,} tokens", 4)


def _outcome(view: RunView) -> Iterator[str]:
    yield view.state.upper() + (f": {view.reason}" if view.reason else "")
    if view.selected:
        yield _row("selected", f"{wording.named(view, view.selected.entry)}, commit {view.selected.commit}")
    elif advice := view.recommendation:
        yield _row("recommended", f"{advice.action} {wording.named(view, advice.entry)}")
    yield from (_row("known defect", findings.defect_line(defect)) for defect in view.known_defects)
    for line, usage in view.usage.items():
        yield _row(line, f"{wording.cost(usage)}, {usage.tokens:,} tokens")
    yield _row("isolation", view.isolation or "unknown")
    yield from (_row("warning", warning) for warning in view.warnings)
    yield from (_row("next", f"to {step.why}: {step.command}") for step in view.next)


def _timeline(view: RunView) -> Iterator[str]:
    yield "TIMELINE (UTC)"
    for moment in view.timeline:
        yield f"  {datetime.fromtimestamp(moment.at, UTC):%Y-%m-%d %H:%M:%S}  {moment.text}"
