"""Test reports: reading them, and telling which case is which."""
