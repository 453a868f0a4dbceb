"""Patches as tools really write them."""
