"""The candidate-runner: turns an agent or a patch into an entry."""
