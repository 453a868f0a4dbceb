"""The gate: checks a commit against the contract in a sandbox."""
