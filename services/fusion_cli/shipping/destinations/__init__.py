"""Where `ship --to` can put a commit."""
