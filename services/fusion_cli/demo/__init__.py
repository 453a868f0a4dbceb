"""A small repository with scripted agents and judges."""
