"""The judge: turns a packet into a verdict."""
