"""The lead's variables for a scheduled `fusion gc`. The chart sets them, since it does not rewrite a config."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from fusion_contracts.errors import BadInput
from fusion_contracts.settings.config import Config
from fusion_contracts.settings.server import EVERY_PROJECT, ServerSettings, StaticToken

TOKEN, DAYS = "FUSION_RETENTION_TOKEN", "FUSION_RETENTION_DAYS"


def with_retention(config: Config, environ: Mapping[str, str]) -> Config:
    server = config.server
    if environ.get(TOKEN):
        server = replace(server, tokens=server.tokens | {TOKEN: StaticToken(["approve"], [EVERY_PROJECT], env=TOKEN)})
    if days := environ.get(DAYS):
        try:
            given = msgspec.convert({"retention_days": days}, ServerSettings, strict=False)
        except msgspec.ValidationError:
            raise BadInput(f"{DAYS} is {days!r}. Set it to a number of days above 0, or unset it.") from None
        server = replace(server, retention_days=given.retention_days)
    return replace(config, server=server)
