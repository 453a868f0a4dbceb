"""The `fusion` command, and the one place that wires the services together."""
