"""The lead as a service."""
