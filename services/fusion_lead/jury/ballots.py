"""From a verdict in one judge's letters to a vote about entries."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

import msgspec
from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import ProbeAnswer, probe_id
from fusion_contracts.artifacts.judging import Finding, Packet, Side, Strength, Verdict
from fusion_contracts.log.ballots import Citation, Vote
from fusion_contracts.log.events import Blinding
from fusion_contracts.text import clip, one_line, printable
from fusion_lead.fitting import hunks
from fusion_lead.jury import mentions
from fusion_lead.rules.state import Round
from fusion_lead.storage.archive import Archive
from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff
from fusion_workspace.git.paths import is_plain

_CITED_BYTES = 48_000  # for each kind of citation, so that a vote fits in one record of the log
_PATH_CHARS = 300
_SET_ASIDE_CHARS = 100  # of a path that is quoted back


def vote_of(verdict: Verdict, packet: Packet, round_: Round, seat: int) -> Vote:
    """The vote in a verdict that has passed `read_reply`. The packet alone decides what could be cited."""
    labels = round_.labels[seat]
    resolver = _Resolver(packet, labels, round_.blinding, round_.probes_of(seat))
    findings = resolver.resolve("finding", ((one.label, it) for one in verdict.assessments for it in one.findings))
    strengths = resolver.resolve("graft", ((cited.label, cited) for cited in verdict.grafts))
    unlisted = len(resolver.set_aside) - limits.CITATIONS
    return Vote(
        met={labels[one.label]: [mark.id for mark in one.criteria if mark.satisfied] for one in verdict.assessments},
        ranking=[labels[label] for label in verdict.ranking],
        action=verdict.recommendation.action,
        recommended=labels[verdict.recommendation.label],
        reason=quoted(verdict.recommendation.reason, labels),
        findings=findings,
        strengths=strengths,
        set_aside=resolver.set_aside[: limits.CITATIONS] + ([f"and {unlisted} more"] if unlisted > 0 else []),
    )


def shown_by(finding: Finding, label: str, probes: Iterable[ProbeAnswer]) -> ProbeAnswer | None:
    """The probe that a finding cites, if it ran on that entry."""
    return next((probe for probe in probes if probe.id == finding.probe and probe.ran_on(label)), None)


def with_bases(verdict: Verdict, probes: Sequence[ProbeAnswer]) -> Verdict:
    """The verdict, in which a finding is `run` if its probe did run, and otherwise cites none."""

    def settled(finding: Finding, label: str) -> Finding:
        ran = shown_by(finding, label, probes)
        return replace(finding, basis="run") if ran else replace(finding, probe=None)

    assessments = [
        replace(one, findings=[settled(finding, one.label) for finding in one.findings]) for one in verdict.assessments
    ]
    return replace(verdict, assessments=assessments)


def misses(verdict: Verdict, labels: Mapping[str, str]) -> dict[tuple[str, str], str]:
    """By entry and criterion, why the judge found it unmet, as filed. A vote does not keep the reasons."""
    marks = ((labels[one.label], mark) for one in verdict.assessments for mark in one.criteria)
    return {(entry, mark.id): mark.reason for entry, mark in marks if not mark.satisfied}


def reasons(round_: Round, archive: Archive) -> dict[tuple[str, str], list[str]]:
    """The `misses` of all of a round's judges, quoted."""
    found: dict[tuple[str, str], list[str]] = {}
    for seat in round_.votes:
        labels, verdict = round_.labels[seat], archive.verdict(round_.ballots[seat].replies[-1])
        for miss, reason in misses(verdict, labels).items():
            found.setdefault(miss, []).append(quoted(reason, labels))
    return found


def quoted(text: str, labels: Mapping[str, str], size: int = limits.QUOTE_CHARS) -> str:
    """A judge's words, with mentions for letters, in at most `size` bytes."""
    return mentions.clip(mentions.to_mentions(printable(text[: size + 100]), labels), size)


def translate(verdict: Verdict, labels: Mapping[str, str], blinding: Blinding) -> Verdict:
    """The verdict with entry ids for letters, in its words too, and with real paths."""

    def words(text: str) -> str:
        return mentions.render(mentions.to_mentions(text, labels))

    def real(label: str, path: str) -> str:
        renamed = blinding.paths.get(labels[label], {})
        return next((renamed[form] for form in forms(path) if form in renamed), path)

    assessments = [
        replace(
            one,
            label=labels[one.label],
            criteria=[replace(mark, reason=words(mark.reason)) for mark in one.criteria],
            findings=[replace(it, path=real(one.label, it.path), text=words(it.text)) for it in one.findings],
        )
        for one in verdict.assessments
    ]
    advice = verdict.recommendation
    return replace(
        verdict,
        assessments=assessments,
        ranking=[labels[label] for label in verdict.ranking],
        recommendation=replace(advice, label=labels[advice.label], reason=words(advice.reason)),
        grafts=[
            replace(one, label=labels[one.label], path=real(one.label, one.path), text=words(one.text))
            for one in verdict.grafts
        ],
    )


class _Unresolved(Exception):
    """Why a citation is set aside."""


