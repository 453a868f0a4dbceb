"""Puts an approved commit where a person asks, with that person's own git credentials."""
