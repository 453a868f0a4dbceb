"""Any program: the prompt is on its stdin, and what it has to say goes in `FUSION_REPORT`."""

from fusion_agents.program.preset import Launch, ModelAccess, Preset, Reading, Session
from fusion_contracts.settings.agents import Effort


def launch(session: Session) -> Launch:
    return Launch(env=variables(session.access, session.settings.effort))


def variables(access: ModelAccess, effort: Effort | None) -> dict[str, str]:
    """What the user's own program finds in its environment, as an agent or as a judge."""
    key = access.key
    return ({key.variable: key.value} if key else {}) | ({"FUSION_EFFORT": effort} if effort else {})


PRESET = Preset(program="", install="", keys=(), launch=launch, read=lambda session, outcome: Reading())
