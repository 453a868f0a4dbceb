"""What the services say to each other and what they store, with no I/O."""
