"""Between rounds: which comes next, or how the run ends. Start at `bracket`."""