class _Resolver:
    def __init__(self, packet: Packet, labels: Mapping[str, str], blinding: Blinding, probes: list[str]) -> None:
        self._packet, self._probes = packet, {probe_id(at): digest for at, digest in enumerate(probes)}
        self._diffs = {entry.label: entry.diff for entry in packet.entries}
        self._labels, self._blinding = labels, blinding
        self._files, self._lines = cache(self._read_files), cache(self._read_lines)
        self._looked_up = cache(self._read_looked_up)
        self.set_aside: list[str] = []

    def resolve(self, kind: str, cited: Iterable[tuple[str, Finding | Strength]]) -> list[Citation]:
        resolved: list[tuple[str, Finding | Strength, Citation]] = []
        for label, one in cited:
            try:
                citation = self._locate(label, one)
                if len(resolved) == limits.CITATIONS:
                    raise _Unresolved(f"only the first {limits.CITATIONS} are kept")
                resolved.append((label, one, citation))
            except _Unresolved as why:
                self._put_aside(kind, label, one, str(why))
        kept: list[Citation] = []
        room = _CITED_BYTES
        for at, (label, one, citation) in enumerate(resolved):
            share = min(limits.QUOTE_CHARS, max(200, room // (len(resolved) - at) - 200))
            citation = replace(citation, text=quoted(one.text, self._labels, share))
            if (size := len(msgspec.json.encode(citation))) <= room:
                kept.append(citation)
                room -= size
            else:
                self._put_aside(kind, label, one, "the verdict's citations are too long to keep them all")
        return kept

    def _locate(self, label: str, cited: Finding | Strength) -> Citation:
        """A graft is a part of the diff. A finding may also be in what the judge read, or wherever a probe led it."""
        finding = cited if isinstance(cited, Finding) else None
        probe = finding and shown_by(finding, label, self._packet.all_probes())
        looked_up = self._looked_up(label, cited.side) if finding else {}
        shown = next((form for form in forms(cited.path) if form in self._files(label) or form in looked_up), None)
        if shown is None and probe and len(cited.path) <= _PATH_CHARS and is_plain(forms(cited.path)[1]):
            shown = forms(cited.path)[1]
        if shown is None:
            raise _Unresolved("the packet shows no such file for that entry")
        if not cited.text.strip():
            raise _Unresolved("it says nothing")
        hunk = None if cited.line is None else self._lines(label, shown, cited.side).get(cited.line)
        seen = cited.line is None or hunk is not None or cited.line in looked_up.get(shown, ())
        if not seen and not (probe and 0 < (cited.line or 0) < 2**31):
            raise _Unresolved("the packet does not show that line")
        entry = self._labels[label]
        path = self._blinding.paths.get(entry, {}).get(shown, shown)
        citation = Citation(entry=entry, path=path, shown=shown, line=cited.line, side=cited.side, hunk=hunk, text="")
        if finding:
            return replace(citation, severity=finding.severity, probe=probe and self._probes[probe.id])
        return citation

    def _read_looked_up(self, label: str, side: Side) -> dict[str, set[int]]:
        """What answers and others' diffs showed of that side, by path. The base speaks for a file that is unchanged."""
        lines: dict[str, set[int]] = {}
        if side == "old":  # a prompt shows the base's lines once, for all entries
            for other in self._diffs:
                for file in (file for files in self._files(other).values() for file in files if file.status != "A"):
                    if (path := file.source or file.path) in self._files(label):
                        numbers = {line.old for line in file.lines if line.old}
                        for name in {path, *(own.path for own in self._files(label)[path])}:
                            lines.setdefault(name, set()).update(numbers)
        for path, listed in self._in_starts(label, side):
            lines.setdefault(path, set()).update(listed)
        for answers in self._packet.answers:
            seen = [(one.label, one.path, range(one.start, one.end + 1)) for one in answers.reads if one.start]
            seen += [
                (one.label, it.path, range(it.line, it.line + 1)) for one in answers.searches for it in one.matches
            ]
            for whose, path, span in seen:
                if whose == (label if side == "new" else None) or (not whose and path not in self._files(label)):
                    lines.setdefault(path, set()).update(span)
        return lines

    def _in_starts(self, label: str, side: Side) -> Iterator[tuple[str, list[int]]]:
        """The numbers that a starting tree's listing may have shown, by path. It has each entry's side by side."""
        for start in (file for diff in self._packet.starts for file in diffs.parse(diff)):
            every = [start, *(file for other in self._diffs for file in self._files(other).get(start.path, ()))]
            yield start.path, [number for file in every for line in file.lines if (number := line.number(side))]
            # Where the entry has put the base's lines back, its own diff does not reach.
            own = self._files(label).get(start.path, ()) if side == "new" else ()
            yield start.path, [hunks.new_number(file, line.old) for file in own for line in start.lines if line.old]

    def _put_aside(self, kind: str, label: str, cited: Finding | Strength, why: str) -> None:
        path = mentions.to_mentions(clip(one_line(cited.path[:1000]), _SET_ASIDE_CHARS), {})
        side = " (old side)" if cited.side == "old" else ""
        line = "" if cited.line is None else f":{clip(str(cited.line), 20)}{side}"
        self.set_aside.append(f"{kind} on {mentions.mention(self._labels[label])} at {path}{line}: {why}")

    def _read_files(self, label: str) -> dict[str, list[FileDiff]]:
        files: dict[str, list[FileDiff]] = {}
        for file in diffs.parse(self._diffs[label]):
            for path in filter(None, (file.path, file.source)):
                files.setdefault(path, []).append(file)
        return files

    def _read_lines(self, label: str, path: str, side: Side) -> dict[int, int]:
        files = self._files(label).get(path, [])
        return {line: hunk for file in files for line, hunk in hunks.hunk_numbers(file, side).items()}


def forms(path: str) -> list[str]:
    """What a cited path may mean. It comes first as written, since a folder may really be called `a` or `b`."""
    bare = diffs.unquote(path.strip()).removeprefix("./")
    return [path, bare, *([bare[2:]] if bare.startswith(("a/", "b/")) else [])]
