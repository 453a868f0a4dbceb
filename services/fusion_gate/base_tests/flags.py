"""What the gate can neither put back nor rule out, in sentences for the jury and the person."""

from collections.abc import Callable

from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.text import clip, one_line
from fusion_gate.base_tests import inline, installation
from fusion_gate.base_tests.split import Restoration, TestFiles
from fusion_gate.patterns import matcher, some
from fusion_workspace.diffs import runs
from fusion_workspace.git.comparing.diffing import is_text
from fusion_workspace.git.paths import shown
from fusion_workspace.git.process import PIECE
from fusion_workspace.git.workspace import Workspace

_FILES = 5
_PLACES = 4
# These say how the product is built as well, so the entry may need its own.
_BUILD_SETTINGS = (
    "tsconfig*.json", "jsconfig*.json", "deno.json*", "vite.config.*", "babel.config.*", ".babelrc*", ".swcrc",
    "bunfig.toml", ".editorconfig", "Directory.Build.props",
)  # fmt: skip


def flags(workspace: Workspace, entry: Snapshot, side: TestFiles, restoration: Restoration) -> list[str]:
    """At most one sentence of each kind. Nothing is said of tests that are put back, or are meant to change."""
    changes = workspace.changes(entry)
    kept = {path for path, _ in changes if path not in restoration.restored and not side.is_unlocked(path)}
    edited = kept.difference(restoration.changed) & side.base
    tested = set(filter(inline.may_hold_tests, edited))
    installing = {path for path, _ in changes if installation.installs(path)}

    def text(path: str, start: bytes, snapshot: Snapshot | None) -> str:
        enough = len(start) < PIECE or path not in installing  # tests are sought in the first piece alone
        return start.decode(errors="replace") if enough else workspace.text(path, snapshot)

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
        "It changes build settings, which may loosen a check": some(filter(matcher(_BUILD_SETTINGS), kept)),
    }
    return [f"{sentence}: {where}." for sentence, where in sentences.items() if where]


def _place(path: str, found: list[range], text: str) -> str:
    spans = runs({at for lines in found for at in lines})
    numbers = [f"{span.start + 1}-{span.stop}" if len(span) > 1 else f"{span.start + 1}" for span in spans[:_PLACES]]
    more = f" and {len(spans) - _PLACES} more" if len(spans) > _PLACES else ""
    quote = clip(one_line(" ".join(text.split("\n")[spans[0].start : spans[0].stop])[:1000]), 100)
    return f"{clip(one_line(shown(path)), 200)}:{', '.join(numbers)}{more} (`{quote}`)"
