"""Taking out of an entry whatever says who made it. Start at `entries`, which applies a `blinder`."""
