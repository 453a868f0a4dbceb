"""What a judge may ask before its verdict, what it is answered, and what the gate files of a probe."""

from msgspec import Struct

from fusion_contracts.names import Digest, Isolation, ObjectId

MIDDLE_CUT = "\n[... the middle of the log is cut ...]\n"
"""What the gate puts in an output that is over its cap."""


class Read(Struct, frozen=True):
    """Lines of a file, or the names in a folder."""

    path: str
    label: str | None = None  # None is the base
    start: int | None = None
    end: int | None = None


class Search(Struct, frozen=True):
    """The lines that hold a text, letter for letter."""

    text: str
    label: str | None = None
    path: str | None = None  # a file or a folder to keep to


class Probe(Struct, frozen=True):
    """A judge's own program: a shell line, and files that are laid where it starts."""

    run: str
    files: dict[str, str] = {}


class Inquiry(Struct, frozen=True):
    reads: list[Read] = []
    searches: list[Search] = []
    probes: list[Probe] = []


class ReadAnswer(Struct, frozen=True, omit_defaults=True):
    path: str
    label: str | None = None
    start: int = 0  # the numbers of the first and the last line of `text`; 0 for a folder
    end: int = 0
    lines: int = 0  # in the whole file
    text: str = ""
    note: str = ""  # why there is no text, or less than was asked for


class Match(Struct, frozen=True):
    path: str
    line: int
    text: str


class SearchAnswer(Struct, frozen=True, omit_defaults=True):
    text: str
    label: str | None = None
    path: str | None = None
    matches: list[Match] = []
    note: str = ""


class ProbeOutput(Struct, frozen=True):
    """What a probe did on the base, or on entries where it did the same."""

    labels: list[str]  # empty for the base
    ran: bool
    exit_code: int | None = None  # None if it did not run, or a limit ended it
    output: str = ""  # stdout and stderr together
    note: str = ""  # why it did not run, or what ended it

    def ending(self) -> str:
        if not self.ran:
            return "did not run"
        return "stopped" if self.exit_code is None else f"exit {self.exit_code}"


class ProbeAnswer(Struct, frozen=True):
    id: str  # P1, P2, ... A finding cites it by this
    run: str
    files: dict[str, str]
    base: ProbeOutput
    outputs: list[ProbeOutput]

    def ran_on(self, label: str) -> bool:
        return any(output.ran and label in output.labels for output in self.outputs)


class Answers(Struct, frozen=True, omit_defaults=True):
    """The answers to one inquiry, in the order of its questions."""

    reads: list[ReadAnswer] = []
    searches: list[SearchAnswer] = []
    probes: list[ProbeAnswer] = []
    notes: list[str] = []  # which questions were not answered


class ProbeRun(Struct, frozen=True):
    ran: bool
    exit_code: int | None = None
    output: str = ""  # without secrets, and capped; not yet blinded
    note: str = ""
    whole: Digest | None = None  # of an output that was capped, to tell it from another that starts and ends alike


class ProbeEvidence(Struct, frozen=True):
    """What some probes did on one commit."""

    job: str
    contract: Digest
    commit: ObjectId
    isolation: Isolation
    runs: dict[Digest, ProbeRun]  # by the probe's digest
    format: int = 1


def probe_id(number: int) -> str:
    """The name of a judge's probe, counted from 0."""
    return f"P{number + 1}"
