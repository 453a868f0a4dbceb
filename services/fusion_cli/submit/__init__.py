"""From a task and a clone to the request for a run."""
