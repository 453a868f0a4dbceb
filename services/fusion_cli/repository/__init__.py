"""The person's clone, and what is packed from it."""
