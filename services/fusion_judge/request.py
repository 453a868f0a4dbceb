"""What every kind of judge is given, including its key, and what it gives back."""

import time
from collections.abc import Callable, Mapping

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from fusion_agents.presets import PRESETS
from fusion_agents.program.credentials import credential, grant, key_variables
from fusion_agents.program.preset import CannotStart, ModelAccess, NoKey, Preset
from fusion_contracts.artifacts.judging import Packet
from fusion_contracts.errors import FailureCause
from fusion_contracts.messages.jobs import JudgePacket
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.judges import PROVIDER_KEYS, JudgeSettings
from fusion_contracts.usage import Usage
from fusion_judge.clouds import is_cloud, sign_in_of
from fusion_runtime.worker.context import JobContext
from fusion_workspace.project.secrets import Secrets, named_secrets

ASKS = 2
CUT_OFF = "the reply was cut off at the token limit; write shorter reasons, and fewer findings and grafts"


class Request(Struct, frozen=True):
    """One judge and one packet."""

    job: JudgePacket
    context: JobContext
    packet: Packet
    packet_json: bytes  # as stored, with any fields that a newer lead has added
    access: ModelAccess
    secrets: Secrets
    deadline: float  # on the monotonic clock, for every ask and retry together
    began: float = field(default_factory=time.monotonic)

    @property
    def judge(self) -> JudgeSettings:
        return self.job.judge

    @property
    def credential(self) -> str:
        return credential(*started_as(self.judge), self.access)

    @property
    def inquiring(self) -> bool:
        """Whether the judge may make an inquiry on this packet, or has made one."""
        return bool(self.packet.inquiries or self.packet.answers)


class Reply(Struct, frozen=True):
    """What came of asking once."""

    reply: bytes = b""
    usage: Usage = field(default_factory=Usage)
    flaw: str | None = None  # why the reply is no verdict whatever it holds; the judge may be asked again
    failure: str | None = None  # why no reply came that could be a verdict
    passing: bool = False  # the failure may not happen again, as with a crash
    cause: FailureCause = "model_error"  # of the failure


Ask = Callable[[Request, str | None], Reply]
"""Puts the packet to a judge. The second argument is what was wrong with its last reply."""


def started_as(settings: AgentSettings | JudgeSettings) -> tuple[Preset, AgentSettings]:
    """The preset and the settings by which an agent or a judge finds its program and its key."""
    if isinstance(settings, AgentSettings):
        return PRESETS[settings.kind], settings
    fields = msgspec.to_builtins(settings) | {"kind": "command" if settings.kind == "model" else settings.kind}
    as_agent = replace(msgspec.convert(fields, AgentSettings), timeout=ASKS * settings.timeout)
    if settings.kind != "model":
        return PRESETS[settings.kind], as_agent
    provider, name = settings.provider_and_model()
    if provider not in PROVIDER_KEYS or not name:
        raise CannotStart(f'it needs `model = "PROVIDER:NAME"`, with one of {", ".join(PROVIDER_KEYS)}')
    return replace(PRESETS["command"], keys=PROVIDER_KEYS[provider]), as_agent


def access_of(judge: JudgeSettings, environ: Mapping[str, str]) -> ModelAccess:
    """The judge's key, headers and `env`. Raises `CannotStart` if one that it needs is not set."""
    sign_in = sign_in_of(judge, environ) if is_cloud(judge) else None
    access = grant(*started_as(judge), environ)
    access = replace(access, secrets={**access.secrets, **named_secrets([("base_url", judge.base_url or "")])})
    if sign_in:
        return replace(access, key=sign_in.key, passed=sign_in.passed)
    if judge.kind == "model" and access.key and not (access.key.value.isascii() and access.key.value.isprintable()):
        raise CannotStart(f"its key cannot be sent: {access.key.variable} is not one line of ASCII")
    if is_cloud(judge) and not (access.key or judge.base_url):
        raise NoKey(f"it has no key: set {key_variables(*started_as(judge))[0]} where the judge runs")
    return access


def for_a_judge(message: str) -> str:
    """A message about an agent, reworded for a judge."""
    return message.replace("where the agent runs", "where the judge runs")
