"""One cross-examined file as rows of a packet: a row for the file, or one for each set of cases that fared alike."""

import re
from collections.abc import Callable, Iterator, Mapping

from fusion_contracts.artifacts.evidence import CrossCases, CrossTest
from fusion_contracts.artifacts.judging import PacketCross, PacketFailure
from fusion_contracts.log.ballots import Graft

_NAMES, _FAILURES = 10, 6  # of one row


def rows(
    test: CrossTest, writer: str, commits: Mapping[str, str], blind: Callable[[str], str] | None, graft: Graft | None
) -> Iterator[PacketCross]:
    """Rows that lack only a path and an owner. Without `blind` they hold nothing that a test printed or is called."""
    whole = CrossCases({}, {writer: True, **test.passes} if test.informative else {})
    groups = (_cited(test.cases, graft) if graft else test.cases) if blind else []
    for group in groups or [whole]:
        passed, failed, untried = (
            [label for label, commit in commits.items() if group.passes.get(commit) is result]
            for result in (True, False, None)
        )
        failures = [
            PacketFailure(labels, blind(failure.assertion), failure.case and blind(failure.case))
            for failure in test.failures
            if blind and (group is whole or failure.case in (None, *group.lines))
            if (labels := [label for label in failed if commits[label] in failure.commits])
        ]
        failures.sort(key=lambda failure: (failure.labels, failure.case or ""))  # the gate's order is the seats'
        names = [blind(name) for name in list(group.lines)[:_NAMES]] if blind else []
        if len(group.lines) > _NAMES:
            names.append(f"and {len(group.lines) - _NAMES} more")
        yield PacketCross(
            "", passed, failed, untried=untried, cases=names, on_base=group.on_base, failures=failures[:_FAILURES]
        )


def _cited(groups: list[CrossCases], graft: Graft) -> list[CrossCases]:
    """The cases that a graft points at or names. If it singles out none, it is about them all."""
    words = {word for quote in graft.quotes for word in re.findall(r"\w+", quote.text)}

    def meant(name: str, first: int, last: int) -> bool:
        title = name.partition("[")[0].rpartition("::")[2]
        named = title in words and not (title.isalpha() and title.islower())  # a plain word may be there by chance
        return named or (graft.side == "new" and first <= (graft.line or -1) <= last)

    narrowed = [
        CrossCases(lines, group.passes, group.on_base)
        for group in groups
        if (lines := {name: span for name, span in group.lines.items() if meant(name, *span)})
    ]
    return narrowed or groups
