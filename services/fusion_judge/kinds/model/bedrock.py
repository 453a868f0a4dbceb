"""The client for Amazon Bedrock's Converse API, kept from AWS's profiles and credential chain."""

import os
from functools import cache
from typing import Any

from botocore import UNSIGNED
from botocore.config import Config
from botocore.session import Session
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider

from fusion_agents.program.providers import NO_KEY
from fusion_contracts.settings.judges import JudgeSettings
from fusion_judge.kinds.model.addresses import Address
from fusion_judge.kinds.model.tokens import Token


@cache
def _session() -> Any:
    no_file = (None, None, os.devnull, None)
    return Session({"profile": (None, None, None, None), "config_file": no_file, "credentials_file": no_file})


def open_bedrock(judge: JudgeSettings, token: Token, connect_seconds: float) -> BedrockConverseModel:
    address = Address.of(judge.base_url) if judge.base_url else None
    config = Config(
        signature_version="v4" if token.aws_key_id else UNSIGNED,
        defaults_mode="legacy",  # `auto` would ask the metadata service
        ignore_configured_endpoint_urls=True,
        retries={"mode": "standard", "total_max_attempts": 1},
        connect_timeout=connect_seconds,
        read_timeout=judge.timeout,
        tcp_keepalive=True,
    )
    client = _session().create_client(
        "bedrock-runtime",
        region_name=judge.region,
        endpoint_url=address and address.url,
        aws_access_key_id=token.aws_key_id,
        aws_secret_access_key=token.aws_key_id and token.value,
        aws_session_token=token.aws_session,
        config=config,
    )

    def complete(request: Any, **_: object) -> None:
        if address:
            request.url = address.with_query(request.url)
        if not token.aws_key_id and token.value != NO_KEY and "Authorization" not in request.headers:
            request.headers["Authorization"] = f"Bearer {token.value}"

    client.meta.events.register("before-sign.bedrock-runtime", complete)
    return BedrockConverseModel(judge.provider_and_model()[1], provider=BedrockProvider(bedrock_client=client))
