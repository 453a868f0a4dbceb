"""A project in a workdir: its `setup` and copies of that, its services, private files and house rules."""
