"""A run as JSON and as text, as far as the seal allows. Start at `run`."""
