"""A running command's limits of time, output, memory and disk."""
