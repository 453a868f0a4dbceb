"""From a tree to a checkout that behaves like the person's clone."""
