"""Fusion as tools for an editor's agent, over the Model Context Protocol."""
