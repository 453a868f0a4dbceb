"""What the services say to each other and what they store. No I/O."""
