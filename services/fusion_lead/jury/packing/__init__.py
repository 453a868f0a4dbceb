"""What a judge is shown. Start at `packets`."""
