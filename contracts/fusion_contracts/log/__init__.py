"""A run's log and its receipt. These are stored for good."""
