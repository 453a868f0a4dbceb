"""The live board under a run's timeline. Only a terminal gets it, so only a terminal pays for Rich."""

import sys
import time
from collections.abc import Iterator
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from fusion_cli.terminal.layout import quoted
from fusion_contracts import limits
from fusion_contracts.api.views import Progress, RunView
from fusion_contracts.text import counted
from fusion_lead.views.words import wording

_BAR = 20
_ENCODING = sys.stderr.encoding  # read before Rich stands in for the stream
_STAGES = {"pass1": "Pass 1", "pass2": "Pass 2", "qa": "QA"}
_GATE_STYLES = {"gate passed": "green", "not gated": "dim", "empty": "dim", "declined": "yellow"}


class Board:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._ascii = self._console.options.ascii_only
        self._spinner = Spinner("line" if self._ascii else "dots", style="cyan")
        self._view: RunView | None = None
        self._zero = time.monotonic()  # when the run's clock would have read nothing
        # Redirecting stdout would send results to stderr.
        self._live = Live(
            console=self._console,
            get_renderable=self._draw,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=8,
        )

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._view = None
        self._live.stop()

    def show(self, view: RunView, news: list[str]) -> None:
        if self._view is None or view.elapsed != self._view.elapsed:
            self._zero = time.monotonic() - view.elapsed
        self._view = view
        if news:
            lines = (_text(line, "yellow" if line.startswith("warning:") else "dim") for line in news)
            self._console.print(Text("\n").join(lines), soft_wrap=True)

    def _draw(self) -> RenderableType:
        view = self._view
        return Group("", *self._parts(view)) if view and view.state == "running" else ""

    def _parts(self, view: RunView) -> Iterator[RenderableType]:
        self._spinner.update(text=_text(quoted(view.title, max(20, self._console.width - 6)), "bold"))
        yield self._spinner
        budget = f" of {wording.dollars(view.budget.usd)}" if view.budget.usd else ""
        elapsed = wording.stopwatch(time.monotonic() - self._zero)
        yield _text(f"  {view.run}   {elapsed} elapsed   spend {wording.spend(view)}{budget}")
        if view.escalation:
            yield _text(f"  {wording.escalation(view.escalation)}", "dim")
        if view.progress:
            yield ""
            yield self._stages(view, view.progress)
            yield self._steps(view.progress)
            if alive := wording.signs_of_life(view.progress):
                yield _text(f"  agents: {alive}", "dim")
            if view.progress.silent:
                yield _text(
                    f"  silent for {limits.SILENCE // 60} minutes: {counted(view.progress.silent, 'agent')}", "yellow"
                )
            if view.progress.waiting:
                yield _text(f"  waiting for a worker: {wording.waiting(view.progress)}", "dim")
        if view.entries:
            yield ""
            yield from self._entries(view)

    def _stages(self, view: RunView, progress: Progress) -> Text:
        names = {**_STAGES, progress.stage: f"[{progress.name}]"}
        if view.escalation and not view.escalation.went_on:
            names = {"pass1": "First agent", "qa": "QA", progress.stage: f"[{progress.name}]"}
        elif view.integration and not view.integration.ran and progress.stage != "pass2":
            del names["pass2"]
        stages = (_text(name, "bold cyan" if stage == progress.stage else "dim") for stage, name in names.items())
        return Text("  ") + Text(" > ", "dim").join(stages)

    def _steps(self, progress: Progress) -> Table:
        full, empty = "#." if self._ascii else "━─"
        table = _grid()
        for name, done, total in wording.steps(progress):
            filled = min(_BAR, _BAR * done // total) if total else 0
            bar = Text.assemble((full * filled, "green" if done == total else "cyan"), (empty * (_BAR - filled), "dim"))
            table.add_row(f"{name:<11}", bar, f"{done}/{total}" if total else "")
        return table

    def _entries(self, view: RunView) -> Iterator[RenderableType]:
        """The latest entries that fit the screen."""
        shown = view.entries[-max(1, self._console.height - 14) :]
        table = _grid()
        for entry in shown:
            gate = wording.gate_word(entry)
            note = wording.setback(view, entry) or ", ".join(wording.honours(view, entry))
            room = max(10, self._console.width - len(entry.id) - 32)
            table.add_row(entry.id, entry.role, _text(gate, _GATE_STYLES.get(gate, "red")), _text(quoted(note, room)))
        yield table
        if len(shown) < len(view.entries):
            yield _text(f"  and {len(view.entries) - len(shown)} earlier", "dim")


def _grid() -> Table:
    columns = (Column(no_wrap=True, overflow="crop") for _ in range(4))
    return Table.grid(*columns, padding=(0, 0, 0, 2), pad_edge=True)


def _text(text: str, style: str = "") -> Text:
    """What the terminal's encoding lacks is spelled out first, or Rich would count a line's width wrong."""
    return Text(text.encode(_ENCODING, "backslashreplace").decode(_ENCODING), style)
