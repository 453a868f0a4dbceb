"""What the gate can neither put back nor rule out, in sentences for the jury and the person."""

from collections.abc import Callable, Collection

from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.text import clip, one_line
from fusion_gate.base_tests import inline, installation
from fusion_gate.patterns import some
from fusion_workspace.git.diffing import is_text
from fusion_workspace.git.paths import shown
from fusion_workspace.git.process import PIECE
from fusion_workspace.git.workspace import Workspace

_FILES = 5
_PLACES = 4


def flags(workspace: Workspace, entry: Snapshot, settled: Collection[str]) -> list[str]:
    """At most one sentence of each kind. Tests in `settled` files are put back, or are meant to change."""
    changes = workspace.changes(entry)
    tested = {path for path, status in changes if status != "A" and path not in settled and inline.may_hold_tests(path)}
    installing = {path for path, _ in changes if installation.installs(path)}

    def text(path: str, start: bytes, snapshot: Snapshot | None) -> str:
        enough = len(start) < PIECE or path not in installing  # tests are sought in the first piece alone
        return (start if enough else workspace.read(path, snapshot) or b"").decode(errors="replace")

    binary, own = set(), {}
    for path, start in workspace.starts((path for path, _ in changes), entry):
        if not is_text(path, start):
            binary.add(path)
        elif path in tested or path in installing:
            own[path] = text(path, start, entry)
    base = {path: text(path, start, None) for path, start in workspace.starts(sorted(tested | installing))}

    def places(paths: set[str], find: Callable[[str, str, str], list[range]], quoted: dict[str, str]) -> str:
        found = {path: lines for path in sorted(paths) if (lines := find(path, base.get(path, ""), own.get(path, "")))}
        told = [_place(path, lines, quoted[path]) for path, lines in list(found.items())[:_FILES]]
        if len(found) > _FILES:
            told.append(f"also {some(list(found)[_FILES:])}")
        return "; ".join(told)

    sentences = {
        "It changes or removes tests inside other files, which could not be put back. In the base": (
            places(tested, inline.changed_tests, base)
        ),
        "It may change how the test runner is installed": places(installing, installation.changed_lines, own),
        "It adds or changes files that are not text, which no judge can read": some(binary),
    }
    return [f"{sentence}: {where}." for sentence, where in sentences.items() if where]


def _place(path: str, found: list[range], text: str) -> str:
    spans: list[range] = []
    for lines in sorted(found, key=lambda lines: lines.start):
        joins = spans and lines.start <= spans[-1].stop
        spans.append(range(spans[-1].start, max(spans.pop().stop, lines.stop)) if joins else lines)
    numbers = [f"{span.start + 1}-{span.stop}" if len(span) > 1 else f"{span.start + 1}" for span in spans[:_PLACES]]
    more = f" and {len(spans) - _PLACES} more" if len(spans) > _PLACES else ""
    quote = clip(one_line(" ".join(text.split("\n")[spans[0].start : spans[0].stop])[:1000]), 100)
    return f"{clip(one_line(shown(path)), 200)}:{', '.join(numbers)}{more} (`{quote}`)"
