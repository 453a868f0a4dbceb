"""From verdicts to who is left when a round closes. Start at `closing`."""
