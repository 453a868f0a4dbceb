"""A child run's task and settings: its parent's, with what the person has changed."""

from msgspec.structs import replace

from fusion_contracts import limits
from fusion_contracts.api.family import FollowUpKind
from fusion_contracts.api.requests import Choices, FollowUp, RunRequest
from fusion_contracts.artifacts.contract import Contract, Task, Waiver
from fusion_contracts.artifacts.trees import Private
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.config import Config, IntegratorSeat, Tournament
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.text import one_line
from fusion_lead.rules.state import Run
from fusion_lead.storage.archive import Archive
from fusion_workspace.git.capturing.stamps import discarding
from fusion_workspace.git.paths import parents

_TAKES: dict[FollowUpKind, set[str]] = {
    "retry": set(),
    "revise": {"entry", "text", "comments", "drafted_by"},
    "pick": {"entry", "waive", "accept"},
    "rebase": {"base", "branch", "landing"},
}
_FEEDBACK = (
    "A reviewer has since asked for changes, which are the last criteria. Where one contradicts what stands before "
    "it, it prevails, and the earlier words are to be read with that change."
)


def check(asked: FollowUp) -> None:
    given = {name for names in _TAKES.values() for name in names if getattr(asked, name)}
    if stray := sorted(given - _TAKES[asked.kind]):
        raise BadInput(f"a {asked.kind} takes no `{stray[0]}`")
    if asked.kind == "revise" and not feedback(asked):
        raise BadInput("a revision needs words: say what is to change")
    if needed := {"pick": {"entry"}, "rebase": {"base"}}.get(asked.kind, set()) - given:
        raise BadInput(f"a {asked.kind} needs `{needed.pop()}`")


def feedback(asked: FollowUp) -> str:
    """The person's words as one criterion."""
    parts = [asked.text.strip()]
    for comment in (each for each in asked.comments if each.text.strip()):
        of = "the base" if comment.side == "old" else "the reviewed entry"
        where = f", line {comment.line} of {of}" if comment.line else ""
        parts.append(f"In {one_line(comment.path)}{where}: {comment.text.strip()}")
    return "\n".join(filter(None, parts))


def request_of(parent: Run, contract: Contract, asked: FollowUp) -> RunRequest:
    spec, criteria, body = parent.spec, [criterion.text for criterion in contract.criteria], contract.body
    if words := feedback(asked):
        if len(criteria) == limits.CRITERIA:
            raise BadInput(f"run {spec.run} has {limits.CRITERIA} criteria, and there can be no more")
        criteria, body = [*criteria, words], body if body.endswith(_FEEDBACK) else f"{body}\n\n{_FEEDBACK}"
    unlock = list(dict.fromkeys([*contract.unlock, *asked.unlock]))
    choices = asked.config or Choices(
        GateSettings() if "gate" in spec.left_to_lead else contract.gate,
        None if "tournament" in spec.left_to_lead else spec.seating or spec.tournament,
        spec.budget,
    )
    drafter = spec.drafted_by or asked.drafted_by
    return RunRequest(
        task=Task(contract.title, body, criteria, contract.tier, contract.scope, unlock, contract.must_pass, drafter),
        base=replace(asked.base or spec.base, private=_private(parent, asked, choices.gate)),
        gate=choices.gate,
        tournament=choices.tournament,
        budget=replace(choices.budget, usd=choices.budget.usd or spec.origin.options.budget),
        hidden=contract.hidden,
        jobs=asked.jobs or spec.jobs,
        project=spec.project,
        backtest=spec.backtest,
        origin=replace(
            spec.origin, branch=asked.branch or spec.origin.branch, config=asked.config_file or spec.origin.config
        ),
    )


def _private(parent: Run, asked: FollowUp, gate: GateSettings) -> Private | None:
    """The files that were sent with the request, or else those of the parent's that the settings still name."""
    if sent := asked.private or (asked.base and asked.base.private):
        return sent
    if not (earlier := parent.spec.base.private):
        return None
    included = earlier.included if gate.include is None else tuple(filter(discarding(gate.include), earlier.included))
    home = tuple(path for path in earlier.home if not {path, *parents(path)}.isdisjoint(gate.home_paths()))
    return Private(earlier.archive, included, home) if included or home else None


def recorded_config(parent: Run, archive: Archive) -> Config:
    """The parent's own agents, judges and prompts, for a lead that has been given none."""
    spec = parent.spec
    prompts = {name: archive.get("contracts", digest).decode() for name, digest in spec.prompts.items()}
    return Config(
        spec.agents, spec.judges, spec.seating or spec.tournament, archive.contract(spec.contract).gate, prompts=prompts
    )


def seats(kind: FollowUpKind, tournament: Tournament) -> Tournament:
    """The tournament with only the agents that this kind of child may start."""
    if kind == "revise":
        if not tournament.candidates:
            raise BadInput("a revision needs an agent; list one in `candidates` under [tournament]")
        return tournament
    integrators = tournament.integrators if kind == "retry" else []
    if kind == "rebase" and tournament.integrators:
        integrators = [IntegratorSeat(tournament.integrators[0].agent, "citations")]
    return replace(tournament, candidates=[], integrators=integrators)


def waivers(contract: Contract, asked: FollowUp, by: str) -> list[Waiver]:
    ids = [criterion.id for criterion in contract.criteria]
    waived = {waiver.criterion: waiver for waiver in contract.waived}
    for name in asked.waive:
        if name.upper() not in ids:
            raise BadInput(f'"{name}" cannot be waived: only a criterion can, and those are {", ".join(ids)}')
        waived.setdefault(name.upper(), Waiver(name.upper(), by))
    return list(waived.values())
