"""What an agent is given besides its prompt's template."""
