"""Whether a vote's citations are its verdict's. Releases resolve and clip them differently, so this asks the least."""

import fnmatch
import glob
import re
from collections.abc import Mapping, Sequence

from fusion_contracts.artifacts.inquiries import probe_id
from fusion_contracts.artifacts.judging import Finding, Packet, Strength, Verdict
from fusion_contracts.log.ballots import Citation, Vote
from fusion_contracts.log.events import Blinding
from fusion_contracts.text import printable
from fusion_lead.jury import mentions
from fusion_lead.jury.ballots import forms, shown_by
from fusion_workspace import diffs

_KEPT, _KEPT_CHARS = 10, 30  # every release keeps this many citations that resolve, and this much of each


def cites_as_filed(vote: Vote, verdict: Verdict, packet: Packet, labels: Mapping[str, str], blinding: Blinding) -> bool:
    files = {(entry.label, file.path): file for entry in packet.entries for file in diffs.parse(entry.diff)}

    def same(cited: Citation, label: str, one: Finding | Strength) -> bool:
        placed = (labels[label], one.line, one.side) == (cited.entry, cited.line, cited.side)
        real = cited.path == blinding.paths.get(cited.entry, {}).get(cited.shown, cited.shown)
        named = cited.shown in forms(one.path) and _blinds(cited.shown, cited.path)
        return placed and real and named and _quotes(cited.text, one.text, labels)

    def resolves(label: str, one: Finding | Strength) -> bool:
        file = files.get((label, one.path))
        return bool(file and one.text.strip() and one.line in {None, *(line.number(one.side) for line in file.lines)})

    def agree(counted: Sequence[Citation], filed: Sequence[tuple[str, Finding | Strength]]) -> bool:
        rest = iter(filed)
        whole = all(any(same(cited, *one) for cited in counted) for one in filed[:_KEPT] if resolves(*one))
        return whole and all(any(same(cited, *one) for one in rest) for cited in counted)

    findings = [(each.label, one) for each in verdict.assessments for one in each.findings]
    return agree(vote.findings, findings) and agree(vote.strengths, [(one.label, one) for one in verdict.grafts])


def probes_as_filed(vote: Vote, verdict: Verdict, packet: Packet, labels: Mapping[str, str], probes: list[str]) -> bool:
    """Whether each finding that is counted as run cites that probe, and the probe ran on its entry."""
    digests = {probe_id(at): digest for at, digest in enumerate(probes)}
    filed = {
        (labels[one.label], finding.line, digests.get(probe.id))
        for one in verdict.assessments
        for finding in one.findings
        if (probe := shown_by(finding, one.label, packet.all_probes()))
    }
    return all((cited.entry, cited.line, cited.probe) in filed for cited in vote.findings if cited.probe)


def _blinds(shown: str, real: str) -> bool:
    """Whether the real path differs from the one shown only where that has a stand-in."""
    kept = re.split(r"(?i)redacted\d*|<\w+>|\[attribution removed\]", re.sub(r"~\d+", "", shown))
    return shown == real or fnmatch.fnmatchcase(re.sub(r"~\d+", "", real), "*".join(map(glob.escape, kept)))


def _quotes(counted: str, filed: str, labels: Mapping[str, str]) -> bool:
    """Whether the text is the start of what was filed, with each mention where its entry's letter stood."""
    letters = {entry: label for label, entry in labels.items()}
    said = mentions.render(counted.removesuffix("…"), lambda entry: letters.get(entry, "\0")).upper()
    whole = mentions.to_mentions(printable(filed), {}).removesuffix("…").upper()
    return whole.startswith(said) and len(said) >= min(len(whole), _KEPT_CHARS)
