"""An entry's known defects: what the judges have named in it. They follow from the log and the filed verdicts."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from fusion_contracts.api.family import FollowUpKind
from fusion_contracts.artifacts.defects import Defect
from fusion_contracts.artifacts.judging import gravity
from fusion_contracts.artifacts.verdicts import filed_verdict
from fusion_contracts.log.ballots import Citation
from fusion_contracts.log.events import HiddenLine
from fusion_contracts.text import clip
from fusion_lead.jury import mentions
from fusion_lead.jury.ballots import misses
from fusion_lead.rules.counting import tally
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within import screening

Replies = Callable[[str], bytes]
"""Reads a judge's reply by its digest, from the store or from an export."""

# A child's first log record holds its parent's defects, and has to fit one message.
_MOST = 50
_REMARKS = 4
_TEXT_CHARS = 1200


def of_selected(run: Run, replies: Replies) -> list[Defect]:
    return of_entry(run, run.selected, replies) if run.selected else []


def of_entry(run: Run, entry: str, replies: Replies) -> list[Defect]:
    """Those of its tree, in whichever round. The worst first. Of equals, the later verdict's come first."""
    verdicts, tree = [], run.entries[entry].snapshot.tree
    same = {each.id for each in run.entries.values() if each.first.snapshot and each.snapshot.tree == tree}
    for round_ in reversed(run.rounds):
        if round_.repeats and round_.carried in same:
            shown = screening.repeating_probes(run, round_)
            verdicts.append([defect for earlier, probe in shown for defect in _repeated(run, earlier, probe)])
        for judged in filter(same.__contains__, round_.seated or ()):
            verdicts += [list(_named(run, round_, seat, judged, replies)) for seat in round_.votes]
    if run.spec.parent:
        verdicts.append(run.spec.parent.defects)
        verdicts.append(run.spec.parent.defects_by_tree.get(tree, []))
    verdicts.append(_hidden(run, entry))
    return sorted(_joined(verdicts), key=_weight)[:_MOST]


def handed_down(parent: Run, kind: FollowUpKind, entry: str | None, replies: Replies) -> list[Defect]:
    """The defects that go with an entry into a pick or a rebase. On a new base its lines have other numbers."""
    defects = of_entry(parent, entry, replies) if entry and kind in ("pick", "rebase") else []
    if kind != "rebase":
        return defects
    # The child's own blinding finds the hidden lines again.
    return [replace(defect, line=None) for defect in defects if defect.judges]


def by_tree(parent: Run, kind: FollowUpKind, revised: str | None, replies: Replies) -> dict[str, list[Defect]]:
    """The defects that go into a retry or a revision. The entry that a person reviewed has the first of the room."""
    if kind not in ("retry", "revise"):
        return {}
    known: dict[str, list[Defect]] = {}
    room = _MOST
    made = [entry for entry in parent.entries.values() if entry.first.snapshot]
    for entry in sorted(made, key=lambda it: (it.id != revised, it.id != parent.selected, -it.round, it.id)):
        if entry.snapshot.tree not in known and (found := of_entry(parent, entry.id, replies)[:room]):
            known[entry.snapshot.tree] = found
            room -= len(found)
    return known


def hidden_lines(run: Run, entry: str) -> list[tuple[Round, HiddenLine]]:
    """The lines that were blinded in each round whose judges were shown the entry."""
    rounds = [round_ for round_ in run.rounds if round_.packets and entry in (round_.seated or ())]
    if not rounds:
        return []
    *earlier, last = rounds
    lines = last.blinding.hidden.get(entry, [])
    return [(last, line) for line in lines if all(line in round_.blinding.hidden.get(entry, []) for round_ in earlier)]


def _hidden(run: Run, entry: str) -> list[Defect]:
    return [
        Defect(
            text=f"Blinding hid part of this line from every judge: {hidden.text}",
            path=hidden.path,
            line=hidden.line,
            severity="low",
            run=run.spec.run,
            stage=round_.stage,
        )
        for round_, hidden in hidden_lines(run, entry)
    ]


def _named(run: Run, round_: Round, seat: int, entry: str, replies: Replies) -> Iterator[Defect]:
    """What one verdict holds against the entry. A criterion counts only if the round found it unmet."""
    for finding in round_.votes[seat].findings:
        if finding.entry == entry:
            yield _finding(run, round_, seat, finding)
    # An unmet `findings` decides nothing, but says that a defect of the starting entry is still there.
    binding = [each.id for each in round_.criteria if each.decides or each.id in (*run.waived, "findings")]
    unmet = tally.unmet(round_.votes.values(), entry, binding)
    if not unmet:
        return
    labels = round_.labels[seat]
    verdict = filed_verdict(replies(round_.ballots[seat].replies[-1]))
    for (about, criterion), reason in misses(verdict, labels).items():
        if about == entry and criterion in unmet:
            text, judges = _words(mentions.to_mentions(reason, labels)), [round_.judges[seat]]
            yield Defect(text=text, criterion=criterion, run=run.spec.run, stage=round_.stage, judges=judges)


def _repeated(run: Run, earlier: Round, probe: str) -> Iterator[Defect]:
    """QA's finding on another entry, whose probe did the same on this one. Its line was that entry's."""
    for seat, vote in earlier.votes.items():
        for finding in vote.findings:
            if finding.probe == probe:
                yield replace(_finding(run, earlier, seat, finding), line=None)


def _finding(run: Run, round_: Round, seat: int, finding: Citation) -> Defect:
    return Defect(
        text=_words(finding.text),
        path=finding.path,
        line=finding.line,
        side=finding.side,
        severity=finding.severity,
        basis="run" if finding.probe else "read",
        run=run.spec.run,
        stage=round_.stage,
        judges=[round_.judges[seat]],
    )


def _words(text: str) -> str:
    return clip(mentions.render(text), _TEXT_CHARS)


def _joined(verdicts: list[list[Defect]]) -> Iterator[Defect]:
    """One defect for each line or criterion that several verdicts name. Two findings of one verdict stay two."""
    alike: dict[tuple[object, ...], list[Defect]] = {}
    for verdict in verdicts:
        subjects: list[tuple[object, ...]] = []
        for defect in sorted(verdict, key=_weight):
            place = defect.line or defect.criterion or defect.text
            subject = (defect.criterion, defect.path, defect.side, place, bool(defect.judges))
            alike.setdefault((*subject, subjects.count(subject)), []).append(defect)
            subjects.append(subject)
    for same in alike.values():
        worst = min(same, key=_weight)
        said = dict.fromkeys(text for defect in same for text in (defect.text, *defect.remarks) if text != worst.text)
        judges = dict.fromkeys(judge for defect in same for judge in defect.judges)
        yield replace(worst, judges=list(judges), remarks=list(said)[:_REMARKS])


def _weight(defect: Defect) -> tuple[int, bool]:
    """A missed criterion weighs as a `high` finding that was not run."""
    return gravity("high" if defect.criterion else defect.severity), defect.basis != "run"
