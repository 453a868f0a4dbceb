"""A judge's settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fusion_contracts.names import Count, Seconds, Token, Variable
from fusion_contracts.settings.agents import Effort
from fusion_contracts.usage import Price

# The wire formats of a `model` judge, and the variables that may hold the key for each.
PROVIDER_KEYS = {
    "openai": ("OPENAI_API_KEY",),
    "openai-responses": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "azure": ("AZURE_OPENAI_API_KEY",),
    "azure-responses": ("AZURE_OPENAI_API_KEY",),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
    "vertex": ("GOOGLE_OAUTH_ACCESS_TOKEN",),
}


class JudgeSettings(Struct, frozen=True):
    kind: Literal["model", "claude-code", "codex", "command"]
    model: str | None = None
    command: list[str] = []
    args: list[str] = []
    base_url: str | None = None
    key: Variable | None = None  # the variable that holds its key, if not the usual one
    headers: dict[str, str] = {}  # ${NAME} in a value is read from the worker's environment
    env: list[Variable] = []
    vars: dict[Variable, str] = {}
    read: list[str] = []
    timeout: Seconds = 600  # for each of the two times that it may be asked
    packet_bytes: Count = 400_000
    pool: Token = "default"
    max_tokens: Count | None = None  # of a `model` judge's reply, its reasoning included
    schema: Literal["portable", "exact", "none"] = "portable"  # how tightly the server constrains a model's reply
    inquiries: Annotated[int, Meta(ge=0, le=10)] = 2  # rounds of questions before its verdict
    probe_timeout: Seconds = 60  # for one probe on one entry
    effort: Effort | None = None
    region: Annotated[str, Meta(pattern=r"^[a-z]+(-[a-z0-9]+)*$")] | None = None  # on Bedrock or Vertex
    project: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9.:-]*$")] | None = None  # on Vertex
    stream: bool = True  # a long reply that is not streamed is dropped by gateways
    price: Price | None = None  # of its model, in place of the price list's

    def provider_and_model(self) -> tuple[str, str]:
        """The two halves of `model`. With `base_url`, a name of no known provider (`qwen3:8b`) is taken as `openai`."""
        provider, _, name = (self.model or "").partition(":")
        # So is a gateway's own name `bedrock:X` or `vertex:X`, unless another setting speaks of that cloud.
        credentials = any(each.startswith(("AWS_", "GOOGLE_")) for each in (*self.env, self.key or ""))
        gateways_own = provider in ("bedrock", "vertex") and not (self.region or self.project or credentials)
        if self.base_url and (provider not in PROVIDER_KEYS or gateways_own):
            return "openai", self.model or ""
        return provider, name
