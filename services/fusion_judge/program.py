"""A judge that is a program, run in the sandbox in an empty folder: the user's own, or a coding assistant."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp

from msgspec.structs import replace

from fusion_agents.program.credentials import find_program
from fusion_agents.program.ending import api_cause, crash_cause, is_outage, stopped_at, turned_away
from fusion_agents.program.preset import Reading, Session
from fusion_contracts import limits
from fusion_contracts.text import one_line
from fusion_contracts.usage import FREE, Usage
from fusion_judge.prompting.prompt import prompt_for
from fusion_judge.request import CUT_OFF, Reply, Request, started_as
from fusion_runtime.worker.sandbox import Command, Outcome

INSTRUCTIONS = "You review code changes. All that you need is in the message."
"""An assistant's system prompt. Its own is long, and about writing code."""

_TOKEN_LIMIT = ("max_output_tokens", "output token maximum")


class Folders:
    """The folders of one attempt. A second attempt finds nothing of the first."""

    def __init__(self, request: Request) -> None:
        self.request = request
        root = Path(mkdtemp(dir=request.context.scratch))
        self.cwd, self.home, self.folder = root / "empty", root / "home", root / "tool"
        self.cwd.mkdir()
        self.folder.mkdir()

    def run(
        self, args: Sequence[str], env: Mapping[str, str], stdin: bytes, finished: Callable[[bytes], bool] | None = None
    ) -> Outcome:
        judge, context = self.request.judge, self.request.context
        program = find_program(*started_as(judge), context.environ)
        command = Command(
            argv=[*program, *args, *judge.args],
            cwd=self.cwd,
            home=self.home,
            timeout=judge.timeout,
            network="host",
            env={**env, **self.request.access.passed, **judge.vars},
            write=[self.folder],
            read=[Path(path) for path in judge.read],
            stdin=stdin,
            output_bytes=2 * limits.VERDICT_BYTES,  # so that a reply which was cut is also one that is too large
            finished=finished,
        )
        return context.sandbox.run(command, context.stop)


def with_crash(answer: Reply, outcome: Outcome, request: Request) -> Reply:
    """The reply as a failure with the program's last words, if the program did not end well."""
    if not (outcome.exceeded or outcome.exit_code):
        return answer
    printed = (outcome.stderr or outcome.stdout)[-8000:].decode(errors="replace")
    said = one_line(request.secrets.redact(printed))[-400:]
    failure = f"{outcome.ending}: {said}" if said and outcome.exit_code else outcome.ending
    return replace(answer, failure=failure, cause=crash_cause(outcome), passing=may_pass(outcome))


def may_pass(outcome: Outcome) -> bool:
    """Whether a crash is worth another try: a program that is missing stays so."""
    return outcome.exit_code not in (126, 127)


def _cost(request: Request, session: Session, outcome: Outcome, reading: Reading) -> Usage:
    """What the assistant reported, or an estimate if it reported nothing or did not get to its end."""
    from fusion_judge import costs  # the price list is slow to load, and a `command` judge has no use for it

    stated, error = reading.usage, reading.error
    ended = not (outcome.exceeded or outcome.exit_code or error)
    if stated.input_tokens and (stated.usd or ended):
        return costs.of_assistant(request.judge, stated)
    refused = error and turned_away(error, request.credential)
    if not stated.tokens and not reading.message and (refused or not may_pass(outcome)):
        return FREE
    return costs.estimate(request.judge, len((INSTRUCTIONS + session.prompt).encode()), len(outcome.stdout), stated)


def consult(
    request: Request,
    error: str | None,
    arguments: Callable[[Session], Sequence[str]],
    reply_in: Callable[[bytes, str], str] = lambda output, message: message,
) -> Reply:
    """Asks a coding assistant, through the preset that agents of its kind use.

    `arguments` take the place of those that an agent gets. `reply_in` gets the output and the last message.
    """
    (preset, settings), folders = started_as(request.judge), Folders(request)
    session = Session(settings, request.access, prompt_for(request, error), folders.cwd, folders.folder)
    model = [f"--model={request.judge.model}"] if request.judge.model else []
    env = preset.launch(session).env
    outcome = folders.run([*arguments(session), *model], env, session.prompt.encode(), preset.finished)
    reading = preset.read(session, outcome)
    answer = Reply(reply_in(outcome.stdout, reading.message).encode(), _cost(request, session, outcome, reading))
    if reading.error is None:
        if answer.reply and not outcome.exceeded:
            return answer
        return with_crash(answer, outcome, request)
    stopped_by = replace(reading.error, text=request.secrets.redact(reading.error.text))
    if any(words in stopped_by.text for words in _TOKEN_LIMIT):
        return replace(answer, flaw=CUT_OFF)
    if refusal := turned_away(stopped_by, request.credential):
        return replace(answer, failure=refusal.reason, cause=refusal.cause or "other")
    return replace(answer, failure=stopped_at(stopped_by), cause=api_cause(stopped_by), passing=is_outage(stopped_by))
