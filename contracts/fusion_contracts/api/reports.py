"""Answers about many runs: `fusion stats` and `fusion gc`."""

from datetime import date

from msgspec import Struct


class Rate(Struct, frozen=True):
    count: int
    of: int  # the sample size
    expected: float | None = None  # the share with no bias, where that is known


class AgentStats(Struct, frozen=True):
    agent: str
    role: str  # candidate or integrator
    wins: Rate  # of the juries that picked a winner in a round where it had a seat and a rival
    seats: int
    mean_usd: float | None
    costed_seats: int  # the sample size of `mean_usd`
    known_usd: float = 0.0  # all that it is known to have spent, lost attempts included
    estimated: bool = False  # whether part of that is an estimate
    passed: Rate = Rate(0, 0)  # of its seats, those whose entry passed the gate
    eligible: Rate = Rate(0, 0)  # those whose entry a jury found fit to ship, or QA if no jury sat


class JudgeStats(Struct, frozen=True):
    judge: str
    agreement: Rate  # its first choice won, where there was a choice and other judges
    abstentions: Rate
    first_position: Rate  # it ranked first the entry that it was shown first
    own_vendor: Rate  # it ranked first an entry of its own vendor, where other vendors competed
    seats: int = 0  # on juries and at QA. These five are as an agent's
    mean_usd: float | None = None
    costed_seats: int = 0
    known_usd: float = 0.0
    estimated: bool = False


class ProjectStats(Struct, frozen=True):
    """What a project's runs spent. A run adds nothing until it has ended."""

    project: str
    runs: int  # that have ended
    running: int
    usd: float | None  # None if any part is unknown
    known_usd: float
    uncosted_runs: int  # those with an unknown part
    tokens: int
    estimated: bool = False  # whether part of the cost is an estimate
    shipped: int = 0
    usd_per_shipped: float | None = None  # `known_usd`, with the runs that did not ship, over `shipped`


class DayStats(Struct, frozen=True):
    """What the runs that began on one day spent."""

    day: date  # in UTC
    runs: int  # that have ended
    known_usd: float
    uncosted_runs: int
    estimated: bool


class Stats(Struct, frozen=True):
    runs: int
    states: dict[str, int]
    final_beat_control: Rate
    grafts_preserved: Rate  # claimed `preserved` or `modified`, and the jury found it
    grafts_refuted: Rate  # left out, or claimed and not found
    grafts_rejected: Rate
    mean_integration_usd: float | None
    costed_integrations: int
    agents: list[AgentStats]
    judges: list[JudgeStats]
    overruled: Rate = Rate(0, 0)  # of the runs in which judges agreed, those where a person picked against them
    unreadable: list[str] = []  # runs that are left out, since their logs cannot be read
    projects: list[ProjectStats] = []
    since: float | None = None  # the range that was asked for, in seconds since 1970
    until: float | None = None
    days: list[DayStats] = []  # those with a run, oldest first
    one_agent_enough: Rate = Rate(0, 0)  # of the runs that started with one agent
    reverted: Rate | None = None  # of the shipped changes in the history of a clone's HEAD; only the CLI sees that


class Freed(Struct, frozen=True):
    runs: int
    artifacts: int
    bytes: int
    unreadable: list[str] = []  # runs whose logs cannot be read. They may need any artifact, so nothing was freed
    unreadable_elsewhere: int = 0  # how many more there are in other projects
