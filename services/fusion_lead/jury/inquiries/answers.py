"""A judge's next packet: its last one, with the answers to its inquiry."""

import msgspec
from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import Answers, ReadAnswer, SearchAnswer
from fusion_contracts.artifacts.verdicts import filed_inquiry
from fusion_lead.blinding.entries import blind_reader
from fusion_lead.jury.inquiries import probes
from fusion_lead.jury.inquiries.lookups import Lookups
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within.inquiries import rounds_left
from fusion_lead.storage.archive import Archive

_LEAST_BYTES = 8_000  # even where the entries fill a judge's packet
_CUT = "it is cut to fit; ask for less at once"


def next_packet(run: Run, round_: Round, seat: int, archive: Archive) -> str:
    made = round_.inquiries[seat][-1]
    last, inquiry = archive.packet(made.packet), filed_inquiry(archive.get("verdicts", made.replies[-1]))
    asked = {
        "reads": (len(inquiry.reads), limits.READS),
        "searches": (len(inquiry.searches), limits.SEARCHES),
        "probes": (len(inquiry.probes), limits.PROBES),
    }
    with blind_reader(run, archive) as reader:
        lookups, letter = Lookups(run, round_, seat, reader), {entry: at for at, entry in round_.labels[seat].items()}
        answers = Answers(
            [lookups.read(read) for read in inquiry.reads[: limits.READS]],
            [lookups.search(search) for search in inquiry.searches[: limits.SEARCHES]],
            probes.ProbeResults(round_, reader.blinder, archive).of_inquiry(seat, letter),
            [f"only the first {most} {kind} are answered" for kind, (some, most) in asked.items() if some > most],
        )
    left = rounds_left(run, round_, seat)
    free = run.spec.judges[round_.judges[seat]].packet_bytes - len(archive.get("packets", made.packet))
    room = min(limits.ANSWER_BYTES, max(_LEAST_BYTES, free // (1 + left)))
    packet = replace(last, inquiries=left, answers=[*last.answers, _fitted(answers, room)])
    return archive.store.put("packets", msgspec.json.encode(packet))


def _fitted(answers: Answers, room: int) -> Answers:
    """The answers in about that many bytes. Probes take what they need, up to half if there are other questions."""
    others = len(msgspec.json.encode([answers.reads, answers.searches]))
    kept = probes.fitted(answers.probes, room - min(others, room // 2))
    notes = [f"there is no room for the answer to {probe.id}" for probe in answers.probes[len(kept) :]]
    answers, chars = replace(answers, probes=kept, notes=[*answers.notes, *notes]), room
    while len(msgspec.json.encode(answers)) > room and chars:
        chars = chars * 3 // 4
        answers = replace(
            answers,
            reads=[_short_read(read, chars) for read in answers.reads],
            searches=[_short_search(search, chars) for search in answers.searches],
        )
    return answers


def _short_read(read: ReadAnswer, chars: int) -> ReadAnswer:
    if len(read.text) <= chars:
        return read
    text = read.text[: chars + 1].rpartition("\n")[0]
    start, end = (read.start, read.start + text.count("\n")) if text and read.start else (0, 0)
    return replace(read, text=text, start=start, end=end, note=_CUT)


def _short_search(search: SearchAnswer, chars: int) -> SearchAnswer:
    matches = list(search.matches)
    while matches and len(msgspec.json.encode(matches)) > chars:
        matches.pop()
    return search if matches == search.matches else replace(search, matches=matches, note=_CUT)
