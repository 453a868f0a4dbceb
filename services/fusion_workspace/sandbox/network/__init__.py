"""The ways out of a closed network."""
