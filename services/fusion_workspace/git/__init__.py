"""Trees in and out of git, as bytes."""
