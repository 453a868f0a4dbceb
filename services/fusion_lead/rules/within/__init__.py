"""Within a round: which jobs it issues now. Start at `rounds`."""
