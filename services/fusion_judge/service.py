"""The judge's worker: a packet goes in, and a verdict, an inquiry or a recorded abstention comes out."""

import re
import time
from importlib import import_module

from msgspec.structs import replace

from fusion_agents.program.preset import CannotStart
from fusion_contracts import limits
from fusion_contracts.artifacts.judging import Packet
from fusion_contracts.artifacts.verdicts import BadVerdict, read_reply
from fusion_contracts.errors import BadInput, Broken
from fusion_contracts.messages.jobs import Job, Judged, JudgePacket, Result
from fusion_contracts.text import clip, one_line
from fusion_contracts.usage import FREE, total
from fusion_judge.request import ASKS, Ask, Reply, Request, access_of, for_a_judge
from fusion_runtime import telemetry
from fusion_runtime.store import parsed
from fusion_runtime.system.retry import Stopped
from fusion_runtime.worker.context import JobContext
from fusion_workspace.project.secrets import Secrets

CRASH_PAUSES = (0.5, 2.0)  # seconds before a judge that broke is asked a second time, and a last
_QUOTED_CHARS = 300
_SCHEMA_TOO_LARGE = re.compile(
    "grammar (is )?too large|schema is too complex|too many states|too many (optional )?parameters", re.IGNORECASE
)
_PROVIDERS = {
    "claude-code": "anthropic",
    "codex": "openai",
    "openai-responses": "openai",
    "google": "gcp.gemini",
    "azure": "azure.ai.openai",
    "azure-responses": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "vertex": "gcp.vertex_ai",
}


def handle(job: Job, context: JobContext) -> Result:
    if not isinstance(job, JudgePacket):
        raise Broken(f"a judge cannot do a {type(job).__name__} job")
    stored = context.store.get("packets", job.packet)
    packet = parsed(stored, Packet, f"packet {job.packet}")
    try:
        access = access_of(job.judge, context.environ)
        deadline = time.monotonic() + ASKS * job.judge.timeout
        return _hear(Request(job, context, packet, stored, access, Secrets(access.secrets), deadline))
    except (CannotStart, BadInput) as error:
        cause = error.cause if isinstance(error, CannotStart) else "other"
        return Judged(job.ticket, job.packet, [], clip(one_line(for_a_judge(str(error)))), FREE, cause=cause)


def _hear(request: Request) -> Judged:
    job, context = request.job, request.context
    # Only the kind in use is imported: the model clients take seconds to load.
    ask: Ask = import_module(f"fusion_judge.kinds.{job.judge.kind.replace('-', '_')}").ask
    answers: list[Reply] = []
    replies: list[str] = []
    error, unreadable, asks, pauses = None, b"", 0, iter(CRASH_PAUSES)
    while asks < ASKS:
        with telemetry.attempt("judge", len(answers)):
            answers.append(answer := traced(ask, request, error))
        reply = request.secrets.redact(answer.reply.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if reply or not answer.failure:
            replies.append(context.store.put("verdicts", reply))
        if not answer.failure and not (error := answer.flaw or _fault(reply, request.packet)):
            break
        unreadable = reply.strip() or unreadable
        if not answer.failure:
            asks += 1
        elif plainer := _without_schema(request, answer.failure):
            request = plainer
        elif not answer.passing or (pause := next(pauses, None)) is None or time.monotonic() + pause > request.deadline:
            break
        elif context.stop.wait(pause):
            raise Stopped
    reason = answers[-1].failure or (error and f"it gave no valid verdict when asked twice: {error}")
    abstention = reason and _with_quote(one_line(request.secrets.redact(reason)), unreadable)
    isolation = None if job.judge.kind == "model" else context.sandbox.isolation
    usage = total(answer.usage for answer in answers)
    cause = answers[-1].cause if answers[-1].failure else "bad_verdict"
    return Judged(job.ticket, job.packet, replies, abstention, usage, isolation, cause if abstention else None)


def _without_schema(request: Request, failure: str) -> Request | None:
    """The same request with its form in the prompt alone, if the server could not compile the schema."""
    if request.judge.kind == "command" or request.judge.schema == "none" or not _SCHEMA_TOO_LARGE.search(failure):
        return None
    judge = replace(request.judge, schema="none")
    return replace(request, job=replace(request.job, judge=judge))


def _fault(reply: bytes, packet: Packet) -> str | None:
    try:
        read_reply(reply, packet)
    except BadVerdict as fault:
        return str(fault)
    return None


def _with_quote(reason: str, reply: bytes) -> str:
    """An abstention's reason, with the start of the reply that could not be used."""
    said = clip(one_line(reply[: 16 * _QUOTED_CHARS].decode(errors="replace")), _QUOTED_CHARS)
    quote = f'; it said: "{said}"' if said and not reason.endswith(f": {said}") else ""
    return clip(reason, limits.QUOTE_CHARS - len(quote)) + quote


def traced(ask: Ask, request: Request, error: str | None) -> Reply:
    """Asks once. A model gets a span in OpenTelemetry's terms for generative AI, which names no entry."""
    judge = request.judge
    if judge.kind == "command":
        return ask(request, error)
    provider, model = judge.provider_and_model() if judge.kind == "model" else (judge.kind, judge.model or "default")
    described = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": model,
        "gen_ai.output.type": "json",
    }
    with telemetry.span(f"chat {model}", kind="client", attributes=described):
        answer = ask(request, error)
        if answer.failure:
            telemetry.fail(answer.cause)
        usage = answer.usage
        tokens = {"gen_ai.usage.input_tokens": usage.input_tokens, "gen_ai.usage.output_tokens": usage.output_tokens}
        with telemetry.span("usage", attributes=tokens):
            return answer
