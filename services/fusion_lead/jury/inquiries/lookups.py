"""A judge's reads and searches, answered from the trees as if those were blinded too."""

import posixpath
from collections.abc import Mapping
from functools import cache
from itertools import islice

from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import Match, Read, ReadAnswer, Search, SearchAnswer
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.text import clip, counted
from fusion_lead.blinding.entries import BlindReader
from fusion_lead.jury.ballots import forms
from fusion_lead.rules.state import Round, Run
from fusion_workspace import diffs
from fusion_workspace.git.paths import folders_of, shown

_ECHO_CHARS = 300  # of a question, where its answer repeats it
_LINE_CHARS = 2000
_MATCH_CHARS = 200
_LINES_SEARCHED = 2000  # that hold the text before blinding
_NO_ENTRY = "no entry has that letter; leave `label` out for the base"
_NO_PATH = "there is no such file or folder; submodules and files that git ignores cannot be read"


class Lookups:
    """The trees under one judge's letters."""

    def __init__(self, run: Run, round_: Round, seat: int, reader: BlindReader) -> None:
        self._run, self._round_, self._labels = run, round_, round_.labels[seat]
        self._reader, self._blind = reader, reader.blinder.code
        self._paths = cache(self._read_paths)

    def read(self, read: Read) -> ReadAnswer:
        asked = ReadAnswer(self._echo(read.path), read.label and self._echo(read.label))
        if read.label not in (None, *self._labels):
            return replace(asked, note=_NO_ENTRY)
        paths, path = self._paths(read.label), self._find(read.label, read.path)
        if path is None:
            return replace(asked, note=_NO_PATH)
        if path not in paths:
            return self._listing(asked, path, paths)
        workspace, snapshot = self._reader.base.workspace, self._snapshot(read.label)
        if (workspace.size(paths[path], snapshot) or 0) > limits.READ_FILE_BYTES:
            return replace(asked, note=f"it is over {limits.READ_FILE_BYTES // limits.MIB} MiB; search it")
        if (data := workspace.read(paths[path], snapshot)) is None:
            return replace(asked, note=_NO_PATH)
        if b"\0" in data and not diffs.is_source(path):
            return replace(asked, note="it is not text")
        lines = diffs.decode(data).removesuffix("\n").split("\n") if data else []
        start, wanted = max(read.start or 1, 1), min(read.end or len(lines), len(lines))
        end = min(wanted, start + limits.READ_LINES - 1)
        if start > end:
            return replace(asked, note=f"it has {counted(len(lines), 'line')}, and none in that range")
        # Cut after blinding, or half a name could be left.
        blinded = self._blind("\n".join(lines[start - 1 : end]), path).split("\n")
        text = "\n".join(clip(line, _LINE_CHARS) for line in blinded)
        note = f"a read gives {limits.READ_LINES} lines at most" if end < wanted else ""
        return ReadAnswer(self._echo(path), read.label, start, end, len(lines), text, note)

    def search(self, search: Search) -> SearchAnswer:
        label, where = (text and self._echo(text) for text in (search.label, search.path))
        asked = SearchAnswer(self._echo(search.text), label, where)
        if search.label not in (None, *self._labels):
            return replace(asked, note=_NO_ENTRY)
        if not search.text.strip() or not set(search.text).isdisjoint("\0\r\n"):
            return replace(asked, note="`text` must be a part of one line")
        paths, under = self._paths(search.label), self._find(search.label, search.path or "")
        if under is None:
            return replace(asked, note=_NO_PATH)
        known = {real: path for path, real in paths.items() if not under or f"{path}/".startswith(f"{under}/")}
        # Blinding may have renamed the folder.
        place = posixpath.commonpath(list(known)) if known else ""
        found = self._reader.base.workspace.search(search.text, self._snapshot(search.label), place)
        lines = ((known.get(real), number, diffs.decode(line)) for real, number, line in found)
        # A line that holds the text only until it is blinded is no match, or a search could confirm a name.
        matches = (
            Match(self._echo(path), number, _around(blinded, search.text))
            for path, number, line in islice(lines, _LINES_SEARCHED)
            if path and search.text in (blinded := self._blind(line, path))
        )
        kept = list(islice(matches, limits.MATCHES + 1))
        more = f"there are more than these {limits.MATCHES}; give a `path`, or a longer text"
        note = more if len(kept) > limits.MATCHES else "" if kept else "no line holds it"
        return replace(asked, matches=kept[: limits.MATCHES], note=note)

    def _listing(self, asked: ReadAnswer, folder: str, paths: Mapping[str, str]) -> ReadAnswer:
        prefix = f"{folder}/" if folder else ""
        inside = (path.removeprefix(prefix).partition("/") for path in paths if path.startswith(prefix))
        names = sorted({name + slash for name, slash, _ in inside})
        note = "it is a folder" + (f", with {len(names)} names in all" if len(names) > limits.READ_LINES else "")
        return replace(asked, text=self._blind("\n".join(names[: limits.READ_LINES])), note=note)

    def _find(self, label: str | None, path: str) -> str | None:
        """The file or the folder that a judge means. The top folder is the empty path."""
        paths = self._paths(label)
        meant = [posixpath.normpath(f"/{form}").lstrip("/") for form in forms(path)]
        if found := next((form for form in meant if form in paths), None):
            return found
        folders = {"", *folders_of(paths)}
        return next((form for form in meant if form in folders), None)

    def _read_paths(self, label: str | None) -> dict[str, str]:
        """The real path of each file, by the one that is shown. A blinded file does not answer to its real name."""
        renamed = self._round_.blinding.paths.get(self._labels[label], {}) if label else {}
        blinded = {real: path for path, real in renamed.items()}
        paths = self._reader.base.workspace.paths(self._snapshot(label))
        return {blinded.get(shown(real), shown(real)): real for real in paths}

    def _snapshot(self, label: str | None) -> Snapshot | None:
        return self._run.entries[self._labels[label]].snapshot if label else None

    def _echo(self, text: str) -> str:
        return clip(self._blind(text[: 10 * _ECHO_CHARS]), _ECHO_CHARS)


def _around(line: str, text: str) -> str:
    line = line.strip()
    start = max(0, line.find(text) - _MATCH_CHARS // 2) if len(line) > _MATCH_CHARS else 0
    return clip(f"…{line[start:]}" if start else line, _MATCH_CHARS)
