"""The tournament's rules, as pure functions over a run's log."""
