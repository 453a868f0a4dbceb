"""How projects are installed and checked in each language."""
