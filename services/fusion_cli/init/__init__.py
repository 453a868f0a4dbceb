"""`fusion init`: reads a project, and writes its settings."""
