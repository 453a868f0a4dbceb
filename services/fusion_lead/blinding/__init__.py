"""Taking out of an entry whatever says who made it."""
