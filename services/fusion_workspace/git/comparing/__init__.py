"""From two trees to a diff."""
