"""The lead: runs the tournament, and alone knows who made what."""
