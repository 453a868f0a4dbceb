"""Checkouts, and running things in them."""
