"""The lead's blinding over a base that is only a text, for tests and benchmarks that need no git."""

from fusion_contracts.api.requests import GivenEntry
from fusion_contracts.artifacts.contract import Contract, Task
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.log.events import RunSpec
from fusion_contracts.settings.config import Tournament
from fusion_contracts.settings.gate import GateSettings
from fusion_lead.blinding import finder
from fusion_lead.blinding.blinder import Blinder
from fusion_lead.rules.state import Run


def blinder(*, base="", task="Do it.", agents=None, given=()):
    """`given` holds the names of patch files and refs."""
    commit = "0" * 40
    spec = RunSpec(
        run="run",
        title="Title",
        contract="",
        criteria=["C1"],
        tier="high",
        base=Base(commit, commit, ""),
        agents=agents or {},
        judges={},
        tournament=Tournament(),
        given=[GivenEntry(author, "") for author in given],
    )
    contract = Contract.freeze(Task("Title", task, ["It works."]), GateSettings(), commit)
    return Blinder(Run(spec, b"", 0, 0), contract, lambda names: finder.present(names, base))


def stripped(text, **run):
    return blinder(**run).stripper().strip(text)
