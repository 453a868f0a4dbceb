"""The files that people write: the task and `fusion.toml`."""
