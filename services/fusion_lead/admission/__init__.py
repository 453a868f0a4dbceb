"""From a request to a run's first event."""
