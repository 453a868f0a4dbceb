"""An agent's settings."""

from typing import Literal

from msgspec import Struct, structs

from fusion_contracts.names import Count, Seconds, Token, Variable
from fusion_contracts.settings.gate import HostPattern
from fusion_contracts.usage import Price

AgentKind = Literal["claude-code", "codex", "gemini", "opencode", "aider", "mini-swe-agent", "command"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
"""How long a model reasons before it answers."""
View = Literal["full", "citations"]


class AgentSettings(Struct, frozen=True):
    kind: AgentKind
    model: str | None = None
    command: list[str] = []  # for other kinds than `command`, it replaces the program's name
    args: list[str] = []
    base_url: str | None = None
    headers: dict[str, str] = {}  # ${NAME} in a value is read from the worker's environment
    names: list[str] = []
    env: list[Variable] = []
    vars: dict[Variable, str] = {}
    read: list[str] = []
    timeout: Seconds = 1800
    concurrency: Count | None = None
    pool: Token = "default"
    key: Variable | None = None  # the variable that holds its key, in place of its kind's own
    effort: Effort | None = None
    proxy: bool | None = None  # whether Fusion keeps its key from it; None: wherever that can be done
    models: list[str] = []  # what it may ask for besides its own model and cheaper ones, as shell patterns
    price: Price | None = None  # of its model, in place of the price list's
    hosts: list[HostPattern] = []  # that it may reach, besides its model and what `setup` may
    network: Literal["closed", "host", "model"] = "closed"  # `model`: no host but that, and no search through it

    def confined(self) -> "AgentSettings":
        """The agent as a backtest seats it. A registry or a forge would hold the later release, and so the answer."""
        return structs.replace(self, network="model", hosts=[])
