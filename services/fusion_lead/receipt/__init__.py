"""A run as a folder that anyone can check offline."""
