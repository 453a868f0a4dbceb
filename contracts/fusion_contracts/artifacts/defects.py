"""What is known to be wrong with an entry. A stored format: it is in the log and in the receipt."""

from msgspec import Struct

from fusion_contracts.artifacts.judging import Basis, Severity, Side
from fusion_contracts.names import Stage


class Defect(Struct, frozen=True, kw_only=True):
    """A finding on an entry, which has a `path`, or a criterion that the entry misses."""

    text: str
    criterion: str | None = None
    path: str | None = None
    line: int | None = None
    side: Side = "new"
    severity: Severity | None = None
    basis: Basis = "read"
    run: str  # in which it was named: this one, or the one that the entry was picked or rebased from
    stage: Stage
    judges: list[str] = []  # none for a line that the blinding hid from them
    remarks: list[str] = []  # what other verdicts say of the same line or criterion
