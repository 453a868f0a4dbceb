"""The `fusion` command, and the five services in one process."""
