"""A jury's findings as a brief tells them, with the probes that they cite."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import ProbeAnswer
from fusion_contracts.artifacts.judging import Severity, gravity
from fusion_contracts.log.ballots import Citation
from fusion_lead.jury import mentions
from fusion_lead.jury.inquiries import probes
from fusion_lead.rules.counting.likeness import Said

_FINDING_BYTES = 12_000  # shared by its judges
_PROBES_BYTES = 40_000
_OUTPUT_CHARS = 2_000


class Findings:
    """Some findings of one round: those on `start` first, then the gravest, those that were run, and the most cited."""

    def __init__(self, found: Sequence[Said], start: str) -> None:
        def precedence(said: Said) -> tuple[bool, int, bool, int]:
            return said[0][1].entry != start, gravity(_severity(said)), not _probes(said), -len(said)

        self._found = sorted(found, key=precedence)
        self._names: dict[str, str] = {}  # of the probes that the brief holds, by digest

    def take_probes(self, results: probes.ProbeResults, prefix: str, called: Mapping[str, str]) -> list[dict[str, Any]]:
        """The cited probes, with what they did on the base and on the entries in `called`, and on no other."""
        cited = list(dict.fromkeys(probe for said in self._found for probe in _probes(said)))[: limits.CITED_PROBES]
        # Each judge has a P1 of its own.
        digests = {f"{prefix}-{number}": probe for number, probe in enumerate(cited, 1)}
        answers = filter(None, (results.find(name, probe, called) for name, probe in digests.items()))
        kept = probes.fitted([probes.shortened(answer, _OUTPUT_CHARS) for answer in answers], _PROBES_BYTES)
        self._names = {digests[answer.id]: answer.id for answer in kept}
        return list(map(_probe_row, kept))

    def rows(self, words: Callable[[str], str], letter: Mapping[str, str] | None = None) -> Iterator[dict[str, Any]]:
        for said in self._found:
            first = next((finding for _, finding in said if finding.line is not None), said[0][1])
            texts = list(dict.fromkeys(_elsewhere(finding, first) + words(finding.text) for _, finding in said))
            yield ({"entry": letter[first.entry]} if letter else {}) | {
                "path": first.shown,
                "line": first.line,
                "side": first.side,
                "severity": _severity(said),
                "basis": "run" if _probes(said) else "read",
                "probes": [self._names[probe] for probe in _probes(said) if probe in self._names],
                "judges": len(said),
                "text": "\n".join(mentions.clip(text, _FINDING_BYTES // len(texts)) for text in texts),
            }


def _elsewhere(finding: Citation, first: Citation) -> str:
    """Its own line, if that is not the row's. Findings that read alike may be two defects."""
    if finding.line is None or (finding.line, finding.side) == (first.line, first.side):
        return ""
    return f"(at {'old ' * (finding.side == 'old')}line {finding.line}) "


def _severity(said: Said) -> Severity | None:
    return min(filter(None, (finding.severity for _, finding in said)), key=gravity, default=None)


def _probes(said: Said) -> list[str]:
    return list(dict.fromkeys(finding.probe for _, finding in said if finding.probe))


def _probe_row(answer: ProbeAnswer) -> dict[str, Any]:
    row: dict[str, Any] = msgspec.to_builtins(answer)
    return {"id": answer.id, "command": f'sh "$FUSION_PROBES/{answer.id}.sh"'} | row
