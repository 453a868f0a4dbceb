"""Any program: the prompt is on its stdin, and what it has to say goes in `FUSION_REPORT`."""

from fusion_runtime.agents.preset import Launch, Preset, Reading, Session


def launch(session: Session) -> Launch:
    key = session.access.key
    return Launch(env={key.variable: key.value} if key else {})


PRESET = Preset(program="", install="", keys=(), launch=launch, read=lambda session, outcome: Reading())
