"""What differs between kinds of agent: how one is started, and how its output is read."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import get_args

from msgspec import Struct

from fusion_contracts.confidential import Confidential
from fusion_contracts.errors import FailureCause
from fusion_contracts.settings.agents import AgentSettings, Effort
from fusion_contracts.text import clip, counted, one_line
from fusion_contracts.usage import Usage
from fusion_runtime.worker.sandbox import Outcome


class Key(Confidential, frozen=True):
    """A credential, and the variable of the service's environment that it came from."""

    variable: str
    value: str


class ModelAccess(Confidential, frozen=True):
    """How an agent reaches its model."""

    key: Key | None = None
    headers: Mapping[str, str] = {}
    passed: Mapping[str, str] = {}  # the variables that `env` names
    login: bytes | None = None  # a subscription log-in, in the tool's own format
    secrets: Mapping[str, str] = {}  # what each secret value is called
    expires: float | None = None  # when the log-in does, in seconds since 1970


class Session(Struct, frozen=True):
    """One run of one agent."""

    settings: AgentSettings
    access: ModelAccess
    prompt: str
    checkout: Path
    folder: Path  # for the tool's configuration and logs; made after `setup`, which therefore planted nothing in it

    def write(self, name: str, content: str | bytes) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        return str(path)


class Launch(Confidential, frozen=True):
    args: Sequence[str] = ()  # between the program and the user's own `args`
    env: Mapping[str, str] = {}
    prompt_on_stdin: bool = True
    preamble: str = ""  # goes before the prompt there


class ApiError(Struct, frozen=True):
    """What the model's server last answered, where that ended the tool's work."""

    text: str
    status: int | None = None


class Reading(Struct, frozen=True):
    message: str = ""  # the agent's last words
    usage: Usage = Usage()
    error: ApiError | None = None
    refused: Sequence[str] = ()  # the tool calls that the program itself did not allow

    def note(self) -> str:
        """What the entry's reason says of those calls."""
        if not self.refused:
            return ""
        named = ", ".join(clip(one_line(call), 120) for call in [*dict.fromkeys(self.refused)][:3])
        return f"its program refused {counted(len(self.refused), 'tool call')}: {named}"


class Preset(Struct, frozen=True, kw_only=True):
    program: str
    install: str  # the command that installs the program
    keys: tuple[str, ...]  # the variables that may hold its credential, in order of preference
    launch: Callable[[Session], Launch]
    read: Callable[[Session, Outcome], Reading]
    finished: Callable[[bytes], bool] | None = None  # given its output so far, whether it has no more to do
    keys_for: Callable[[AgentSettings], tuple[str, ...]] | None = None  # where the model decides among `keys`
    # Adds a log-in that is kept on disk.
    login: Callable[[AgentSettings, Mapping[str, str], ModelAccess], ModelAccess] | None = None
    efforts: tuple[Effort, ...] = get_args(Effort)  # those that it can pass on
    shell: bool = True  # whether the model can run commands
    litter: tuple[str, ...] = ()  # what the tool leaves in a checkout, as .gitignore patterns


class CannotStart(Exception):
    """The error for an agent that lacks its program, its key or a setting. It says which, and what to do."""

    cause: FailureCause = "not_started"


class NoKey(CannotStart):
    cause = "no_key"
