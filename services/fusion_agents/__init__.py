"""Runs a coding agent on a checkout. `runner` is the one way to do so, and each kind is a preset over it."""
