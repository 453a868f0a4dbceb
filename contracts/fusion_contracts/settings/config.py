"""`fusion.toml`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from fusion_contracts import limits
from fusion_contracts.names import Amount, Count, Role
from fusion_contracts.settings.agents import AgentSettings, View
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.settings.server import ServerSettings

PromptName = Literal["candidate", "integrator", "repair", "judge", "qa"]


class IntegratorSeat(Struct, frozen=True):
    agent: str
    view: View = "full"


class Tournament(Struct, frozen=True):
    candidates: Annotated[list[str], Meta(max_length=limits.CANDIDATES)] = []
    jury: Annotated[list[str], Meta(max_length=limits.JUDGES)] = []
    integrators: Annotated[list[IntegratorSeat], Meta(max_length=limits.CANDIDATES)] = []
    qa: str | None = None
    integrate: Literal["cited", "always", "never"] = "cited"
    repairs: Annotated[int, Meta(ge=0, le=10)] = 1
    escalate: bool | None = None  # start with the first candidate alone. None: at tiers `low` and `medium`


class Budget(Struct, frozen=True):
    usd: Amount | None = None
    tokens: Count | None = None
    minutes: Amount | None = None


class Config(Struct, frozen=True):
    agents: dict[str, AgentSettings] = {}
    judges: dict[str, JudgeSettings] = {}
    tournament: Tournament = Tournament()
    gate: GateSettings = GateSettings()
    budget: Budget = Budget()
    prompts: dict[PromptName, str] = {}  # a path in the file; the template's text once loaded
    server: ServerSettings = ServerSettings()

    def gate_for(self, asked: GateSettings) -> GateSettings:
        """A submitter's gate. One with no checks only amends this one, and adds to its lists and services."""
        if asked.checks:
            return asked
        changes = _changes(asked)
        for key, value in changes.items():
            own = getattr(self.gate, key)
            if isinstance(own, list):
                changes[key] = own + [item for item in value if item not in own]
            elif isinstance(own, dict):
                changes[key] = own | value
        return structs.replace(self.gate, **changes)

    def tournament_for(self, asked: Tournament | None) -> Tournament:
        """A submitter's tournament. One with no jury only amends this one."""
        if asked is None:
            return self.tournament
        return asked if asked.jury else structs.replace(self.tournament, **_changes(asked))

    def pools(self) -> dict[Role, set[str]]:
        """The pools that each role must serve. Any agent may be seated as a candidate or as an integrator."""
        agents = {"default", *(agent.pool for agent in self.agents.values())}
        return {
            "candidate-runner": set(agents),
            "integrator": set(agents),
            "gate": {"default", self.gate.pool},
            "judge": {"default", *(judge.pool for judge in self.judges.values())},
        }


def _changes(table: Struct) -> dict[str, Any]:
    """The table's values that are not the default."""
    defaults = structs.asdict(type(table)())
    return {key: value for key, value in structs.asdict(table).items() if value != defaults[key]}
