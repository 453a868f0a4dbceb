"""What differs between the versions of the rules. A run keeps its version for good, and no rule names one."""

from fusion_contracts.log.events import RULES


class Policy:
    """The choices of one version, each with the version that brought it."""

    def __init__(self, version: int) -> None:
        # Evidence
        self.entries_wait_for_base = version >= 2  # even where no check writes JUnit
        self.excuses_shared_failures = version >= 2
        self.records_outdated_tests = version >= 2  # and spends no integrator on them
        self.crosses_writers_together = version >= 2  # and records the tests of a lost job as untried
        self.asks_about_excuses = version >= 3  # each jury and QA say whether the task wants those tests to pass

        # The jury
        self.allows_inquiries = version >= 2
        self.sets_aside_large_entries = version >= 2
        self.joins_like_citations = version >= 2
        self.finals_must_beat_control = version >= 2
        self.shown_high_finding_bars = version >= 3

        # QA and repairs
        self.jurors_stand_in_for_qa = version >= 2
        self.skips_hopeless_repairs = version >= 2
        self.repairs_what_qa_finds = version >= 3  # even if no integrator has run
        self.spares_idle_integrators = version >= 3  # a repair, if they were asked for nothing and changed nothing
        self.screens_before_qa = version >= 3  # with the probes that failed an earlier entry there

        # The budget
        self.stops_agents_at_budget = version >= 2
        self.queued_time_is_free = version >= 2
        self.charges_lost_attempts = version >= 3

        # The ending
        self.names_obstacles = version >= 2
        self.dropped_finals_are_undecided = version >= 3  # even if QA has failed an earlier entry
        self.recommends_selected = version >= 2  # and not the entry that integrators built on
        self.traces_root_at_end = version >= 2  # and not at submission
        self.records_defects = version >= 3  # in the receipt, and in the lineage of a pick or a rebase
        self.records_submitter = version >= 3  # in the receipt


POLICIES = {version: Policy(version) for version in range(1, RULES + 1)}
