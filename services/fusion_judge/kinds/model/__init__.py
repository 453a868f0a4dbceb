"""A model behind an API: OpenAI, Anthropic, Google, a cloud that hosts them, or any OpenAI-compatible server."""

import asyncio
import json
import time
from typing import Any, cast

import httpx2
from msgspec.structs import replace
from pydantic_ai import exceptions
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import CachePoint, ModelRequest, ModelResponse, ToolCallPart, UserContent, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from fusion_contracts.usage import FREE, Usage, total
from fusion_judge.kinds.model import retries
from fusion_judge.kinds.model.clients import CONNECT_SECONDS, open_model
from fusion_judge.kinds.model.costs import Exchange
from fusion_judge.kinds.model.tokens import token_for
from fusion_judge.prompting.prompt import Prompt, parts_for
from fusion_judge.request import CUT_OFF, Reply, Request
from fusion_judge.schema import reply_schema, without_array_bounds
from fusion_runtime import telemetry
from fusion_runtime.system.retry import Stopped, retry_async

_MARKS_CACHE = ("openai_supports_prompt_cache_breakpoints", "bedrock_supports_prompt_caching")
_WATCH_SECONDS = 0.1
_ROOMY_REPLY = 32_000  # tokens. Bedrock's own limit can be 4,096, thinking included


def ask(request: Request, error: str | None) -> Reply:
    return asyncio.run(_unless_stopped(request, error))


async def _unless_stopped(request: Request, fault: str | None) -> Reply:
    async with httpx2.AsyncClient(timeout=httpx2.Timeout(request.judge.timeout, connect=CONNECT_SECONDS)) as http:
        asking = asyncio.create_task(_with_retries(http, request, fault))
        while not asking.done():
            if request.context.stop.is_set():
                asking.cancel()
                await asyncio.wait([asking])
                raise Stopped
            await asyncio.wait([asking], timeout=_WATCH_SECONDS)
        return asking.result()


async def _with_retries(http: httpx2.AsyncClient, request: Request, fault: str | None) -> Reply:
    errors: list[exceptions.ModelAPIError] = []
    exchanges: list[Exchange] = []
    lost: list[Exchange] = []  # those that failed, and may be billed

    def policy(error: Exception) -> float | None:
        if not isinstance(error, exceptions.ModelAPIError):
            return None
        errors.append(error)
        if exchanges[-1].sent and retries.may_be_billed(error):
            lost.append(exchanges[-1])
        return retries.next_pause(errors, request)

    async def ask_once() -> ModelResponse:
        exchanges.append(exchange := Exchange())
        with telemetry.attempt("request", len(errors)):
            token = await token_for(request.judge, request.access, request.secrets)
            model = open_model(request.judge, request.access, http, token)
            settings = _settings(model, request)
            try:
                return await _request(model, settings, request, fault, exchange)
            except exceptions.ModelAPIError as error:
                if request.judge.max_tokens or "max_tokens" not in settings or not retries.refuses_limit(error):
                    raise
            del settings["max_tokens"]  # it was Fusion's guess
            return await _request(model, settings, request, fault, exchange)

    try:
        response = await retry_async(ask_once, policy)
        answer = _answer(response, exchanges[-1].cost(request.judge))
    except exceptions.ModelAPIError as error:
        cause, reason = retries.lasting_reason(error, request) or retries.given_up(len(errors), error, request)
        answer = Reply(usage=FREE, failure=reason, cause=cause)  # a request that is refused costs nothing
    except exceptions.UserError as error:  # it was not sent
        answer = Reply(usage=FREE, failure=f"the request failed: {error}")
    except exceptions.UnexpectedModelBehavior as error:
        lost.append(exchanges[-1])
        answer = Reply(usage=FREE, failure=f"the request failed: {error}", passing=True)
    wasted = [exchange.estimated_cost(request.judge, exchanges[-1].received) for exchange in lost]
    return replace(answer, usage=total([answer.usage, *wasted]))


async def _request(
    model: Model, settings: ModelSettings, request: Request, fault: str | None, exchange: Exchange
) -> ModelResponse:
    judge, prompt = request.judge, parts_for(request, fault)
    messages = [ModelRequest([UserPromptPart(_content(model, request, prompt))])]
    options: dict[str, Any] = {
        "model_settings": settings,
        "model_request_parameters": _constraint(model, request, fault),
        "instrument": False,  # its spans would hold the packet
    }
    schema = "" if judge.schema == "none" else json.dumps(reply_schema(request, fault, exact=judge.schema == "exact"))
    exchange.sent = len("".join([*prompt, schema]).encode(errors="replace"))
    seconds = min(judge.timeout, request.deadline - time.monotonic())
    try:
        async with asyncio.timeout(seconds):
            if not judge.stream:
                exchange.response = await model_request(model, messages, **options)
                return exchange.response
            async with model_request_stream(model, messages, **options) as stream:
                try:
                    async for _ in stream:
                        pass
                finally:
                    exchange.response = stream.get()
                return _whole(model, exchange.response)
    except (TimeoutError, httpx2.ReadTimeout) as error:
        reason = f"it exceeded the time limit of {judge.timeout:g} s"
        raise exceptions.ModelTimeoutError(model.model_name, reason) from error
    except httpx2.TransportError as error:
        unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        reason = f"the connection failed ({error!r})"
        raise exceptions.ModelConnectionError(model.model_name, reason, phase="connect" if unsent else None) from error


