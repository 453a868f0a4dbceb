"""A project's own `setup`, and its package managers' caches."""
