"""The client for a `model` judge's wire format.

Each gets its key and address spelled out, so that no library reads them from this process's environment. Their own
retries are turned off, because they would not notice a withdrawn job.
"""

import threading
import warnings

import httpx2
from pydantic_ai.exceptions import DeprecatedModelWarning
from pydantic_ai.models import Model

from fusion_agents.program.preset import ModelAccess
from fusion_agents.program.providers import NO_KEY
from fusion_contracts.settings.judges import JudgeSettings
from fusion_judge.kinds.model.addresses import Address
from fusion_judge.kinds.model.tokens import Token

CONNECT_SECONDS = 20

_ADDRESSES = {
    "anthropic": "https://api.anthropic.com",
    "google": "https://generativelanguage.googleapis.com",
    "openai": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
}
_NO_TAGS = ("\0<think>", "\0</think>")
_IMPORTING = threading.Lock()  # judges start together, and these packages' circular imports are not safe across threads

# It would be printed across the progress display. `fusion doctor` says it instead.
warnings.filterwarnings("ignore", category=DeprecatedModelWarning)


def retirement(judge: JudgeSettings) -> str | None:
    """What the client library knows of the model's end of life."""
    notice = open_model(judge, ModelAccess(), httpx2.AsyncClient()).profile.get("deprecation")
    if notice is None:
        return None
    date = f", with the retirement date {notice.retirement_date}" if notice.retirement_date else ""
    advice = f", and recommends {notice.replacement}" if notice.replacement else ""
    return f"its maker has deprecated {judge.model}{date}{advice}"


def open_model(
    judge: JudgeSettings, access: ModelAccess, http: httpx2.AsyncClient, token: Token | None = None
) -> Model:
    """`http` becomes the model's own. `token` takes the place of the key, where that had to be exchanged."""
    token = token or (Token(access.key.value) if access.key else Token())
    provider, name = judge.provider_and_model()
    with _IMPORTING:
        if provider == "bedrock":
            from fusion_judge.kinds.model.bedrock import open_bedrock

            return open_bedrock(judge, token, CONNECT_SECONDS)
        address = Address.of(judge.base_url or _ADDRESSES.get(provider) or _vertex_address(judge.region or "global"))

        async def add_query(request: httpx2.Request) -> None:
            request.url = httpx2.URL(address.with_query(str(request.url)))

        http.event_hooks = {"request": [add_query]}
        if provider == "anthropic" or (provider == "vertex" and name.startswith("claude")):
            return _anthropic(judge, address, token, http)
        return (_google if provider in ("google", "vertex") else _openai)(judge, address, token, http)


def _vertex_address(region: str) -> str:
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    return "https://aiplatform.googleapis.com" if region == "global" else f"https://{region}-aiplatform.googleapis.com"


def _anthropic(judge: JudgeSettings, address: Address, token: Token, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic, AsyncAnthropicVertex
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider, name = judge.provider_and_model()
    client: AsyncAnthropic | AsyncAnthropicVertex
    if provider == "vertex":
        client = AsyncAnthropicVertex(
            region=judge.region or "global",
            project_id=judge.project or "",
            access_token=token.value,
            base_url="/".join(address.root_and_version("v1")),
            http_client=http,
            max_retries=0,
        )
    else:
        url = address.url.removesuffix("/v1")
        client = AsyncAnthropic(api_key=token.value, base_url=url, http_client=http, max_retries=0)
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))


def _google(judge: JudgeSettings, address: Address, token: Token, http: httpx2.AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions, HttpRetryOptions
    from google.oauth2.credentials import Credentials
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    provider, name = judge.provider_and_model()
    root, version = address.root_and_version("v1" if provider == "vertex" else "v1beta")
    options = HttpOptions(
        base_url=root,
        api_version=version,
        httpx_async_client=http,
        timeout=int(judge.timeout * 1000),
        retry_options=HttpRetryOptions(attempts=1),
    )
    if provider == "google":
        client = Client(vertexai=False, api_key=token.value, http_options=options)
        return GoogleModel(name, provider=GoogleProvider(client=client))
    bearer = Credentials(token.value)  # type: ignore[no-untyped-call]
    location = judge.region or "global"
    client = Client(vertexai=True, credentials=bearer, project=judge.project, location=location, http_options=options)
    return GoogleModel(name, provider=GoogleCloudProvider(client=client))


def _openai(judge: JudgeSettings, address: Address, token: Token, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    async def as_api_key(request: httpx2.Request) -> None:
        if request.headers.get("authorization") == f"Bearer {token.value}":
            del request.headers["authorization"]
        if token.value != NO_KEY:
            request.headers.setdefault("api-key", token.value)

    provider, name = judge.provider_and_model()
    azure, responses = provider.startswith("azure"), provider.endswith("-responses")
    if azure and not token.entra:
        http.event_hooks["request"].append(as_api_key)
    url = address.on_azure(None if responses else name) if azure else address.url
    client = AsyncOpenAI(api_key=token.value, base_url=url, http_client=http, max_retries=0)
    server = OpenAIProvider(openai_client=client)
    if azure:  # the plain client, since Azure's own insists on a dated `api-version`
        server = AzureProvider(openai_client=client)  # type: ignore[call-overload]
    if responses:
        return OpenAIResponsesModel(name, provider=server)
    # The library would cut thinking tags out of a verdict that quotes them. `read_reply` knows the difference.
    return OpenAIChatModel(name, provider=server, profile={"thinking_tags": _NO_TAGS})
