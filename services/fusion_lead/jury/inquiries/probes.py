"""Probes at the lead: stored for the gate, and their evidence turned into blinded answers."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import msgspec
from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import Inquiry, Probe, ProbeAnswer, ProbeOutput, ProbeRun, probe_id
from fusion_contracts.text import clip
from fusion_lead.blinding.blinder import Blinder
from fusion_lead.blinding.entries import blind_reader
from fusion_lead.jury.inquiries.excerpts import excerpt
from fusion_lead.rules.state import Round, Run
from fusion_lead.storage.archive import Archive

OUTPUT_SIZES = (limits.PROBE_OUTPUT_CHARS, 2000, 1000, 400, 100)
_LOST = ProbeRun(ran=False, note="the gate lost the job, which is no fault of the code's")
_COMPARED = 6  # outputs that each is set beside, the base's first


def store_probes(run: Run, inquiry: Inquiry, archive: Archive) -> list[str]:
    """Store the probes for the gate. They are blinded first, so that none can simply look for a name."""
    if not inquiry.probes:
        return []
    with blind_reader(run, archive) as reader:
        blind = reader.blinder.code
        probes = [
            Probe(blind(probe.run), {blind(path): blind(text) for path, text in probe.files.items()})
            for probe in inquiry.probes[: limits.PROBES]
        ]
    return [archive.store.put("evidence", msgspec.json.encode(probe)) for probe in probes]


class ProbeResults:
    """What one round's probes did."""

    def __init__(self, round_: Round, blinder: Blinder, archive: Archive) -> None:
        self._round_, self._blinder, self._archive = round_, blinder, archive

    def of_inquiry(self, seat: int, letter: Mapping[str, str]) -> list[ProbeAnswer]:
        """The answers to a seat's latest probes. `letter` has the entries to tell of, each with its name there."""
        made = self._round_.inquiries[seat]
        first = len(self._round_.probes_of(seat)) - len(made[-1].probes)
        probes = enumerate(made[-1].probes, first)
        return [self._answer(probe_id(at), probe, (seat, len(made)), letter) for at, probe in probes]

    def cited(self, letter: Mapping[str, str]) -> list[ProbeAnswer]:
        """The answers of the probes that were run again for this jury."""
        return [self._answer(probe_id(at), probe, (0, 0), letter) for at, probe in enumerate(self._round_.cited_probes)]

    def find(self, name: str, probe: str, letter: Mapping[str, str]) -> ProbeAnswer | None:
        """A probe's answer, if it was run in this round for anyone."""
        batches = {(0, 0): self._round_.cited_probes} | {
            (seat, asking): one.probes
            for seat, made in sorted(self._round_.inquiries.items())
            for asking, one in enumerate(made, 1)
        }
        batch = next((batch for batch, probes in batches.items() if probe in probes), None)
        return batch and self._answer(name, probe, batch, letter)

    def _answer(self, name: str, digest: str, batch: tuple[int, int], letter: Mapping[str, str]) -> ProbeAnswer:
        def run_on(entry: str | None) -> ProbeRun:
            evidence = self._round_.probed.get(batch, {}).get(entry)
            run = self._archive.probed(evidence).runs[digest] if evidence else _LOST
            # As prose, since a probe may print a document.
            return replace(run, output=self._blinder.words(run.output), note=self._blinder.code(run.note))

        alike = defaultdict(list)
        for entry in sorted(letter, key=lambda entry: (len(letter[entry]), letter[entry])):
            alike[run_on(entry)].append(letter[entry])
        probe, outputs = self._archive.probe(digest), [_output(run, labels) for run, labels in alike.items()]
        if len(msgspec.json.encode(probe)) > limits.PROBE_BYTES:  # the gate has refused it
            probe = Probe(clip(probe.run, 200))
        return ProbeAnswer(name, probe.run, probe.files, _output(run_on(None), []), outputs)


def shortened(answer: ProbeAnswer, chars: int) -> ProbeAnswer:
    """The answer with at most that much of each output. The lines on which the outputs differ are the last to go."""

    def cut(one: ProbeOutput) -> ProbeOutput:
        others = [other.output for other in (answer.base, *answer.outputs) if other is not one and other.ran]
        return replace(one, output=excerpt(one.output, others[:_COMPARED] if one.labels else others, chars))

    return replace(answer, base=cut(answer.base), outputs=list(map(cut, answer.outputs)))


def fitted(answers: list[ProbeAnswer], room: int) -> list[ProbeAnswer]:
    """The answers in that many bytes. Outputs are cut first, and then the last answers go."""
    at_size = cache(lambda chars: [shortened(one, chars) for one in answers])
    for count in range(len(answers), 0, -1):
        for chars in OUTPUT_SIZES:
            if len(msgspec.json.encode(short := at_size(chars)[:count])) <= room:
                return short
    return []


def relabelled(answer: ProbeAnswer, labels: Mapping[str, str]) -> ProbeAnswer:
    outputs = [replace(one, labels=[labels[label] for label in one.labels]) for one in answer.outputs]
    return replace(answer, outputs=outputs)


def _output(run: ProbeRun, labels: list[str]) -> ProbeOutput:
    return ProbeOutput(labels, run.ran, run.exit_code, run.output, run.note)
