"""Any program: the packet is on its stdin, and the verdict or an inquiry on its stdout."""

import msgspec

from fusion_agents.presets.command import variables
from fusion_contracts.artifacts.verdicts import reported_usage
from fusion_judge.program import Folders, with_crash
from fusion_judge.request import Reply, Request


def ask(request: Request, error: str | None) -> Reply:
    packet = request.packet_json
    if error is not None:
        packet = msgspec.json.encode(msgspec.json.decode(packet) | {"error": error})
    outcome = Folders(request).run([], variables(request.access, request.judge.effort), packet)
    return with_crash(Reply(outcome.stdout, reported_usage(outcome.stdout)), outcome, request)