def _whole(model: Model, response: ModelResponse) -> ModelResponse:
    """The response, if its stream reached its last event. A gateway can close one cleanly before that."""
    said = (response.provider_details or {}).get("finish_reason")
    # For Chat Completions the library makes up a missing reason. There the usage comes last.
    ended = response.usage.output_tokens if type(model).__name__ == "OpenAIChatModel" else response.finish_reason
    if response.state != "complete" or not (said or ended):
        raise exceptions.ModelEmptyResponseError(model.model_name, retries.BROKEN_OFF)
    return response


def _settings(model: Model, request: Request) -> ModelSettings:
    judge = request.judge
    settings: dict[str, Any] = {"extra_headers": dict(request.access.headers)}
    if judge.max_tokens:
        settings["max_tokens"] = judge.max_tokens
    elif not judge.stream and type(model).__name__ == "AnthropicModel":
        # Left to choose the limit, the library streams after all.
        most = model.profile.get("anthropic_max_output_tokens")
        if most:
            settings["max_tokens"] = most
    if _hides_its_model(model):
        settings.setdefault("max_tokens", _ROOMY_REPLY)
        if judge.effort:  # in Claude's form; whether the model takes it is for Bedrock to say
            fields = {"thinking": {"type": "adaptive"}, "output_config": {"effort": judge.effort}}
            settings["bedrock_additional_model_requests_fields"] = fields
    elif judge.effort:
        # The library drops `thinking` for a name that it does not know, such as a deployment's or a local model's.
        unknown = model.system in ("openai", "azure") and not model.profile.get("supports_thinking")
        settings["openai_reasoning_effort" if unknown else "thinking"] = judge.effort
    return cast(ModelSettings, settings)


def _hides_its_model(model: Model) -> bool:
    """Whether it is a name on Bedrock that tells the library nothing, as an application inference profile's ARN."""
    return model.system == "bedrock" and bool(model.provider and not model.provider.model_profile(model.model_name))


def _content(model: Model, request: Request, prompt: Prompt) -> str | list[UserContent]:
    """The prompt, with marks where a vendor caches only what is marked. Other servers get one plain text."""
    if model.system != "anthropic" and not any(map(model.profile.get, _MARKS_CACHE)):
        return "".join(prompt)
    content: list[UserContent] = []
    # Writing to a cache costs extra, so a packet goes there only if it may be sent again.
    for text, cached in ((prompt.fixed, True), (prompt.packet, request.inquiring), (prompt.latest, False)):
        if text.strip():
            content += [text, CachePoint()] if cached else [text]
    return content


def _constraint(model: Model, request: Request, fault: str | None) -> ModelRequestParameters:
    """Structured output where the model has it, and otherwise a tool that takes the verdict."""
    if request.judge.schema == "none":
        return ModelRequestParameters()
    exact = request.judge.schema == "exact"
    schema = reply_schema(request, fault, exact=exact)
    if not exact and (model.system.startswith("google") or "gemini" in model.model_name.lower()):
        schema = without_array_bounds(schema)
    if model.profile.get("supports_json_schema_output"):
        # Strict mode would rewrite an exact schema to the part that vendors accept.
        output = OutputObjectDefinition(schema, name="verdict", strict=not exact)
        return ModelRequestParameters(output_mode="native", output_object=output)
    tool = ToolDefinition(name="verdict", description="File your reply.", parameters_json_schema=schema, kind="output")
    return ModelRequestParameters(output_mode="tool", output_tools=[tool], allow_text_output=False)


def _answer(response: ModelResponse, usage: Usage) -> Reply:
    calls = [part.args_as_json_str() for part in response.parts if isinstance(part, ToolCallPart)]
    reply = ("\n".join(calls) or response.text or "").encode(errors="replace")
    if response.finish_reason == "content_filter":
        return Reply(reply, usage, failure="the model refused to answer, or its server filtered the reply")
    return Reply(reply, usage, flaw=CUT_OFF if response.finish_reason == "length" else None)
