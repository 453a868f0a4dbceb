"""What a person may choose on a run that has ended, besides approving it."""

import re
from pathlib import Path

from fusion_contracts.api.views import EntryView, RunView
from fusion_contracts.artifacts.contract import Criterion
from fusion_lead.views.words import wording


def revisable(entry: EntryView) -> bool:
    return entry.status == "produced" and not (entry.gate and entry.gate.status == "tampered")


def pickable(view: RunView, entry: EntryView) -> bool:
    """Whether a pick could end well. The gate cannot be waived."""
    gates = [entry.gate, *(attempt.gate for attempt in view.qa if attempt.entry == entry.id)]
    failed = any(gate and gate.status == "failed" for gate in gates)
    return revisable(entry) and not failed and not (view.selected and view.selected.entry == entry.id)


def acceptable(view: RunView, entry: EntryView) -> bool:
    """Whether it can be taken as it is: a judge has said what is wrong with it, and nothing else is selected."""
    judged = any(entry.id in jury.entries and wording.valid_ballots(jury) for jury in view.juries)
    return judged and pickable(view, entry) and not view.selected


def rivals(view: RunView) -> list[EntryView]:
    """The other entries that a person may pick, best first."""
    ranked = wording.ranked(view.entries, next((jury for jury in view.juries if jury.stage != "qa"), None))
    return [entry for entry in ranked if pickable(view, entry) and entry is not wording.focus(view)]


def missed(view: RunView, entry: EntryView) -> list[Criterion]:
    """The contract's criteria that a jury or QA found unmet, and that nobody has waived."""
    unmet = {name for jury in view.juries for name in wording.unmet(jury, entry.id)}
    unmet -= {waiver.criterion for waiver in view.follow_up.waived} if view.follow_up else set()
    return [criterion for criterion in view.criteria if criterion.id in unmet]


def unlockable(view: RunView) -> dict[str, str]:
    """The tests that Fusion advises a retry to unlock: by pattern, the path."""
    return {pattern: re.sub(r"\\(.)", r"\1", pattern) for step in view.next for pattern in step.unlock}


def has_config(view: RunView) -> bool:
    """Whether the file that a follow-up from this machine would read is still there."""
    origin = view.origin
    if origin.config:
        return Path(origin.config).is_file()
    return bool(origin.path and Path(origin.path, "fusion.toml").is_file())
