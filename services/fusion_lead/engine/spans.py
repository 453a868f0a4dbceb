"""The spans of a run and its stages. They outlast a lead, so the one that logs the end sends them, from the log."""

from fusion_contracts.log import events as ev
from fusion_lead.rules.state import Run
from fusion_runtime import telemetry


def of_round(run: Run, number: int) -> str | None:
    """The `traceparent` of a round's span, which its jobs go under."""
    return telemetry.child_of(run.spec.traceparent, f"round {number}") if run.spec.traceparent else None


def send_ended(run: Run, step: ev.Step) -> None:
    """Send the spans that end with this step."""
    closed = sum(isinstance(event, ev.RoundClosed) for event in step.events)
    ended = next((event for event in step.events if isinstance(event, ev.RunEnded)), None)
    if not (root := run.spec.traceparent) or not (closed or ended):
        return
    about = {"fusion.run": run.spec.run, "fusion.project": run.spec.project}
    over = [round_ for round_ in run.rounds if round_.closed]
    for round_ in over[len(over) - closed :] + [round_ for round_ in run.rounds if ended and not round_.closed]:
        telemetry.finished(
            f"stage {round_.stage}",
            of_round(run, round_.number) or root,
            parent=root,
            began=round_.opened,
            attributes={**about, "fusion.stage": round_.stage, "fusion.purpose": round_.purpose},
            error="no_quorum" if round_.tally and not round_.tally.quorum else None,
        )
    if ended and run.policy.traces_root_at_end:
        about |= {"fusion.state": ended.state} | ({"fusion.parent": run.spec.parent.run} if run.spec.parent else {})
        error = ended.state if ended.state == "inconclusive" else None
        telemetry.finished("tournament", root, parent=None, began=run.created, attributes=about, error=error)
