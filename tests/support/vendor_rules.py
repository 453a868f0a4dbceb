"""What the vendors refuse, by their documentation. A model that is not named here takes anything."""

import re

_RETIRED = re.compile(r"claude-(3-|(sonnet|opus)-4-(0|1|2025))|gemini-(1\.|2\.0|2\.5-pro-(exp|preview))")
_ADAPTIVE_CLAUDE = re.compile(r"claude-(opus-4-[78]|(opus|sonnet)-[5-9])")
_REASONING_GPT = re.compile(r"gpt-(5\.[6-9]|[6-9])")


def refusal(request) -> tuple[int, str] | None:
    """The status and the message with which the model's vendor would refuse this request."""
    if _RETIRED.match(request.model):
        return 404, f"model: {request.model} is retired"
    problem = None
    if request.wire == "anthropic" and _ADAPTIVE_CLAUDE.match(request.model):
        problem = _of_claude(request.body)
    elif request.wire in ("chat", "responses") and _REASONING_GPT.match(request.model):
        problem = _of_gpt(request.body, request.wire)
    return (400, problem) if problem else None


def _of_claude(body):
    if body.get("temperature", 1) != 1 or "top_p" in body or "top_k" in body:
        return "`temperature`, `top_p` and `top_k` are not supported for this model"
    if body.get("thinking", {}).get("type") == "enabled":
        return "`thinking.type.enabled` is not supported for this model: use `adaptive` and `output_config.effort`"
    if "max_tokens" not in body:
        return "max_tokens: Field required"
    for name in ("reasoning_effort", "extra_body"):
        if name in body:
            return f"{name}: Extra inputs are not permitted"
    return None


def _of_gpt(body, wire):
    effort = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    if effort != "none" and body.get("temperature") not in (None, 1):
        return "Unsupported parameter: 'temperature' is not supported with this model"
    if "max_tokens" in body:
        return "Unsupported parameter: 'max_tokens' is not supported with this model"
    if wire == "chat" and body.get("tools") and effort != "none":
        return "Function tools with reasoning_effort are not supported in /v1/chat/completions: use /v1/responses"
    if wire == "responses" and "reasoning_effort" in body:
        return "Unsupported parameter: 'reasoning_effort'. It has moved to 'reasoning.effort'"
    return None
