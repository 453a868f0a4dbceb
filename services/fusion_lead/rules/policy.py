"""What differs between the versions of the rules. A run keeps its version for good, and no rule names one."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Policy:
    """The choices of one version. Version 1 has none of these."""

    # Evidence
    entries_wait_for_base: bool = False  # even where no check writes JUnit
    excuses_shared_failures: bool = False
    asks_about_excuses: bool = False  # each jury and QA say whether the task wants those tests to pass
    records_outdated_tests: bool = False  # and spends no integrator on them
    crosses_writers_together: bool = False  # and records the tests of a lost job as untried

    # The jury
    allows_inquiries: bool = False
    sets_aside_large_entries: bool = False
    joins_like_citations: bool = False
    finals_must_beat_control: bool = False
    shown_high_finding_bars: bool = False

    # QA and repairs
    jurors_stand_in_for_qa: bool = False
    skips_hopeless_repairs: bool = False
    repairs_what_qa_finds: bool = False  # even if no integrator has run
    spares_idle_integrators: bool = False  # a repair, if they were asked for nothing and changed nothing
    screens_before_qa: bool = False  # with the probes that failed an earlier entry there

    # The budget
    stops_agents_at_budget: bool = False
    queued_time_is_free: bool = False
    charges_lost_attempts: bool = False

    # The ending
    names_obstacles: bool = False
    records_defects: bool = False  # in the receipt, and in the lineage of a pick or a rebase
    recommends_selected: bool = False  # and not the entry that integrators built on
    traces_root_at_end: bool = False  # and not at submission


_FIRST = Policy()
_SECOND = replace(
    _FIRST,
    entries_wait_for_base=True,
    excuses_shared_failures=True,
    records_outdated_tests=True,
    crosses_writers_together=True,
    allows_inquiries=True,
    sets_aside_large_entries=True,
    joins_like_citations=True,
    finals_must_beat_control=True,
    jurors_stand_in_for_qa=True,
    skips_hopeless_repairs=True,
    stops_agents_at_budget=True,
    queued_time_is_free=True,
    names_obstacles=True,
    recommends_selected=True,
    traces_root_at_end=True,
)
_THIRD = replace(
    _SECOND,
    asks_about_excuses=True,
    shown_high_finding_bars=True,
    repairs_what_qa_finds=True,
    spares_idle_integrators=True,
    screens_before_qa=True,
    records_defects=True,
    charges_lost_attempts=True,
)

POLICIES = {1: _FIRST, 2: _SECOND, 3: _THIRD}
