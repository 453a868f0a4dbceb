"""The picture of a run: a column for each round, and the lines that lead from one to the next."""

from itertools import pairwise
from typing import Literal

from msgspec import Struct

from fusion_contracts.api.views import EntryView, JuryView, RoundView, RunView
from fusion_contracts.text import counted
from fusion_lead.views.words import wording

Tone = Literal["won", "good", "bad", "idle"]

ROW, GUTTER = 72, 80  # as `.nodes` and `.gutter` in the style sheet have them, in sixteenths of a rem
_NODE = 62
_UNFOLDED = 6


class Node(Struct, frozen=True):
    entry: EntryView | None  # None holds a place for what is still to come
    tone: Tone
    status: str
    tags: list[str] = []


class Line(Struct, frozen=True):
    kind: Literal["won", "plain", "graft"]
    path: str


class Column(Struct):
    key: str
    title: str
    caption: str
    nodes: list[Node]
    folded: list[Node] = []
    lines: list[Line] = []  # those that arrive from the column before
    rows: int = 1  # how far down the lines reach

    def row_of(self, entry: str | None) -> int | None:
        return next((row for row, node in enumerate(self.nodes) if node.entry and node.entry.id == entry), None)


def bracket(view: RunView) -> list[Column]:
    # Once a run has escalated, its first entry is among those of pass 1.
    first = max(round_.number for round_ in view.rounds if round_.purpose == "candidates")
    columns = [_round(view, round_) for round_ in view.rounds[first:] if round_.purpose != "qa"]
    for before, column in pairwise(columns):
        _join_rounds(view, before, column, first=before is columns[0])
    for column in filter(None, [_qa(view, first), _outcome(view)]):
        _join_same_entries(view, columns[-1], column)
        columns.append(column)
    return columns


def _round(view: RunView, round_: RoundView) -> Column:
    number = round_.number
    jury = wording.jury_of(view, number)
    control = jury.control if jury else None
    entries = [entry for entry in view.entries if entry.round == number or entry.id == control]
    nodes = [_node(view, entry, jury) for entry in wording.ranked(entries, jury)]
    kept = [node for row, node in enumerate(nodes) if row < _UNFOLDED or node.tags or len(nodes) == _UNFOLDED + 1]
    folded = [node for node in nodes if node not in kept]
    progress = view.progress
    if view.state == "running" and progress and progress.round == number and not nodes:
        kept = [Node(None, "idle", f"{progress.produced} of {progress.seats} handed in")]
    elif view.state == "running" and not nodes and view.escalation and not view.escalation.went_on:
        kept = [Node(None, "idle", "Sealed")]
    caption = round_.name
    if jury and jury.winner:
        caption += f" · {jury.tally} {jury.agreement}"
    title = "Candidates" if round_.purpose == "candidates" else "Finals"
    return Column(f"round-{number}", title, caption, kept or [Node(None, "idle", "No entry")], folded)


def _node(view: RunView, entry: EntryView, jury: JuryView | None) -> Node:
    if jury and jury.control == entry.id:
        tags = ["control"]
    else:
        tags = [f"graft {graft.id}" for graft in view.grafts if graft.entry == entry.id]
        tags = tags if len(tags) <= 1 else [counted(len(tags), "graft")]
    gate = jury.gates.get(entry.id, entry.gate) if jury else entry.gate
    if entry.status != "produced":
        return Node(entry, "bad" if entry.status == "failed" else "idle", entry.status.capitalize(), tags)
    if gate is None:
        return Node(entry, "idle", "At the gate" if view.state == "running" else "Not gated", tags)
    if jury and jury.salvage == entry.id:
        return Node(entry, "bad", "Salvage base", tags)
    if gate.status != "passed":
        words = {"failed": "Gate failed", "tampered": "Tampered", "error": "Gate broke"}
        return Node(entry, "idle" if gate.status == "error" else "bad", words[gate.status], tags)
    if entry.refuted:
        return Node(entry, "bad", "Refuted", tags)
    if entry.barred and entry.role == "candidate" and not (jury and entry.id in jury.eligible):
        return Node(entry, "bad", "Failed QA", tags)
    if jury and jury.winner == entry.id:
        return Node(entry, "won", "Winner", tags)
    if jury and (missed := wording.unmet(jury, entry.id)):
        return Node(entry, "bad", f"Misses {', '.join(missed)}", tags)
    return Node(entry, "good", "Eligible" if jury and entry.id in jury.eligible else "Gate passed", tags)


def _qa(view: RunView, first: int) -> Column | None:
    nodes = []
    # The first agent's QA came before pass 1. It goes last, so that the lines do not cross.
    for jury in sorted(view.juries, key=lambda jury: jury.round < first):
        if jury.stage == "qa":
            word = wording.qa_word(jury)
            tone: Tone = "won" if word == "passed" else "bad" if word == "failed" else "idle"
            nodes.append(Node(wording.entry_of(view, jury.entries[0]), tone, word.capitalize()))
    if view.state == "running":
        started = view.progress is not None and view.progress.stage == "qa"
        nodes.append(Node(None, "idle", "Checking" if started else "To come"))
    return Column("qa", "QA", "Fresh gate and judge", nodes) if nodes else None


def _outcome(view: RunView) -> Column:
    if view.selected:
        node = Node(wording.entry_of(view, view.selected.entry), "won", f"Commit {view.selected.commit[:7]}")
    else:
        node = Node(None, "idle", "To come" if view.state == "running" else "Nothing")
    return Column("outcome", "Selected", view.state.capitalize(), [node])


def _join_rounds(view: RunView, before: Column, column: Column, *, first: bool) -> None:
    """Add lines that meet at the top of the gutter and fan out: every integrator is given the same."""
    donors = {graft.entry for graft in view.grafts} if first else set()
    selected = view.selected.entry if view.selected else None
    hub = (GUTTER // 2, _middle(0))
    for row, node in enumerate(before.nodes):
        if node.entry is None:
            continue
        if row == 0 or (not first and "control" not in node.tags):
            column.lines.append(Line("won" if row == 0 and selected else "plain", _curve((0, _middle(row)), hub)))
        elif node.entry.id in donors:
            column.lines.append(Line("graft", _curve((0, _middle(row)), hub)))
    for row, node in enumerate(column.nodes):
        won = node.entry is not None and node.entry.id == selected
        column.lines.append(Line("won" if won else "plain", _curve(hub, (GUTTER, _middle(row)))))
    column.lines.sort(key=lambda line: line.kind == "won")
    column.rows = max(len(before.nodes), len(column.nodes))


def _join_same_entries(view: RunView, before: Column, column: Column) -> None:
    for row, node in enumerate(column.nodes):
        source = before.row_of(node.entry.id) if node.entry else 0 if view.state == "running" else None
        if source is not None:
            path = _curve((0, _middle(source)), (GUTTER, _middle(row)))
            column.lines.append(Line("won" if node.tone == "won" else "plain", path))
    column.rows = max(len(before.nodes), len(column.nodes))


def _middle(row: int) -> int:
    return row * ROW + _NODE // 2


def _curve(start: tuple[int, int], end: tuple[int, int]) -> str:
    """Across, up or down, and across again, with rounded corners."""
    (x0, y0), (x1, y1) = start, end
    if y0 == y1:
        return f"M{x0} {y0}H{x1}"
    x, bend = (x0 + x1) // 2, 8 if y1 > y0 else -8
    return f"M{x0} {y0}H{x - 8}Q{x} {y0} {x} {y0 + bend}V{y1 - bend}Q{x} {y1} {x + 8} {y1}H{x1}"
