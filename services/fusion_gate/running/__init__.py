"""Runs commands in a checkout, and records what each did."""
