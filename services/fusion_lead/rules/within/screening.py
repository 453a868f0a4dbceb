"""Before QA is paid for another entry: does it have a defect for which QA has failed one already?"""

import re
from collections.abc import Iterator

import msgspec

from fusion_contracts.artifacts.inquiries import ProbeEvidence, ProbeRun
from fusion_contracts.log.events import DefectRepeated
from fusion_contracts.names import digest_of
from fusion_lead.rules.counting import tally
from fusion_lead.rules.state import Round, Run

# Logs hold digests of what is left without these, so a change to either pattern needs a new version of the rules.
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+")
_IN_A_CRASH = re.compile(
    r"""(?x)
    (?<=",\ line\ )\d+                      # a Python frame
    | (?<=\.)[A-Za-z]{1,5}(?::\d+){1,2}     # a frame in most other languages
    | (?<=\ in\ )\d+\.\d+\ ?m?s\b           # a test runner's closing line
    """
)


def behaviours(evidence: ProbeEvidence) -> dict[str, str]:
    """For each probe that ran, a digest that is the same on two entries if it did the same on both."""
    return {probe: _behaviour(run) for probe, run in evidence.runs.items() if run.ran}


def _behaviour(run: ProbeRun) -> str:
    """A number that a probe prints may be the very defect, so little is overlooked, and least where it exits with 0."""
    output = _ADDRESS.sub("", run.output)
    if run.exit_code:
        output = _IN_A_CRASH.sub("", output)
    return digest_of(msgspec.json.encode([run.exit_code, output, run.note, run.whole]))


def failing_probes(run: Run, round_: Round) -> list[tuple[Round, str]]:
    """Each probe for which QA has failed an entry before this round, with the round in which it did."""
    if round_.stage != "qa" or not run.policy.screens_before_qa:
        return []
    earlier = [past for past in run.rounds[: round_.number] if past.stage == "qa"]
    return [(past, probe) for past in earlier for probe in _decisive(run, past)]


def is_due(run: Run, entry: str) -> bool:
    """Whether a probe has failed another entry since this one was last at QA."""
    tries = [round_ for round_ in run.rounds if round_.stage == "qa"]
    last = max(round_.number for round_ in tries if round_.carried == entry)
    return any(_decisive(run, round_) for round_ in tries if round_.number > last)


def repeated(run: Run, round_: Round) -> DefectRepeated | None:
    """The first of those probes that does on this round's entry what it did on the one that it failed."""
    return next((DefectRepeated(past.number, probe) for past, probe in repeating_probes(run, round_)), None)


def repeating_probes(run: Run, round_: Round) -> Iterator[tuple[Round, str]]:
    """All that do, each once, with the round in which it failed another entry."""
    seen = set()
    for past, probe in failing_probes(run, round_):
        before = past.behaviours.get(past.carried, {}).get(probe)
        if before and before == round_.behaviours.get(round_.carried, {}).get(probe) and probe not in seen:
            seen.add(probe)
            yield past, probe


def _decisive(run: Run, round_: Round) -> list[str]:
    """The probes of a QA round's findings that would each have failed its entry alone."""
    votes, fatal = round_.votes.values(), {"high"}
    if run.spec.tier == "critical" and votes and tally.unmet(votes, round_.carried or "", round_.deciding):
        fatal.add("medium")
    return [finding.probe for vote in votes for finding in vote.findings if finding.probe and finding.severity in fatal]
