"""The person's own filters and hooks, tried on an entry before it ships."""
