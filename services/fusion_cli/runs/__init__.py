"""Starting runs and their follow-ups, and following them."""
