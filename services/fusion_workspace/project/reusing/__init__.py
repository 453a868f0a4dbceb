"""Copies of what `setup` made, and when it is safe to take one."""
