"""Cutting entries to the room in a packet or a brief."""
