"""What a prompt says of inquiries. It stands outside the templates that a team may override, so none can lose it."""

from collections.abc import Sequence
from itertools import groupby

from fusion_agents.prompts import built_in
from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import Answers, ProbeAnswer, ReadAnswer, SearchAnswer
from fusion_contracts.text import counted
from fusion_judge.prompting import outputs
from fusion_judge.request import Request

_REPEATED = 5  # lines; a longer run that was read before is named


def instructions(request: Request) -> str:
    """How to inquire. It stays when none is left, so that the prompt starts as it did."""
    if not request.inquiring:
        return ""
    return built_in("inquiry", "fusion_judge", request.context, limits=limits, seconds=request.judge.probe_timeout)


def cited_probes(request: Request) -> str:
    return _results(request, request.packet.probes, [])


def answers(request: Request) -> str:
    """The answers so far, and what the judge may do next."""
    if not request.inquiring:
        return ""
    if left := request.packet.inquiries:
        step = f"You have {counted(left, 'inquiry', 'inquiries')} left. Reply with an inquiry, or with your verdict."
    else:
        step = "You have no inquiries left. Reply with your verdict."
    return f"{_results(request, [], request.packet.answers)}\n# Now\n\n{step}\n"


def _results(request: Request, probes: Sequence[ProbeAnswer], given: Sequence[Answers]) -> str:
    if not probes and not given:
        return ""
    once = _Once()
    words = {"numbered": once.read, "source": once.source, "found": _found, "results": outputs.results}
    return built_in("answers", "fusion_judge", request.context, probes=probes, answers=given, **words)


class _Once:
    """Reads and probes' files, each text printed once."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}  # the last of each name
        self._lines: dict[tuple[str, int], str] = {}  # the last that was read at each path and number

    def source(self, path: str, text: str) -> str:
        if self._files.get(path) == text:
            return f"File {path}: as above"
        self._files[path] = text
        return f"File {path}:\n{text}"

    def read(self, read: ReadAnswer) -> str:
        if not read.start:
            return read.text
        lines = list(enumerate(read.text.removesuffix("\n").split("\n"), read.start))
        rows = []
        for known, run in groupby(lines, key=lambda line: self._lines.get((read.path, line[0])) == line[1]):
            part = list(run)
            if known and len(part) > _REPEATED:
                rows.append(f"({part[0][0]} to {part[-1][0]} as last read above)")
            else:
                rows += [f"{number} |{text}" for number, text in part if text.strip()]
        self._lines.update({(read.path, number): text for number, text in lines})
        return "\n".join(rows)


def _found(search: SearchAnswer) -> str:
    asked = f"For: {search.text}" + (f"\nUnder: {search.path}" if search.path else "")
    rows = [f"{match.path}:{match.line} |{match.text}" for match in search.matches]
    return "\n".join([asked, *rows, search.note or ("" if rows else "No line holds it.")])
